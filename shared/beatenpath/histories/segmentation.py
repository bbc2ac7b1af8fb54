"""Segmentation of a track into sequences of consecutive fixes at one location.

A walk yields many short segments, and a stay one long segment. A Kalman filter first smooths the
positions, so inaccurate fixes have little weight and dense sampling resolves adjacent locations.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beatenpath.arrays import FloatArray
from beatenpath.durations import DAY_S, HOUR_S, MINUTE_S
from beatenpath.histories.fix_arrays import ACCURACY_M, PHOTO, TIME_S, X, Y, Z
from beatenpath.jit import jit_helper, jit_with_gil

# Process noise of the Kalman filter: a random-walk term and a drift term.
PROCESS_NOISE_M2_PER_S = 5.0
DRIFT_M_PER_S = 0.5
# The segment radius is the minimum plus a multiple of the filter's standard error, up to the
# maximum.
MIN_SEGMENT_RADIUS_M = 25.0
SEGMENT_RADIUS_ERROR_FACTOR = 1.5
MAX_SEGMENT_RADIUS_M = 80.0
# A departure requires this long outside the segment, because noise occurs in bursts. Indoor bursts
# are longer, so the delay grows with the segment's duration, but stays below the minimum stay
# duration.
MIN_DEPARTURE_DELAY_S = 45.0
DEPARTURE_DELAY_FRACTION = 0.03
MAX_DEPARTURE_DELAY_S = 180.0
# A longer gap between fixes ends the segment, unless it covers a night.
MAX_GAP_S = 20.0 * MINUTE_S
# Consecutive isolated fixes or photos at one location are merged across gaps up to this duration.
MAX_SPARSE_GAP_S = 2.0 * HOUR_S
# Slow walking speed, in straight-line distance.
WALK_SPEED_M_PER_S = 0.9
# Sentinel for the gap before the first fix of a history and after the last.
UNBOUNDED_GAP_S = 1e9

# A night has this minimum duration and overlaps this range of solar time. Civil time differs from
# solar time by up to 3 hours, but bedtimes correlate with both equally.
MIN_NIGHT_S = 3.0 * HOUR_S
MAX_NIGHT_S = 14.0 * HOUR_S
NIGHT_START_S = 0.5 * HOUR_S
NIGHT_END_S = 4.0 * HOUR_S
# From this solar time to the end of the night, a stationary phone may report at a reduced rate.
LOW_POWER_START_S = 21.0 * HOUR_S
# A longer stay is more likely at lodging, so bedtime precedes `LOW_POWER_START_S` by this fraction
# of the stay's duration, down to `EARLIEST_BEDTIME_S` in solar time.
BEDTIME_ADVANCE_FRACTION = 2 / 3
EARLIEST_BEDTIME_S = 19.0 * HOUR_S


class Segment(NamedTuple):
    """Running statistics of consecutive fixes at one location."""

    # The mean position, with each fix weighted by 1 / accuracy².
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    weight: float = 0.0
    fixes: float = 0.0
    photos: float = 0.0
    first_s: float = 0.0
    last_s: float = 0.0
    # The gap before the segment's first fix, and the part of that gap in excess of the walking
    # time.
    silence_s: float = 0.0
    idle_s: float = 0.0


SEGMENT_DTYPE = np.dtype([(name, np.float64) for name in Segment._fields])
SegmentArray = NDArray[Any]


class KalmanState(NamedTuple):
    """The smoothed position and its variance at `time_s`."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    variance_m2: float = 0.0
    time_s: float = -UNBOUNDED_GAP_S


@dataclass(frozen=True, slots=True)
class SegmentationState:
    """Resumable segmentation state. A segment with `fixes` equal to 0 is absent."""

    smoothed: KalmanState = field(default_factory=KalmanState)
    current: Segment = field(default_factory=Segment)
    # Candidate segment for the latest fixes outside `current`. It may still be discarded as noise.
    away: Segment = field(default_factory=Segment)


