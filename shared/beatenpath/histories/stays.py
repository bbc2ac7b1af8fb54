"""Stay-point detection, independent of landmarks."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.fixes import Fixes
from beatenpath.geo import to_degrees
from beatenpath.histories.drop_reasons import DropReason
from beatenpath.histories.fix_arrays import DEFAULT_ACCURACY_M, to_fix_rows
from beatenpath.histories.fix_filters import (
    compute_valid_time_range,
    filter_by_time_range,
    filter_valid_fixes,
    sort_and_deduplicate,
)
from beatenpath.histories.outlier_filter import OutlierFilterState, filter_outliers
from beatenpath.histories.segmentation import (
    MAX_NIGHT_S,
    UNBOUNDED_GAP_S,
    SegmentArray,
    SegmentationState,
    is_bedtime,
    is_night,
    segment_track,
)
from beatenpath.jit import jit_helper, jit_with_gil

# Exceeds a wait at a road crossing plus the time to enter and leave the segment.
MIN_STAY_S = 270.0
# In a sparse history, a stay point is a few fixes with a gap on both sides.
MIN_SPARSE_GAP_S = 120.0
MAX_SPARSE_FIXES = 3
MIN_SPARSE_INTERVAL_S = 15.0
# Stay points within this distance of an overnight segment are at the home or hotel.
HOME_RADIUS_M = 100.0


@dataclass(frozen=True)
class StayPoints:
    """Stay points as parallel arrays of shape (stays,), oldest first."""

    latitude: FloatArray
    longitude: FloatArray
    arrive_s: IntArray
    leave_s: IntArray
    accuracy_m: FloatArray
    # True for overnight stay points and those near one. They must be excluded from training.
    at_home: BoolArray
    dropped: Counter[DropReason]

    def __len__(self) -> int:
        return len(self.arrive_s)


class ClassifiedSegments(NamedTuple):
    """Segments as parallel arrays of shape (segments,); `points` is (segments, 3)."""

    points: FloatArray
    first_s: FloatArray
    last_s: FloatArray
    # Accuracy of a typical fix: errors are correlated over minutes, so they do not average out.
    accuracy_m: FloatArray
    is_stay: BoolArray
    is_overnight: BoolArray
    # True for isolated fixes that are not part of a continuous track.
    is_sparse: BoolArray


def find_stays(fixes: Fixes, now_s: float | None = None) -> StayPoints:
    """Return the stay points in one person's `fixes`, including an unfinished last one.

    `now_s` is the Unix time used to validate timestamps, by default from the system clock.
    """
    dropped: Counter[DropReason] = Counter()
    fixes = filter_valid_fixes(fixes, dropped)
    time_range = compute_valid_time_range(fixes.time_s, time.time() if now_s is None else now_s)
    fixes = sort_and_deduplicate(filter_by_time_range(fixes, time_range, dropped), -np.inf, dropped)
    fix_rows, _ = filter_outliers(OutlierFilterState(), to_fix_rows(fixes), is_final=True)
    dropped[DropReason.JUMP] += len(fixes) - len(fix_rows)
    classified = classify_segments(segment_track(SegmentationState(), fix_rows)[0], is_final=True)

    points = classified.points[classified.is_stay]
    lodging_tree = KDTree(classified.points[classified.is_overnight])
    return StayPoints(
        *to_degrees(points),
        arrive_s=classified.first_s[classified.is_stay].astype(np.int64),
        leave_s=classified.last_s[classified.is_stay].astype(np.int64),
        accuracy_m=classified.accuracy_m[classified.is_stay],
        at_home=np.asarray(lodging_tree.query(points)[0]) <= HOME_RADIUS_M,
        dropped=+dropped,
    )


def classify_segments(segments: SegmentArray, is_final: bool) -> ClassifiedSegments:
    """Classify the `segments` from `segment_track` as stay, overnight and sparse.

    The open segments are omitted unless `is_final` is set.
    """
    nonempty_count = len(segments) - segments["fixes"][-2:].tolist().count(0)
    output_count = nonempty_count if is_final else len(segments) - 2
    points, accuracy_m = np.empty((output_count, 3)), np.empty(output_count)
    flags = np.empty((3, output_count), dtype=np.bool_)
    is_stay, is_overnight, is_sparse = flags[0], flags[1], flags[2]
    _fill_classification(
        segments[:nonempty_count], points, accuracy_m, is_stay, is_overnight, is_sparse
    )
    first_s, last_s = segments["first_s"][:output_count], segments["last_s"][:output_count]
    return ClassifiedSegments(points, first_s, last_s, accuracy_m, is_stay, is_overnight, is_sparse)


@jit_with_gil
def _fill_classification(
    segments: SegmentArray,
    points: FloatArray,
    accuracy_m: FloatArray,
    is_stay: BoolArray,
    is_overnight: BoolArray,
    is_sparse: BoolArray,
) -> None:
    for row in range(len(points)):
        segment = segments[row]
        points[row, 0], points[row, 1], points[row, 2] = segment["x"], segment["y"], segment["z"]
        accuracy_m[row] = np.sqrt(segment["fixes"] / segment["weight"])
        gap_after_s = idle_after_s = UNBOUNDED_GAP_S
        if row + 1 < len(segments):
            gap_after_s, idle_after_s = segments[row + 1]["silence_s"], segments[row + 1]["idle_s"]

        estimated_duration_s, fix_count = segment["last_s"] - segment["first_s"], segment["fixes"]
        is_sparse[row] = min(segment["silence_s"], gap_after_s) >= MIN_SPARSE_GAP_S and (
            fix_count <= MAX_SPARSE_FIXES
            or estimated_duration_s >= MIN_SPARSE_INTERVAL_S * (fix_count - 1)
        )
        if is_sparse[row]:
            # Idle time is split equally between adjacent segments. At either end of the history,
            # the known side is used for both.
            min_idle_s, max_idle_s = (
                min(segment["idle_s"], idle_after_s),
                max(segment["idle_s"], idle_after_s),
            )
            estimated_duration_s += (
                min_idle_s if max_idle_s >= UNBOUNDED_GAP_S else (min_idle_s + max_idle_s) / 2
            )
        is_stay[row] = estimated_duration_s >= MIN_STAY_S or segment["photos"] > 0

        until_s = segment["last_s"]
        if _is_gap_at_lodging(segment, gap_after_s, accuracy_m[row], is_stay[row], is_sparse[row]):
            until_s += gap_after_s
        is_overnight[row] = is_night(segment["x"], segment["y"], segment["first_s"], until_s)


@jit_helper
def _is_gap_at_lodging(
    segment: Any, gap_s: float, accuracy_m: float, is_stay: bool, is_sparse: bool
) -> bool:
    """Return whether `gap_s` after `segment` counts as time there, if it covers a night."""
    if segment["photos"] > 0 or gap_s >= UNBOUNDED_GAP_S:
        return False
    # A gap that starts at bedtime indicates lodging; an earlier one, an empty battery at a
    # landmark.
    ends_at_bedtime = is_stay and is_bedtime(
        segment["x"], segment["y"], segment["first_s"], segment["last_s"]
    )
    if not is_sparse:
        return ends_at_bedtime
    # Significant-change location updates are coarse, and stop until the phone moves. Before a
    # longer gap, an isolated fix is more likely the day's last photo, sent without the photo flag.
    return gap_s <= MAX_NIGHT_S and (ends_at_bedtime or accuracy_m > 1.01 * DEFAULT_ACCURACY_M)
