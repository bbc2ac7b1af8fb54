"""State of the A* search: a tree of partial routes and a binary heap of open entries."""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.routes.jit import jit_inline
from beatenpath.routes.problem import RoutingProblem, Tour

# Columns of `Frontier.entries`.
PARENT, NODE, LEAVE_S, DISTANCE_M, STOP_COUNT, MISSING_COUNT = range(6)
# Columns of `Frontier.costs`. Children with a priority below `QUEUED_PRIORITY_LIMIT` are already
# queued.
COST, PRIORITY, QUEUED_PRIORITY_LIMIT = range(3)
# Indices into `Frontier.sizes`.
ENTRY_COUNT, HEAP_SIZE, GOAL_COUNT = range(3)
# Beam search layers group routes by progress. Must exceed `MAX_STOPS`.
LAYER_COUNT = 64


class Frontier(NamedTuple):
    """Preallocated search tree, priority queue and goal list."""

    entries: IntArray
    costs: FloatArray
    heap: IntArray
    # Indices of the entries that are complete routes, in pop order.
    goals: IntArray
    sizes: IntArray
    # The number of expanded entries per layer.
    expansion_counts: IntArray
    blocked: BoolArray


def create_frontier(
    problem: RoutingProblem, capacity: int, max_goals: int, required_count: int
) -> Frontier:
    """Allocate a frontier for `capacity` entries and `max_goals` routes, and queue the root.

    `required_count` is the number of must-visits in `problem`.
    """
    frontier = Frontier(
        np.empty((capacity, MISSING_COUNT + 1), dtype=np.int64),
        np.empty((capacity, QUEUED_PRIORITY_LIMIT + 1)),
        np.empty(capacity, dtype=np.int64),
        np.empty(max_goals, dtype=np.int64),
        np.array([1, 1, 0]),
        np.zeros(LAYER_COUNT, dtype=np.int64),
        np.empty(len(problem.landmarks), dtype=np.bool_),
    )
    frontier.entries[0] = (-1, problem.start, 0, 0, 0, required_count)
    frontier.costs[0] = (0, 0, -np.inf)
    frontier.heap[0] = 0
    return frontier


def extract_goal_tours(frontier: Frontier) -> dict[Tour, float]:
    """Return the complete tours in `frontier`, each mapped to its cost."""
    tours = {}
    for goal in frontier.goals[: frontier.sizes[GOAL_COUNT]].tolist():
        nodes = []
        entry = frontier.entries.item(goal, PARENT)
        while entry > 0:
            nodes.append(frontier.entries.item(entry, NODE))
            entry = frontier.entries.item(entry, PARENT)
        tours[tuple(reversed(nodes))] = frontier.costs.item(goal, COST)
    return tours


@jit_inline
def push_entry(frontier: Frontier, entry: int, priority: float) -> None:
    """Queue `entry` ahead of entries with equal `priority`, so that ties are depth-first."""
    heap, costs, slot = frontier.heap, frontier.costs, frontier.sizes[HEAP_SIZE]
    costs[entry, PRIORITY] = priority
    frontier.sizes[HEAP_SIZE] += 1
    while slot > 0 and costs[heap[(slot - 1) >> 1], PRIORITY] >= priority:
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    heap[slot] = entry


@jit_inline
def pop_entry(frontier: Frontier) -> int:
    """Remove and return the entry with the minimum priority. `frontier` must not be empty."""
    frontier.sizes[HEAP_SIZE] -= 1
    heap, costs, size = frontier.heap, frontier.costs, frontier.sizes[HEAP_SIZE]
    root_entry, last_entry = heap[0], heap[size]
    slot, child_slot = 0, 1
    while child_slot < size:
        if (
            child_slot + 1 < size
            and costs[heap[child_slot + 1], PRIORITY] < costs[heap[child_slot], PRIORITY]
        ):
            child_slot += 1
        if costs[last_entry, PRIORITY] < costs[heap[child_slot], PRIORITY]:
            break
        heap[slot] = heap[child_slot]
        slot, child_slot = child_slot, 2 * child_slot + 1
    heap[slot] = last_entry
    return int(root_entry)
