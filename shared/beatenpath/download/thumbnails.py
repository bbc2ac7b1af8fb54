"""Download of openly licensed thumbnails, with position and attribution written to EXIF."""

import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import httpx

from beatenpath.download.http_client import ApiClient, NonRetryableError, ThrottlePolicy
from beatenpath.download.query import DownloadQuery, PhotoRecord
from beatenpath.landmarks.image_selection import is_open_licence
from beatenpath.optional_dependencies import require_extra

with require_extra("photos"):
    from PIL import ExifTags, Image, ImageOps

THROTTLE_POLICY = ThrottlePolicy(delay_s=0.5)
# A thumbnail is about 50 kB and 500 pixels wide.
MAX_IMAGE_BYTES = 5 * 2**20
MAX_IMAGE_PIXELS = 25_000_000
JPEG_QUALITY = 90
# Three decimals of a degree are about 100 m.
_LOCATION_DECIMALS = 3
# More consecutive rejections than deleted photos would explain indicate that the client is blocked.
MAX_CONSECUTIVE_REJECTIONS = 20


def rank_thumbnail_candidates(photos: Iterable[PhotoRecord]) -> list[PhotoRecord]:
    """Return the openly licensed `photos` that have a URL and an author, in download order.

    The order is a deterministic shuffle, interleaved so that the first photo of every (user,
    location) pair precedes the second of any.
    """
    candidates = [
        photo for photo in photos if is_open_licence(photo.licence) and photo.url and photo.author
    ]
    candidates.sort(key=lambda photo: hashlib.sha256(photo.photo_id.encode()).digest())
    occurrence_counts: Counter[tuple[str, float, float]] = Counter()

    def count_occurrence(photo: PhotoRecord) -> int:
        key = (
            photo.user,
            round(photo.latitude, _LOCATION_DECIMALS),
            round(photo.longitude, _LOCATION_DECIMALS),
        )
        occurrence_counts[key] += 1
        return occurrence_counts[key]

    return sorted(candidates, key=count_occurrence)


def save_thumbnails(
    photos: Iterable[tuple[PhotoRecord, ApiClient, str]],
    output_directory: Path,
    query: DownloadQuery,
) -> Iterator[tuple[PhotoRecord, Path]]:
    """Save thumbnails to `output_directory` and yield each photo with its path.

    `photos` contains (record, API client, image domain) tuples. Existing files are reused, and
    failures are counted in `query.skipped`.

    Raises:
        NonRetryableError: After `MAX_CONSECUTIVE_REJECTIONS` rejected requests.
        DownloadError: If an image host remains unavailable.
    """
    output_directory.mkdir(exist_ok=True)
    rejection_count = 0
    for photo, client, domain in photos:
        path = output_directory / (re.sub(r"[^A-Za-z0-9]", "-", photo.photo_id) + ".jpg")
        if not path.exists():
            if not _is_trusted_url(photo.url, client.url, domain):
                query.skipped["thumbnail URL has an untrusted host"] += 1
                continue
            try:
                jpeg_bytes = _encode_jpeg_with_exif(
                    client.download_bytes(photo.url, MAX_IMAGE_BYTES), photo
                )
            except NonRetryableError:
                if (rejection_count := rejection_count + 1) >= MAX_CONSECUTIVE_REJECTIONS:
                    raise
                jpeg_bytes = None
            if jpeg_bytes is None:
                query.skipped["thumbnail missing or unreadable"] += 1
                continue
            rejection_count = 0
            temporary_path = path.with_suffix(".part")
            temporary_path.write_bytes(jpeg_bytes)
            temporary_path.replace(path)
        yield photo, path


def _is_trusted_url(url: str, api_url: str, domain: str) -> bool:
    """Return whether `url` has the origin of `api_url` or is HTTPS under `domain` (SSRF guard)."""
    try:
        image_url, parsed_api_url = httpx.URL(url), httpx.URL(api_url)
    except httpx.InvalidURL:
        return False
    return (image_url.scheme, image_url.netloc) == (
        parsed_api_url.scheme,
        parsed_api_url.netloc,
    ) or (image_url.scheme == "https" and image_url.host.endswith(f".{domain}"))


def _encode_jpeg_with_exif(data: bytes, photo: PhotoRecord) -> bytes | None:
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = photo.author.encode()
    exif[ExifTags.Base.Copyright] = f"{photo.licence}, {photo.page_url}".encode()
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitudeRef: "N" if photo.latitude >= 0 else "S",
        ExifTags.GPS.GPSLatitude: _to_sexagesimal(photo.latitude),
        ExifTags.GPS.GPSLongitudeRef: "E" if photo.longitude >= 0 else "W",
        ExifTags.GPS.GPSLongitude: _to_sexagesimal(photo.longitude),
    }
    buffer = io.BytesIO()
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "WEBP"]) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                return None
            oriented_image = ImageOps.exif_transpose(image).convert("RGB")
            oriented_image.save(buffer, "JPEG", quality=JPEG_QUALITY, exif=exif)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return buffer.getvalue()


def _to_sexagesimal(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(round(abs(degrees) * 3600, 3), 60)
    return *divmod(minutes, 60), round(seconds, 3)
