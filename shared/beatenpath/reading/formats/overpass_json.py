"""Converts Overpass API JSON output to GeoJSON features."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from beatenpath.reading.formats.json_stream import as_list, get_nested

if TYPE_CHECKING:
    from beatenpath.reading.osm_elements import Vertices

_CREDIT = "© OpenStreetMap contributors"


def convert_elements(osm_elements: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Yield a feature per tagged item of `osm_elements`; untagged items supply geometry."""
    by_id: dict[str, Any] = {}
    for element in osm_elements:
        if isinstance(element, dict):  # Recursion outputs an element again, without its tags.
            by_id.setdefault(f"{element.get('type')}/{element.get('id')}", {}).update(element)
    for osm_id, element in by_id.items():
        if isinstance(tags := element.get("tags"), dict):
            members = (
                by_id.get(f"{get_nested(member, 'type')}/{get_nested(member, 'ref')}")
                for member in as_list(element.get("members"))
            )
            vertices = _get_vertices(element, by_id) or [
                vertex for member in members for vertex in _get_vertices(member, by_id)
            ]
            # The `type` tag is the relation's structure, not a category.
            properties = tags | {"id": osm_id, "credit": _CREDIT}
            properties.pop("type", None)
            outline = _build_outline(element, by_id) if len(vertices) > 1 else None
            yield {"properties": properties, "coordinates": vertices, "outline": outline}


def _build_outline(element: dict[str, Any], by_id: dict[str, Any]) -> dict[str, Any] | None:
    """Return the GeoJSON geometry of a way or relation from `out geom` or `>; out`, or None."""
    from beatenpath.reading.osm_elements import build_relation_geometry, build_way_geometry

    if element.get("type") == "way":
        geometry = build_way_geometry(element["tags"], _get_way_vertices(element, by_id))
    else:
        members = (
            by_id.get(f"way/{member.get('ref')}", {}) | member
            for member in as_list(element.get("members"))
            if isinstance(member, dict) and member.get("type") == "way"
        )
        geometry = build_relation_geometry(
            element["tags"],
            ((member.get("role", ""), _get_way_vertices(member, by_id)) for member in members),
        )
    return None if geometry.is_empty else dict(geometry.__geo_interface__)


def _get_way_vertices(way: dict[str, Any], by_id: dict[str, Any]) -> "Vertices":
    points = as_list(way.get("geometry")) or [
        by_id.get(f"node/{node_id}") for node_id in as_list(way.get("nodes"))
    ]
    pairs = ((get_nested(point, "lon"), get_nested(point, "lat")) for point in points)
    return [
        pair
        if all(isinstance(value, int | float) and abs(value) <= 180 for value in pair)
        else None
        for pair in pairs
    ]


def _get_vertices(element: Any, by_id: dict[str, Any]) -> list[list[Any]]:
    """Return [longitude, latitude] pairs from `out center`, `out geom`, `out bb` or `>; out`."""
    bounds = get_nested(element, "bounds")
    candidates = (
        [element, get_nested(element, "center")],
        as_list(get_nested(element, "geometry")),
        [
            {axis: get_nested(bounds, end + axis) for axis in ("lat", "lon")}
            for end in ("min", "max")
        ],
        [by_id.get(f"node/{node_id}") for node_id in as_list(get_nested(element, "nodes"))],
    )
    for points in candidates:
        pairs = ([get_nested(point, "lon"), get_nested(point, "lat")] for point in points)
        if vertices := [pair for pair in pairs if None not in pair]:
            return vertices
    return []
