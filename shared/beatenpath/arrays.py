"""Array type aliases, normalisation and top-k selection."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
# Single precision halves the cost of arithmetic over all landmarks.
Float32Array = NDArray[np.float32]


def normalise_weights(weights: FloatArray) -> FloatArray:
    """Scale `weights` to sum to 1. All zeros, as in a one-landmark city, stay zeros."""
    shares: FloatArray = weights / (weights.sum() or 1.0)
    return shares


def argsort_smallest(values: FloatArray | Float32Array, count: int) -> IntArray:
    """Return the indices of the `count` smallest `values`, in ascending order of value.

    Equals the prefix of a stable `argsort`, without sorting the remainder.
    """
    if count >= len(values):
        return values.argsort(kind="stable")
    candidates: IntArray = (values <= np.partition(values, count)[count]).nonzero()[0]
    return candidates[values[candidates].argsort(kind="stable")[:count]]
