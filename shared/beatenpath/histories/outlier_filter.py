"""Speed-based GPS outlier filter. A fast move is pending until later fixes confirm it."""

from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray
from beatenpath.histories.fix_arrays import ACCURACY_M, TIME_S, FixRow, X, Y, Z
from beatenpath.jit import jit_helper, jit_with_gil

# Urban driving speed. A faster move is accepted immediately only if the previous speed was at least
# half of it.
PLAUSIBLE_SPEED_M_PER_S = 15.0
# Airliner speed.
MAX_SPEED_M_PER_S = 300.0
# A displacement of up to this multiple of the two fixes' summed accuracies is treated as noise.
NOISE_ACCURACY_FACTOR = 3.0
# If fixes remain at an unreachable position for this long, the earlier fixes were the outliers.
RELOCATION_CONFIRMATION_S = 120.0
# After a gap of this duration, a pending final fix is accepted: it may follow a train ride.
MIN_FINAL_JUMP_GAP_S = 900.0

NO_ROW = -1


@dataclass(frozen=True, slots=True)
class OutlierFilterState:
    """The last accepted fix (`good`), its speed, and the pending fix (`doubted`), if any."""

    good: FixRow | None = None
    speed_m_per_s: float = 0.0
    doubted: FixRow | None = None
    doubted_since_s: float = 0.0


def filter_outliers(
    state: OutlierFilterState, fix_rows: FloatArray, is_final: bool
) -> tuple[FloatArray, OutlierFilterState]:
    """Return the accepted rows of `fix_rows`, shape (fixes, 6), and the successor of `state`.

    A pending fix is carried in the state and may be returned by a later call. If `is_final` is set,
    it is accepted or dropped now.
    """
    state_fixes = [fix for fix in (state.good, state.doubted) if fix]
    rows = np.concatenate([state_fixes, fix_rows]) if state_fixes else fix_rows
    is_accepted = np.zeros(len(rows), dtype=np.bool_)
    accepted_row, speed_m_per_s, pending_row, pending_since_s = _mark_accepted_rows(
        rows,
        len(state_fixes),
        0 if state.good else NO_ROW,
        state.speed_m_per_s,
        len(state_fixes) - 1 if state.doubted else NO_ROW,
        state.doubted_since_s,
        is_accepted,
    )
    if is_final and pending_row != NO_ROW:
        if accepted_row == NO_ROW or (
            rows[pending_row, TIME_S] - rows[accepted_row, TIME_S] >= MIN_FINAL_JUMP_GAP_S
            and _compute_min_speed(rows, accepted_row, pending_row) <= MAX_SPEED_M_PER_S
        ):
            accepted_row, is_accepted[pending_row] = pending_row, True
        pending_row = NO_ROW

    def get_fix(row: int) -> FixRow | None:
        return None if row == NO_ROW else FixRow(*rows[row].tolist())

    state = OutlierFilterState(
        get_fix(accepted_row), speed_m_per_s, get_fix(pending_row), pending_since_s
    )
    return rows.compress(is_accepted, axis=0), state


@jit_helper
def _compute_distance_m(rows: FloatArray, from_row: int, to_row: int) -> float:
    dx, dy, dz = (
        rows[from_row, X] - rows[to_row, X],
        rows[from_row, Y] - rows[to_row, Y],
        rows[from_row, Z] - rows[to_row, Z],
    )
    return float(np.sqrt(dx * dx + dy * dy + dz * dz))


@jit_with_gil
def _compute_min_speed(rows: FloatArray, from_row: int, to_row: int) -> float:
    noise_m = NOISE_ACCURACY_FACTOR * (rows[from_row, ACCURACY_M] + rows[to_row, ACCURACY_M])
    return float(
        max(_compute_distance_m(rows, from_row, to_row) - noise_m, 0.0)
        / (rows[to_row, TIME_S] - rows[from_row, TIME_S])
    )


@jit_with_gil
def _mark_accepted_rows(
    rows: FloatArray,
    start_row: int,
    accepted_row: int,
    speed_m_per_s: float,
    pending_row: int,
    pending_since_s: float,
    is_accepted: BoolArray,
) -> tuple[int, float, int, float]:
    """Set `is_accepted` for `rows`, and return the updated filter state.

    The first fix of a history starts as pending, because it is often a stale cached position.
    """
    for row in range(start_row, len(rows)):
        if pending_row != NO_ROW:
            outbound_speed = _compute_min_speed(rows, pending_row, row)
            inbound_speed = (
                0.0
                if accepted_row == NO_ROW
                else _compute_min_speed(rows, accepted_row, pending_row)
            )
            has_returned = (
                accepted_row != NO_ROW
                and outbound_speed > PLAUSIBLE_SPEED_M_PER_S
                and _compute_distance_m(rows, accepted_row, row)
                < _compute_distance_m(rows, pending_row, row)
            )
            if not has_returned:
                is_confirmed = rows[row, TIME_S] - pending_since_s > RELOCATION_CONFIRMATION_S
                if outbound_speed > MAX_SPEED_M_PER_S or (
                    inbound_speed > MAX_SPEED_M_PER_S and not is_confirmed
                ):
                    pending_row = row
                    continue
                accepted_row, speed_m_per_s, is_accepted[pending_row] = (
                    pending_row,
                    inbound_speed,
                    True,
                )
            pending_row = NO_ROW
        required_speed = (
            np.inf if accepted_row == NO_ROW else _compute_min_speed(rows, accepted_row, row)
        )
        if required_speed <= min(
            max(PLAUSIBLE_SPEED_M_PER_S, 2 * speed_m_per_s), MAX_SPEED_M_PER_S
        ):
            accepted_row, speed_m_per_s, is_accepted[row] = row, required_speed, True
        else:
            pending_row, pending_since_s = row, rows[row, TIME_S]
    return accepted_row, speed_m_per_s, pending_row, pending_since_s
