from itertools import islice

import numpy as np
import pytest

from beatenpath.behaviour import cvb0
from beatenpath.behaviour.cvb0 import fit_cvb0
from beatenpath.behaviour.topics import (
    FOLD_IN_ITERATIONS,
    INITIALISATION_ITERATIONS,
    LANDMARK_FLOOR,
    FoldIn,
    TopicModel,
    fit_topics,
    iterate_em,
)
from beatenpath.sparse import CsrMatrix

# Three topics of six landmarks each.
TRUE_TOPICS = np.kron(np.eye(3), np.arange(1, 7) / 21)


def sample_visit_counts(person_count=300):
    rng = np.random.default_rng(0)
    return rng.multinomial(8, rng.dirichlet([0.2] * 3, person_count) @ TRUE_TOPICS).astype(float)


def to_csr(dense):
    keys = np.flatnonzero(dense)
    return CsrMatrix.from_keys(keys, dense.ravel()[keys], *dense.shape)


@pytest.mark.parametrize("seed", range(3))
def test_em_objective_is_non_decreasing(seed):
    iterations = iterate_em(to_csr(sample_visit_counts()), 18, 5, seed)
    objectives = [objective for _, objective in islice(iterations, 100)]
    assert np.diff(objectives).min() > -1e-10
    assert objectives[-1] > objectives[0] + 0.1


def test_em_is_deterministic_for_same_seed():
    first, same_seed, other_seed = (
        fit_topics(to_csr(sample_visit_counts()), 18, 4, seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.visits, same_seed.visits)
    assert not np.allclose(first.visits, other_seed.visits)


def test_em_matches_dense_reference():
    counts = sample_visit_counts(30)
    visits = fit_cvb0(to_csr(counts), 18, 3, 0, INITIALISATION_ITERATIONS)
    mixtures = np.full((30, 3), 1 / 3)
    for topics, _ in islice(iterate_em(to_csr(counts), 18, 3, 0), 4):
        joint = mixtures[:, None] * (visits / visits.sum(axis=0))
        responsibilities = counts[..., None] * joint / joint.sum(axis=2, keepdims=True)
        mixtures = responsibilities.sum(axis=1) / counts.sum(axis=1, keepdims=True)
        visits = responsibilities.sum(axis=0) + LANDMARK_FLOOR / 3
        assert topics.visits == pytest.approx(visits)


def test_cvb0_matches_leave_one_out_reference():
    counts, noise = sample_visit_counts(10), np.random.default_rng(0).exponential(size=(18, 3))
    responsibilities, visits = np.zeros((10, 18, 3)), noise
    for _ in range(3):
        for person, landmark in np.argwhere(counts):
            others = np.delete(responsibilities[person], landmark, axis=0).sum(axis=0)
            odds = (others + cvb0.PERSON_PRIOR / 3) * visits[landmark] / visits.sum(axis=0)
            responsibilities[person, landmark] = counts[person, landmark] * odds / odds.sum()
        visits = responsibilities.sum(axis=0) + cvb0.LANDMARK_PRIOR / 3
    assert fit_cvb0(to_csr(counts), 18, 3, 0, iterations=3) == pytest.approx(visits, rel=1e-5)


@pytest.mark.parametrize("fit", [fit_topics, lambda *given: TopicModel(fit_cvb0(*given))])
def test_fit_recovers_true_topics(fit):
    fitted = fit(to_csr(sample_visit_counts()), 18, 3, 0).compute_landmark_probabilities().T
    total_variation = np.abs(TRUE_TOPICS[:, None] - fitted).sum(axis=2).min(axis=1) / 2
    assert total_variation.max() < 0.1


def test_fold_in_equals_em_with_fixed_topics():
    fold_in = FoldIn(TopicModel(TRUE_TOPICS.T * [1, 2, 3] + 0.01), prior_visits=2)
    counts, mixture = sample_visit_counts(1)[0], fold_in.population_mixture
    for _ in range(FOLD_IN_ITERATIONS):
        joint = mixture * fold_in.landmark_probabilities
        mixture = (
            counts @ (joint / joint.sum(axis=1, keepdims=True)) + 2 * fold_in.population_mixture
        )
        mixture /= mixture.sum()
    assert fold_in.infer_mixture(np.arange(len(counts)), counts) == pytest.approx(mixture)


def test_fold_in_prior_smooths_single_visit_mixture():
    topics, single_visit = TopicModel(TRUE_TOPICS.T + 1e-9), (np.array([0]), np.ones(1))
    assert FoldIn(topics).infer_mixture(*single_visit) == pytest.approx([1, 0, 0], abs=1e-6)
    # One visit plus three pseudo-visits of the population mixture.
    assert FoldIn(topics, 3).infer_mixture(*single_visit) == pytest.approx([0.5, 0.25, 0.25])
    assert FoldIn(topics).infer_mixture(np.arange(18), np.zeros(18)) == pytest.approx([1 / 3] * 3)
