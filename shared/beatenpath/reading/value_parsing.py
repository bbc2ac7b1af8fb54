"""Parsers from raw columns to text, ids, numbers, coordinates, lists and booleans."""

import re
from collections.abc import Callable

import polars as pl

BOOLEAN_TOKENS = dict.fromkeys(("yes", "y", "true", "t", "1", "x"), True)
BOOLEAN_TOKENS |= dict.fromkeys(("no", "n", "false", "f", "0"), False)

# Null representations of R, pandas, databases and spreadsheets.
_NULL_TOKENS = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N", "-"]
_CONTROL_CHARACTERS_PATTERN = r"(?:\x1b\[[0-9;]*m|[\p{Cc}\u{a0}\u{202f}\u{feff}\u{200b}])+"
_DMS_PATTERN = (
    r"^(?<before>[NSEW])?\s*(?<sign>[-+])?(?<degrees>\d+(?:\.\d+)?)\s*(?:[°o]|DEG)?"
    r"(?:\s*(?<minutes>\d+(?:\.\d+)?)\s*['\u{2032}\u{2019}])?"
    r"""(?:\s*(?<seconds>\d+(?:\.\d+)?)\s*["'\u{2032}\u{201d}]+)?\s*(?<after>[NSEW])?$"""
)
_PAIR_WRAPPER_PATTERN = r"(?i)^(?:geo:|(?:srid=\d+;)?point\s*z?)?[\s(\[]*|[\s)\]]*$"
# Anchored: two numbers extracted from any other notation would give an incorrect position.
_PAIR_PATTERNS = (
    r"^([-+]?\d+,\d+)°?(?:[,;]? +|[,;])([-+]?\d+,\d+)°?$",
    r"^([-+]?\d+(?:\.\d+)?)°?[,; ]+([-+]?\d+(?:\.\d+)?)°?(?:[,; ]+-?[\d.]+)?$",
    r"(?i)^(\d.*[NS])[,; ]*(\d.*[EW])$",
    r"(?i)^([NS]\s*\d.*?)[,; ]*([EW]\s*\d.*)$",
)
_LIST_DELIMITER_PATTERN = r"""^[\[{]\s*['"]?|['"]?\s*[\]}]$|['"]?\s*,\s*['"]|['"]\s*,"""
_FORMATTED_INTEGER_PATTERN = (
    r"^(?:[0-9]+[.,]0|[1-9][0-9]{0,2}(?:[, ][0-9]{3})+|[1-9](?:\.[0-9]+)?E\+0[0-9]"
    r"|[\u{ff10}-\u{ff19}]+)$"
)
# About 0.1 mm, which is also the precision of a number read from a workbook.
_COORDINATE_DECIMALS = 9
# Tags are space-separated (as on Flickr) if cells with spaces outnumber cells with another
# separator by this factor.
_SPACED_TAGS_RATIO = 20
_VALUES_PER_OUTLIER = 20
# Degrees per unit, by column name pattern: Google's E7/E6 integers and Garmin FIT semicircles.
_SCALED_UNITS = {r"e7$": 1e-7, r"e6$": 1e-6, r"semicircle|position.?l(at|ong)$": 180 / 2**31}


def map_matching_values(
    text: pl.Series, pattern: str, transform: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Return `text` with `transform` applied only to the values that match regex `pattern`."""
    indices = text.str.contains(pattern).arg_true()
    return text.clone().scatter(indices, transform(text.gather(indices))) if len(indices) else text


def is_outlier_count(count: int, total_count: int) -> bool:
    """Return whether `count` of `total_count` values are few enough to be outliers."""
    return 2 * count < total_count and count <= max(1, total_count // _VALUES_PER_OUTLIER)


def to_text(cells: pl.Series) -> pl.Series:
    """Convert `cells` to trimmed NFC strings without control characters; null if blank."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        cells = cells.cast(pl.List(pl.String)).list.join(",")
    text = map_matching_values(
        cells.cast(pl.String),
        r"[^ -~]|^ | $",
        lambda values: (
            values.str.replace_all(_CONTROL_CHARACTERS_PATTERN, " ")
            .str.normalize("NFC")
            .str.strip_chars()
        ),
    )
    return text.set(text.is_in(_NULL_TOKENS).fill_null(False), None)


def to_ids(cells: pl.Series) -> pl.Series:
    """Convert `cells` to id strings, normalising 1200.0, 1,200 and 1.2E+03 to 1200."""

    def strip_number_formatting(ids: pl.Series) -> pl.Series:
        digits = ids.str.normalize("NFKC").str.replace_all(r"[.,]0$|[, ]", "")
        return map_matching_values(
            digits, "E", lambda values: to_numbers(values).round().cast(pl.Int64).cast(pl.String)
        )

    return map_matching_values(to_text(cells), _FORMATTED_INTEGER_PATTERN, strip_number_formatting)


def to_numbers(cells: pl.Series) -> pl.Series:
    """Parse `cells` as Float64; null where the value is not a finite number.

    A comma is parsed as a decimal separator, because no field uses thousands separators.
    """
    numbers = cells.cast(pl.Float64, strict=False) if cells.dtype.is_numeric() else None
    if numbers is None:
        text = cells if cells.dtype == pl.String else to_text(cells)
        numbers = text.cast(pl.Float64, strict=False)
        indices = (numbers.is_null() & text.is_not_null()).arg_true()
        if len(indices):
            numbers.scatter(
                indices, _normalise_digits(text.gather(indices)).cast(pl.Float64, strict=False)
            )
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _normalise_digits(text: pl.Series) -> pl.Series:
    text = map_matching_values(
        to_text(text), r"[^ -~]", lambda values: values.str.normalize("NFKC")
    )
    return text.str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).str.strip_prefix("'")


