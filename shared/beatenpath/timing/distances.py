"""Compiled straight-line distances, with less call overhead than `geo.compute_distance_m`."""

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray
from beatenpath.geo import Location
from beatenpath.jit import jit_helper, jit_with_gil


def compute_distances_m(location: Location, points: FloatArray) -> FloatArray:
    """Return the distance from `location` to each of the ECEF `points`, shape (n, 3)."""
    row: FloatArray = compute_distance_matrix_m(location.point[np.newaxis], points)[0]
    return row


@jit_with_gil
def compute_distance_matrix_m(origins: FloatArray, destinations: FloatArray) -> FloatArray:
    """Return distances, shape (m, n), from ECEF `origins` (m, 3) to `destinations` (n, 3)."""
    matrix = np.empty((len(origins), len(destinations)))
    _fill_distances(origins, destinations, matrix)
    return matrix


@jit_with_gil
def compute_float32_distances_m(origins: FloatArray, axes: FloatArray) -> Float32Array:
    """Return distances, shape (m, n), from ECEF `origins` (m, 3) to the columns of `axes` (3, n).

    Contiguous axes and single precision let the loop over all landmarks vectorise.
    """
    matrix = np.empty((len(origins), axes.shape[1]), np.float32)
    _fill_distances(origins, axes.T, matrix)
    return matrix


@jit_helper
def _fill_distances(
    origins: FloatArray, destinations: FloatArray, out: FloatArray | Float32Array
) -> None:
    for row in range(len(origins)):
        x, y, z = origins[row, 0], origins[row, 1], origins[row, 2]
        for column in range(len(destinations)):
            squared = (destinations[column, 0] - x) ** 2 + (destinations[column, 1] - y) ** 2
            # Store first, so that the square root is taken in the precision of `out`.
            out[row, column] = squared + (destinations[column, 2] - z) ** 2
            out[row, column] = np.sqrt(out[row, column])
