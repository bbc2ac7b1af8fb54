"""Format-independent record schemas and the `Place` type."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from beatenpath.arrays import IntArray
from beatenpath.geo import Location, Outline
from beatenpath.reading.record_kind import RecordKind

# Times are Unix seconds. `timed` is false for date-only rows, which are used for landmarks, names
# and interests but not for order or duration.
SCHEMAS = {
    RecordKind.PHOTOS: pl.Schema(
        {
            "person": pl.String(),
            "latitude": pl.Float64(),
            "longitude": pl.Float64(),
            "time_s": pl.Int64(),
            "timed": pl.Boolean(),
            "tags": pl.List(pl.String()),
        }
    ),
    RecordKind.VISITS: pl.Schema(
        {
            "person": pl.String(),
            "trip": pl.String(),  # Null if the input has no trip id.
            "place": pl.String(),
            "arrive_s": pl.Int64(),
            "leave_s": pl.Int64(),
            "timed": pl.Boolean(),
        }
    ),
    RecordKind.TRACKS: pl.Schema(
        {
            "person": pl.String(),
            "latitude": pl.Float64(),
            "longitude": pl.Float64(),
            "time_s": pl.Int64(),
            "accuracy_m": pl.Float64(),  # Null where unknown.
        }
    ),
}

# Time of an untimed row without a valid date. Date-only rows are set to local noon.
UNKNOWN_TIME_S = 0

PLACES_REQUIRED_MESSAGE = "--places is required: visit records reference places by id."

# Optional track column: true for image geotags, otherwise false or null.
PHOTO_COLUMN = "photo"

# Optional photo columns, used to display a landmark's image with attribution.
IMAGE_COLUMNS = ("url", "author", "licence", "page_url")


@dataclass(frozen=True)
class Records:
    """Parsed rows with the schema `SCHEMAS[kind]`, and the diagnostics from parsing."""

    kind: RecordKind
    rows: pl.DataFrame
    # Counts of dropped input rows, by human-readable reason.
    dropped: Counter[str] = field(default_factory=Counter)
    # Warnings, such as rows kept without a time, with their occurrence counts.
    notes: Counter[str] = field(default_factory=Counter)
    # Attributions required by the source licences, from the `credit` column.
    credits: frozenset[str] = frozenset()
    # For a batch: person ids come from a column, not from the file path.
    person_column: str | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """A named point of interest from the operator's places file, with unmodified values."""

    id: str
    name: str
    location: Location
    categories: tuple[str, ...] = ()
    names_by_language: dict[str, str] = field(default_factory=dict)
    opening_hours: str | None = None
    stay_s: int | None = None
    barred: bool = False
    part_of: str | None = None
    # Attribution required by the licence, such as "© OpenStreetMap contributors".
    credit: str | None = None
    outline: Outline = ()
    # OpenStreetMap tags, such as {"tourism": "museum", "name:fr": "..."}.
    osm_tags: dict[str, str] = field(default_factory=dict)
    # The operator's score, on any scale; higher is better.
    importance: float | None = None
    # The number of Wikipedia language editions with an article.
    wikipedia_count: int | None = None
    wikidata: str | None = None
    parent_wikidata: str | None = None
    description: str | None = None
    website: str | None = None
    # "yes", "limited" or "no", as in OpenStreetMap.
    wheelchair: str | None = None
    indoor: bool | None = None
    fee: bool | None = None
    # The index of the input file. Rows of one file are presumed to be distinct places.
    source_index: int = 0


def compute_dense_ranks(values: pl.Series) -> IntArray:
    """Return the 0-based rank of each of `values` among the distinct ones, shape (n,)."""
    ranks = values.cast(pl.Enum(values.unique().sort())).to_physical()
    return ranks.to_numpy().astype(np.int64)
