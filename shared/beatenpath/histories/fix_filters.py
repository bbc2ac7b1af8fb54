"""Per-fix validity filters, sorting and deduplication."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.durations import DAY_S, HOUR_S, MAX_UNIX_TIME_S
from beatenpath.fixes import Fixes
from beatenpath.histories.drop_reasons import DropReason
from beatenpath.jit import jit_with_gil

# A time before 1981 indicates an unset clock: the Unix epoch is 1970 and the GPS epoch 1980.
MIN_TIME_S = 347_155_200
# The GPS week number has 10 bits; a receiver that misses the overflow lags by this offset.
WEEK_ROLLOVER_S = 1024 * 7 * DAY_S
# A rolled-over fix precedes the newest fix by more than this, even if the history spans months.
MAX_HISTORY_SPAN_S = WEEK_ROLLOVER_S - 250 * DAY_S
# Maximum lead of a device clock due to drift, and due to misconfiguration.
MAX_CLOCK_DRIFT_S = HOUR_S
MAX_CLOCK_OFFSET_S = 5 * 365 * DAY_S
# About 1 m.
ZERO_TOLERANCE_DEGREES = 1e-5
# A larger accuracy radius indicates cell-tower positioning, which cannot resolve a landmark.
MAX_ACCURACY_M = 250.0
# Indexed like `counts` in `_mark_valid_fixes`. A fix is counted under its first failed check only.
_VALIDATION_DROP_REASONS = (
    DropReason.NO_POSITION,
    DropReason.ZERO_POSITION,
    DropReason.NO_TIME,
    DropReason.INACCURATE,
)


class TimeRange(NamedTuple):
    """A closed interval of Unix times, in seconds."""

    from_s: float
    until_s: float

    def contains_time(self, time_s: float) -> bool:
        """Return whether `time_s` is in [`from_s`, `until_s`]."""
        return self.from_s <= time_s <= self.until_s


def filter_valid_fixes(
    fixes: Fixes, dropped: Counter[DropReason], require_time: bool = True
) -> Fixes:
    """Return the `fixes` with a valid position, time and accuracy.

    Other fixes are counted in `dropped`, in place. The time is checked only if `require_time` is
    set.
    """
    is_valid, counts = (
        np.empty(len(fixes), dtype=np.bool_),
        np.zeros(len(_VALIDATION_DROP_REASONS), dtype=np.int64),
    )
    columns = fixes.latitude, fixes.longitude, fixes.time_s, fixes.accuracy_m
    _mark_valid_fixes(*columns, require_time, is_valid, counts)
    drop_counts = {
        reason: count
        for reason, count in zip(_VALIDATION_DROP_REASONS, counts.tolist(), strict=True)
        if count
    }
    if not drop_counts:
        return fixes
    dropped.update(drop_counts)
    return fixes.select_rows(is_valid)


def compute_valid_time_range(times_s: FloatArray, now_s: float) -> TimeRange:
    """Return the range of `MAX_HISTORY_SPAN_S` that ends at the newest plausible time.

    If no element of `times_s`, shape (fixes,), is plausible relative to `now_s`, the upper limit is
    relaxed, so that an old archive or a device with a fast clock still yields visits.
    """
    newest_s = _find_newest_time(times_s, float(now_s + MAX_CLOCK_DRIFT_S))
    if newest_s <= now_s - MAX_HISTORY_SPAN_S:
        newest_s = _find_newest_time(times_s, float(now_s + MAX_CLOCK_OFFSET_S))
    if newest_s == -np.inf:
        newest_s = _find_newest_time(times_s, np.inf)
    return TimeRange(newest_s - MAX_HISTORY_SPAN_S, newest_s)


def filter_by_time_range(
    fixes: Fixes, time_range: TimeRange, dropped: Counter[DropReason]
) -> Fixes:
    """Return the `fixes` within `time_range`, and count the others in `dropped`."""
    fixes = _drop_fixes(fixes, fixes.time_s < time_range.from_s, DropReason.WEEK_ROLLOVER, dropped)
    return _drop_fixes(fixes, fixes.time_s > time_range.until_s, DropReason.FUTURE, dropped)


def sort_and_deduplicate(fixes: Fixes, from_s: float, dropped: Counter[DropReason]) -> Fixes:
    """Return one of the `fixes` per timestamp from `from_s` on, in ascending order.

    Among fixes with equal timestamps, a photo takes precedence, then the most accurate fix. Removed
    fixes are counted in `dropped`.
    """
    fixes = _drop_fixes(fixes, fixes.time_s < from_s, DropReason.ALREADY_READ, dropped)
    if not np.count_nonzero(fixes.time_s[1:] <= fixes.time_s[:-1]):
        return fixes
    order = np.argsort(fixes.time_s, kind="stable")
    times_s = fixes.time_s[order]
    is_duplicate = np.concatenate([[False], times_s[1:] == times_s[:-1]])
    # Coordinates are the final sort keys, so the result is independent of input order.
    is_tied = is_duplicate | np.roll(is_duplicate, -1)
    tied_fixes = fixes.select_rows(order[is_tied])
    accuracy_m = np.where(tied_fixes.accuracy_m > 0, tied_fixes.accuracy_m, np.inf)
    sort_keys = (
        tied_fixes.longitude,
        tied_fixes.latitude,
        accuracy_m,
        ~tied_fixes.photo,
        tied_fixes.time_s,
    )
    order[is_tied] = order[is_tied][np.lexsort(sort_keys)]
    dropped[DropReason.DUPLICATE] += int(is_duplicate.sum())
    return fixes.select_rows(order[~is_duplicate])


def _drop_fixes(
    fixes: Fixes, drop_mask: BoolArray, reason: DropReason, dropped: Counter[DropReason]
) -> Fixes:
    if count := int(np.count_nonzero(drop_mask)):
        dropped[reason] += count
        return fixes.select_rows(~drop_mask)
    return fixes


@jit_with_gil
def _find_newest_time(times_s: FloatArray, until_s: float) -> float:
    newest_s = -np.inf
    for time_s in times_s:
        if newest_s < time_s <= until_s:
            newest_s = time_s
    return newest_s


@jit_with_gil
def _mark_valid_fixes(
    latitude: FloatArray,
    longitude: FloatArray,
    time_s: FloatArray,
    accuracy_m: FloatArray,
    require_time: bool,
    is_valid: BoolArray,
    counts: IntArray,
) -> None:
    for row in range(len(is_valid)):
        abs_latitude, abs_longitude = abs(latitude[row]), abs(longitude[row])
        is_valid[row] = False
        if not (abs_latitude <= 90 and abs_longitude <= 180):
            counts[0] += 1
        elif abs_latitude < ZERO_TOLERANCE_DEGREES and abs_longitude < ZERO_TOLERANCE_DEGREES:
            counts[1] += 1
        elif require_time and not MIN_TIME_S <= time_s[row] <= MAX_UNIX_TIME_S:
            counts[2] += 1
        elif accuracy_m[row] > MAX_ACCURACY_M:
            counts[3] += 1
        else:
            is_valid[row] = True
