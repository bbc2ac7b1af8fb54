"""Burst detection by mean shift on capture times."""

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray

# Mean shift with a flat kernel converges exactly, usually in a few iterations.
MAX_ITERATIONS = 100


def find_burst_starts(times_s: FloatArray, bandwidth_s: float) -> BoolArray:
    """Return a mask, shape (photo_count,), of the first photo of each burst.

    `times_s` must be sorted. If `bandwidth_s` is not positive, every photo starts a burst.
    """
    if bandwidth_s <= 0 or not len(times_s):
        return np.ones(len(times_s), dtype=np.bool_)
    modes_s = times_s = times_s - times_s[0]
    cumulative_s = np.concatenate([[0.0], np.cumsum(times_s)])
    for _ in range(MAX_ITERATIONS):
        window_start = np.searchsorted(times_s, modes_s - bandwidth_s, "left")
        window_end = np.searchsorted(times_s, modes_s + bandwidth_s, "right")
        previous_modes_s, modes_s = (
            modes_s,
            (cumulative_s[window_end] - cumulative_s[window_start]) / (window_end - window_start),
        )
        if np.array_equal(previous_modes_s, modes_s):
            break
    starts: BoolArray = np.diff(modes_s, prepend=-np.inf) > bandwidth_s
    return starts
