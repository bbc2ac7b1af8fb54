"""Gravity model: a transition prior from popularity and distance decay."""

from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from beatenpath.arrays import Float32Array, FloatArray, IntArray
from beatenpath.jit import jit_helper, jit_kernel, jit_with_gil
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.sparse import CsrMatrix

# Added to every distance, which keeps the decay finite at distance 0.
SOFTENING_M = 80.0
# Decay distance within which one landmark is seen in passing from another.
NEIGHBOURHOOD_M = 150.0
NEIGHBOUR_COUNT = 8
# A position between landmarks uses the counts of this many nearest landmarks.
ANCHOR_COUNT = 3

DistanceType = TypeVar("DistanceType", np.float32, Float32Array)


@jit_helper
def compute_distance_decay(distance_m: DistanceType) -> DistanceType:
    """Return (`distance_m` + `SOFTENING_M`) ** -1.5, which approximates observed moves."""
    softened = distance_m + np.float32(SOFTENING_M)
    decay: DistanceType = np.float32(1) / (softened * np.sqrt(softened))
    return decay


def compute_gravity_sums(
    origins: FloatArray, origin_indices: IntArray, points: FloatArray, masses: FloatArray
) -> FloatArray:
    """Sum `masses` times distance decay over `points`, for each of `origins`.

    `origins` has shape (origins, 3). Each sum excludes the landmark in `origin_indices`.
    """
    totals = np.zeros(len(origins))
    _add_gravity_terms(np.ascontiguousarray(origins.T), origin_indices, points, masses, totals)
    return totals


@jit_with_gil
def compute_anchor_weights(landmark: int, distance_m: Float32Array) -> Float32Array:
    """Return the weight of each landmark's counts at a position, shape (landmarks,).

    One-hot at `landmark`; for `NO_LANDMARK`, decaying with `distance_m` over the `ANCHOR_COUNT`
    nearest.
    """
    weights = np.zeros(len(distance_m), np.float32)
    if landmark != NO_LANDMARK:
        weights[landmark] = 1
        return weights
    remaining_m = distance_m.copy()
    for _ in range(min(ANCHOR_COUNT, len(remaining_m))):
        nearest = remaining_m.argmin()
        weights[nearest], remaining_m[nearest] = (
            np.exp(-remaining_m[nearest] / NEIGHBOURHOOD_M),
            np.inf,
        )
    total = max(weights.sum(), 1)
    for index in range(len(weights)):
        weights[index] /= total
    return weights


def compute_neighbour_weights(points: FloatArray) -> CsrMatrix:
    """Return nearest-neighbour weights among `points`, decaying from 1 at distance 0."""
    count = len(points)
    distances_m, neighbours = KDTree(points).query(
        points, k=range(1, NEIGHBOUR_COUNT + 2), distance_upper_bound=4 * NEIGHBOURHOOD_M
    )
    row_indices = np.arange(count)[:, None]
    is_neighbour = (neighbours < count) & (neighbours != row_indices)
    keys = (row_indices * count + neighbours)[is_neighbour]
    order = np.argsort(keys)
    weights = np.exp(-np.asarray(distances_m)[is_neighbour][order] / NEIGHBOURHOOD_M)
    return CsrMatrix.from_keys(keys[order], weights, count, count)


@jit_kernel
def _add_gravity_terms(
    axes: FloatArray,
    origin_indices: IntArray,
    points: FloatArray,
    masses: FloatArray,
    totals: FloatArray,
) -> None:
    # The inner loop over origins has no reduction, so it vectorises.
    xs, ys, zs = axes[0], axes[1], axes[2]
    for landmark in range(len(points)):
        x, y, z = points[landmark, 0], points[landmark, 1], points[landmark, 2]
        mass = np.float32(masses[landmark])
        for origin in range(len(totals)):
            squared = (xs[origin] - x) ** 2 + (ys[origin] - y) ** 2 + (zs[origin] - z) ** 2
            term = mass * compute_distance_decay(np.sqrt(np.float32(squared)))
            totals[origin] += term if origin_indices[origin] != landmark else np.float32(0)
