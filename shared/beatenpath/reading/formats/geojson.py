"""Converts GeoJSON features to rows of properties and coordinates."""

import json
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from beatenpath.geo import to_location, to_points
from beatenpath.reading.formats.json_stream import as_list, get_nested
from beatenpath.reading.raw_table import FEATURE_COLUMN

# The geometry takes precedence over properties with coordinate names.
GEOMETRY_COLUMNS = {"latitude": "geometry.latitude", "longitude": "geometry.longitude"}
# GeoJSON defines no timestamps, so converters store per-vertex times in a property.
_TIME_LIST_KEYS = ("coordTimes", "times", "timestamps", "time")
_FEATURE_TIME_KEYS = {"time", "timestamp", "date", "start", "end", "starttime", "endtime"}


def iter_record_rows(features: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Yield one row per vertex of each of `features`, with its time if there is one."""
    for feature in features:
        properties, vertices = _get_properties(feature), list(_iter_vertices(feature))
        time_lists = (
            get_nested(properties, "coordinateProperties", "times"),
            *map(properties.get, _TIME_LIST_KEYS),
        )
        times = list(_flatten_lists(next(filter(None, map(as_list, time_lists)), [])))
        if len(vertices) <= 1 and not times:
            vertex = vertices[0] if vertices else [None, None]
            yield (
                properties
                | _to_position_columns(vertex)
                | ({"time": vertex[3]} if vertex[3:] else {})
            )
            continue
        shared_properties = {
            key: value
            for key, value in properties.items()
            if not isinstance(value, list | dict) and key.lower() not in _FEATURE_TIME_KEYS
        }
        for vertex, time in zip_longest(vertices, times[: len(vertices)]):
            # Other converters store the time as the fourth coordinate.
            yield (
                shared_properties
                | _to_position_columns(vertex)
                | {"time": vertex[3] if vertex[3:] else time}
            )


def iter_place_rows(features: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Yield one row per item of `features`, positioned at its bounding box centre.

    The converters of other formats pass the GeoJSON geometry as the feature's `outline`.
    """
    for feature in features:
        properties, vertices = _get_properties(feature), list(_iter_vertices(feature))
        if get_nested(feature, "id") is not None and not properties.keys() & {"id", "@id"}:
            properties = properties | {"feature.id": feature["id"]}
        if "id" in properties:
            properties = {key: value for key, value in properties.items() if key != "@id"}
        geometry = get_nested(feature, "outline") or get_nested(feature, "geometry") or feature
        if len(vertices) < 2 or not isinstance(geometry, dict) or "type" not in geometry:
            geometry = None
        # `fetch` nests the tags under `osm_tags`, and osmtogeojson under `tags`.
        tags = next(
            (value for value in map(properties.get, ("osm_tags", "tags")) if type(value) is dict),
            properties,
        )
        tags = {key: value for key, value in tags.items() if value and isinstance(value, str)}
        yield (
            {key: value for key, value in properties.items() if key != "osm_tags"}
            | _to_position_columns(_compute_centre(vertices))
            | {FEATURE_COLUMN: json.dumps([geometry, tags]) if geometry or tags else None}
        )


def _compute_centre(vertices: list[list[Any]]) -> list[Any]:
    try:
        longitudes, latitudes = np.array([vertex[:2] for vertex in vertices], dtype=float).T
    except (TypeError, ValueError, OverflowError):
        return [None, None]
    if len(vertices) == 1 or not ((abs(latitudes) <= 90) & (abs(longitudes) <= 180)).all():
        return vertices[0]
    points = to_points(latitudes, longitudes)
    return list(reversed(to_location((points.min(axis=0) + points.max(axis=0)) / 2)))


def _to_position_columns(vertex: list[Any]) -> dict[str, Any]:
    return {GEOMETRY_COLUMNS["longitude"]: vertex[0], GEOMETRY_COLUMNS["latitude"]: vertex[1]}


def _get_properties(feature: Any) -> dict[str, Any]:
    properties = get_nested(feature, "properties")
    return properties if isinstance(properties, dict) else {}


def _iter_vertices(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, dict):
        for key in ("geometry", "geometries", "coordinates"):
            yield from _iter_vertices(value.get(key))
    elif isinstance(value, list):
        if len(value) >= 2 and not isinstance(value[0], list | dict):
            yield value
        else:
            for part in value:
                yield from _iter_vertices(part)


def _flatten_lists(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flatten_lists(value) if isinstance(value, list) else (value,)
