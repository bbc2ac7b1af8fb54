"""Selection, joining and validation of a table's date and time columns."""

import re
import time
import zoneinfo
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import polars as pl

from beatenpath.durations import DAY_S, HOUR_S, MINUTE_S
from beatenpath.errors import InputError
from beatenpath.reading.column_mapping import MappedBatch, iter_mapped_batches
from beatenpath.reading.options import DateOrder, ReadOptions
from beatenpath.reading.quality_flags import read_flag_columns
from beatenpath.reading.time_zones import convert_to_unix_s
from beatenpath.reading.timestamp_parsing import (
    HEADER_ZONE_PATTERN,
    MIN_TIME_S,
    UTC_OFFSET_PATTERN,
    infer_date_order,
    is_time_of_day_column,
    normalise_time_of_day,
    parse_timestamps,
)
from beatenpath.reading.value_parsing import to_ids, to_numbers, to_text

# Misconfigured camera clocks are off by years; this margin tolerates local clock skew.
_MAX_FUTURE_OFFSET_S = 366 * DAY_S
_CELL_UTC_OFFSET_PATTERN = re.compile(rf"(?i)(?:utc|gmt|z|(?=[-+]))(?:{UTC_OFFSET_PATTERN})?")


def get_time_column(batch: MappedBatch, field: str) -> pl.Series | None:
    """Return the raw values of `field` ("time", "arrive" or "leave"), or None if absent.

    Separate date and time-of-day columns are concatenated. Raises `InputError` if there is a
    time-of-day column but no date column.
    """
    if batch.table.has_fixed_schema:
        return batch[field] if batch.has_field(field) else None
    parts = ("year", "month", "day")
    if (
        field == "time"
        and all(map(batch.has_field, parts))
        and "time" not in batch.resolver.overrides
    ):
        date_batch = replace(batch, frame=batch.frame.drop(str(batch.get_column_name("day"))))
        if not date_batch.has_field("time") or is_time_of_day_column(date_batch["time"]):
            return _join_date_components(batch, date_batch["time"])
        batch = date_batch
    candidates = batch.list_candidates(field)
    time_only_columns = [name for name in candidates if is_time_of_day_column(batch.frame[name])]
    if (
        field == "time"
        and candidates
        and not time_only_columns
        and is_time_of_day_column(batch["hour"])
    ):
        time_only_columns = [batch["hour"].name]
    if len(time_only_columns) != 1:
        return batch[field] if candidates else None
    all_time_only_columns = [column.name for column in batch.frame if is_time_of_day_column(column)]
    overrides = {
        key: name for key, name in batch.resolver.overrides.items() if name not in time_only_columns
    }
    date_batch = MappedBatch(
        batch.frame.drop(all_time_only_columns),
        batch.table,
        replace(batch.resolver, overrides=overrides),
    )
    date_field = next(filter(date_batch.has_field, (field, "time", "arrive")), None)
    if date_field is None:
        raise InputError(
            f"column {time_only_columns[0]!r} contains only times of day; a date column is required"
        )
    # Workbooks append 00:00:00 to dates, and prefix times of day with a date in 1899.
    dates = to_text(date_batch[date_field]).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    # The time zone may be in either column's name.
    name = dates.name if HEADER_ZONE_PATTERN.search(dates.name) else time_only_columns[0]
    return _join_date_and_time(
        dates, normalise_time_of_day(batch.frame[time_only_columns[0]])
    ).alias(name)


def _parse_utc_offset_s(match: re.Match[str] | None) -> int | None:
    if match is None:
        return None
    sign, hours, minutes = match.groups("0")
    return (-1 if sign == "-" else 1) * (HOUR_S * int(hours) + MINUTE_S * int(minutes))


@cache
def _list_zone_names() -> list[str]:
    return list(zoneinfo.available_timezones())


def _join_date_and_time(dates: pl.Series, times_of_day: pl.Series) -> pl.Series:
    return dates + (" " + times_of_day).fill_null("")


def _join_date_components(batch: MappedBatch, times_of_day: pl.Series) -> pl.Series:
    year, month, day, hour, minute, second = (
        to_ids(batch[part]).str.zfill(2)
        for part in ("year", "month", "day", "hour", "minute", "second")
    )
    times_of_day = normalise_time_of_day(times_of_day).fill_null(
        hour + ":" + minute + (":" + second).fill_null("")
    )
    return _join_date_and_time(year + "-" + month + "-" + day, times_of_day).alias(
        "year, month and day"
    )


