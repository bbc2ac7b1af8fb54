"""State machine that converts a sequence of track segments to visits.

A landmark interval is a continuous period at one landmark. It becomes a visit once it contains a
stay point, or lasts much longer than the time to walk across the landmark.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from beatenpath.arrays import FloatArray
from beatenpath.durations import HOUR_S
from beatenpath.histories.segmentation import (
    MAX_GAP_S,
    MAX_SEGMENT_RADIUS_M,
    MAX_SPARSE_GAP_S,
    MIN_NIGHT_S,
    WALK_SPEED_M_PER_S,
    is_bedtime,
    is_night,
)
from beatenpath.histories.stays import MIN_STAY_S, ClassifiedSegments
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmark
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.traveller import Visit

# An interval continues across this much time outside its landmark, or at a smaller nested one.
MAX_INTERRUPTION_S = 180.0
# A stay point matches a landmark up to this fraction of its accuracy outside the radius.
MATCH_SLACK_ACCURACY_FACTOR = 0.75
# Wi-Fi fixes report 65 m. A segment less accurate than this limit matches only a landmark whose
# radius is at least its accuracy.
MAX_MATCH_ACCURACY_M = 100.0
# Stay points within this distance of the last overnight position are at the lodging, not at an
# adjacent landmark.
LODGING_RADIUS_M = 25.0
# Minimum duration of an interval that an overnight gap reclassifies as lodging. It is longer at the
# end of a history, where the gap may only mean that later fixes were not uploaded.
MIN_EVENING_S = 0.5 * HOUR_S
MIN_FINAL_EVENING_S = 2.0 * HOUR_S

Point = tuple[float, float, float]


class LandmarkInterval(NamedTuple):
    """A continuous period at one landmark. Continuations serialise the fields by position."""

    landmark_id: str
    arrive_s: float
    leave_s: float
    is_visit: bool = False
    # Whether its latest segment consists of isolated fixes rather than a continuous track.
    sparse: bool = False
    # Position of its latest stay point.
    stay_point: Point | None = None

    def to_visit(self, is_open: bool = False) -> Visit:
        """Convert to a `Visit` with times in whole seconds and `open` set to `is_open`."""
        return Visit(self.landmark_id, int(self.arrive_s), int(self.leave_s), is_open)


@dataclass(frozen=True, slots=True)
class VisitDetectorState:
    """Resumable detector state: `run` is the current interval, `bed` the lodging position."""

    # The last visit before `run`. It is not final, because the traveller may re-enter the landmark.
    ended: LandmarkInterval | None = None
    run: LandmarkInterval | None = None
    bed: Point | None = None
    # Id of a visited landmark that contains the landmarks of all subsequent visits.
    around_id: str | None = None


class _MatchedSegment(NamedTuple):
    """A landmark index followed by one row of `ClassifiedSegments`."""

    landmark: int
    point: Point
    first_s: float
    last_s: float
    accuracy_m: float
    is_stay: bool
    is_overnight: bool
    is_sparse: bool


class VisitDetector:
    """Consumes classified segments in time order, and collects `finalised_visits`."""

    def __init__(self, lookup: LandmarkLookup, state: VisitDetectorState) -> None:
        self._lookup = lookup
        self._landmarks = lookup.landmarks
        self._previous_interval, self._interval, self._lodging_point = (
            state.ended,
            state.run,
            state.bed,
        )
        self._enclosing_id = state.around_id
        self.finalised_visits: list[Visit] = []

    @property
    def state(self) -> VisitDetectorState:
        return VisitDetectorState(
            self._previous_interval, self._interval, self._lodging_point, self._enclosing_id
        )

    def process_segments(
        self, segments: ClassifiedSegments, gaps_s: FloatArray, is_final: bool
    ) -> None:
        """Update the state with `segments`.

        `gaps_s`, shape (segments,), is the time without fixes after each segment. If `is_final` is
        set, the history ends with the last segment, whose gap lasts until the current time.
        """
        slack_m = MATCH_SLACK_ACCURACY_FACTOR * segments.accuracy_m * segments.is_stay
        landmark_indices = self._lookup.find_at_points(segments.points, slack_m)
        has_long_gap = gaps_s >= MIN_NIGHT_S
        rows = (
            (landmark_indices != NO_LANDMARK)
            | segments.is_stay
            | segments.is_overnight
            | has_long_gap
        ).nonzero()[0]
        columns = (column.take(rows, axis=0).tolist() for column in (landmark_indices, *segments))
        for row, values in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
            self._process_segment(segment := _MatchedSegment._make(values))
            if has_long_gap[row]:
                is_last_segment = is_final and row == len(gaps_s) - 1
                min_duration_s = MIN_FINAL_EVENING_S if is_last_segment else MIN_EVENING_S
                self._discard_lodging_evening(segment, gaps_s.item(row), min_duration_s)

    def finish_history(self, point: Point, time_s: float) -> list[Visit]:
        """End the history at `point` and `time_s`, and return this detector's visits.

        The last visit is open if the traveller is still at its landmark.
        """
        if self._interval and self._interval.leave_s == time_s:
            self._enclosing_id = None  # Always report the current visit.
        self._end_interval()
        if self._previous_interval is None:
            return self.finalised_visits
        index = self._landmarks.index_by_id.get(self._previous_interval.landmark_id)
        is_open = time_s == self._previous_interval.leave_s or (
            index is not None
            and time_s - self._previous_interval.leave_s <= MAX_INTERRUPTION_S
            and self._compute_distance_m(point, index) <= self._landmarks[index].radius_m
        )
        return [*self.finalised_visits, self._previous_interval.to_visit(is_open)]

    def _process_segment(self, segment: _MatchedSegment) -> None:
        interval = self._interval
        if segment.is_overnight:
            self._lodging_point = (segment.point[0], segment.point[1], segment.point[2])
            if interval and interval.stay_point and self._is_at_lodging(interval.stay_point):
                self._interval = None
        landmark = None if segment.landmark == NO_LANDMARK else self._landmarks[segment.landmark]
        if (
            landmark is None
            or segment.accuracy_m > max(landmark.radius_m, MAX_MATCH_ACCURACY_M)
            or self._is_at_lodging(segment.point)
        ):
            if segment.is_stay or segment.is_overnight:
                self._end_interval()
                self._finalise_previous_visit()
            return

        is_continuous = (
            interval is not None and segment.first_s - interval.leave_s <= MAX_INTERRUPTION_S
        )
        if interval and is_continuous and interval.landmark_id != landmark.id:
            landmark = self._find_enclosing_landmark(interval, segment) or landmark
        if interval is None or not is_continuous or interval.landmark_id != landmark.id:
            if is_continuous and not segment.is_stay and interval and interval.is_visit:
                return
            self._end_interval()
            interval = LandmarkInterval(landmark.id, segment.first_s, segment.last_s)
        leave_s = max(interval.leave_s, segment.last_s)
        crossing_s = (
            self._lookup.widths_m[self._landmarks.index_by_id[landmark.id]] / WALK_SPEED_M_PER_S
        )
        self._interval = LandmarkInterval(
            landmark.id,
            interval.arrive_s,
            leave_s,
            interval.is_visit
            or segment.is_stay
            or leave_s - interval.arrive_s >= MIN_STAY_S + crossing_s,
            segment.is_sparse,
            (segment.point[0], segment.point[1], segment.point[2])
            if segment.is_stay
            else interval.stay_point,
        )

    def _discard_lodging_evening(
        self, segment: _MatchedSegment, gap_s: float, min_duration_s: float
    ) -> None:
        """Discard the latest stay if recording stopped there at bedtime and missed the night.

        This tests intervals, because indoor noise splits an evening into segments that are each
        shorter than `min_duration_s`.
        """
        intervals = [
            interval
            for interval in (self._previous_interval, self._interval)
            if interval
            and interval.stay_point
            and math.dist(interval.stay_point, segment.point) <= MAX_SEGMENT_RADIUS_M
        ]
        if not intervals or segment.last_s - intervals[-1].leave_s > MAX_GAP_S:
            return
        if intervals[-1].arrive_s - intervals[0].leave_s > MAX_GAP_S or (
            intervals[0].landmark_id != intervals[-1].landmark_id
        ):
            del intervals[0]
        x, y, arrive_s, leave_s = *segment.point[:2], intervals[0].arrive_s, segment.last_s
        if (
            leave_s - arrive_s >= min_duration_s
            and is_bedtime(x, y, arrive_s, leave_s)
            and is_night(x, y, arrive_s, leave_s + gap_s)
        ):
            self._lodging_point, self._interval = intervals[-1].stay_point, None
            if self._previous_interval in intervals:
                self._previous_interval = self._enclosing_id = None

    def _find_enclosing_landmark(
        self, interval: LandmarkInterval, segment: _MatchedSegment
    ) -> Landmark | None:
        """Return the landmark of `interval` if `segment` only passes a smaller one inside it."""
        index = self._landmarks.index_by_id.get(interval.landmark_id)
        if index is None or segment.is_sparse:
            return None
        outer, inner = self._landmarks[index], self._landmarks[segment.landmark]
        if outer.radius_m <= inner.radius_m:
            return None
        outer_distance_ratio = self._compute_distance_m(segment.point, index) / outer.radius_m
        if outer_distance_ratio > 1:
            return None
        inner_distance_ratio = (
            self._compute_distance_m(segment.point, segment.landmark) / inner.radius_m
        )
        return (
            outer
            if not segment.is_stay
            or (interval.is_visit and outer_distance_ratio < inner_distance_ratio)
            else None
        )

    def _compute_distance_m(self, point: Point, index: int) -> float:
        return self._lookup.compute_radial_distance_m(index, point)

    def _is_at_lodging(self, point: Point) -> bool:
        return (
            self._lodging_point is not None
            and math.dist(point, self._lodging_point) <= LODGING_RADIUS_M
        )

    def _end_interval(self) -> None:
        interval, previous, self._interval = self._interval, self._previous_interval, None
        if interval is None or not interval.is_visit:
            return
        # Indoor noise can split a night into segments that are each shorter than a night.
        if interval.stay_point and is_night(
            *interval.stay_point[:2], interval.arrive_s, interval.leave_s
        ):
            self._lodging_point = interval.stay_point
            return
        max_gap_s = (
            MAX_SPARSE_GAP_S if interval.sparse and previous and previous.sparse else MAX_GAP_S
        )
        if previous is None or interval.arrive_s - previous.leave_s > max_gap_s:
            self._finalise_previous_visit()
        elif interval.landmark_id == previous.landmark_id:
            interval = interval._replace(arrive_s=min(previous.arrive_s, interval.arrive_s))
        elif interval.landmark_id == self._enclosing_id:
            return  # Returning to the enclosing landmark is not a new visit.
        else:
            outer_ids = (self._enclosing_id, previous.landmark_id)
            enclosing_id = next(
                (
                    outer_id
                    for outer_id in outer_ids
                    if self._contains_landmark(outer_id, interval.landmark_id)
                ),
                None,
            )
            self._finalise_previous_visit()
            self._enclosing_id = enclosing_id
        self._previous_interval = interval

    def _contains_landmark(self, outer_id: str | None, inner_id: str) -> bool:
        outer, inner = map(self._landmarks.index_by_id.get, (outer_id or "", inner_id))
        if outer is None or inner is None:
            return False
        radius_m = self._landmarks[outer].radius_m
        return (
            self._landmarks[inner].radius_m < radius_m
            and self._compute_distance_m(self._landmarks.points[inner].tolist(), outer) < radius_m
        )

    def _finalise_previous_visit(self) -> None:
        if self._previous_interval:
            self.finalised_visits.append(self._previous_interval.to_visit())
        self._previous_interval = self._enclosing_id = None
