"""Query and photo record types shared by all download sources."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from beatenpath.download.search_area import SearchArea
from beatenpath.geo import Location


@dataclass(frozen=True, slots=True)
class PhotoRecord:
    """One row of the photos file; the field names are its column names."""

    user: str
    photo_id: str
    latitude: float
    longitude: float
    # ISO 8601 camera time without a time zone; only the date if the time is unknown.
    taken: str
    tags: tuple[str, ...]
    url: str
    author: str
    licence: str
    page_url: str
    credit: str

    @property
    def location(self) -> Location:
        return Location(self.latitude, self.longitude)


@dataclass(frozen=True)
class DownloadQuery:
    """Search criteria, a progress callback, and accumulators for skip counts and warnings."""

    area: SearchArea
    since: date | None = None
    on_progress: Callable[[str], None] = lambda _: None
    skipped: Counter[str] = field(default_factory=Counter)
    notes: set[str] = field(default_factory=set)
