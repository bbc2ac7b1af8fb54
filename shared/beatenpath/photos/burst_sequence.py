"""An album sorted by capture time and segmented into HMM steps."""

from collections.abc import Sequence

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.geo import to_points
from beatenpath.photos.album import Photo
from beatenpath.photos.bursts import find_burst_starts

# Typical phone GPS error in built-up areas.
GPS_ERROR_M = 25.0


class BurstSequence:
    """One HMM step per burst. A photo with GPS or without a timestamp is a separate step."""

    def __init__(self, photos: Sequence[Photo], bandwidth_s: float) -> None:
        times_s = np.array([photo.time_s for photo in photos], dtype=np.float64)
        # Input index of each sorted photo. Photos without a timestamp sort last.
        self.order: IntArray = np.argsort(times_s, kind="stable")
        self.photos = [photos[row] for row in self.order]
        self.times_s: FloatArray = times_s[self.order]
        degrees = np.array([photo.location or (np.nan, np.nan) for photo in self.photos])
        self.points = to_points(degrees[:, 0], degrees[:, 1])
        self.has_gps: BoolArray = ~np.isnan(degrees[:, 0])

        has_time = ~np.isnan(self.times_s)
        starts = np.ones(len(photos), dtype=np.bool_)
        starts[has_time] = find_burst_starts(self.times_s[has_time], bandwidth_s)
        starts |= self.has_gps | np.roll(self.has_gps, 1)
        self.step_indices: IntArray = np.cumsum(starts) - 1
        self.step_starts: IntArray = np.flatnonzero(starts)

    @property
    def gaps_s(self) -> FloatArray:
        """Seconds from the end of each step to the start of the next, shape (step_count - 1,)."""
        return np.diff(self.times_s)[self.step_starts[1:] - 1]

    def find_adjacent_anchors(self) -> tuple[IntArray, FloatArray]:
        """Return the rows of the previous and next geotagged photos, and the time gaps to them.

        Both arrays have shape (2, photo_count). The gap is infinite if there is no such photo.
        """
        anchor_rows = np.flatnonzero(self.has_gps & ~np.isnan(self.times_s))
        next_anchor = np.searchsorted(anchor_rows, np.arange(len(self.photos)))
        rows = np.append(anchor_rows, -1)[np.array([next_anchor - 1, next_anchor])]
        gaps_s = np.abs(self.times_s[rows] - self.times_s)
        return rows, np.where((rows < 0) | np.isnan(gaps_s), np.inf, gaps_s)
