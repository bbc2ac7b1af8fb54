"""k-nearest-neighbour search over landmarks."""

import heapq

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.geo import Location
from beatenpath.jit import jit_with_gil
from beatenpath.landmarks.landmark import Landmarks


def find_nearest_landmarks(
    landmarks: Landmarks,
    candidate_indices: IntArray,
    location: Location,
    max_count: int,
    radius_m: float = np.inf,
) -> tuple[IntArray, IntArray, int]:
    """Find the `max_count` of `candidate_indices` nearest to `location`, within `radius_m`.

    Returns:
        The landmark indices, nearest first; their distances in whole metres; and the total number
        of candidates within `radius_m`.
    """
    return _select_nearest(
        landmarks.points, candidate_indices, location.point, max_count, float(radius_m)
    )


@jit_with_gil
def _select_nearest(
    points: FloatArray,
    candidate_indices: IntArray,
    point: FloatArray,
    max_count: int,
    radius_m: float,
) -> tuple[IntArray, IntArray, int]:
    heap = []
    for index in candidate_indices:
        squared_distance = 0.0
        for axis in range(3):
            squared_distance += (points[index, axis] - point[axis]) ** 2
        if squared_distance <= radius_m**2:
            heap.append((squared_distance, index))
    total_count = len(heap)
    heapq.heapify(heap)
    indices, distances_m = np.empty((2, min(max_count, total_count)), np.int64)
    for rank in range(len(indices)):
        squared_distance, indices[rank] = heapq.heappop(heap)
        distances_m[rank] = round(np.sqrt(squared_distance))
    return indices, distances_m, total_count
