"""Reduction of outlines to the size that a model stores. Serving must not call these functions."""

from collections.abc import Sequence

import numpy as np

from beatenpath.geo import Location, Outline, locations_to_points, to_points
from beatenpath.landmarks.outline_index import compute_tangent_axes

# Below the error of a GPS fix.
_MIN_TOLERANCE_M = 2.0
# These bound the size of a model and the cost of a lookup. A path can be reduced to 5 vertices.
MAX_VERTEX_COUNT = 120
_MAX_PATH_COUNT = 20
_MAX_UNSIMPLIFIED_VERTEX_COUNT = 24
# An outline that extends further from its place's position describes a region, not a stop.
MAX_EXTENT_M = 3_000.0


def simplify_outline(location: Location, outline: Outline) -> Outline:
    """Return `outline` without holes and with at most `MAX_VERTEX_COUNT` vertices.

    A courtyard counts as inside its building. The result is empty if a vertex is more than
    `MAX_EXTENT_M` from `location`.
    """
    outline = tuple(path for path in outline if len(set(path)) > 1)
    if not outline:
        return ()
    centre = location.point
    offsets_m = [to_points(*zip(*path, strict=True)) - centre for path in outline]
    if max(np.linalg.norm(path, axis=1).max() for path in offsets_m) > MAX_EXTENT_M:
        return ()
    if len(outline) == 1 and len(outline[0]) <= _MAX_UNSIMPLIFIED_VERTEX_COUNT:
        return outline
    import shapely

    axes = compute_tangent_axes(centre[None])[0]
    paths = [path @ axes.T for path in offsets_m]
    vertex_by_position = {
        tuple(position): vertex
        for path, vertices in zip(paths, outline, strict=True)
        for position, vertex in zip(path.tolist(), vertices, strict=True)
    }
    lines = sorted(map(shapely.LineString, paths), key=lambda line: -line.length)
    kept: list[shapely.LineString] = []
    areas: list[shapely.geometry.base.BaseGeometry] = []
    for line in lines:
        if len(kept) < _MAX_PATH_COUNT and not any(area.covers(line) for area in areas):
            kept.append(line)
            if len(lines) > 1 and line.is_closed and len(line.coords) > 3:
                areas.append(shapely.make_valid(shapely.Polygon(line), method="structure"))
    tolerance_m = _MIN_TOLERANCE_M
    simplified = shapely.simplify(kept, tolerance_m)
    while shapely.get_num_coordinates(simplified).sum() > MAX_VERTEX_COUNT:
        tolerance_m *= 2
        simplified = shapely.simplify(kept, tolerance_m, preserve_topology=False)
    # Simplification selects a subset of the vertices.
    return tuple(
        tuple(vertex_by_position[position] for position in line.coords) for line in simplified
    )


def build_convex_outline(locations: Sequence[Location]) -> Outline:
    """Return the convex hull of `locations`: a ring, a line, or nothing for a single position."""
    import shapely

    points = locations_to_points(locations)
    positions = (points - points[0]) @ compute_tangent_axes(points[:1])[0].T
    location_by_position = dict(zip(map(tuple, positions.tolist()), locations, strict=True))
    hull = shapely.get_coordinates(shapely.multipoints(positions).convex_hull).tolist()
    path = tuple(location_by_position[tuple(position)] for position in hull)
    return simplify_outline(locations[0], (path,))