def segment_track(
    state: SegmentationState, fix_rows: FloatArray
) -> tuple[SegmentArray, SegmentationState]:
    """Segment `fix_rows`, shape (fixes, 6), resuming from `state`.

    Returns:
        An array of `SEGMENT_DTYPE` with the closed segments followed by the new state's `current`
        and `away`; and the new state.
    """
    segments = np.empty(len(fix_rows) + 3, dtype=SEGMENT_DTYPE)
    segments[0], segments[1] = state.current, state.away
    kalman_state = np.array(state.smoothed, dtype=np.float64)
    closed_count = _extend_segments(fix_rows, kalman_state, segments)
    # A row with no fixes contains uninitialised memory, which must not be sent to the client.
    open_segments = (
        Segment(*values) for values in segments[closed_count : closed_count + 2].tolist()
    )
    current, candidate = (segment if segment.fixes else Segment() for segment in open_segments)
    return segments[: closed_count + 2], SegmentationState(
        KalmanState(*kalman_state.tolist()), current, candidate
    )


def get_following_gaps_s(segments: SegmentArray, final_gap_s: float) -> FloatArray:
    """Return the gap after each non-empty segment, as an array of shape (segments,).

    `segments` is the result of `segment_track`, and `final_gap_s` applies to the last of them. The
    gap is 0 after photos, because the absence of photos carries no position information.
    """
    segments = segments[: np.count_nonzero(segments["fixes"])]
    gaps_s = np.append(segments["silence_s"], final_gap_s)[1:]
    gaps_s[segments["photos"] > 0] = 0
    return gaps_s


@jit_with_gil
def is_night(x: float, y: float, from_s: float, until_s: float) -> bool:
    """Return whether [`from_s`, `until_s`] is a night at the Earth-centred `x` and `y`."""
    return until_s - from_s >= MIN_NIGHT_S and _overlaps_late_hours(
        x, y, from_s, until_s, NIGHT_START_S
    )


@jit_helper
def is_bedtime(x: float, y: float, from_s: float, until_s: float) -> bool:
    """Return whether a stay over [`from_s`, `until_s`] at `x` and `y` reaches bedtime.

    A longer stay has an earlier bedtime; see `BEDTIME_ADVANCE_FRACTION`.
    """
    advance_s = BEDTIME_ADVANCE_FRACTION * (until_s - from_s)
    return _overlaps_late_hours(
        x, y, from_s, until_s, max(LOW_POWER_START_S - advance_s, EARLIEST_BEDTIME_S)
    )


@jit_helper
def _overlaps_late_hours(
    x: float, y: float, from_s: float, until_s: float, late_from_s: float
) -> bool:
    """Return whether the span overlaps solar time from `late_from_s` to `NIGHT_END_S`."""
    solar_s = from_s + np.arctan2(y, x) / (2 * np.pi) * DAY_S
    since_night_s = (solar_s - NIGHT_END_S) % DAY_S
    return bool(since_night_s + until_s - from_s >= (late_from_s - NIGHT_END_S) % DAY_S)


@jit_helper
def _is_stationary_gap(segment: Any, x: float, y: float, time_s: float) -> bool:
    """Return whether the gap from `segment` to `time_s` indicates a stationary phone."""
    gap_s = time_s - segment["last_s"]
    if segment["fixes"] == 0 or gap_s > MAX_NIGHT_S:
        return False
    if is_night(x, y, segment["first_s"], time_s):
        return True
    is_isolated = segment["last_s"] - segment["first_s"] >= MAX_GAP_S * (segment["fixes"] - 1)
    is_isolated = is_isolated and segment["silence_s"] > MAX_GAP_S and segment["photos"] == 0
    is_late = _overlaps_late_hours(x, y, segment["last_s"], time_s, LOW_POWER_START_S)
    return bool(gap_s <= MAX_SPARSE_GAP_S and (is_isolated or is_late))


@jit_helper
def _contains_point(segment: Any, x: float, y: float, z: float, radius_m: float) -> bool:
    squared_distance_m2 = (
        (segment["x"] - x) ** 2 + (segment["y"] - y) ** 2 + (segment["z"] - z) ** 2
    )
    return bool(segment["fixes"] > 0 and squared_distance_m2 <= radius_m**2)