class TimeColumnParser:
    """Parses one time field of one table, using the format detected in the first batch."""

    def __init__(self, first_batch: MappedBatch, field: str, options: ReadOptions) -> None:
        self._first_batch, self._field, self._options = first_batch, field, options
        self._get_date_order = cache(self._infer_date_order)
        self._is_date_only: bool | None = None

    def _infer_date_order(self) -> DateOrder:
        def concat_time_columns(batch: MappedBatch) -> pl.Series:
            names = {self._field, *(("arrive", "leave") if self._field != "time" else ())}
            columns = (get_time_column(batch, name) for name in sorted(names))
            return pl.concat(to_text(cells) for cells in columns if cells is not None)

        batches = iter_mapped_batches(self._first_batch.table, self._first_batch.resolver)
        return self._options.date_order or infer_date_order(map(concat_time_columns, batches))

    def parse_times(
        self,
        batch: MappedBatch,
        get_zones: Callable[[], pl.Series | str],
        allow_any_year: bool = False,
        midnight_is_date: bool = False,
    ) -> pl.DataFrame:
        """Parse the time field of `batch`.

        Args:
            batch: The rows to parse.
            get_zones: Returns the default time zone, per row or for all rows. Called only if
                needed.
            allow_any_year: Accept times before 1990 or in the future.
            midnight_is_date: Treat midnight without a time zone as a date-only value.

        Returns:
            A frame with `time_s` (Unix seconds), `timed` (has a time of day) and `time_error` (why
            the time is null or unreliable).

        Raises:
            InputError: If the date order is ambiguous, or most times in the first batch are
                unparsable.
        """
        cells = get_time_column(batch, self._field)
        cells = batch[self._field] if cells is None else cells
        times = parse_timestamps(cells, self._get_date_order)
        is_present = times["seconds"].is_not_null()
        if not is_present.all():
            is_present = to_text(cells).is_not_null()
        if self._is_date_only is None:
            is_unparsable = is_present & times["seconds"].is_null()
            is_early = (times["seconds"] < MIN_TIME_S).fill_null(False)
            if is_early.any() and not allow_any_year and not batch.table.has_fixed_schema:
                # For example elapsed seconds, or 10.15 meaning 10:15.
                is_unparsable |= is_early & (to_numbers(cells) > 0).fill_null(False)
            self._check_parsable(cells, is_unparsable, is_present)
            # Workbooks and data frames represent a date-only value as midnight.
            all_midnight = (times["seconds"] % DAY_S == 0).all() and is_present.any()
            self._is_date_only = all_midnight and batch.table.kind is None
        seconds = times["seconds"]
        may_be_date = (~times["zoned"] & midnight_is_date) | self._is_date_only
        is_timed = times["timed"] & ~((seconds % DAY_S == 0) & may_be_date)
        is_unknown = read_flag_columns(batch, "time_unknown")
        is_timed &= ~is_unknown
        seconds = seconds.zip_with(is_timed, seconds - seconds % DAY_S + DAY_S // 2)
        is_out_of_range = ~seconds.is_between(MIN_TIME_S, int(time.time()) + _MAX_FUTURE_OFFSET_S)
        is_out_of_range &= not allow_any_year
        seconds = seconds.set(is_out_of_range.fill_null(False), None)
        is_utc = is_timed & times["zoned"]
        if not is_utc.all():
            unix_s = self._convert_to_unix_s(seconds, is_timed, cells.name, batch, get_zones)
            seconds = seconds.zip_with(is_utc, unix_s)
        time_error = (
            pl.when(is_out_of_range)
            .then(pl.lit("a wrong clock (before 1990 or in the future)"))
            .when(~is_present)
            .then(pl.lit("no time"))
            .when(seconds.is_null())
            .then(pl.lit("an unreadable time"))
            .when(is_unknown)
            .then(pl.lit("a time marked as unknown or approximate"))
        )
        return pl.select(
            time_s=seconds, timed=is_timed & seconds.is_not_null(), time_error=time_error
        )

    def _convert_to_unix_s(
        self,
        local_s: pl.Series,
        is_timed: pl.Series,
        column: str,
        batch: MappedBatch,
        get_zones: Callable[[], pl.Series | str],
    ) -> pl.Series:
        """Convert `local_s`, in local seconds since the epoch, to Unix seconds.

        Uses the first available of: `ReadOptions.time_zone`, a UTC offset in the header `column`,
        the row's "zone" field in `batch`, and the result of `get_zones`. The header and the field
        apply only to rows where `is_timed` is true, which have a time of day.
        """
        if self._options.time_zone:
            return convert_to_unix_s(local_s, self._options.time_zone)
        offset_s = _parse_utc_offset_s(HEADER_ZONE_PATTERN.search(column))
        if offset_s is not None and is_timed.all():
            return local_s - offset_s
        unix_s = convert_to_unix_s(local_s, get_zones())
        if offset_s is not None:
            return (local_s - offset_s).zip_with(is_timed, unix_s)
        if not batch.has_field("zone"):
            return unix_s
        cells = to_text(batch["zone"])
        offsets_s = {
            text: _parse_utc_offset_s(_CELL_UTC_OFFSET_PATTERN.fullmatch(text))
            for text in cells.drop_nulls().unique()
        }
        offset_unix_s = local_s - cells.replace_strict(
            offsets_s, default=None, return_dtype=pl.Int64
        )
        is_named = cells.is_in(_list_zone_names()).fill_null(False)
        zone_unix_s = convert_to_unix_s(local_s.set(~is_named, None), cells.set(~is_named, "UTC"))
        return offset_unix_s.fill_null(zone_unix_s).fill_null(unix_s).zip_with(is_timed, unix_s)

    def _check_parsable(
        self, cells: pl.Series, is_unparsable: pl.Series, is_present: pl.Series
    ) -> None:
        unparsable_count = int(is_unparsable.sum())
        if 2 * unparsable_count > is_present.sum() and not (unparsable_count == 1 < len(cells)):
            example = re.sub(r"\d\.\d{4,}", "…", to_text(cells).filter(is_unparsable)[0][:40])
            raise InputError(
                f"cannot parse {unparsable_count:,} timestamps in column {cells.name!r},"
                f" such as {example!r}."
                " Use the format 2020-03-04 10:15:00, or set --date-order or"
                f" --column {self._field}=NAME"
            )
