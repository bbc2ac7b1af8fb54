"""Fit topics with collapsed variational Bayes (CVB0), which generalises to new people.

In standard EM a visit reinforces its own topic assignment. Histories are short, so that term
dominates and each landmark collapses to one topic. Here each visit's responsibilities depend only
on the person's other visits, as in CVB0 for latent Dirichlet allocation.
"""

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray, IntArray
from beatenpath.jit import jit_kernel
from beatenpath.sparse import CsrMatrix

DEFAULT_ITERATIONS = 40
# Pseudo-visits per person and per landmark, divided equally among topics.
PERSON_PRIOR = 2.0
LANDMARK_PRIOR = 0.5


def fit_cvb0(
    histories: CsrMatrix,
    landmark_count: int,
    topic_count: int,
    seed: int,
    iterations: int = DEFAULT_ITERATIONS,
) -> FloatArray:
    """Return expected visit counts of shape (`landmark_count`, `topic_count`).

    `histories` has shape (people, landmarks). `seed` sets the random initialisation.
    """
    noise = np.random.default_rng(seed).exponential(size=(landmark_count, topic_count))
    table = noise / noise.sum(axis=0)
    responsibilities = np.zeros((len(histories.values), topic_count), np.float32)
    for _ in range(iterations):
        expected_visits: FloatArray = np.full_like(table, LANDMARK_PRIOR / topic_count)
        _update_responsibilities(
            histories.starts,
            histories.columns,
            histories.values,
            table,
            responsibilities,
            expected_visits,
        )
        table = expected_visits / expected_visits.sum(axis=0)
    return expected_visits


@jit_kernel
def _update_responsibilities(
    starts: IntArray,
    visited: IntArray,
    counts: FloatArray,
    table: FloatArray,
    responsibilities: Float32Array,
    expected_visits: FloatArray,
) -> None:
    """Recompute `responsibilities` in place and add them to `expected_visits`."""
    topic_count = table.shape[1]
    person_totals, odds = np.empty(topic_count), np.empty(topic_count)
    for person in range(len(starts) - 1):
        person_totals[:] = PERSON_PRIOR / topic_count
        for entry in range(starts[person], starts[person + 1]):
            for topic in range(topic_count):
                person_totals[topic] += responsibilities[entry, topic]
        for entry in range(starts[person], starts[person + 1]):
            landmark, total = visited[entry], 0.0
            for topic in range(topic_count):
                person_totals[topic] -= responsibilities[entry, topic]
                odds[topic] = person_totals[topic] * table[landmark, topic]
                total += odds[topic]
            scale = counts[entry] / total
            for topic in range(topic_count):
                responsibility = scale * odds[topic]
                responsibilities[entry, topic] = responsibility
                person_totals[topic] += responsibility
                expected_visits[landmark, topic] += responsibility
