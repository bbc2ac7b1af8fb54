"""Padded arrays of recent visits, shared by training and serving."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.behaviour.weighted_log import MAX_VISITOR_SPAN_S, WeightedVisitLog
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S
from beatenpath.jit import jit_with_gil
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.traveller import Position, Visit

# Older visits contribute to interests, but not to next-step features.
MAX_RECENT_VISITS = 64
# A position further than this from the last visit starts a new trip.
MAX_SAME_TRIP_DISTANCE_M = 2000.0


class VisitSequences(NamedTuple):
    """One row per case. Column 0 is the current position; column k is k visits earlier."""

    # `NO_LANDMARK` for a position between landmarks, and before the first visit.
    landmark: IntArray
    # The current position only, shape (cases, 3).
    point: FloatArray
    # NaN if unknown. An infinite arrival marks a trip that starts at an unknown time.
    arrive_s: FloatArray
    leave_s: FloatArray
    local: BoolArray

    @classmethod
    def from_log(
        cls, weighted_log: WeightedVisitLog, rows: IntArray, points: FloatArray
    ) -> "VisitSequences":
        """Build one sequence ending at each of `rows`; `points` has shape (landmarks, 3)."""
        log = weighted_log.log
        depth = rows - weighted_log.first_row[rows] + 1
        lags = np.arange(np.clip(depth.max(), 2, MAX_RECENT_VISITS))
        is_valid = lags < depth[:, None]
        source_rows = np.where(is_valid, rows[:, None] - lags, 0)
        landmark = np.where(is_valid, log.landmark[source_rows], NO_LANDMARK)
        arrive_s, leave_s = np.where(
            is_valid, [log.arrive_s[source_rows], log.leave_s[source_rows]], np.nan
        )
        return cls(landmark, points[landmark[:, 0]], arrive_s, leave_s, weighted_log.local[rows])

    @classmethod
    def from_visits(
        cls, visits: Sequence[Visit], position: Position, landmarks: Landmarks
    ) -> "VisitSequences":
        """Build one sequence from chronological `visits`, ending at `position`."""
        index_by_id, recent = landmarks.index_by_id, visits[: -MAX_RECENT_VISITS - 1 : -1]
        path = [index_by_id[visit.landmark_id] for visit in recent]
        arrivals: list[float | None] = [
            visit.leave_s if visit.arrive_s is None else visit.arrive_s for visit in recent
        ]
        departures = [
            visit.arrive_s if visit.leave_s is None else visit.leave_s for visit in recent
        ]
        origin = NO_LANDMARK if position.landmark is None else position.landmark
        point = position.location.point if origin == NO_LANDMARK else landmarks.points[origin]
        if not path or path[0] != origin:
            starts_new_trip = (
                bool(path)
                and math.dist(landmarks.points[path[0]], point) > MAX_SAME_TRIP_DISTANCE_M
            )
            path.insert(0, origin)
            arrivals.insert(0, math.inf if starts_new_trip else None)
            departures.insert(0, None)
        return cls(
            np.array([[*path, NO_LANDMARK]]),
            point[None],
            np.array([[*arrivals, None]], np.float64),
            np.array([[*departures, None]], np.float64),
            np.array([is_local(visits)]),
        )


def is_local(visits: Sequence[Visit]) -> bool:
    """Return whether the arrival times of `visits` span over `MAX_VISITOR_SPAN_S`."""
    times_s = [visit.arrive_s for visit in visits if visit.arrive_s is not None]
    return bool(times_s) and max(times_s) - min(times_s) > MAX_VISITOR_SPAN_S


@jit_with_gil
def compute_trip_offsets(arrive_s: FloatArray, leave_s: FloatArray) -> IntArray:
    """Return each visit's trip offset in one sequence: 0 is the current trip.

    `arrive_s` and `leave_s` have shape (visits,). A NaN time does not start a new trip.
    """
    offsets = np.zeros(len(arrive_s), np.int64)
    for lag in range(1, len(offsets)):
        later_s = arrive_s[lag - 1]
        offsets[lag] = offsets[lag - 1] + (
            later_s - leave_s[lag] > MAX_TRIP_GAP_S or np.isinf(later_s)
        )
    return offsets
