"""Input and result types for locating an album. Request-scoped and never persisted."""

from dataclasses import dataclass

from beatenpath.durations import MAX_UNIX_TIME_S
from beatenpath.geo import Location
from beatenpath.landmarks.landmark import Landmark
from beatenpath.photos.encoder import Vectors
from beatenpath.reading.formats.exif import Exif
from beatenpath.traveller import Visit


def get_capture_time_s(exif: Exif, city_zone: str) -> int | None:
    """Return the capture time in `exif` as Unix seconds, or None if missing or out of range.

    A timestamp without a UTC offset is interpreted in the time zone of the GPS position, or in
    `city_zone` if there is no position.
    """
    time_s = exif.get_unix_time_s(None if exif.location else city_zone)
    return time_s if time_s is not None and 0 < time_s < MAX_UNIX_TIME_S else None


@dataclass(frozen=True, slots=True)
class Photo:
    name: str
    # Embedding; None if no image was sent or the photo has GPS.
    vector: Vectors | None = None
    # Unix seconds.
    time_s: float | None = None
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class SkippedPhoto:
    """The name of an unusable photo and the reason it was skipped."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class LocatedPhoto:
    name: str
    # None if unknown or, for a photo with GPS, outside every landmark.
    landmark: Landmark | None
    # Probability that the most probable landmark is correct.
    confidence: float
    # The GPS position, else an estimate; None if no estimate is possible.
    location: Location | None
    has_gps: bool


@dataclass(frozen=True, slots=True)
class LocatedAlbum:
    # In input order.
    photos: tuple[LocatedPhoto, ...]
    # In chronological order.
    visits: tuple[Visit, ...]
