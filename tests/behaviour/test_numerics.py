"""Sparse matrices, kernels and the conditional logit, against dense references."""

import numpy as np
import pytest
from scipy.special import softmax

from beatenpath.behaviour import gravity
from beatenpath.behaviour.conditional_logit import ChoiceSets, fit_conditional_logit
from beatenpath.behaviour.training_examples import sample_options
from beatenpath.behaviour.visit_sequences import VisitSequences, compute_trip_offsets
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.geo import compute_distance_m
from beatenpath.histories.visit_conversion import convert_log_to_visits
from beatenpath.sparse import CsrMatrix, multiply_vector_csr
from beatenpath.timing.distances import compute_float32_distances_m
from beatenpath.traveller import Position
from tests.behaviour.visit_logs import create_collinear_landmarks, create_visit_log


def test_csr_operations_match_dense_matrix():
    rng = np.random.default_rng(0)
    dense = rng.random((9, 9)) * (rng.random((9, 9)) < 0.3)
    matrix = CsrMatrix.from_keys(np.flatnonzero(dense), dense[dense > 0], 9, 9)
    weights, scale, indices = np.float32(np.arange(9) % 3), rng.random(9), np.array([7, 1, 4])
    assert multiply_vector_csr(matrix.arrays, weights, 9) == pytest.approx(weights @ dense)
    symmetrised = matrix.add_transpose(0.5).arrays
    assert multiply_vector_csr(symmetrised, weights, 9) == pytest.approx(
        weights @ (dense + dense.T / 2)
    )
    block, sums = matrix.extract_submatrix(indices, scale)
    assert block == pytest.approx((dense * scale)[indices][:, indices])
    assert sums == pytest.approx(dense[indices] @ scale)


def test_gravity_sums_exclude_origin_landmark():
    points, masses = create_collinear_landmarks(40).points, np.arange(1.0, 41)
    distances_m = compute_distance_m(points[:, None], points)
    assert compute_float32_distances_m(points, points.T.copy()) == pytest.approx(distances_m)
    decay = (distances_m + gravity.SOFTENING_M) ** -1.5 * (1 - np.eye(40))
    totals = gravity.compute_gravity_sums(points, np.arange(40), points, masses)
    assert totals == pytest.approx(decay @ masses, rel=1e-5)


def test_visit_sequences_match_between_training_and_serving():
    landmarks, log = (
        create_collinear_landmarks(6),
        create_visit_log([[[5, 4]], [[0, 1], [2, 1, 3]]]),
    )
    trained = VisitSequences.from_log(
        WeightedVisitLog.from_log(log), np.array([6]), landmarks.points
    )
    visits = convert_log_to_visits(log.select_rows(log.person == 1), landmarks)
    served = VisitSequences.from_visits(visits, Position(landmarks[3].location, 3), landmarks)
    for sequences in (trained, served):
        assert sequences.landmark[0, :5].tolist() == [3, 1, 2, 1, 0]
        assert compute_trip_offsets(sequences.arrive_s[0], sequences.leave_s[0])[:5].tolist() == [
            0,
            0,
            0,
            1,
            1,
        ]
        assert sequences.point.tolist() == [landmarks.points[3].tolist()]


def test_logit_fit_recovers_true_weights_from_sampled_options():
    rng, true_weights = np.random.default_rng(0), np.array([1.5, -0.7])
    terms = rng.normal(size=(4000, 60, 2)).astype(np.float32)
    chosen = (terms @ true_weights + rng.gumbel(size=(4000, 60))).argmax(axis=1)
    # Sampling is biased by the first term, and the offsets must correct for it.
    options, offsets = sample_options(np.exp(terms[..., 0]), chosen, 20, rng)
    choices = ChoiceSets(np.take_along_axis(terms, options[..., None], 1), offsets, np.ones(4000))
    assert fit_conditional_logit(choices, np.zeros(2), 1.0) == pytest.approx(true_weights, abs=0.07)
    assert fit_conditional_logit(choices, np.ones(2), 1e9) == pytest.approx([1, 1], abs=1e-4)


def test_choice_probabilities_equal_softmax():
    terms = np.random.default_rng(0).normal(size=(3, 4, 2)).astype(np.float32)
    choices = ChoiceSets(terms, terms[..., 0], np.ones(3))
    expected = softmax(terms @ [2.0, 3.0], axis=1)
    assert np.exp(choices.compute_log_probabilities(np.array([1.0, 3.0]))) == pytest.approx(
        expected, 1e-4
    )