def to_coordinates(cells: pl.Series) -> pl.Series:
    """Parse `cells` as decimal degrees; null where parsing fails.

    Accepts decimals, DMS (41°54'10"N), XMP notation (41,54.17N) and the scaled integers of
    `_SCALED_UNITS`.
    """
    degrees = to_numbers(cells)
    indices = (degrees.is_null() & cells.is_not_null()).arg_true()
    if len(indices):
        text = to_text(cells.gather(indices)).str.to_uppercase()
        text = text.str.replace(r"(N)ORTH|(S)OUTH|(E)AST|(W)EST", "$1$2$3$4")
        text = _normalise_digits(text.str.replace(r"^(\d+),(\d+\.\d+)([NSEW])$", "$1°$2'$3"))
        parts = text.str.extract_groups(_DMS_PATTERN).struct.unnest()
        whole_degrees, minutes, seconds = (
            pl.col(name).cast(pl.Float64, strict=False)
            for name in ("degrees", "minutes", "seconds")
        )
        magnitude = whole_degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
        is_negative = pl.any_horizontal(pl.col("before", "sign", "after").is_in(["S", "W", "-"]))
        degrees.scatter(
            indices, parts.select(pl.when(is_negative).then(-magnitude).otherwise(magnitude))[:, 0]
        )
    for pattern, unit_degrees in _SCALED_UNITS.items():
        # Some converters keep the scaled column name but write unscaled degrees.
        if re.search(pattern, cells.name.lower()):
            is_degrees = (degrees % 1 != 0) & (degrees.abs() <= 180)
            degrees = degrees.zip_with(is_degrees, degrees * unit_degrees)
    return degrees.round(_COORDINATE_DECIMALS)


def split_position(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Parse coordinate pairs in `cells` and return (latitudes, longitudes).

    Accepts "41.9, 12.5", and the longitude-first forms "POINT (12.5 41.9)" and [12.5, 41.9].
    """
    text = to_text(cells)
    unwrapped = text.str.replace_all(_PAIR_WRAPPER_PATTERN, "").str.replace_all(
        "\N{MINUS SIGN}", "-"
    )
    pairs = [unwrapped.str.extract_groups(pattern).struct.unnest() for pattern in _PAIR_PATTERNS]
    first, second = (
        to_coordinates(pl.select(pl.coalesce(pair[:, group_index] for pair in pairs)).to_series())
        for group_index in (0, 1)
    )
    is_list = text.str.starts_with("[") | cells.dtype.is_nested()
    is_x_first = text.str.contains("(?i)point") | (is_list & ("lat" not in cells.name.lower()))
    return second.zip_with(is_x_first, first), first.zip_with(is_x_first, second)


def is_space_separated(cells: pl.Series) -> bool:
    """Return whether the tag column `cells` uses spaces as its only separator."""
    if cells.dtype.is_nested():
        return False
    text = to_text(cells)
    delimited_count = text.str.contains(r"[,;|\[]").sum()
    return bool(text.str.contains(" ", literal=True).sum() > _SPACED_TAGS_RATIO * delimited_count)


def to_string_lists(cells: pl.Series, split_on_spaces: bool = False) -> pl.Series:
    """Parse `cells` as string lists, from lists or text like "a;b", "#a #b" or "['a', 'b']".

    Spaces are separators only if `split_on_spaces` is true. A null becomes an empty list.
    """
    text = to_text(cells).str.replace_many([";", "|", "#", *[" "] * split_on_spaces], [","])
    text = map_matching_values(
        text, r"^[\[{]", lambda values: values.str.replace_all(_LIST_DELIMITER_PATTERN, ",")
    )
    text = map_matching_values(
        text,
        r"^,|,$|,[, ]| ,",
        lambda values: values.str.replace_all(r" *,[, ]*", ",").str.strip_chars(","),
    )
    return text.replace("", None).str.split(",").fill_null([])


def to_booleans(cells: pl.Series) -> pl.Series:
    """Parse `cells` as booleans: false where blank, null for an unrecognised token."""
    tokens = to_ids(cells).str.to_lowercase().fill_null("no")
    return tokens.replace_strict(BOOLEAN_TOKENS, default=None, return_dtype=pl.Boolean)
