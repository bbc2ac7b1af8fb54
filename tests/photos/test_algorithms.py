from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.photos import neighbours
from beatenpath.photos.bursts import find_burst_starts
from beatenpath.photos.encoder import normalise_vectors
from beatenpath.photos.hmm import BoostedTransitionMatrix, run_forward_backward

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.integers(1, 5), st.integers(1, 4))
def test_forward_backward_matches_brute_force_enumeration(seed, step_count, state_count):
    rng = np.random.default_rng(seed)
    initial = rng.dirichlet(np.ones(state_count))
    transitions = rng.dirichlet(np.ones(state_count), (step_count - 1, state_count))
    likelihoods = rng.random((step_count, state_count))
    # A geotagged photo fixes the state.
    likelihoods[rng.integers(step_count)] = np.eye(state_count)[0]
    expected = np.zeros((step_count, state_count))
    for path in product(range(state_count), repeat=step_count):
        transition_probabilities = transitions[range(step_count - 1), path[:-1], path[1:]]
        emissions = likelihoods[range(step_count), path]
        expected[range(step_count), path] += (
            initial[path[0]] * transition_probabilities.prod() * emissions.prod()
        )
    expected /= expected.sum(axis=1, keepdims=True)
    assert run_forward_backward(initial, list(transitions), likelihoods) == pytest.approx(expected)


def test_forward_backward_avoids_underflow_on_long_sequence():
    uniform = np.full((2, 2), 0.5)
    posteriors = run_forward_backward(
        uniform[0], [uniform] * 1999, np.tile([3e-9, 1e-9], (2000, 1))
    )
    assert posteriors[:, 0] == pytest.approx(0.75)


def test_find_burst_starts_clusters_times_by_mode():
    times_s = np.array([0, 5, 20, 600, 610, 630, 650, 5000.0]) + 1.7e9
    assert np.flatnonzero(find_burst_starts(times_s, 60)).tolist() == [0, 3, 7]
    assert np.flatnonzero(find_burst_starts(times_s, 900)).tolist() == [0, 7]


def test_find_burst_starts_separates_bursts_linked_by_sparse_photos():
    times_s = np.array([*range(10), 55, 110, 165, *range(210, 220)], dtype=float)
    bursts = np.cumsum(find_burst_starts(times_s, 60))
    assert len(set(bursts[:10])) == len(set(bursts[-10:])) == 1
    assert bursts[0] != bursts[-1]


def test_find_burst_starts_separates_equal_times_at_zero_bandwidth():
    assert find_burst_starts(np.array([7.0, 7.0, 7.0]), 0).all()


@given(SEEDS, st.integers(0, 9), st.integers(1, 400), st.integers(1, 40))
def test_find_nearest_neighbours_matches_full_sort(seed, query_count, reference_count, count):
    rng = np.random.default_rng(seed)
    queries, references = (
        normalise_vectors(rng.normal(size=(size, 8))) for size in (query_count, reference_count)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "MAX_BLOCK_ENTRIES", 1000)
        rows, distances = neighbours.find_nearest_neighbours(queries, references, count)
    all_distances = 1 - queries @ references.T
    assert np.sort(distances) == pytest.approx(np.sort(all_distances)[:, :count], abs=1e-5)
    assert np.take_along_axis(all_distances, rows, axis=1) == pytest.approx(distances, abs=1e-5)
    assert all(len(set(row)) == len(row) for row in rows.tolist())


def test_boosted_transition_matrix_matches_dense_matrix():
    rng = np.random.default_rng(0)
    parts = [(rng.random((4, 4)), rng.random((4, 4)), rng.random(4)) for _ in range(3)]
    initial, likelihoods = rng.random(4), rng.random((4, 4))
    dense_matrices = [base + multipliers * boost for base, multipliers, boost in parts]
    assert run_forward_backward(
        initial, [BoostedTransitionMatrix(*components) for components in parts], likelihoods
    ) == (pytest.approx(run_forward_backward(initial, dense_matrices, likelihoods)))