@jit_with_gil
def _extend_segments(fix_rows: FloatArray, kalman_state: FloatArray, segments: SegmentArray) -> int:
    """Update `segments` and `kalman_state` in place, and return the closed segment count.

    `segments[closed_count]` is the current segment, and the next row is the candidate segment.
    """
    x, y, z, variance, previous_time_s = (
        kalman_state[0],
        kalman_state[1],
        kalman_state[2],
        kalman_state[3],
        kalman_state[4],
    )
    closed_count = 0
    for row in range(len(fix_rows)):
        time_s, is_photo = fix_rows[row, TIME_S], fix_rows[row, PHOTO]
        measurement_variance, gap_s = fix_rows[row, ACCURACY_M] ** 2, time_s - previous_time_s
        dx, dy, dz = fix_rows[row, X] - x, fix_rows[row, Y] - y, fix_rows[row, Z] - z
        variance += PROCESS_NOISE_M2_PER_S * gap_s + (DRIFT_M_PER_S * gap_s) ** 2
        gain = 1.0 if is_photo else variance / (variance + measurement_variance)
        x, y, z, variance = x + gain * dx, y + gain * dy, z + gain * dz, gain * measurement_variance
        radius_m = min(
            MIN_SEGMENT_RADIUS_M + SEGMENT_RADIUS_ERROR_FACTOR * np.sqrt(variance),
            MAX_SEGMENT_RADIUS_M,
        )
        current, candidate = segments[closed_count], segments[closed_count + 1]
        is_continuous = gap_s <= MAX_GAP_S
        if not (is_continuous or is_photo):
            latest = (
                segments[closed_count + 1] if candidate["fixes"] > 0 else segments[closed_count]
            )
            is_continuous = _is_stationary_gap(latest, x, y, time_s)
            # Widen the radius for indoor noise, except for isolated daytime fixes, which may be at
            # adjacent landmarks.
            if is_continuous and (
                latest["fixes"] > 1
                or _overlaps_late_hours(x, y, previous_time_s, time_s, LOW_POWER_START_S)
            ):
                radius_m = MAX_SEGMENT_RADIUS_M
        previous_time_s = time_s

        is_inside = is_continuous and _contains_point(current, x, y, z, radius_m)
        duration_s = current["last_s"] - current["first_s"]
        departure_delay_s = min(
            MIN_DEPARTURE_DELAY_S + DEPARTURE_DELAY_FRACTION * duration_s, MAX_DEPARTURE_DELAY_S
        )
        if candidate["fixes"] > 0 and (
            candidate["photos"] > 0
            or candidate["silence_s"] > MAX_GAP_S
            or time_s - candidate["first_s"] > 2 * MAX_DEPARTURE_DELAY_S
            or (not is_inside and time_s - current["last_s"] > departure_delay_s)
        ):
            closed_count += 1
            segments[closed_count + 1]["fixes"] = 0.0
            is_inside = is_continuous and _contains_point(candidate, x, y, z, radius_m)

        if is_inside or segments[closed_count]["fixes"] == 0:
            segment = segments[closed_count]
            segments[closed_count + 1]["fixes"] = 0.0
        else:
            segment = segments[closed_count + 1]
            if not (is_continuous and _contains_point(segment, x, y, z, radius_m)):
                segment["fixes"] = 0.0
        if segment["fixes"] == 0:
            segment["x"], segment["y"], segment["z"], segment["weight"], segment["photos"] = (
                x,
                y,
                z,
                0.0,
                0.0,
            )
            segment["first_s"], segment["silence_s"] = time_s, gap_s
            segment["idle_s"] = max(
                gap_s - np.sqrt(dx * dx + dy * dy + dz * dz) / WALK_SPEED_M_PER_S, 0
            )
        segment["weight"] += 1 / measurement_variance
        weight_fraction = 1 / measurement_variance / segment["weight"]
        segment["x"] += weight_fraction * (x - segment["x"])
        segment["y"] += weight_fraction * (y - segment["y"])
        segment["z"] += weight_fraction * (z - segment["z"])
        segment["fixes"] += 1
        segment["photos"] += is_photo
        segment["last_s"] = time_s
    kalman_state[0], kalman_state[1], kalman_state[2], kalman_state[3], kalman_state[4] = (
        x,
        y,
        z,
        variance,
        previous_time_s,
    )
    return closed_count
