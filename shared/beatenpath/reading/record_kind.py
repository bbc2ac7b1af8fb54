"""The `RecordKind` enum, separate from `records` so that importing it avoids polars."""

from enum import StrEnum


class RecordKind(StrEnum):
    """The type of the rows in an input file."""

    PHOTOS = "photos"
    VISITS = "visits"
    # GPS fixes of people's phones: private, unlike published photos.
    TRACKS = "tracks"
