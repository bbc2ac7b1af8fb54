"""Detects the JSON dialect of a file from its keys."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from beatenpath.reading.column_detection import ColumnResolver
from beatenpath.reading.formats import geojson, google_timeline, overpass_json
from beatenpath.reading.formats.json_stream import JsonFile, get_nested, iter_object_frames
from beatenpath.reading.raw_table import NoRecordsError, RawTable
from beatenpath.reading.record_kind import RecordKind

_TIMELINE_ARRAY_PATHS = ("semanticSegments", "rawSignals", "timelineObjects", "timelineEdits")
# Keys of exports that write one JSON sidecar file per image.
_SIDECAR_KEYS = {"photoTakenTime": "Google Photos", "date_imported": "Flickr"}
_IOS_KEYS = {"visit", "activity", "timelinePath", "timelineMemory"}
# Array paths of an API history message and of `match --json` output.
_HISTORY_ARRAY_KINDS = {
    "fixes": RecordKind.TRACKS,
    "visits": RecordKind.VISITS,
    "history.fixes": RecordKind.TRACKS,
    "history.visits": RecordKind.VISITS,
}
_ROW_ARRAY_PATHS = (
    "photos",
    "photos.photo",
    "places",
    "landmarks",
    "records",
    "rows",
    "data",
    "items",
)
# Each path identifies the format, so a large file need not be scanned to the end.
_IDENTIFYING_ARRAY_PATHS = {
    "",
    "features",
    "locations",
    "elements",
    *_TIMELINE_ARRAY_PATHS,
    *_ROW_ARRAY_PATHS,
}


def read_json_tables(
    file: JsonFile, resolver: ColumnResolver, is_json_lines: bool
) -> list[RawTable]:
    """Return the tables in `file`, parsed as JSON Lines if `is_json_lines` is true.

    Each table yields the values that precede a syntax error and then raises it. Raises
    `NoRecordsError` if the dialect is unknown or `resolver` matches no key.
    """

    def defer_error(table: RawTable) -> RawTable:
        def read_frames() -> Iterator[pl.DataFrame]:
            yield from table.read_frames()
            file.raise_first_error()

        return replace(table, read_frames=read_frames)

    tables = []
    try:
        tables = _detect_tables(file, resolver, is_json_lines)
    finally:
        if not tables:  # The keys that identify the format may be in the missing part.
            file.raise_first_error()
    return list(map(defer_error, tables))


def _detect_tables(file: JsonFile, resolver: ColumnResolver, is_json_lines: bool) -> list[RawTable]:
    def create_object_table(
        get_values: Callable[[], Iterable[Any]], kind: RecordKind | None = None
    ) -> RawTable:
        return RawTable(lambda: iter_object_frames(get_values(), resolver), kind=kind)

    if is_json_lines:
        first_value = next(filter(None, file.iter_line_values()), None)
        return [
            _create_feature_table(file.iter_line_values, resolver)
            if _is_geojson(first_value)
            else create_object_table(file.iter_line_values)
        ]
    keys, array_paths = scan_json_structure(file)
    if history_paths := [name for name in _HISTORY_ARRAY_KINDS if name in array_paths]:
        return [
            create_object_table(_create_item_reader(file, name), _HISTORY_ARRAY_KINDS[name])
            for name in history_paths
        ]
    if "fixesRead" in keys:
        return []  # `match --json` output without visits.
    if service := next((name for key, name in _SIDECAR_KEYS.items() if key in keys), None):
        raise NoRecordsError(f"is a {service} sidecar file. Pass the image files instead")
    if array_paths.intersection(_TIMELINE_ARRAY_PATHS):
        return [
            _create_fix_table(
                google_timeline.parse_timeline_fixes,
                _create_item_reader(file, *_TIMELINE_ARRAY_PATHS),
            )
        ]
    name = next(iter(array_paths & _IDENTIFYING_ARRAY_PATHS), None)
    if name is None and not resolver.detect_fields(keys):
        raise NoRecordsError(
            "unknown JSON schema: expected GeoJSON, Google export, history or rows"
        )
    get_values = (lambda: file.iter_items("")) if name is None else _create_item_reader(file, name)
    first_value = next(iter(get_values()), None)
    if name == "features" or _is_geojson(first_value):
        return [_create_feature_table(get_values, resolver)]
    if name == "elements" and get_nested(first_value, "type") in ("node", "way", "relation"):
        return [_create_overpass_table(get_values, resolver)]
    if (
        name == "locations"
        and not get_nested(first_value, "latitude")
        and not get_nested(first_value, "lat")
    ):
        return [_create_fix_table(google_timeline.parse_takeout_fixes, get_values)]
    if any(isinstance(get_nested(first_value, key), dict | list) for key in _IOS_KEYS):
        return [_create_fix_table(google_timeline.parse_timeline_fixes, get_values)]
    return [create_object_table(get_values)]


def scan_json_structure(file: JsonFile) -> tuple[set[str], set[str]]:
    """Return the top-level keys of the first value in `file`, and its known array paths."""
    keys: set[str] = set()
    array_paths: set[str] = set()
    for path, event, value in file.iter_events():
        if event == "start_array" and path in _IDENTIFYING_ARRAY_PATHS:
            return keys, array_paths | {path}
        if event == "start_array" and path in _HISTORY_ARRAY_KINDS:
            array_paths.add(path)
        elif event == "map_key" and not path:
            keys.add(value)
        elif event == "end_map" and not path:
            break
    return keys, array_paths


def _create_item_reader(file: JsonFile, *array_paths: str) -> Callable[[], Iterable[Any]]:
    return lambda: chain.from_iterable(
        file.iter_items(f"{array_path}.item".lstrip(".")) for array_path in array_paths
    )


def _is_geojson(value: Any) -> bool:
    if get_nested(value, "type") in ("Point", "MultiPoint", "LineString", "MultiLineString"):
        return "coordinates" in value
    return (isinstance(value, dict) and value.keys() >= {"geometry", "properties"}) or get_nested(
        value, "type"
    ) == "Feature"


def _create_feature_table(
    get_values: Callable[[], Iterable[Any]], resolver: ColumnResolver
) -> RawTable:
    to_rows = geojson.iter_place_rows if resolver.is_for_places else geojson.iter_record_rows
    return RawTable(
        lambda: iter_object_frames(to_rows(get_values()), resolver),
        geojson.GEOMETRY_COLUMNS,
        default_kind=RecordKind.TRACKS,
    )


def _create_overpass_table(
    get_values: Callable[[], Iterable[Any]], resolver: ColumnResolver
) -> RawTable:
    if not resolver.is_for_places:
        raise NoRecordsError("is Overpass JSON, which contains places. Pass it with --places")
    return _create_feature_table(lambda: overpass_json.convert_elements(get_values()), resolver)


def _create_fix_table(
    to_fixes: Callable[[Iterable[Any]], Iterable[google_timeline.Fix]],
    get_values: Callable[[], Iterable[Any]],
) -> RawTable:
    return RawTable(
        lambda: google_timeline.iter_fix_frames(to_fixes(get_values())),
        kind=RecordKind.TRACKS,
        has_fixed_schema=True,
    )
