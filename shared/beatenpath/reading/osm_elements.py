"""Builds places from OpenStreetMap elements, whether from an extract or from Overpass.

Import this module lazily: serving must not load Shapely.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from beatenpath.reading.osm_kinds import NOTABILITY_KEYS, match_kinds
from beatenpath.reading.osm_tags import create_place, is_barred
from beatenpath.reading.outlines import assemble_area, convert_geometry
from beatenpath.reading.records import Place

# (longitude, latitude) pairs; None stands for a node that is missing from a clipped extract.
Vertices = Sequence[tuple[float, float] | None]

# About 100 m. A square or a junction with another name can interrupt a street.
_MAX_STREET_GAP_DEG = 1e-3
_AREA_RELATION_TYPES = ("multipolygon", "boundary")
# With one of these keys, a closed way is a loop unless it has `area=yes`.
_LINEAR_KEYS = ("highway", "railway")


class OsmElement(NamedTuple):
    """A node, way or relation, with an `id` such as "way/2"."""

    id: str
    tags: dict[str, str]
    geometry: BaseGeometry


def build_way_geometry(tags: Mapping[str, str], vertices: Vertices) -> BaseGeometry:
    """Return the polygon, line or point of a node or way; empty if all `vertices` are missing."""
    points = [vertex for vertex in vertices if vertex]
    is_linear = tags.get("area") == "no" or (
        tags.get("area") != "yes"
        and tags.get("place") != "square"
        and any(key in tags for key in _LINEAR_KEYS)
        and "building" not in tags
    )
    # The first node of a clipped ring can be missing, and then so is the last.
    if not is_linear and len(set(points)) >= 3 and vertices[0] == vertices[-1]:
        return shapely.Polygon(points)
    return _build_line(vertices)


def build_relation_geometry(
    tags: Mapping[str, str], members: Iterable[tuple[str, Vertices]]
) -> BaseGeometry:
    """Return the geometry of a relation from the (role, vertices) of its node and way `members`."""
    members = [(role, vertices) for role, vertices in members if any(vertices)]
    outlines = [member for member in members if member[0] in ("outline", "perimeter")]
    if tags.get("type") in _AREA_RELATION_TYPES:
        outer, inner = (
            [_build_line(way) for role, way in members if role in roles and len(way) > 1]
            for roles in (("outer", ""), ("inner",))
        )
        if outer:
            return assemble_area(outer, inner)
    return shapely.GeometryCollection(
        [build_way_geometry(tags, vertices) for _, vertices in outlines or members]
    )


def build_places(elements: Iterable[OsmElement]) -> list[Place]:
    """Return the places for those of `elements` that match `OSM_KINDS`, sorted by id.

    The adjacent ways of a street become one place. Its other ways remain as places without an
    outline and with `part_of` set, so that their ids resolve.
    """
    places: list[Place] = []
    segments_by_name: defaultdict[str, list[OsmElement]] = defaultdict(list)
    for element in elements:
        kinds = match_kinds(element.tags)
        if not kinds or element.geometry.is_empty:
            continue
        if (
            "highway" in element.tags
            and not element.id.startswith("node/")
            and all(
                kind.key in ("highway", "historic") or kind.category == "attraction"
                for kind in kinds
            )
        ):
            segments_by_name[element.tags["name"].strip().casefold()].append(element)
        else:
            places.append(
                create_place(element.id, element.tags, *convert_geometry(element.geometry))
            )
    for segments in segments_by_name.values():
        for street in _group_adjacent_segments(segments):
            places += _join_segments(street)
    return sorted(places, key=lambda place: place.id)


def _build_line(vertices: Vertices) -> BaseGeometry:
    points = [vertex for vertex in vertices if vertex]
    return shapely.LineString(points) if len(set(points)) > 1 else shapely.MultiPoint(points[:1])


def _group_adjacent_segments(segments: list[OsmElement]) -> Iterator[list[OsmElement]]:
    if len(segments) == 1:
        yield segments
        return
    tree = shapely.STRtree([segment.geometry for segment in segments])
    unvisited = set(range(len(segments)))
    while unvisited:
        component = [unvisited.pop()]
        for index in component:
            geometry = segments[index].geometry
            found = unvisited.intersection(tree.query(geometry, "dwithin", _MAX_STREET_GAP_DEG))
            unvisited -= found
            component += found
        yield [segments[index] for index in sorted(component)]


def _join_segments(segments: list[OsmElement]) -> list[Place]:
    main, *others = sorted(
        segments,
        key=lambda segment: (
            is_barred(segment.tags),
            "tourism" not in segment.tags,
            -sum(key in segment.tags for key in NOTABILITY_KEYS),
            segment.tags["highway"] != "pedestrian",
            -len(segment.tags),
            segment.id,
        ),
    )
    # Mappers often put a street's translations and links on only some of its ways.
    shared_tags = {
        key: value
        for segment in reversed(others)
        for key, value in segment.tags.items()
        if key in NOTABILITY_KEYS or key.startswith("name:")
    }
    geometry = shapely.GeometryCollection([segment.geometry for segment in (main, *others)])
    street = create_place(main.id, shared_tags | main.tags, *convert_geometry(geometry))
    part = Place("", street.name, street.location, part_of=street.id, credit=street.credit)
    return [street, *(replace(part, id=other.id, osm_tags=other.tags) for other in others)]
