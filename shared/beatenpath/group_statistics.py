"""Quantiles of values grouped by key."""

import numpy as np

from beatenpath.arrays import FloatArray, IntArray


def compute_group_quantiles(
    keys: IntArray, values: FloatArray, quantile: float
) -> tuple[IntArray, FloatArray, IntArray]:
    """Return the sorted unique `keys`, and each one's `quantile` of `values` and row count."""
    sorted_values = values[np.lexsort((values, keys))]
    unique_keys, counts = np.unique(keys, return_counts=True)
    group_starts = np.cumsum(counts) - counts
    offset = quantile * (counts - 1)
    lower = sorted_values[group_starts + np.floor(offset).astype(np.int64)]
    upper = sorted_values[group_starts + np.ceil(offset).astype(np.int64)]
    return unique_keys, lower + (upper - lower) * (offset % 1), counts


def compute_person_weighted_quantiles(
    keys: IntArray, people: IntArray, values: FloatArray, quantile: float
) -> tuple[IntArray, FloatArray, IntArray]:
    """Apply `compute_group_quantiles` to each person's median of `values` per key.

    `keys`, `people` and `values` have shape (rows,). The returned counts are of people.
    """
    people_count = int(people.max(initial=0)) + 1
    pairs, medians, _ = compute_group_quantiles(keys * people_count + people, values, 0.5)
    return compute_group_quantiles(pairs // people_count, medians, quantile)
