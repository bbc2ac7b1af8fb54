"""PLSA: people as mixtures of topics, and topics as distributions over landmarks.

Equations 5 to 8 of Kurashima et al. (2010).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.behaviour.cvb0 import fit_cvb0
from beatenpath.jit import jit_kernel, jit_with_gil
from beatenpath.sparse import CsrMatrix

# EM converges to a poor optimum from a random start, so it is initialised with CVB0.
INITIALISATION_ITERATIONS = 25
MAX_ITERATIONS = 60
# Convergence threshold, in nats per visit.
MIN_GAIN = 2e-4
FOLD_IN_ITERATIONS = 20
# Pseudo-visits per landmark, divided among topics, so that no probability is 0.
LANDMARK_FLOOR = 0.05
# A negligible prior that keeps an unsmoothed mixture's components above 0.
EPSILON_PRIOR = 1e-12


@dataclass(frozen=True)
class TopicModel:
    # Expected visit counts, shape (landmarks, topics).
    visits: FloatArray

    def __len__(self) -> int:
        return len(self.visits.T)

    def compute_landmark_probabilities(self) -> FloatArray:
        """Return P(landmark | topic), shape (landmarks, topics)."""
        table: FloatArray = self.visits / self.visits.sum(axis=0)
        return table

    def compute_population_mixture(self) -> FloatArray:
        """Return P(topic) over all visits, shape (topics,)."""
        shares: FloatArray = self.visits.sum(axis=0) / self.visits.sum()
        return shares

    def suppress_small_counts(self, min_visits: float) -> "TopicModel":
        """Replace counts below `min_visits` + 1 (for pseudo-visits) with `LANDMARK_FLOOR`."""
        return TopicModel(np.where(self.visits >= min_visits + 1, self.visits, LANDMARK_FLOOR))


class FoldIn:
    """Infers topic mixtures for new histories, with the topics fixed."""

    def __init__(self, topics: TopicModel, prior_visits: float = EPSILON_PRIOR) -> None:
        self.landmark_probabilities, self.population_mixture = (
            topics.compute_landmark_probabilities(),
            topics.compute_population_mixture(),
        )
        self.prior_visits = prior_visits
        # P(landmark | topic) / P(landmark), shape (topics, landmarks).
        self.lifts = np.ascontiguousarray(
            self.landmark_probabilities.T / (self.landmark_probabilities @ self.population_mixture)
        )

    def infer_mixtures(
        self, histories: CsrMatrix, prior_mixture: FloatArray | None = None
    ) -> FloatArray:
        """Return mixtures of shape (people, topics) for `histories`, (people, landmarks).

        `prior_mixture` is the result for an empty history, and defaults to the population mixture.
        """
        prior_mixture = self.population_mixture if prior_mixture is None else prior_mixture
        mixtures = prior_mixture[None].repeat(len(histories), axis=0)
        prior = self.prior_visits * prior_mixture
        _fold_in_histories(
            histories.starts,
            histories.columns,
            histories.values,
            self.landmark_probabilities,
            prior,
            mixtures,
        )
        return mixtures

    def infer_mixture(
        self, visited: IntArray, counts: FloatArray, prior_mixture: FloatArray | None = None
    ) -> FloatArray:
        """Return the mixture, shape (topics,), for `counts` visits to the indices `visited`."""
        history = CsrMatrix(np.array([0, len(visited)]), visited, counts)
        mixture: FloatArray = self.infer_mixtures(history, prior_mixture)[0]
        return mixture


def fit_topics(
    histories: CsrMatrix, landmark_count: int, topic_count: int, seed: int
) -> TopicModel:
    """Fit `topic_count` topics by EM to `histories`, shape (people, `landmark_count`)."""
    iterations = islice(iterate_em(histories, landmark_count, topic_count, seed), MAX_ITERATIONS)
    topics, best_objective = next(iterations)
    for topics, objective in iterations:  # noqa: B007
        if objective - best_objective < MIN_GAIN:
            break
        best_objective = objective
    return topics


def iterate_em(
    histories: CsrMatrix, landmark_count: int, topic_count: int, seed: int
) -> Iterator[tuple[TopicModel, float]]:
    """Yield the updated topics and the preceding objective of each EM iteration, forever.

    The objective is the log-likelihood of `histories` plus the log prior, in nats per visit. It is
    non-decreasing.
    """
    topics = TopicModel(
        fit_cvb0(histories, landmark_count, topic_count, seed, INITIALISATION_ITERATIONS)
    )
    mixtures = np.full((len(histories), topic_count), 1 / topic_count)
    floor = LANDMARK_FLOOR / topic_count
    while True:
        table = topics.compute_landmark_probabilities()
        objective = floor * np.log(table).sum()
        expected_ratios, probabilities = np.zeros_like(table), np.empty(len(histories.values))
        _run_em_iteration(
            histories.starts,
            histories.columns,
            histories.values,
            table,
            mixtures,
            expected_ratios,
            probabilities,
        )
        objective += histories.values @ np.log(probabilities)
        topics = TopicModel(expected_ratios * table + floor)
        yield topics, float(objective / max(histories.values.sum(), 1))


@jit_kernel
def _run_em_iteration(
    starts: IntArray,
    visited: IntArray,
    counts: FloatArray,
    table: FloatArray,
    mixtures: FloatArray,
    expected_ratios: FloatArray,
    probabilities: FloatArray,
) -> None:
    """Update `mixtures`; `expected_ratios * table` is then the expected visit counts."""
    topic_count = table.shape[1]
    person_totals = np.empty(topic_count)
    for person in range(len(mixtures)):
        person_totals[:] = 0.0
        for entry in range(starts[person], starts[person + 1]):
            landmark = visited[entry]
            probability = 0.0
            for topic in range(topic_count):
                probability += mixtures[person, topic] * table[landmark, topic]
            probabilities[entry] = probability
            scale = counts[entry] / probability
            for topic in range(topic_count):
                person_totals[topic] += scale * table[landmark, topic]
                expected_ratios[landmark, topic] += scale * mixtures[person, topic]
        total = 0.0
        for topic in range(topic_count):
            person_totals[topic] = person_totals[topic] * mixtures[person, topic] + EPSILON_PRIOR
            total += person_totals[topic]
        for topic in range(topic_count):
            mixtures[person, topic] = person_totals[topic] / total


@jit_with_gil
def _fold_in_histories(
    starts: IntArray,
    visited: IntArray,
    counts: FloatArray,
    table: FloatArray,
    prior: FloatArray,
    mixtures: FloatArray,
) -> None:
    person_totals = np.empty(len(prior))
    for person in range(len(mixtures)):
        for _ in range(FOLD_IN_ITERATIONS):
            person_totals[:] = 0.0
            for entry in range(starts[person], starts[person + 1]):
                landmark = visited[entry]
                probability = 0.0
                for topic in range(len(person_totals)):
                    probability += mixtures[person, topic] * table[landmark, topic]
                scale = counts[entry] / probability
                for topic in range(len(person_totals)):
                    person_totals[topic] += scale * table[landmark, topic]
            total = 0.0
            for topic in range(len(person_totals)):
                person_totals[topic] = person_totals[topic] * mixtures[person, topic] + prior[topic]
                total += person_totals[topic]
            for topic in range(len(person_totals)):
                mixtures[person, topic] = person_totals[topic] / total
