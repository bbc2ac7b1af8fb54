"""Tightens the A* lower bound by Lagrangian relaxation.

The base bound allows repeated stops, so on a long day it cycles through a few probable nodes and is
loose. A feasible route visits each node at most once, and each must-visit exactly once. Adding a
multiplier to each visit's cost and subtracting the sum of the multipliers therefore keeps the bound
admissible. The distance limit is relaxed in the same way. Subgradient ascent finds the multipliers;
their quality affects only the speed of the search.
"""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.routes.jit import jit_no_alloc
from beatenpath.routes.likelihood.lower_bounds import (
    LowerBounds,
    compute_lower_bounds,
    get_lower_bound,
)
from beatenpath.routes.problem import RoutingProblem, ShouldStop
from beatenpath.routes.resources import DISTANCE
from beatenpath.routes.time_windows import compute_entry_time

MAX_SUBGRADIENT_STEPS = 20
# The initial subgradient step size, and its decay factor per step.
INITIAL_STEP_NATS, STEP_DECAY = 1.5, 0.9
# Coarse tables suffice for subgradient ascent. The search uses a fine table.
COARSE_TICK_BITS, FINE_TICK_BITS = 3, 0
# Exceeding the distance limit by this much is weighted like one excess visit.
DISTANCE_SCALE_M = 1000


class LagrangianBounds(NamedTuple):
    """Lower bounds on penalised costs, with the multipliers per visit and per metre."""

    bounds: LowerBounds
    visit_multipliers: FloatArray
    distance_multiplier: float


def with_zero_multipliers(bounds: LowerBounds) -> LagrangianBounds:
    """Return `bounds` as `LagrangianBounds` whose multipliers are all 0."""
    return LagrangianBounds(bounds, np.zeros(bounds.by_ticks.shape[2]), 0.0)


def compute_lagrangian_bounds(
    problem: RoutingProblem, costs: FloatArray, min_duration_s: int | None, should_stop: ShouldStop
) -> LagrangianBounds:
    """Optimise the multipliers for `problem`, and return the resulting lower bounds.

    `costs` and `min_duration_s` are as for `compute_lower_bounds`. The ascent ends early once
    `should_stop` returns true.
    """
    candidate_count = len(problem.landmarks)
    scaled_distances = (
        problem.distance_m[: candidate_count + 1, :candidate_count] / DISTANCE_SCALE_M
    )
    # One multiplier per node, then one for distance. Only a must-visit's may be negative.
    constraint_limits = np.append(
        np.ones(candidate_count), problem.resource_limits[DISTANCE] / DISTANCE_SCALE_M
    )
    min_multipliers = np.append(np.where(problem.required, -np.inf, 0.0), 0.0)
    multipliers = best_multipliers = np.zeros(candidate_count + 1)
    best_bound = -np.inf

    def apply_multipliers(
        multipliers: FloatArray, tick_bits: int
    ) -> tuple[FloatArray, LowerBounds]:
        penalised_costs = (
            costs + multipliers[:candidate_count] + multipliers[candidate_count] * scaled_distances
        )
        negative_sum = float(multipliers[multipliers < 0].sum())
        return penalised_costs, compute_lower_bounds(
            problem, penalised_costs, min_duration_s, tick_bits, min_cost=negative_sum
        )

    for iteration in range(MAX_SUBGRADIENT_STEPS):
        subgradient = -constraint_limits
        lower_bound = _trace_relaxed_route(
            problem,
            *apply_multipliers(multipliers, COARSE_TICK_BITS),
            min_duration_s or 0,
            subgradient,
        )
        if (bound := lower_bound - multipliers @ constraint_limits) > best_bound:
            best_multipliers, best_bound = multipliers, bound
        subgradient[(multipliers <= min_multipliers) & (subgradient < 0)] = 0
        if not subgradient.any() or should_stop():
            break
        step_size = INITIAL_STEP_NATS * STEP_DECAY**iteration / np.linalg.norm(subgradient)
        multipliers = np.maximum(multipliers + step_size * subgradient, min_multipliers)
    _, bounds = apply_multipliers(best_multipliers, FINE_TICK_BITS)
    return LagrangianBounds(
        bounds,
        best_multipliers[:candidate_count],
        best_multipliers.item(candidate_count) / DISTANCE_SCALE_M,
    )


@jit_no_alloc
def _trace_relaxed_route(
    problem: RoutingProblem,
    costs: FloatArray,
    bounds: LowerBounds,
    min_duration_s: int,
    usage: FloatArray,
) -> float:
    """Add the visits and distance of the relaxed optimum to `usage`, and return its bound."""
    candidate_count, base_table = len(problem.landmarks), int(np.int64(0))
    origin, now_s, stop_count, lower_bound = candidate_count, 0, 0, np.inf
    while True:
        end_s = now_s + problem.travel_s[origin, candidate_count + 1]
        can_end = stop_count >= problem.min_stops and min_duration_s <= end_s <= problem.budget_s
        best_cost, best_node, best_leave_s = 0.0 if can_end else np.inf, -1, 0
        for node in range(candidate_count if stop_count < problem.max_stops else 0):
            leave_s = compute_entry_time(
                problem.windows, node, now_s + problem.travel_s[origin, node]
            )
            leave_s += problem.stay_s[node]
            cost = costs[origin, node] + get_lower_bound(
                bounds, base_table, node, leave_s, stop_count + 1
            )
            if leave_s <= problem.budget_s and cost < best_cost:
                best_cost, best_node, best_leave_s = cost, node, leave_s
        if stop_count == 0:
            lower_bound = best_cost
        if best_node < 0:
            return lower_bound
        usage[best_node] += 1
        usage[candidate_count] += problem.distance_m[origin, best_node] / DISTANCE_SCALE_M
        origin, now_s, stop_count = best_node, best_leave_s, stop_count + 1
