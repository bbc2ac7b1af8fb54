"""Features that compare observed transition counts with the gravity prior."""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import Float32Array, IntArray
from beatenpath.behaviour.feature_schema import Feature
from beatenpath.behaviour.gravity import compute_distance_decay
from beatenpath.jit import jit_helper
from beatenpath.sparse import CsrArrays, multiply_vector_csr

# Weight of a transition as an observation of the reverse transition.
REVERSE_WEIGHT = 0.7


class TransitionTables(NamedTuple):
    moves: CsrArrays
    # Transitions plus `REVERSE_WEIGHT` times their transpose.
    symmetric_transitions: CsrArrays
    neighbours: CsrArrays
    continuations: CsrArrays
    continued_moves: IntArray
    popularity: Float32Array
    masses: Float32Array
    departures: Float32Array
    # Departures divided by the gravity normaliser.
    outflow: Float32Array


@jit_helper
def fill_transition_features(
    tables: TransitionTables,
    distance_m: Float32Array,
    anchors: Float32Array,
    trip_weights: Float32Array,
    transition_key: int,
    out: Float32Array,
) -> None:
    """Write the transition feature rows of `out`, shape (features, landmarks).

    Args:
        distance_m: Distance to each landmark, shape (landmarks,).
        anchors: Anchor weights of the current position, shape (landmarks,).
        trip_weights: Decayed weights of this trip's earlier stops, shape (landmarks,).
        transition_key: Key of the latest transition, or -1.
    """
    landmark_count = len(anchors)
    moves, symmetric_counts = (
        multiply_vector_csr(tables.moves, anchors, landmark_count),
        multiply_vector_csr(tables.symmetric_transitions, anchors, landmark_count),
    )
    neighbour_counts = multiply_vector_csr(
        tables.symmetric_transitions,
        multiply_vector_csr(tables.neighbours, anchors, landmark_count),
        landmark_count,
    )
    rows = np.empty((3, landmark_count), np.float32)
    decay, prior_shares, source_weights = rows[0], rows[1], rows[2]
    departures = mass = gravity_sum = 0.0
    for destination in range(landmark_count):
        complement = 1 - anchors[destination]
        decay[destination] = compute_distance_decay(distance_m[destination]) * complement + 1e-20
        moves[destination] *= complement
        symmetric_counts[destination] *= complement
        neighbour_counts[destination] *= complement
        source_weights[destination] = trip_weights[destination] / (
            tables.departures[destination] + 10
        )
        departures += anchors[destination] * tables.departures[destination]
        mass += anchors[destination] * tables.masses[destination]
        gravity_sum += decay[destination] * tables.masses[destination]

    expected, chain, symmetric_total = (
        np.empty(landmark_count, np.float32),
        out[Feature.MARKOV_PROBABILITY.value],
        symmetric_counts.sum(),
    )
    for destination in range(landmark_count):
        prior_shares[destination] = decay[destination] * tables.masses[destination] / gravity_sum
        outward = departures * prior_shares[destination]
        expected[destination] = (
            outward + REVERSE_WEIGHT * mass * decay[destination] * tables.outflow[destination]
        )
        chain[destination] = (symmetric_counts[destination] + 15 * prior_shares[destination]) / (
            symmetric_total + 15
        )
        out[Feature.DIRECTED_LIFT, destination] = (moves[destination] + 2) / (outward + 2)

    _fill_smoothed_ratio(symmetric_counts, expected, 8.0, out[Feature.SYMMETRIC_LIFT.value])
    _fill_smoothed_ratio(symmetric_counts, expected, 1.0, out[Feature.WEAK_PRIOR_LIFT.value])
    smoothed_counts = (
        multiply_vector_csr(tables.neighbours, symmetric_counts, landmark_count),
        multiply_vector_csr(tables.neighbours, expected, landmark_count),
    )
    _fill_smoothed_ratio(*smoothed_counts, 2.0, out[Feature.DESTINATION_NEIGHBOUR_LIFT.value])
    _fill_smoothed_lift(
        neighbour_counts, prior_shares, 20.0, out[Feature.ORIGIN_NEIGHBOUR_LIFT.value]
    )
    _fill_smoothed_lift(
        multiply_vector_csr(tables.symmetric_transitions, source_weights, landmark_count),
        tables.popularity,
        1.0,
        out[Feature.EARLIER_STOP_LIFT.value],
    )
    _fill_smoothed_lift(
        _get_continuation_counts(tables, transition_key, landmark_count),
        chain,
        10.0,
        out[Feature.SECOND_ORDER_LIFT.value],
    )
    for destination in range(landmark_count):
        chain[destination] += 1e-6


@jit_helper
def _get_continuation_counts(
    tables: TransitionTables, transition_key: int, landmark_count: int
) -> Float32Array:
    """Return the next-landmark counts that follow `transition_key`."""
    starts, landmarks, people = tables.continuations
    counts, row = (
        np.zeros(landmark_count, np.float32),
        np.searchsorted(tables.continued_moves, transition_key),
    )
    if row < len(tables.continued_moves) and tables.continued_moves[row] == transition_key:
        for entry in range(starts[row], starts[row + 1]):
            counts[landmarks[entry]] = people[entry]
    return counts


@jit_helper
def _fill_smoothed_ratio(
    counts: Float32Array, expected: Float32Array, prior: float, out: Float32Array
) -> None:
    pseudo_count = np.float32(prior)
    for destination in range(len(out)):
        out[destination] = (counts[destination] + pseudo_count) / (
            expected[destination] + pseudo_count
        )


@jit_helper
def _fill_smoothed_lift(
    counts: Float32Array, prior_shares: Float32Array, prior: float, out: Float32Array
) -> None:
    """Write the shares of `counts` over `prior_shares`, with `prior` pseudo-counts."""
    pseudo_count = np.float32(prior)
    total = counts.sum() + pseudo_count
    for destination in range(len(out)):
        out[destination] = (counts[destination] / prior_shares[destination] + pseudo_count) / total
