"""Landmark ids that are stable across retraining, because clients store them."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from beatenpath.geo import compute_distance_m
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.landmarks.poi_hierarchy import MAX_RADIUS_M
from beatenpath.landmarks.text_normalisation import make_match_key

# With more data, a named landmark's centre may move to another of its peaks.
_SAME_NAME_RADIUS_M = 350.0
# A removed landmark within this distance of another counts as merged into it.
_MERGE_RADIUS_M = 150.0
_ID_LENGTH = 6


def assign_ids(
    landmarks: Sequence[Landmark], previous: Landmarks, poi_ids: Collection[str]
) -> list[Landmark]:
    """Return `landmarks` with ids, reusing those of `previous` where possible.

    Each previous id becomes the id or an alias of the landmark now at its position. Ids in
    `poi_ids` are never reassigned. Landmarks that are left without an id get a new one.
    """
    assigned = list(landmarks)
    used_ids = {*poi_ids, *previous.index_by_id}
    current = Landmarks(tuple(landmarks))
    tree = KDTree(current.points)
    # `previous` is ordered by visitors, so the more visited landmark keeps its id in a merge.
    for previous_landmark in previous:
        successor = current.index_by_id.get(previous_landmark.id)
        if successor is None:
            successor = _find_successor(previous_landmark, current, tree)
        if successor is None:
            continue
        # A POI id always refers to that POI.
        ids = [
            id_ for id_ in (previous_landmark.id, *previous_landmark.aliases) if id_ not in poi_ids
        ]
        landmark = assigned[successor]
        if not landmark.id and previous_landmark.id in ids:
            landmark = replace(landmark, id=ids.pop(0))
        assigned[successor] = replace(landmark, aliases=(*landmark.aliases, *ids))
    return [
        landmark if landmark.id else replace(landmark, id=_generate_id(landmark, used_ids))
        for landmark in assigned
    ]


def _find_successor(previous_landmark: Landmark, current: Landmarks, tree: KDTree) -> int | None:
    point = previous_landmark.location.point
    neighbours = np.sort(tree.query_ball_point(point, max(_SAME_NAME_RADIUS_M, MAX_RADIUS_M)))
    distances_m = {
        int(index): float(compute_distance_m(current.points[index], point)) for index in neighbours
    }
    same_name = [
        index
        for index in distances_m
        if make_match_key(current[index].name) == make_match_key(previous_landmark.name) != ""
    ]
    containing = [
        index
        for index in distances_m
        if distances_m[index] <= max(current[index].radius_m, _MERGE_RADIUS_M)
    ]
    return min(same_name or containing, key=distances_m.__getitem__, default=None)


def _generate_id(landmark: Landmark, used_ids: set[str]) -> str:
    """Return an unused id, hashed from the position so that it is not reused elsewhere."""
    digest = hashlib.sha256(repr(tuple(landmark.location)).encode())
    while (id_ := digest.hexdigest()[:_ID_LENGTH]) in used_ids or not id_[0].isalpha():
        # A leading letter keeps spreadsheets from reading the id as a number.
        digest.update(b".")
    used_ids.add(id_)
    return id_
