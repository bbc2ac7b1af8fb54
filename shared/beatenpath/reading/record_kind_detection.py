"""Classifies a table as photos, visits or tracks."""

import re

import polars as pl

from beatenpath.durations import DAY_S, HOUR_S
from beatenpath.reading.column_detection import normalise_column_name
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.coordinate_parsing import has_position, read_positions
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.timestamp_parsing import is_time_of_day_column, parse_timestamp_sample
from beatenpath.reading.value_parsing import is_outlier_count, to_ids, to_text
from beatenpath.reading.venues import is_at_venue

_PHOTO_COLUMN = re.compile(
    r"photo(?!s)|image|picture|taken|tags$|tags?list|keywords|camera|licen[cs]e|exif|timeoriginal"
)
_TRACK_COLUMN = re.compile(r"accuracy|^h?acc$|speed|bearing|heading|hdop|device|tracked|e7$")
_FILE_COLUMN = re.compile(r"file(name|path)?$|^(path|name)$")
_IMAGE_NAME = r"(?i)\.(jpe?g|hei[cf]|avif|png|webp|tiff?|dng|cr[23]|nef|arw|raf|orf|rw2)$"
_SAMPLE_ROWS = 50
# The median photographer's day has under 10 photos; a GPS logger writes this many fixes in an hour.
_MIN_TRACK_ROWS_PER_DAY = 60
# Unlike photos, even low-frequency phone fixes cover most hours of the day.
_MIN_TRACK_HOURS_PER_DAY = 12
# GPS loggers sample periodically, so Q3/Q1 of their intervals is at most this; photos occur in
# bursts. The ratio is unreliable below `_MIN_INTERVAL_COUNT` intervals.
_MAX_TRACK_QUARTILE_RATIO = 2.0
_MIN_INTERVAL_COUNT = 6


def detect_kind_from_columns(batch: MappedBatch) -> RecordKind | None:
    """Infer the record kind from the columns of `batch`; None if photos or tracks fit equally."""
    if batch.table.kind is not None:
        return batch.table.kind
    has_visit_column = batch.has_field("arrive") or "place" in batch.resolver.overrides
    if batch.has_field("place") and (has_visit_column or not has_position(batch)):
        return RecordKind.VISITS
    if _has_time_per_row(batch, "leave") or _has_time_per_row(batch, "arrive"):
        return RecordKind.VISITS
    names = [normalise_column_name(column) for column in batch.frame.columns]
    if "tags" in batch.resolver.overrides or any(map(_PHOTO_COLUMN.search, names)):
        return RecordKind.PHOTOS
    if has_image_names(batch):
        return None
    if any(map(_TRACK_COLUMN.search, names)):
        return RecordKind.TRACKS
    if _has_venues(batch):
        return RecordKind.VISITS
    # A file without a person column is one person's data, so it is treated as private.
    return batch.table.default_kind if batch.has_field("person") else RecordKind.TRACKS


def _has_time_per_row(batch: MappedBatch, field: str) -> bool:
    """Return whether `field` has per-row times, as opposed to per-recording times."""
    if not batch.has_field(field):
        return False
    cells = batch.get_first_candidate(field)
    sample = cells.drop_nulls().head(_SAMPLE_ROWS)
    has_times = is_time_of_day_column(sample) or 2 * parse_timestamp_sample(sample)[
        "seconds"
    ].count() > len(sample)
    return has_times and 2 * cells.n_unique() > batch.get_first_candidate("time").n_unique()


def _has_venues(batch: MappedBatch) -> bool:
    """Return whether nearly every row of `batch` has a `place` with a consistent position."""
    if not batch.has_field("place"):
        return False
    rows = read_positions(batch).with_columns(place=to_ids(batch.get_first_candidate("place")))
    rows = rows.drop_nulls(["latitude", "longitude"])
    # In GPS logs, `location_id` is a unique row id.
    is_row_id = len(rows) > _SAMPLE_ROWS and rows["place"].is_unique().all()
    return not is_row_id and is_outlier_count(int((~is_at_venue(rows)).sum()), len(rows))


def has_image_names(batch: MappedBatch) -> bool:
    """Return whether a file name column of `batch` contains image file names."""
    return any(
        to_text(cells.head(_SAMPLE_ROWS)).str.contains(_IMAGE_NAME).any()
        for cells in batch.frame
        if _FILE_COLUMN.search(normalise_column_name(cells.name))
    )


def detect_kind_from_intervals(rows: pl.DataFrame, allow_dense_photos: bool = False) -> RecordKind:
    """Classify `rows` as tracks or photos by their sampling rate and regularity.

    If `allow_dense_photos` is true, only regular intervals indicate tracks.
    """
    times = rows.filter("timed").select("person", "time_s")
    days = times.group_by("person", pl.col("time_s") // DAY_S).agg(
        pl.len(), hours=(pl.col("time_s") // HOUR_S).n_unique()
    )
    is_dense = days.select(pl.col("len").median() >= _MIN_TRACK_ROWS_PER_DAY).item()
    max_hours = days.group_by("person").agg(pl.col("hours").max())
    is_continuous = max_hours.select(pl.col("hours").median() >= _MIN_TRACK_HOURS_PER_DAY).item()
    is_track = ((is_dense or is_continuous) and not allow_dense_photos) or _has_regular_intervals(
        times
    )
    return RecordKind.TRACKS if is_track else RecordKind.PHOTOS


def _has_regular_intervals(times: pl.DataFrame) -> bool:
    """Return whether most rows of `times` belong to people with regular sampling intervals."""
    intervals_s = pl.col("time_s").unique().sort().diff()
    quartile_ratio = intervals_s.quantile(0.75) / intervals_s.quantile(0.25)
    people = times.group_by("person").agg(
        pl.len(),
        is_regular=(quartile_ratio <= _MAX_TRACK_QUARTILE_RATIO)
        & (intervals_s.count() >= _MIN_INTERVAL_COUNT),
    )
    return bool(2 * people.filter("is_regular")["len"].sum() > len(times))
