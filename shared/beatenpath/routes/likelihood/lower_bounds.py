"""Admissible lower bounds on the A* cost-to-go, from a relaxation with repeated stops.

Dynamic programming computes them per node and progress, measured in elapsed minutes or stop count.
Minutes are grouped into ticks to reduce the work; each tick holds the minimum over its minutes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.durations import MINUTE_S
from beatenpath.routes.jit import jit_inline, jit_no_alloc
from beatenpath.routes.problem import RoutingProblem, create_unrestricted_windows
from beatenpath.routes.time_windows import compute_entry_time


class LowerBounds(NamedTuple):
    """Cost-to-go bounds by elapsed ticks and by stop count, shape (tables, progress, nodes).

    Table 0 is the base table. Table `1 + n` also requires a visit to node `n`.
    """

    by_ticks: FloatArray
    by_stops: FloatArray
    tick_bits: int


NO_BOUNDS = LowerBounds(np.zeros((0, 1, 1)), np.zeros((0, 1, 1)), 0)


class _ProgressMeasure(NamedTuple):
    """The progress added by each leg and stay, and the range in which a route must end."""

    leg_increments: IntArray
    stay_increments: IntArray
    windows: IntArray
    min_progress: int
    max_progress: int
    tick_bits: int


def compute_lower_bounds(
    problem: RoutingProblem,
    costs: FloatArray,
    min_duration_s: int | None,
    tick_bits: int,
    guided_count: int = 0,
    min_cost: float = 0.0,
) -> LowerBounds:
    """Compute lower bounds on the cost of completing a route of `problem`.

    Args:
        costs: Transition costs, shape (candidates + 1, candidates).
        min_duration_s: The minimum route duration, or None if there is no budget.
        tick_bits: A tick is at most `2**tick_bits` minutes.
        guided_count: The number of leading nodes that get their own table.
        min_cost: A lower bound on every completion cost.
    """
    candidate_count = len(problem.landmarks)
    # A progress measure that the request does not constrain gives no bound.
    by_ticks = by_stops = np.full((1 + guided_count, 1, candidate_count), -np.inf)
    stay_minutes = problem.stay_s // MINUTE_S
    # Limit the tick length so that every step advances by at least one tick.
    effective_tick_bits = min((min(stay_minutes.tolist()) + 1).bit_length() - 1, tick_bits)
    if min_duration_s is not None:
        min_minutes, max_minutes = -(-min_duration_s // MINUTE_S), problem.budget_s // MINUTE_S
        leg_increments, windows = problem.travel_s // MINUTE_S, problem.windows // MINUTE_S
        by_ticks = _compute_tables(
            1 + guided_count,
            costs,
            min_cost,
            _ProgressMeasure(
                leg_increments, stay_minutes, windows, min_minutes, max_minutes, effective_tick_bits
            ),
        )
    if (stop_count := problem.min_stops) == problem.max_stops:
        leg_increments = np.zeros_like(problem.travel_s)
        stop_measure = _ProgressMeasure(
            leg_increments,
            np.ones_like(stay_minutes),
            create_unrestricted_windows(candidate_count),
            stop_count,
            stop_count,
            0,
        )
        by_stops = _compute_tables(1 + guided_count, costs, min_cost, stop_measure)
    return LowerBounds(by_ticks, by_stops, effective_tick_bits)


@jit_inline
def get_lower_bound(
    bounds: LowerBounds, table: int, node: int, leave_s: int, stop_count: int
) -> float:
    """Return the bound in `table` for leaving `node` at `leave_s` after `stop_count` stops."""
    by_ticks, by_stops, tick_bits = bounds
    tick = min(leave_s // MINUTE_S >> tick_bits, by_ticks.shape[1] - 1)
    stop_row = min(stop_count, by_stops.shape[1] - 1)
    return float(max(by_ticks[table, tick, node], by_stops[table, stop_row, node]))


def _compute_tables(
    table_count: int, costs: FloatArray, min_cost: float, measure: _ProgressMeasure
) -> FloatArray:
    candidate_count = len(measure.stay_increments)
    # A stay that ends in its starting tick reads a row that is not yet computed.
    departure_costs = np.full(
        (table_count, (measure.max_progress >> measure.tick_bits) + 1, candidate_count), min_cost
    )
    # A leg that exceeds `max_progress` indexes the second half, which holds infinity.
    arrival_costs = np.empty((2 * measure.max_progress + 3) * candidate_count)
    arrival_offsets = np.empty((candidate_count, candidate_count), dtype=np.uint32)
    tick_costs = np.empty(((1 << measure.tick_bits) + 1, candidate_count))
    _fill_tables(departure_costs, arrival_costs, tick_costs, costs, arrival_offsets, measure)
    return departure_costs


@jit_no_alloc
def _fill_tables(
    departure_costs: FloatArray,
    arrival_costs: FloatArray,
    tick_costs: FloatArray,
    costs: FloatArray,
    arrival_offsets: NDArray[np.uint32],
    measure: _ProgressMeasure,
) -> None:
    """Fill `departure_costs`. `arrival_offsets` holds each leg's offset in `arrival_costs`.

    `arrival_costs` is a flattened table of shape (progress, nodes).
    """
    candidate_count, overflow_row, max_offset = len(arrival_offsets), measure.max_progress + 1, 0
    for node in range(candidate_count):
        for destination in range(candidate_count):
            offset = (
                min(measure.leg_increments[node, destination], overflow_row) * candidate_count
                + destination
            )
            arrival_offsets[node, destination], max_offset = offset, max(max_offset, offset)
    for table in range(len(departure_costs)):
        for cell in range(overflow_row * candidate_count + max_offset):
            arrival_costs[cell] = np.inf
        _fill_table(
            departure_costs, arrival_costs, tick_costs, table, costs, arrival_offsets, measure
        )


@jit_inline
def _fill_table(
    departure_costs: FloatArray,
    arrival_costs: FloatArray,
    tick_costs: FloatArray,
    table: int,
    costs: FloatArray,
    arrival_offsets: NDArray[np.uint32],
    measure: _ProgressMeasure,
) -> None:
    leg_increments, stay_increments, windows, min_progress, max_progress, effective_tick_bits = (
        measure
    )
    _, tick_count, candidate_count = departure_costs.shape
    tick_length = 1 << effective_tick_bits
    for row in range(tick_count - 1, -1, -1):
        now = row * tick_length
        arrival_count = min(tick_length, max_progress + 1 - now)
        for node in range(candidate_count):
            next_table, stay = (
                departure_costs[0 if node == table - 1 else table],
                stay_increments[node],
            )
            # Most nodes are open for the whole tick; a window lookup per minute would double the
            # run time.
            is_open = windows[node, 0, 0] <= now and now + tick_length <= windows[node, 0, 1]
            for delay in range(arrival_count):
                leave = stay + (
                    now + delay if is_open else compute_entry_time(windows, node, now + delay)
                )
                cost = (
                    next_table[np.uint64(leave >> effective_tick_bits), node]
                    if leave <= max_progress
                    else np.inf
                )
                tick_costs[delay, node] = cost
        _propagate_tick_minimum(arrival_costs, tick_costs, now, arrival_count)
        later_costs = arrival_costs[now * candidate_count :]
        for node in range(candidate_count):
            if now + tick_length <= stay_increments[node]:
                continue  # No stay at this node can have ended yet.
            can_end = (
                table == 0
                and min_progress - tick_length
                < now + leg_increments[node, candidate_count + 1]
                <= max_progress
            )
            best_cost = 0.0 if can_end else np.inf
            for destination in range(candidate_count):
                cost = costs[node, destination] + later_costs[arrival_offsets[node, destination]]
                best_cost = cost if cost < best_cost else best_cost
            departure_costs[table, row, node] = best_cost


@jit_inline
def _propagate_tick_minimum(
    arrival_costs: FloatArray, tick_costs: FloatArray, now: int, arrival_count: int
) -> None:
    """Lower `arrival_costs` at each minute to the minimum over delays of less than one tick.

    `tick_costs` holds the arrival costs for the tick that starts at `now`, plus one scratch row.
    """
    tick_length, candidate_count = tick_costs.shape[0] - 1, tick_costs.shape[1]
    for node in range(candidate_count):
        tick_costs[tick_length, node] = np.inf
    for delay in range(tick_length - 1 if now else 0):
        if delay < arrival_count:
            _minimise_in_place(tick_costs[tick_length], tick_costs[delay])
        arrival_row = now + delay + 1 - tick_length
        _minimise_in_place(
            arrival_costs[arrival_row * candidate_count : (arrival_row + 1) * candidate_count],
            tick_costs[tick_length],
        )
    for delay in range(arrival_count - 1, -1, -1):
        if delay:
            _minimise_in_place(tick_costs[delay - 1], tick_costs[delay])
        arrival_row = now + delay
        _minimise_in_place(
            arrival_costs[arrival_row * candidate_count : (arrival_row + 1) * candidate_count],
            tick_costs[delay],
        )


@jit_inline
def _minimise_in_place(values: FloatArray, others: FloatArray) -> None:
    for index in range(len(values)):
        value, other = values[index], others[index]
        values[index] = other if other < value else value
