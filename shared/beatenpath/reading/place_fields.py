"""Parses the rows of a places file into `Place` objects."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from beatenpath.durations import DAY_S, NUMBER_PATTERN, parse_duration_s
from beatenpath.geo import Location, Outline
from beatenpath.reading.card_fields import CARD_PARSERS, clean_name
from beatenpath.reading.column_detection import CATEGORY_TAGS, parse_language_tag
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.coordinate_parsing import (
    POSITION_DROP_REASON,
    check_axis_order,
    read_positions,
)
from beatenpath.reading.formats.geojson import GEOMETRY_COLUMNS, iter_place_rows
from beatenpath.reading.osm_kinds import KIND_KEYS, OSM_KINDS
from beatenpath.reading.osm_tags import is_barred, parse_card_tags
from beatenpath.reading.raw_table import FEATURE_COLUMN, PROBLEM_COLUMN
from beatenpath.reading.records import Place
from beatenpath.reading.value_parsing import (
    to_booleans,
    to_ids,
    to_numbers,
    to_string_lists,
    to_text,
)

# Maps each warning text to an ordered set of the affected ids or column names.
Warnings = defaultdict[str, dict[str, None]]

_HEADER_UNIT_PATTERN = re.compile(
    r"(?i)(?:[^a-z]|stay)(h|hours|m|min|mins|minutes|s|sec|seconds)\W*$"
)
_MAX_VISIT_DURATION_S = DAY_S
_WKT_SHAPE = r"(?i)^(?:srid=\d+;\s*)?(?:multi|polygon|linestring|linearring|geometrycollection)"
_WKT_VERTEX = re.compile(r"[(,]\s*([-+.\d][^\s(),]*)\s+([^\s(),]+)")
# Wikipedia has about 360 editions.
_MAX_WIKIPEDIA_COUNT = 1000
_GROUPED_NUMBER = r"^-?[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?$"
_EXPECTED_VALUES = {field: expected for field, (_, expected) in CARD_PARSERS.items()} | {
    "stay": "at most 24h, such as 1h30m; default unit minutes",
    "importance": "a number",
    "wikipedia_count": f"an integer from 0 to {_MAX_WIKIPEDIA_COUNT}",
}

_OSM_KEY = re.compile(r"[a-z][a-z0-9_]*(?::[\w:-]+)?")
# The columns of these fields are not OpenStreetMap tags.
_NON_TAG_FIELDS = (
    *("id", "latitude", "longitude", "position", "outline", "categories", "stay", "barred"),
    *("part_of", "credit", "importance", "wikipedia_count", "parent_wikidata"),
)
# With any other value, a `place` column holds a name or an id.
_OSM_PLACE_VALUES = {value for kind in OSM_KINDS if kind.key == "place" for value in kind.values}


def parse_places(batch: MappedBatch, dropped: Counter[str], warnings: Warnings) -> Iterator[Place]:
    """Yield the place in each row of `batch`.

    A row without a valid position is counted in `dropped`. Other invalid values are ignored and
    added to `warnings`. Raises `InputError` if a position column is missing or ambiguous.
    """
    positions = _read_positions(batch)
    check_axis_order(positions.drop("has_point"), batch)
    languages = {name: code for name in batch.frame.columns if (code := parse_language_tag(name))}
    translations = {code: to_text(batch.frame[name]).to_list() for name, code in languages.items()}
    rows = positions.with_columns(
        *(to_ids(batch[name]).alias(name) for name in ("id", "part_of")),
        *(
            to_text(batch[name]).alias(name)
            for name in ("name", "opening_hours", "stay", "credit", "access")
        ),
        *(
            to_text(batch.get_first_candidate(name)).alias(name)
            for name in (*CARD_PARSERS, "importance")
        ),
        wikipedia_count=to_ids(batch.get_first_candidate("wikipedia_count")),
        importance_value=_parse_importance(batch.get_first_candidate("importance"), warnings),
        wkt=_read_wkt(batch),
        categories=_parse_categories(batch),
        barred=to_booleans(batch["barred"]),
        problem=pl.coalesce(batch.problems, POSITION_DROP_REASON),
    )
    duration_column = batch.get_column_name("stay") or ""
    unused_columns = _find_unused_columns(batch)
    # Reported first, and emptied below of the columns that turn out to be tags.
    unused = warnings["unused columns (map one with --column places.FIELD=NAME)"]
    unused.update(dict.fromkeys(unused_columns))
    for index, (row, (geometry, tags)) in enumerate(
        zip(rows.iter_rows(named=True), _iter_features(batch), strict=True)
    ):
        if row["problem"]:
            dropped[row["problem"]] += 1
            continue
        centre = Location(row["latitude"], row["longitude"])
        names = {code: cells[index] for code, cells in translations.items() if cells[index]}
        name = row["name"] or names.get("en") or next(iter(names.values()), "")
        place_id = row["id"] or _generate_place_id(name, centre)
        values = _parse_values(row, duration_column)
        for field in [field for field, value in values.items() if value is None]:
            warnings[f"invalid {field} ignored (expected {_EXPECTED_VALUES[field]})"][
                f"{place_id} ({row[field]!r})"
            ] = values.pop(field)
        if row["barred"] is None:
            warnings["invalid barred value read as yes (expected yes or no)"][place_id] = None
        location = centre
        outline: Outline = ()
        if geometry := geometry or row["wkt"]:
            if shape := _convert_shape(geometry, centre):
                # Coordinate columns beside a WKT outline give the operator's choice of position.
                location, outline = (centre if row["has_point"] else shape[0]), shape[1]
            else:
                warnings["invalid outline ignored (expected WGS 84 degrees)"][place_id] = None
        for key in tags if name else ():
            unused.pop(key, None)
        yield Place(
            id=place_id,
            name=clean_name(name),
            location=location,
            categories=tuple(category for category in row["categories"] if category != "yes"),
            names_by_language={code: clean_name(text) for code, text in names.items()},
            opening_hours=row["opening_hours"],
            stay_s=values.pop("stay", None),
            barred=row["barred"] is not False or is_barred({"access": row["access"]} | tags),
            part_of=row["part_of"],
            credit=row["credit"],
            outline=outline,
            osm_tags=tags,
            **parse_card_tags(tags) | values,
        )


def _parse_values(row: Mapping[str, Any], duration_column: str) -> dict[str, Any]:
    """Return the value, or None if invalid, of each non-blank `_EXPECTED_VALUES` field of `row`."""
    values = {field: parse(row[field]) for field, (parse, _) in CARD_PARSERS.items() if row[field]}
    if row["stay"]:
        values["stay"] = _parse_visit_duration_s(row["stay"], duration_column)
    if row["importance"]:
        values["importance"] = row["importance_value"]
    if count := row["wikipedia_count"]:
        is_valid = re.fullmatch("[0-9]{1,9}", count) and int(count) <= _MAX_WIKIPEDIA_COUNT
        values["wikipedia_count"] = int(count) if is_valid else None
    return values


def _parse_importance(cells: pl.Series, warnings: Warnings) -> pl.Series:
    """Parse `cells` as numbers. Scores such as annual visitors have thousands separators."""
    text = to_text(cells).str.strip_suffix("%")
    is_grouped = text.str.contains(_GROUPED_NUMBER)
    has_decimal_commas = (text.str.contains(r"^-?[\d. ]+,\d+$") & ~is_grouped).any()
    if has_decimal_commas or text.str.contains(r"^\d+(?:\.\d{3}){2,}$").any():
        has_grouping_points = text.str.contains(r"^-?[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d+)?$")
        return to_numbers(text.str.replace_all("[. ]", "").zip_with(has_grouping_points, text))
    for value in text.filter(is_grouped & text.str.contains(r"^[^,.]*,\d+$")):
        warnings["comma in importance read as a thousands separator"][value] = None
    return to_numbers(text.str.replace_all("[, ]", "").zip_with(is_grouped, text))


def _iter_features(batch: MappedBatch) -> Iterator[tuple[Any, dict[str, str]]]:
    """Yield the GeoJSON geometry, or None, and the OpenStreetMap tags of each row of `batch`."""
    non_tags = {name for field in _NON_TAG_FIELDS for name in batch.list_candidates(field)}
    non_tags -= {"place", "wikidata"}
    if FEATURE_COLUMN in batch.frame.columns:
        for cell in batch.frame[FEATURE_COLUMN]:
            geometry, properties = json.loads(cell) if cell else (None, {})
            yield geometry, _select_osm_tags(properties, non_tags)
        return
    names = {name.removeprefix("tags."): name for name in batch.frame.columns}
    columns = {
        key: to_text(batch.frame[name]).to_list()
        for key, name in names.items()
        if _OSM_KEY.fullmatch(key)
        and not names.keys().isdisjoint(KIND_KEYS)
        and batch.frame[name].dtype == pl.String
    }
    for index in range(len(batch)):
        properties = {key: cells[index] for key, cells in columns.items() if cells[index]}
        yield None, _select_osm_tags(properties, non_tags)


def _select_osm_tags(properties: dict[str, str], non_tags: set[str]) -> dict[str, str]:
    """Return the tags among `properties`; none unless a tag gives the kind of place."""
    tags = {
        key: value
        for key, value in properties.items()
        if key not in non_tags
        and _OSM_KEY.fullmatch(key)
        and (key != "place" or value in _OSM_PLACE_VALUES)
    }
    return {} if tags.keys().isdisjoint(KIND_KEYS) else tags


def _convert_shape(value: Any, centre: Location) -> tuple[Location, Outline] | None:
    from beatenpath.reading.outlines import convert_geometry, parse_geometry

    geometry = parse_geometry(value)
    return convert_geometry(geometry, centre) if geometry else None


def _read_wkt(batch: MappedBatch) -> pl.Series:
    """Return the `outline` column, or else the WKT lines and areas in the position column."""
    outlines, texts = (to_text(batch.get_first_candidate(name)) for name in ("outline", "position"))
    return outlines.fill_null(texts.set(~texts.str.contains(_WKT_SHAPE).fill_null(True), None))


def _read_positions(batch: MappedBatch) -> pl.DataFrame:
    """Return the positions in `batch`, using the bounding box centre for WKT lines and areas."""
    positions = read_positions(batch)
    is_missing = positions["latitude"].is_null()
    positions = positions.with_columns(
        has_point=~is_missing & (FEATURE_COLUMN not in batch.frame.columns)
    )
    if not is_missing.any():
        return positions
    texts = to_text(batch["position"])
    indices = (is_missing & texts.str.contains(_WKT_SHAPE)).arg_true()
    shapes = (list(map(list, _WKT_VERTEX.findall(text))) for text in texts.gather(indices))
    rows = list(iter_place_rows({"coordinates": vertices} for vertices in shapes))
    return positions.with_columns(
        positions[axis].scatter(
            indices, pl.Series([row[key] for row in rows], dtype=pl.Float64, strict=False)
        )
        for axis, key in GEOMETRY_COLUMNS.items()
    )


def _find_unused_columns(batch: MappedBatch) -> list[str]:
    """Return the non-empty columns of `batch` that map to no field, by ascending null count."""
    resolver, header = batch.resolver, batch.frame.columns
    used = {PROBLEM_COLUMN, FEATURE_COLUMN, *batch.table.columns.values()}
    used.update(
        name for field in resolver.aliases for name in resolver.list_candidates(field, header)
    )
    null_counts = {
        name: batch.frame[name].null_count()
        for name in header
        if name not in used and not parse_language_tag(name) and not _is_category_tag(name)
    }
    unused = (name for name, count in null_counts.items() if count < len(batch))
    return sorted(unused, key=null_counts.__getitem__)


def _is_category_tag(column: str) -> bool:
    return column.rpartition(".")[2] in CATEGORY_TAGS


def _parse_categories(batch: MappedBatch) -> pl.Series:
    tags = [column for column in batch.frame if _is_category_tag(column.name)]
    return pl.select(pl.concat_list(map(to_string_lists, (batch["categories"], *tags)))).to_series()


def _generate_place_id(name: str, location: Location) -> str:
    """Derive an id from `name` and `location`, not row order, because clients store ids."""
    words = re.findall(r"\w+", name.casefold())[:6]
    return "-".join([*words, f"{location.latitude:.4f}_{location.longitude:.4f}"])


def _parse_visit_duration_s(text: str, column: str) -> int | None:
    text_with_unit = text
    if re.fullmatch(NUMBER_PATTERN, text.replace(" ", "").replace(",", ".")):
        unit = _HEADER_UNIT_PATTERN.search(column)
        text_with_unit += unit[1] if unit else "m"
    duration_s = parse_duration_s(text_with_unit)
    return duration_s if duration_s is not None and duration_s <= _MAX_VISIT_DURATION_S else None
