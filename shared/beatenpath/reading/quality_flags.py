"""Parses the columns that flag a position as coarse or a time as unknown."""

import polars as pl

from beatenpath.reading.column_detection import normalise_column_name
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.value_parsing import is_outlier_count, to_ids, to_numbers

COARSE_POSITION_REASON = "position no finer than a city"
# Flickr accuracy levels range from 1 (world) to 16 (street). Levels up to this are city-scale or
# coarser.
FLICKR_CITY_LEVEL = 11
_FLICKR_STREET_LEVEL = 16
_FLICKR_COLUMNS = frozenset({"datetaken", "nsid", "usernsid", "secret", "woeid"})
# With a larger error, a photo cannot be attributed to one landmark.
_MAX_PHOTO_ERROR_M = 500
_TRUE_FLAG_PATTERN = r"(?i)^(true|t|yes|y|[1-9]\d*|obscured|estimated?)$"


def read_flag_columns(batch: MappedBatch, field: str) -> pl.Series:
    """Return a boolean per row of `batch`: whether any column for `field` is set."""
    is_flagged = pl.repeat(False, len(batch), eager=True)
    for column in batch.list_candidates(field):
        is_flagged |= to_ids(batch.frame[column]).str.contains(_TRUE_FLAG_PATTERN).fill_null(False)
    return is_flagged


def has_flickr_accuracy(batch: MappedBatch) -> bool:
    """Return whether the `accuracy` field of `batch` contains Flickr levels, not metres."""
    column = batch.get_column_name("accuracy")
    if column is None or column.lower().rpartition(".")[2] not in ("accuracy", "geo_accuracy"):
        return False
    levels = to_numbers(batch["accuracy"]).drop_nulls()
    invalid_count = ((levels % 1 != 0) | (levels > _FLICKR_STREET_LEVEL)).sum()
    is_flickr = not _FLICKR_COLUMNS.isdisjoint(map(normalise_column_name, batch.frame.columns))
    if is_flickr:
        return is_outlier_count(int(invalid_count), len(levels))
    return not invalid_count and levels.max() == _FLICKR_STREET_LEVEL


def find_coarse_photos(batch: MappedBatch, is_flickr_level: bool) -> pl.Expr:
    """Return an expression for each photo's drop reason by `accuracy` in `batch`, or null.

    `accuracy` is a Flickr level if `is_flickr_level` is true, otherwise metres.
    """
    accuracy = pl.lit(to_numbers(batch["accuracy"]))
    if is_flickr_level:
        return pl.when(accuracy.is_between(1, FLICKR_CITY_LEVEL)).then(
            pl.lit(COARSE_POSITION_REASON)
        )
    reason = f"accuracy worse than {_MAX_PHOTO_ERROR_M} m"
    return pl.when(accuracy > _MAX_PHOTO_ERROR_M).then(pl.lit(reason))
