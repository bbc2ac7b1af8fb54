"""EXIF position and capture time parser. Imports neither an image codec nor polars."""

import io
import logging
import math
import mmap
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, cast
from zoneinfo import ZoneInfo

import exifread

from beatenpath.geo import Location, find_time_zone

IMAGE_SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jfif",
        ".heic",
        ".heif",
        ".hif",
        ".avif",
        ".png",
        ".webp",
        ".tif",
        ".tiff",
        ".dng",
    }
)
# exifread rejects many valid HEIF, AVIF and WebP files. In these formats, EXIF is a contiguous byte
# range that starts with a TIFF header.
_TIFF_HEADER = re.compile(rb"II\*\0\x08\0\0\0|MM\0\*\0\0\0\x08")
_MAX_EXIF_BYTES = 1 << 20
# Valid EXIF needs under 1,000 reads; cyclic IFD offsets cause millions.
_MAX_READS = 20_000

# exifread logs a warning for every image without EXIF, which is valid input here.
logging.getLogger("exifread").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Exif:
    """The position, capture time and GPS accuracy of an image; None where unavailable."""

    location: Location | None = None
    # Camera clock time; timezone-aware only if the camera recorded an offset.
    taken: datetime | None = None
    accuracy_m: float | None = None

    def get_unix_time_s(self, zone: str | None = None) -> int | None:
        """Return the capture time in Unix seconds, or None if there is none.

        A naive time is interpreted in `zone`, else in the time zone of `location`, else in UTC.
        """
        if self.taken is None:
            return None
        tzinfo = self.taken.tzinfo or ZoneInfo(
            zone or (find_time_zone(self.location) if self.location else "UTC")
        )
        return int(self.taken.replace(tzinfo=tzinfo).timestamp())


def read_exif(image: bytes | Path) -> Exif:
    """Parse the EXIF of `image` (content or path). Missing or corrupt values are None."""
    if isinstance(image, bytes):
        tags = _read_tags(image, io.BytesIO(image))
    elif image.stat().st_size == 0:
        tags = {}
    else:
        with image.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            tags = _read_tags(view, file)
    # exifread has no name for GPSHPositioningError.
    return Exif(
        _parse_location(tags),
        _parse_capture_time(tags),
        _parse_rational(tags.get("GPS Tag 0x001F")),
    )


class _ReadLimitedFile:
    """File wrapper that raises `EOFError` after `_MAX_READS` reads."""

    def __init__(self, file: BinaryIO) -> None:
        self.seek, self.tell, self._read = file.seek, file.tell, file.read
        self._remaining_reads = _MAX_READS

    def read(self, size: int = -1) -> bytes:
        self._remaining_reads -= 1
        if self._remaining_reads < 0:
            raise EOFError
        return self._read(size)


def _read_tags(content: bytes | mmap.mmap, file: BinaryIO) -> dict[str, Any]:
    if content[4:8] == b"ftyp" or content[8:12] == b"WEBP":
        match = _TIFF_HEADER.search(content)
        if match is None:
            return {}
        file = io.BytesIO(content[match.start() : match.start() + _MAX_EXIF_BYTES])
    try:
        tags = exifread.process_file(
            cast(BinaryIO, _ReadLimitedFile(file)), details=False, extract_thumbnail=False
        )
    except Exception:  # exifread raises arbitrary exception types on corrupt data.
        return {}
    return {name: tag.values for name, tag in tags.items()}


def _parse_rational(parts: Any) -> float | None:
    """Convert `parts`, one rational or (degrees, minutes, seconds), to a float or None."""
    with suppress(TypeError, ValueError, ArithmeticError):
        number = float(sum(float(part) / 60**power for power, part in enumerate(parts[:3])))
        return number if parts and math.isfinite(number) else None
    return None


def _parse_location(tags: dict[str, Any]) -> Location | None:
    latitude, longitude = (
        _parse_rational(tags.get("GPS GPSLatitude")),
        _parse_rational(tags.get("GPS GPSLongitude")),
    )
    # Cameras write (0, 0) when they have no GPS fix.
    if (
        latitude is None
        or longitude is None
        or abs(latitude) > 90
        or abs(longitude) > 180
        or latitude == longitude == 0
    ):
        return None
    return Location(
        -latitude if tags.get("GPS GPSLatitudeRef") == "S" else latitude,
        -longitude if tags.get("GPS GPSLongitudeRef") == "W" else longitude,
    )


def _parse_capture_time(tags: dict[str, Any]) -> datetime | None:
    # The DateTime tag is ignored because it is the modification time.
    candidates = [
        f"{tags.get(f'EXIF DateTime{tag_suffix}')}{offset}"
        for tag_suffix in ("Original", "Digitized")
        for offset in (tags.get(f"EXIF OffsetTime{tag_suffix}", ""), "")
    ]
    with suppress(TypeError, ValueError, ArithmeticError):
        hour, minute, second = (int(part) for part in tags.get("GPS GPSTimeStamp", ()))
        candidates.append(f"{tags.get('GPS GPSDate')} {hour:02}:{minute:02}:{second:02}Z")
    for text in candidates:
        with suppress(ValueError):
            return datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text.strip()))
    return None
