"""Empirical distributions of capture intervals, measured by `benchmarks.photo_rhythms`.

A segment is a maximal run of photos at one landmark, or at no landmark.
"""

import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beatenpath.arrays import FloatArray, IntArray

INTERVALS_PATH = Path(__file__).with_name("rhythms.json")
# Each distribution is stored as these quantiles and sampled uniformly from them.
QUANTILES = (np.arange(50) + 0.5) / 50
# Intervals shorten as the photo count grows, so segments are binned at these photo counts.
SIZE_CLASS_BOUNDS = (4, 12)


@dataclass(frozen=True)
class CaptureIntervalModel:
    photos_at_landmark: list[int]
    photos_elsewhere: list[int]
    # Intervals within a segment, per size class.
    pauses_s: list[list[int]]
    # Intervals from the last photo of a segment to the first of the next.
    gaps_s: list[int]
    # Probability that a landmark segment is followed by a no-landmark segment.
    halts_on_the_way: float

    @classmethod
    def fit(cls, trips: Sequence[tuple[FloatArray, IntArray]]) -> "CaptureIntervalModel":
        """Fit the distributions to `trips`.

        Each trip is a pair of arrays of shape (photo_count,): sorted capture times, and landmark
        indices (negative for none).
        """
        sizes, is_at_landmark, gaps_s, precedes_background = [], [], [], []
        pauses_s: list[list[float]] = [[] for _ in range(len(SIZE_CLASS_BOUNDS) + 1)]
        for times_s, landmarks in trips:
            segment_starts = np.flatnonzero(np.diff(landmarks)) + 1
            at_landmark = landmarks[np.append(0, segment_starts)] >= 0
            is_at_landmark += at_landmark.tolist()
            precedes_background += (~at_landmark[1:][at_landmark[:-1]]).tolist()
            gaps_s += (times_s[segment_starts] - times_s[segment_starts - 1]).tolist()
            for segment_times_s in np.split(times_s, segment_starts):
                sizes.append(len(segment_times_s))
                pauses_s[bisect(SIZE_CLASS_BOUNDS, len(segment_times_s))] += np.diff(
                    segment_times_s
                ).tolist()
        return cls(
            _compute_quantiles(
                [
                    size
                    for size, is_landmark in zip(sizes, is_at_landmark, strict=True)
                    if is_landmark
                ]
            ),
            _compute_quantiles(
                [
                    size
                    for size, is_landmark in zip(sizes, is_at_landmark, strict=True)
                    if not is_landmark
                ]
            ),
            [_compute_quantiles(intervals_s) for intervals_s in pauses_s],
            _compute_quantiles(gaps_s),
            round(float(np.mean(precedes_background)), 2),
        )

    def sample_captures(
        self, stops: Sequence[str], walks_s: FloatArray, rng: np.random.Generator
    ) -> Iterator[tuple[str | None, float]]:
        """Yield the POI id (None between stops) and time offset of each photo of a trip.

        `walks_s`, shape (len(stops) - 1,), is the minimum time between consecutive `stops`.
        """
        time_s = 0.0
        for stop, walk_s in zip(stops, [*walks_s, None], strict=True):
            has_background_segment = walk_s is not None and rng.random() < self.halts_on_the_way
            segments = (stop, None) if has_background_segment else (stop,)
            for poi_id in segments:
                photo_count = rng.choice(
                    self.photos_at_landmark if poi_id else self.photos_elsewhere
                )
                yield poi_id, time_s
                for pause_s in rng.choice(
                    self.pauses_s[bisect(SIZE_CLASS_BOUNDS, photo_count)], photo_count - 1
                ):
                    time_s += pause_s
                    yield poi_id, time_s
                time_s += max(rng.choice(self.gaps_s), (walk_s or 0) / len(segments))


def load_capture_intervals(radius_m: int) -> CaptureIntervalModel:
    """Load the distributions measured with a landmark radius of `radius_m`."""
    return CaptureIntervalModel(**json.loads(INTERVALS_PATH.read_bytes())[str(radius_m)])


def _compute_quantiles(values: Sequence[float]) -> list[int]:
    return [round(quantile) for quantile in np.quantile(values, QUANTILES).tolist()]
