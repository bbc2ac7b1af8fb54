"""Timestamp parsing for ISO 8601, numeric and locale-specific formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from operator import itemgetter

import polars as pl

from beatenpath.durations import DAY_S, HOUR_S, MINUTE_S
from beatenpath.errors import InputError
from beatenpath.reading.options import DateOrder
from beatenpath.reading.value_parsing import (
    is_outlier_count,
    map_matching_values,
    to_numbers,
    to_text,
)

TIME_OF_DAY_PATTERN = r"(?i)^\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|[+-]\d\d:?\d\d)?$"
# 1990-01-01. Unset camera clocks start in 1970 or 1980.
MIN_TIME_S = 631_152_000
# As in "Time (UTC)" and "Date Time, GMT-04:00".
UTC_OFFSET_PATTERN = r"([-+])(0\d|1[0-4]|\d(?!\d))(?::?([0-5]\d))?(?!\d)"
HEADER_ZONE_PATTERN = re.compile(rf"(?i)(?:utc|gmt) ?(?:{UTC_OFFSET_PATTERN})?")

# `seconds` is seconds since 1970 in local time, or in UTC where `zoned`; null if unparsable.
_SCHEMA = pl.Schema({"seconds": pl.Int64(), "zoned": pl.Boolean(), "timed": pl.Boolean()})
# Fast path: polars parses these formats much faster than `_DATETIME_PATTERN`.
_ISO_FORMATS = (
    *(
        f"%Y-%m-%d{separator}{time_format}"
        for separator in " T"
        for time_format in ("%H:%M:%S", "%H:%M", "%H:%M:%S%.f")
    ),
    "%Y-%m-%dT%H:%M:%SZ",
    *(f"%Y-%m-%d{separator}%H:%M:%S%.f%#z" for separator in " T"),
    "%Y-%m-%d",
)
_DATETIME_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/.:, ]+)"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.:, ]+(?<c>[0-9]{1,4})\.?"
    r"(?:(?:[t_, ]+| at )(?<hour>[0-9]{1,2})[:.h](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2})(?:[.,][0-9]+)?)? *(?:(?<half>[ap])\.?m\.?)?"
    r" *(?<utc>z|utc|gmt)? *(?:(?<sign>[-+])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?"
    r"(?: ?[\[(].*[\])])?)?$"
)
_REWRITES = {
    # 20200304T101500
    r"^(\d{4})(\d\d)(\d\d)[t_ ]?(\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d{4})(\d\d)(\d\d)[t_ ]?(\d\d):?(\d\d)$": "$1-$2-$3 $4:$5",
    r"^(\d{4})(\d\d)(\d\d)$": "$1-$2-$3",
    # Wed Mar 4 10:15:00 +0000 2020
    r"^(\w+ \w+ +\d+) (\d+:.+) (\d{4})$": "$1 $3 $2",
    r"^(\d{4})年(\d+)月(\d+)日 ?(\d.*)$": "$1-$2-$3 $4",
    r"^(\d{4})年(\d+)月(\d+)日$": "$1-$2-$3",
}
_COMPACT_DATE = r"^(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$"
# Spreadsheets export long numbers as displayed (1.59471E+12), with an error of up to weeks.
_SCIENTIFIC_NOTATION_PATTERN = r"^\d([.,]\d{1,5})?E\+\d\d$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Spreadsheet serial dates are days since 1899-12-30. As Unix seconds, this range is January 1970.
_SERIAL_DAY_RANGE = (10_000, 1_000_000)
_UNIX_EPOCH_SERIAL_DAY = 25_569
# Unix time in any unit up to nanoseconds is divided by 1,000 until it is below this: year 5138.
_MAX_UNIX_S = 1e11


def parse_timestamps(cells: pl.Series, get_date_order: Callable[[], DateOrder]) -> pl.DataFrame:
    """Parse `cells` into a frame of `seconds` (null if unparsable), `zoned` and `timed`.

    `get_date_order` is called only if a date's component order is ambiguous.
    """
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        zoned = getattr(cells.dtype, "time_zone", None) is not None
        return _create_time_frame(cells.dt.epoch("s"), zoned, cells.dtype != pl.Date)
    text = to_text(cells)
    times = _parse_iso_timestamps(text)
    cell_count = text.count()
    for parse in (
        _parse_numeric_timestamps,
        lambda unparsed: _parse_text_timestamps(unparsed, get_date_order, cell_count),
    ):
        indices = (times["seconds"].is_null() & text.is_not_null()).arg_true()
        if len(indices):
            parsed = parse(text.gather(indices))
            times = pl.DataFrame([column.scatter(indices, parsed[column.name]) for column in times])
    return times


def parse_timestamp_sample(cells: pl.Series, order: DateOrder | None = None) -> pl.DataFrame:
    """Parse a sample of `cells` like `parse_timestamps`, with `seconds` null before 1990.

    If `order` is None, use the date order under which more values parse.
    """
    if order is None:
        orders = (DateOrder.DAY_FIRST, DateOrder.MONTH_FIRST)
        times = parse_timestamp_sample(cells, orders[0])
        if times["seconds"].null_count() == cells.null_count():
            return times
        return max(
            times,
            parse_timestamp_sample(cells, orders[1]),
            key=lambda result: result["seconds"].count(),
        )
    times = parse_timestamps(cells, lambda: order)
    return times.with_columns(pl.when(pl.col("seconds") >= MIN_TIME_S).then("seconds"))


def normalise_time_of_day(cells: pl.Series) -> pl.Series:
    """Convert `cells` to text, removing Excel's 1899 date and expanding HHMMSS to HH:MM:SS."""
    text = to_text(cells).str.replace(r"^1899-12-3[01] ", "")
    return text.str.replace(r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$", "$1:$2:$3")


def is_time_of_day_column(cells: pl.Series) -> bool:
    """Return whether most of the first 20 non-null `cells` are times without a date."""
    if cells.dtype not in (pl.String, pl.Time):
        return False
    sample = cells.drop_nulls().head(20)
    if sample.is_empty():
        return False
    sample = normalise_time_of_day(sample).drop_nulls()
    return 2 * sample.str.contains(TIME_OF_DAY_PATTERN).sum() > len(sample)


def _create_time_frame(seconds: pl.Series, zoned: bool, timed: bool | pl.Series) -> pl.DataFrame:
    return seconds.to_frame("seconds").with_columns(zoned=zoned, timed=timed).cast(_SCHEMA)


def _parse_iso_timestamps(text: pl.Series) -> pl.DataFrame:
    sample = text.drop_nulls().head(8).to_frame("text")
    failure_counts = sample.select(
        **{
            time_format: _build_parse_expression(time_format).null_count()
            for time_format in _ISO_FORMATS
        }
    )
    min_failure_count, time_format = min(
        zip(failure_counts.row(0), _ISO_FORMATS, strict=True), key=itemgetter(0)
    )
    if min_failure_count == len(sample):
        return _create_time_frame(
            pl.Series(dtype=pl.Int64).extend_constant(None, len(text)), False, True
        )
    seconds = text.to_frame("text").select(_build_parse_expression(time_format)).to_series()
    return _create_time_frame(seconds, time_format.lower().endswith("z"), "%H" in time_format)


@cache
def _build_parse_expression(time_format: str) -> pl.Expr:
    text = pl.col("text")
    datetimes = text.str.to_datetime(time_format, time_unit="ms", strict=False, cache=False)
    # Require a four-digit year: %Y would parse the 24 in 24-11-15 as a year.
    return pl.when(text.str.slice(4, 1) == "-").then(datetimes.dt.epoch("s"))


def _parse_numeric_timestamps(text: pl.Series) -> pl.DataFrame:
    numbers = to_numbers(
        text.set(text.str.contains(f"{_COMPACT_DATE}|{_SCIENTIFIC_NOTATION_PATTERN}"), None)
    )
    is_serial = numbers.is_between(*_SERIAL_DAY_RANGE)
    if 2 * is_serial.sum() > numbers.count():
        seconds = ((numbers - _UNIX_EPOCH_SERIAL_DAY) * DAY_S).round().set(~is_serial, None)
        return _create_time_frame(seconds, False, True)
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        numbers = numbers.zip_with(numbers.abs() < _MAX_UNIX_S, numbers // 1000)
    return _create_time_frame(numbers.floor().set(numbers.abs() >= _MAX_UNIX_S, None), True, True)


def _extract_date_parts(text: pl.Series) -> pl.DataFrame:
    """Split `text` into date and time components.

    `ambiguous_order` is true where day and month are numeric and the year is not first.
    """

    def normalise_format(values: pl.Series) -> pl.Series:
        values = values.str.normalize("NFKC")
        for pattern, replacement in _REWRITES.items():
            values = values.str.replace(pattern, replacement)
        return values

    text = map_matching_values(text.str.to_lowercase(), r"^\d{8}|^[a-z]|[^ -~]", normalise_format)
    parts = text.str.extract_groups(_DATETIME_PATTERN).struct.unnest()
    months = {name: number for number, name in enumerate(_MONTHS, start=1)}
    numeric = pl.col("a", "b", "c", "hour", "minute", "second", "hours", "minutes")
    return parts.with_columns(
        numeric.cast(pl.Int64, strict=False),
        pl.col("a", "b").str.head(3).replace_strict(months, default=None).name.suffix("_month"),
        text=text,
        year_leads=pl.col("a").str.contains(r"^\d{4}$"),
        has_century=pl.any_horizontal(pl.col("a", "c").str.contains(r"^\d{3}")),
    ).with_columns(
        ambiguous_order=pl.col("a").is_not_null()
        & pl.col("b").is_not_null()
        & ~pl.col("year_leads")
    )


def _parse_text_timestamps(
    text: pl.Series, get_date_order: Callable[[], DateOrder], cell_count: int
) -> pl.DataFrame:
    parts = _extract_date_parts(text)
    try:
        order = get_date_order() if parts["ambiguous_order"].any() else None
    except InputError:
        if not is_outlier_count(int(parts["ambiguous_order"].sum()), cell_count):
            raise
        # A few ambiguous dates in a column of another format are treated as unparsable.
        return _parse_text_timestamps(
            text.set(parts["ambiguous_order"], None), get_date_order, cell_count
        )
    a, b, c, hour, meridiem = (pl.col(name) for name in ("a", "b", "c", "hour", "half"))
    is_year_first = pl.col("year_leads") | (
        pl.col("ambiguous_order") & (order is DateOrder.YEAR_FIRST)
    )
    is_month_first = a.is_null() | (pl.col("ambiguous_order") & (order is DateOrder.MONTH_FIRST))
    year_value = pl.when(is_year_first).then(a).otherwise(c)
    century = pl.when("has_century").then(0).when(year_value >= 70).then(1900).otherwise(2000)
    year = year_value + century
    month = (
        pl.when(is_month_first)
        .then(a.fill_null(pl.col("a_month")))
        .otherwise(b.fill_null(pl.col("b_month")))
    )
    day = pl.when(is_year_first).then(c).when(is_month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    minute, second = pl.col("minute").fill_null(0), pl.col("second").fill_null(0)
    time_of_day_s = HOUR_S * hour.fill_null(0) + MINUTE_S * minute + second
    offset_s = HOUR_S * pl.col("hours").fill_null(0) + MINUTE_S * pl.col("minutes").fill_null(0)
    offset_s *= pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    is_valid_time = (time_of_day_s <= DAY_S) & (minute < 60) & (second <= 60)
    return parts.select(
        seconds=pl.when(is_valid_time).then(date.dt.epoch("s") + time_of_day_s - offset_s),
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
        timed=pl.col("hour").is_not_null(),
    )


def infer_date_order(columns: Iterable[pl.Series]) -> DateOrder:
    """Infer the date order from the first of `columns` (batches) with a day above 12.

    Raises `InputError` if the orders conflict or every date is ambiguous.
    """
    ambiguous_date = None
    for cells in columns:
        dates = _extract_date_parts(to_text(cells)).filter("ambiguous_order")
        a, b = pl.col("a"), pl.col("b")
        examples_by_order = {
            DateOrder.DAY_FIRST: dates.filter(a.is_between(13, 31), b <= 12)["text"],
            DateOrder.MONTH_FIRST: dates.filter(b.is_between(13, 31), a <= 12)["text"],
        }
        (order, majority_count), (_, minority_count) = Counter(
            {candidate: len(examples) for candidate, examples in examples_by_order.items()}
        ).most_common()
        if majority_count and is_outlier_count(minority_count, majority_count + minority_count):
            return order
        if majority_count:
            day_first, month_first = (examples[0] for examples in examples_by_order.values())
            raise InputError(
                f"inconsistent date order: day-first ({day_first!r}) and month-first"
                f" ({month_first!r}). Use one format, or set --date-order"
            )
        # Dot-separated dates are never month-first.
        ambiguous_date = (
            ambiguous_date or dates.filter(a != b, pl.col("mark") != ".")["text"].first()
        )
    if ambiguous_date:
        raise InputError(
            f"ambiguous date order in {ambiguous_date!r}: no date has a day above 12."
            " Pass --date-order day-first or --date-order month-first"
        )
    return DateOrder.DAY_FIRST
