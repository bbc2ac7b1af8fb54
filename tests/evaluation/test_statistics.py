import numpy as np
import pytest
from scipy import stats

from beatenpath.evaluation.ranking_metrics import compute_ranking_metrics
from beatenpath.evaluation.smoothed_markov import SmoothedMarkovBaseline
from beatenpath.evaluation.statistics import (
    Estimate,
    estimate_mean,
    estimate_ratio,
    run_sign_test,
    run_wilcoxon_test,
)
from beatenpath.geo import compute_distance_m
from tests.behaviour.visit_logs import create_collinear_landmarks, create_visit_log

VALUES = np.random.default_rng(0).random(30)


def test_estimate_mean_matches_t_interval_with_repeated_cases():
    expected = stats.ttest_1samp(VALUES, 0).confidence_interval()
    for repeats in (1, 7):
        estimate = estimate_mean(VALUES.repeat(repeats), np.arange(30).repeat(repeats))
        assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_estimate_mean_has_no_interval_for_single_person():
    assert estimate_mean(np.array([1.0, 3.0]), ["a", "a"]) == Estimate(2.0)
    assert f"{Estimate(2.0):.1f}, {Estimate(2, 1, 3, 0.5):.1f}" == "2.0, 2.0 (1.0 to 3.0)"


def test_estimate_ratio_has_zero_width_interval_for_proportional_values():
    estimate = estimate_ratio(2 * VALUES, VALUES, range(30))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((2, 2, 2))


def test_significance_tests_exclude_zero_differences():
    differences = np.array([1.0, 2, 3, 4, 5, 0, 0])
    assert run_sign_test(differences) == pytest.approx(2 / 2**5)
    assert run_wilcoxon_test(differences) == pytest.approx(2 / 2**5)
    assert run_sign_test(np.zeros(3)) == run_wilcoxon_test(np.zeros(3)) == 1


def test_ranking_metrics_average_over_ties():
    assert compute_ranking_metrics(np.array([1.0, 2, 0, 1]), 3) == pytest.approx(
        (5 / 12, 0, 1, np.log(1 / 4))
    )
    assert compute_ranking_metrics(np.ones(10), 0)[1:3] == pytest.approx((0.1, 0.5))


def test_smoothed_markov_counts_distinct_people_and_adds_pseudo_counts():
    landmarks, log = (
        create_collinear_landmarks(3),
        create_visit_log([[[0, 2], [0, 2]], [[0, 2]], [[1]]]),
    )
    prior = np.array([0, 1.5, 2.5]) / (
        compute_distance_m(landmarks.points, landmarks.points[0]) + 50
    )
    expected = (np.array([0, 0, 2]) + 5 * prior / prior.sum()) / 7
    assert SmoothedMarkovBaseline(landmarks, log).compute_next_probabilities(0) == pytest.approx(
        expected
    )
