"""Parses the columns specific to visit tables: places, segment types and durations."""

import re
from collections.abc import Mapping

import polars as pl

from beatenpath.durations import parse_duration_s
from beatenpath.geo import Location
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.coordinate_parsing import POSITION_DROP_REASON, has_position, read_positions
from beatenpath.reading.value_parsing import to_ids, to_text
from beatenpath.reading.venues import is_at_known_place

# Timeline exports also contain the movement segments between visits.
_MOVEMENT_TYPE_PATTERN = r"(?i)^(activity|activity.?segment|trip|move|moving|path|timeline.?path)$"
_DURATION_UNIT = re.compile(r"(?:[^a-z]|duration)(h|hours|min|minutes|s|sec|seconds)\W*$")


def has_visit_positions(batch: MappedBatch) -> bool:
    """Return whether the visits in `batch` have coordinates; `location` may contain names."""
    if batch.table.kind is not None or not has_position(batch):
        return False
    if batch.has_field("latitude") != batch.has_field("longitude"):
        return not batch.has_field("place")  # `read_positions` then names the missing axis.
    return not read_positions(batch).drop_nulls().is_empty()


def add_places(
    positions: pl.DataFrame, batch: MappedBatch, locations: Mapping[str, Location], is_history: bool
) -> pl.DataFrame:
    """Add the `place` and `problem` columns from `batch` to `positions`; null invalid positions.

    If `locations` is non-empty, `place` is null unless it is a key. A visit needs no position if
    its id can be resolved: in `locations`, or by the city if `is_history` is true.
    """
    ids = batch["place"] if batch.has_field("place") else batch.get_first_candidate("place_name")
    rows = positions.with_columns(problem=POSITION_DROP_REASON, place=to_ids(ids)).with_columns(
        pl.when(pl.col("problem").is_null()).then(pl.col("latitude", "longitude"))
    )
    if locations:
        rows = rows.with_columns(place=pl.when(is_at_known_place(rows, locations)).then("place"))
    return rows.with_columns(
        problem=pl.when(
            to_text(batch.get_first_candidate("segment_type")).str.contains(_MOVEMENT_TYPE_PATTERN)
        )
        .then(pl.lit("a movement, not a visit"))
        .when(pl.col("place").is_null() | (not (locations or is_history)))
        .then("problem")
    )


def read_durations_s(cells: pl.Series) -> pl.Series:
    """Parse `cells` as seconds, or null. Unitless numbers require a unit in the column name."""
    unit = _DURATION_UNIT.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", cells.name).lower())
    text = to_text(cells)
    seconds_by_text = {
        value: parse_duration_s(value) or (parse_duration_s(value + unit[1]) if unit else None)
        for value in text.drop_nulls().unique()
    }
    return text.replace_strict(seconds_by_text, default=None, return_dtype=pl.Int64)
