"""Matching of a client's fixes to visits, with identical batch and incremental results."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.fixes import Fixes
from beatenpath.geo import Location, to_location, to_points
from beatenpath.histories.continuation import Continuation
from beatenpath.histories.drop_reasons import DropReason
from beatenpath.histories.fix_arrays import to_fix_rows
from beatenpath.histories.fix_filters import (
    MAX_HISTORY_SPAN_S,
    compute_valid_time_range,
    filter_by_time_range,
    filter_valid_fixes,
    sort_and_deduplicate,
)
from beatenpath.histories.outlier_filter import OutlierFilterState, filter_outliers
from beatenpath.histories.segmentation import SegmentationState, get_following_gaps_s, segment_track
from beatenpath.histories.stays import classify_segments
from beatenpath.histories.visit_detector import LandmarkInterval, VisitDetector, VisitDetectorState
from beatenpath.histories.visit_merging import close_visit, merge_visits, resolve_aliases
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.traveller import Position, Visit

# Size of the sort buffer, about 8 MB. Longer histories must arrive in roughly ascending time order.
MAX_BUFFERED_FIXES = 250_000
# Buffer capacity charged per `add_fixes` call, which also bounds the number of small chunks.
_CHUNK_OVERHEAD_FIXES = 25
# About 1 cm, which exceeds the round-trip error between degrees and Cartesian coordinates.
_DEGREE_DIGITS = 7


@dataclass(frozen=True, slots=True)
class MatchedHistory:
    # The client's visits merged with the new ones, oldest first.
    visits: tuple[Visit, ...]
    fixes_read: int
    dropped: dict[DropReason, int]
    # The last accepted fix, with the landmark of the open visit.
    position: Position | None
    position_time_s: int | None
    continuation: Continuation | None


def match_history(
    lookup: LandmarkLookup,
    fixes: Fixes,
    visits: Sequence[Visit] = (),
    continuation: Continuation | None = None,
    now_s: float | None = None,
) -> MatchedHistory:
    """Match `fixes` to the landmarks of `lookup`, and merge the result with `visits`.

    `visits` and `continuation` come from the previous result, if any. `now_s` is the current Unix
    time, by default from the system clock. Invalid fixes are counted in the result's `dropped`.
    """
    matcher = HistoryMatcher(lookup, visits, continuation, now_s)
    matcher.add_fixes(fixes)
    return matcher.compute_result()


class HistoryMatcher:
    """Incremental `match_history`, resuming from a previous `visits` and `continuation`."""

    def __init__(
        self,
        lookup: LandmarkLookup,
        visits: Sequence[Visit] = (),
        continuation: Continuation | None = None,
        now_s: float | None = None,
    ) -> None:
        self._lookup = lookup
        self._now_s = time.time() if now_s is None else now_s
        self._state = continuation
        provisional_visits = (
            set(map(close_visit, continuation.provisional)) if continuation else set()
        )
        self._visits = [visit for visit in visits if close_visit(visit) not in provisional_visits]
        self._chunks: list[Fixes] = []
        self._remaining_capacity = MAX_BUFFERED_FIXES
        self._fixes_read = 0
        self._dropped: Counter[DropReason] = Counter()

    def add_fixes(self, fixes: Fixes) -> None:
        """Buffer `fixes`, and process the buffer once it exceeds `MAX_BUFFERED_FIXES`."""
        self._fixes_read += len(fixes)
        self._chunks.append(fixes)
        self._remaining_capacity -= len(fixes) + _CHUNK_OVERHEAD_FIXES
        if self._remaining_capacity < 0:
            self._flush_buffer()

    def compute_result(self) -> MatchedHistory:
        """Return the history matched so far. `add_fixes` may be called again afterwards."""
        self._flush_buffer()
        landmarks, state = self._lookup.landmarks, self._state
        if state is None:
            visits = merge_visits(resolve_aliases(self._visits, landmarks))
            return MatchedHistory(visits, self._fixes_read, dict(+self._dropped), None, None, None)

        dropped = self._dropped.copy()
        outlier_state, _, detector = self._process_fixes(
            state, to_fix_rows(_get_newest_fix(state)), dropped, is_final=True
        )
        assert outlier_state.good  # A sole fix is always accepted.
        point, time_s = outlier_state.good[:3], outlier_state.good.time_s
        provisional = tuple(detector.finish_history(point, time_s))
        # A client visit that is newer than the last fix stays open, as the more recent position.
        client_visits = [
            visit if (visit.leave_s or visit.arrive_s or 0) > time_s else close_visit(visit)
            for visit in self._visits
        ]
        visits = merge_visits(resolve_aliases([*client_visits, *provisional], landmarks))
        landmark_index = (
            landmarks.index_by_id.get(visits[-1].landmark_id)
            if visits and visits[-1].open
            else None
        )
        degrees = (round(value, _DEGREE_DIGITS) for value in to_location(np.array(point)))
        return MatchedHistory(
            visits,
            self._fixes_read,
            dict(+dropped),
            Position(Location(*degrees), landmark_index),
            int(time_s),
            replace(state, provisional=provisional),
        )

    def _flush_buffer(self) -> None:
        fixes = Fixes.from_parts(self._chunks)
        self._chunks, self._remaining_capacity = [], MAX_BUFFERED_FIXES
        is_untimed = fixes.photo & np.isnan(fixes.time_s)
        if np.count_nonzero(is_untimed):
            self._match_untimed_photos(fixes.select_rows(is_untimed))
            fixes = fixes.select_rows(~is_untimed)
        fixes = filter_valid_fixes(fixes, self._dropped)
        state = self._state
        times_s = np.append(fixes.time_s, state.until_s) if state else fixes.time_s
        time_range = compute_valid_time_range(times_s, self._now_s)
        # The client's visits reveal a week rollover even if it affects every fix of the upload.
        arrival_times_s = (visit.arrive_s or 0 for visit in self._visits)
        newest_arrival_s = max(
            (time_s for time_s in arrival_times_s if time_s <= self._now_s), default=0
        )
        time_range = time_range._replace(
            from_s=max(time_range.from_s, newest_arrival_s - MAX_HISTORY_SPAN_S)
        )
        fixes = filter_by_time_range(fixes, time_range, self._dropped)
        if len(fixes) == 0:
            return
        if state and not time_range.contains_time(state.until_s):
            # The earlier fixes' timestamps are invalid, so discard the state and the visits derived
            # from them.
            state = None
            self._visits = [
                visit
                for visit in self._visits
                if visit.arrive_s is None or time_range.from_s <= visit.arrive_s <= self._now_s
            ]
        if state:
            fixes = sort_and_deduplicate(
                Fixes.from_parts([_get_newest_fix(state), fixes]), state.until_s, self._dropped
            )
        else:
            fixes = sort_and_deduplicate(fixes, -np.inf, self._dropped)
            state = Continuation(
                _get_fix_tuple(fixes, 0),
                presence=self._restore_detector_state(fixes.time_s[0].item()),
            )
        outlier_state, segmentation_state, detector = self._process_fixes(
            state, to_fix_rows(fixes)[:-1], self._dropped
        )
        self._visits += detector.finalised_visits
        self._state = Continuation(
            _get_fix_tuple(fixes, -1), outlier_state, segmentation_state, detector.state
        )

    def _match_untimed_photos(self, photos: Fixes) -> None:
        """Insert one visit per landmark of `photos` before the timed visits.

        Untimed photos indicate interests but have no order.
        """
        photos = filter_valid_fixes(photos, self._dropped, require_time=False)
        matched_indices = self._lookup.find_at_points(to_points(photos.latitude, photos.longitude))
        indices = dict.fromkeys(matched_indices[matched_indices != NO_LANDMARK].tolist())
        untimed_visits = list(takewhile(lambda visit: visit.arrive_s is None, self._visits))
        existing_visits = set(untimed_visits)
        visits = (Visit(self._lookup.landmarks[index].id) for index in indices)
        self._visits[len(untimed_visits) : len(untimed_visits)] = [
            visit for visit in visits if visit not in existing_visits
        ]

    def _process_fixes(
        self,
        state: Continuation,
        fix_rows: FloatArray,
        dropped: Counter[DropReason],
        is_final: bool = False,
    ) -> tuple[OutlierFilterState, SegmentationState, VisitDetector]:
        accepted_rows, outlier_state = filter_outliers(state.jumps, fix_rows, is_final)
        pending_count_change = bool(outlier_state.doubted) - bool(state.jumps.doubted)
        dropped[DropReason.JUMP] += len(fix_rows) - len(accepted_rows) - pending_count_change
        segments, segmentation_state = segment_track(state.spots, accepted_rows)
        detector = VisitDetector(self._lookup, state.presence)
        classified = classify_segments(segments, is_final)
        gaps_s = get_following_gaps_s(segments, self._now_s - state.until_s)
        detector.process_segments(classified, gaps_s[: len(classified.is_stay)], is_final)
        return outlier_state, segmentation_state, detector

    def _restore_detector_state(self, first_s: float) -> VisitDetectorState:
        """Rebuild state from the open visit, so a client with no continuation can extend it."""
        for visit in resolve_aliases(self._visits[-1:], self._lookup.landmarks):
            if visit.open and visit.arrive_s and visit.leave_s and visit.arrive_s <= first_s:
                leave_s = max(visit.arrive_s, min(visit.leave_s, first_s))
                return VisitDetectorState(
                    run=LandmarkInterval(visit.landmark_id, visit.arrive_s, leave_s, True)
                )
        return VisitDetectorState()


def _get_fix_tuple(fixes: Fixes, row: int) -> tuple[float, float, float, float, bool]:
    latitude, longitude, time_s, accuracy_m, photo = (
        column.item(row) for column in vars(fixes).values()
    )
    return latitude, longitude, time_s, accuracy_m if accuracy_m > 0 else 0.0, photo


def _get_newest_fix(state: Continuation) -> Fixes:
    return Fixes(*(np.array([value]) for value in state.newest))
