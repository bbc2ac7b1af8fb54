"""Conversion of merged places to landmarks, one per root POI."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from beatenpath.geo import Outline, locations_to_points
from beatenpath.landmarks.categories import infer_poi_categories
from beatenpath.landmarks.display_names import shorten_name, split_name_list
from beatenpath.landmarks.hours_syntax import repair_hours
from beatenpath.landmarks.landmark import Landmark
from beatenpath.landmarks.outline_index import OutlineSet
from beatenpath.landmarks.outline_simplification import build_convex_outline
from beatenpath.landmarks.place_classification import classify_place, infer_place_categories
from beatenpath.landmarks.place_merging import MergedPlaces
from beatenpath.landmarks.place_profiles import list_alternative_names
from beatenpath.landmarks.place_types import PlaceType
from beatenpath.landmarks.poi_hierarchy import DEFAULT_RADIUS_M, MAX_RADIUS_M, find_roots
from beatenpath.reading.records import Place

# Covers the pavement around an outline, and the error of a position.
OUTLINE_MARGIN_M = 20.0
# Most people within the outline of one of these are not visiting it.
_REGION_TYPES = (PlaceType.DISTRICT, PlaceType.NON_DESTINATION)
# Parts that are spread more widely are covered by their convex hull.
_MAX_CIRCLE_RADIUS_M = 200.0
_MAX_EXAMPLE_COUNT = 5


def build_poi_landmarks(merged: MergedPlaces) -> list[Landmark]:
    """Return one landmark per root of the `part_of` chains in `merged`, sorted by id."""
    places_by_id = {place.id: place for place in sorted(merged.places, key=lambda place: place.id)}
    root_ids, _ = find_roots(places_by_id)
    children = defaultdict(list)
    for place in places_by_id.values():
        if root_ids[place.id] != place.id:
            children[root_ids[place.id]].append(place)
    roots = [place for place in places_by_id.values() if root_ids[place.id] == place.id]
    points = locations_to_points(place.location for place in roots)
    areas_m2 = OutlineSet(points, [place.outline for place in roots]).areas_m2.tolist()
    return [
        _build_landmark(place, area_m2, children[place.id], merged)
        for place, area_m2 in zip(roots, areas_m2, strict=True)
    ]


def describe_merges(merged: MergedPlaces, landmarks: Sequence[Landmark]) -> list[str]:
    """Return notes on the duplicates and parts in `merged`, naming only the `landmarks` kept."""
    notes = []
    for description, ids in (
        ("Duplicate places merged", merged.duplicate_ids),
        ("Places folded into the sight that they are part of", merged.part_ids),
    ):
        groups = [
            (landmark, aliases)
            for landmark in landmarks
            if (aliases := [alias for alias in landmark.aliases if alias in ids])
        ]
        if groups:
            examples = [
                f"{aliases[0]}{f' and {len(aliases) - 1:,} more' if aliases[1:] else ''} into "
                f"{landmark.name} (id {landmark.id})"
                for landmark, aliases in groups[:_MAX_EXAMPLE_COUNT]
            ]
            place_count = sum(len(aliases) for _, aliases in groups)
            notes.append(f"{description}: {place_count:,}, such as {'; '.join(examples)}.")
    return notes


def _build_landmark(
    place: Place, area_m2: float, children: Sequence[Place], merged: MergedPlaces
) -> Landmark:
    primary_name, *other_names = split_name_list(place.name, place.categories) or [""]
    place_type = merged.types_by_id.get(place.id) or classify_place(place)
    for member in (place, *children):
        other_names += [
            *(split_name_list(member.name) if member is not place else ()),
            *merged.other_names_by_id.get(member.id, ()),
            *list_alternative_names(member),
            *(member.names_by_language.values() if member is not place else ()),
        ]
    parts = [child for child in children if child.id not in merged.duplicate_ids]
    if place_type in _REGION_TYPES:
        outline, radius_m = _compute_circle(place, parts)
    # The other ways of a street are within its outline.
    elif place.outline and (not parts or place_type is PlaceType.STREET):
        outline, radius_m = place.outline, _compute_outline_radius_m(area_m2)
    else:
        outline, radius_m = _compute_footprint(place, parts, merged)
    return Landmark(
        id=place.id,
        name=shorten_name(primary_name),
        location=place.location,
        radius_m=round(min(radius_m, MAX_RADIUS_M), 1),
        categories=infer_place_categories(place_type, primary_name, place.categories)
        if primary_name
        else infer_poi_categories("", place.categories),
        aliases=tuple(child.id for child in children),
        names_by_language=dict(sorted(place.names_by_language.items())),
        other_names=tuple(
            dict.fromkeys(shorten_name(name) for name in other_names if name != primary_name)
        ),
        opening_hours=repair_hours(place.opening_hours) if place.opening_hours else None,
        fixed_stay_s=place.stay_s,
        barred=place.barred,
        outline=outline,
        place_type=place_type,
        wikidata=place.wikidata,
        description=place.description,
        website=place.website,
        fee=place.fee,
        wheelchair=place.wheelchair,
        indoor=place.indoor,
    )


def _compute_footprint(
    place: Place, parts: Sequence[Place], merged: MergedPlaces
) -> tuple[Outline, float]:
    """Return the outline and the radius that cover `place` and its `parts`."""
    members = [place, *parts]
    outlines = [member.outline for member in members if member.outline]
    if outlines:
        # A museum that gives its name to the building around it takes that building's outline.
        shapes = OutlineSet(np.tile(place.location.point, (len(outlines), 1)), outlines)
        best = int(shapes.areas_m2.argmax())
        points = locations_to_points(member.location for member in members)
        distances_m = shapes.compute_distances_m(np.full(len(points), best), points)
        if place.outline or distances_m.max() <= DEFAULT_RADIUS_M:
            # A margin wide enough for a distant namesake would cover unrelated places.
            is_covered = [item.id not in merged.part_ids for item in members]
            reach_m = distances_m[np.array(is_covered) | (distances_m <= OUTLINE_MARGIN_M)].max()
            return outlines[best], _compute_outline_radius_m(shapes.areas_m2[best]) + float(reach_m)
    _, radius_m = _compute_circle(place, parts)
    if radius_m > _MAX_CIRCLE_RADIUS_M and not merged.part_ids.isdisjoint(p.id for p in parts):
        hull = build_convex_outline([member.location for member in members])
        area_m2 = OutlineSet(place.location.point[None], [hull]).areas_m2[0]
        return hull, _compute_outline_radius_m(area_m2) + OUTLINE_MARGIN_M
    return (), radius_m


def _compute_circle(place: Place, parts: Sequence[Place]) -> tuple[Outline, float]:
    point = place.location.point
    distances_m = (math.dist(point, part.location.point) for part in parts)
    return (), DEFAULT_RADIUS_M + max(distances_m, default=0.0)


def _compute_outline_radius_m(area_m2: float) -> float:
    return math.sqrt(area_m2 / math.pi) + OUTLINE_MARGIN_M
