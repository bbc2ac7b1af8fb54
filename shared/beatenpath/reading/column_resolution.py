"""Selects among several columns that match one field by comparing their values."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from beatenpath.durations import DAY_S, HOUR_S, MINUTE_S
from beatenpath.reading.column_detection import ColumnResolver, normalise_column_name
from beatenpath.reading.options import DateOrder
from beatenpath.reading.timestamp_parsing import (
    HEADER_ZONE_PATTERN,
    is_time_of_day_column,
    normalise_time_of_day,
    parse_timestamp_sample,
)
from beatenpath.reading.value_parsing import (
    is_outlier_count,
    split_position,
    to_coordinates,
    to_ids,
    to_text,
)

_SAMPLE_ROWS = 200
_TIME_FIELDS = ("time", "arrive", "leave")
_IDENTIFIER_FIELDS = ("person", "place", "trip")
# Every matching column of these fields is read, so no selection is needed.
_MULTI_COLUMN_FIELDS = ("time_unknown", "position_coarse", "photo_id")
_CAPTURE_NAME = re.compile("taken|original|capture|exif|photo|observed|fixtime")
_UPLOAD_NAME = re.compile(r"(?<!file)create")
# About 10 m, which allows for a column that is rounded to four decimals.
_TOLERANCE_DEGREES = 1e-4
_MAX_UTC_OFFSET_S = 14 * HOUR_S
_UTC_OFFSET_STEP_S = 15 * MINUTE_S


def resolve_columns(frame: pl.DataFrame, resolver: ColumnResolver) -> ColumnResolver:
    """Return `resolver` without the columns of `frame` that are empty or redundant.

    Conflicting columns of equal rank all remain, so `ColumnResolver.find_column` raises for them.
    """
    columns_by_field = defaultdict(list)
    for column in frame.columns:
        for field in resolver.list_matching_fields(column):
            columns_by_field[field].append(column)
    for field, columns in columns_by_field.items():
        if len(columns) > 1 and field not in (*resolver.overrides, *_MULTI_COLUMN_FIELDS):
            selected = _select_columns(
                field, frame.select(map(frame.get_column, columns)), resolver
            )
            resolver = resolver.exclude_columns(field, set(columns) - set(selected))
    return resolver


def _select_columns(field: str, frame: pl.DataFrame, resolver: ColumnResolver) -> list[str]:
    non_empty_columns = [
        cells.name for cells in frame if _parse_values(field, _sample_non_null(cells)).count()
    ]
    if not non_empty_columns:
        return resolver.list_candidates(field, frame.columns)[:1]
    sample = frame.gather_every(len(frame) // _SAMPLE_ROWS + 1)
    if field in _TIME_FIELDS:
        return _select_time_columns(field, sample, non_empty_columns, resolver)
    candidates = resolver.list_candidates(field, non_empty_columns)
    if len(candidates) > 1 and all(
        _are_values_consistent(field, sample[candidates[0]], sample[column])
        for column in candidates[1:]
    ):
        return [min(candidates, key=lambda column: _rank_values(field, sample[column]))]
    return non_empty_columns


def _rank_values(field: str, cells: pl.Series) -> tuple[bool, int]:
    """Return a sort key for `cells`: signed coordinates first, then by null count."""
    values = _parse_values(field, cells)
    return not (values.dtype.is_float() and (values < 0).any()), values.null_count()


def _sample_non_null(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls().head(_SAMPLE_ROWS)


def _parse_values(field: str, cells: pl.Series) -> pl.Series:
    if field == "position":
        return split_position(cells)[0]
    return to_coordinates(cells) if field in ("latitude", "longitude") else to_ids(cells)


def _are_values_consistent(field: str, first: pl.Series, second: pl.Series) -> bool:
    first_values, second_values = _parse_values(field, first), _parse_values(field, second)
    # Id columns agree if they partition the rows identically.
    if field in _IDENTIFIER_FIELDS:
        pairs = pl.DataFrame({"a": first_values, "b": second_values}).drop_nulls().unique()
        return len(pairs) == pairs["a"].n_unique() == pairs["b"].n_unique() > 0
    # Compare magnitudes: the hemisphere may be in a separate column.
    if first_values.dtype.is_float():
        return _is_mostly_true(
            (first_values.abs() - second_values.abs()).abs() <= _TOLERANCE_DEGREES
        )
    return _is_mostly_true(first_values == second_values)


def _is_mostly_true(matches: pl.Series) -> bool:
    return is_outlier_count(int((~matches).sum()), matches.count())


def _select_time_columns(
    field: str, sample: pl.DataFrame, columns: Sequence[str], resolver: ColumnResolver
) -> list[str]:
    """Select from `columns`, preferring capture times, then other times, then upload times."""
    time_only_columns = [column for column in columns if is_time_of_day_column(sample[column])]
    if pair := _select_date_and_clock(sample, columns, time_only_columns):
        return pair
    date_columns = [
        column
        for column in columns
        if column not in time_only_columns and normalise_column_name(column) != "day"
    ]
    event_columns = [
        column for column in date_columns if not _UPLOAD_NAME.search(normalise_column_name(column))
    ]
    capture_columns = [
        column for column in event_columns if _CAPTURE_NAME.search(normalise_column_name(column))
    ]
    candidates = resolver.list_candidates(field, capture_columns or event_columns or date_columns)
    if not candidates:
        return list(columns)
    if not all(
        _are_times_consistent(sample[candidates[0]], sample[column]) for column in candidates[1:]
    ):
        return candidates + time_only_columns
    if not any(_score_time_column(sample[column])[0] for column in candidates):
        candidates += [
            column
            for column in event_columns
            if _are_times_consistent(sample[candidates[0]], sample[column])
        ]
    selected = max(candidates, key=lambda column: _score_time_column(sample[column]))
    if _score_time_column(sample[selected])[0]:
        return [selected]
    return [selected, *(column for column in columns if column not in date_columns)]


def _select_date_and_clock(
    sample: pl.DataFrame, columns: Sequence[str], clocks: Sequence[str]
) -> list[str]:
    """Return the names of one date column from `columns` and its time-of-day column in `clocks`.

    Returns [] unless there are at least two such pairs, such as UTC and local time, and their
    timestamps in `sample` are consistent.
    """
    date_by_name = {
        normalise_column_name(column): column for column in columns if column not in clocks
    }
    dates = {
        clock: date_by_name.get(normalise_column_name(clock).replace("time", "date"))
        for clock in clocks
    }
    date_by_clock = {clock: date for clock, date in dates.items() if date}
    times = [
        (to_text(sample[date]) + " " + normalise_time_of_day(sample[clock])).alias(clock)
        for clock, date in date_by_clock.items()
    ]
    if len(times) < 2 or not all(_are_times_consistent(times[0], other) for other in times[1:]):
        return []
    clock = max(times, key=_score_time_column).name
    return [date_by_clock[clock], clock]


def _score_time_column(cells: pl.Series) -> tuple[int, bool]:
    """Return the count of `cells` with a time of day, and whether they specify a time zone."""
    times = parse_timestamp_sample(cells)
    has_zone = times.drop_nulls()["zoned"].any() or HEADER_ZONE_PATTERN.search(cells.name)
    is_local = "local" in cells.name.lower()  # Immich and PhotoPrism add "Z" to local times.
    return int((times["seconds"] % DAY_S != 0).sum()), bool(has_zone) and not is_local


def _are_times_consistent(first: pl.Series, second: pl.Series) -> bool:
    (first_count, first_zoned), (second_count, second_zoned) = map(
        _score_time_column, (first, second)
    )
    for order in (DateOrder.DAY_FIRST, DateOrder.MONTH_FIRST):
        difference_s = (
            parse_timestamp_sample(first, order)["seconds"]
            - parse_timestamp_sample(second, order)["seconds"]
        ).abs()
        if not (first_count and second_count):
            matches = difference_s < DAY_S + _MAX_UTC_OFFSET_S
        elif first_zoned != second_zoned or HEADER_ZONE_PATTERN.search(first.name + second.name):
            is_offset = (difference_s + MINUTE_S) % _UTC_OFFSET_STEP_S < 2 * MINUTE_S
            matches = is_offset & (difference_s < _MAX_UTC_OFFSET_S + MINUTE_S)
        else:
            matches = difference_s < MINUTE_S
        if _is_mostly_true(matches):
            return True
    return False
