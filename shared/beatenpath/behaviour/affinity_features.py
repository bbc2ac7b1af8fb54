"""Position-independent features: topic, co-visit, category and tag affinity."""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray
from beatenpath.behaviour.landmark_attributes import AttributeTable, compute_log_lifts
from beatenpath.jit import jit_with_gil
from beatenpath.sparse import CsrArrays, multiply_vector_csr

# Added to a landmark's co-visit total, so that a sparse row cannot dominate a history.
COVISIT_PRIOR = 20


class AffinityTables(NamedTuple):
    # Shape (topics, landmarks).
    topic_lifts: FloatArray
    history_pairs: CsrArrays
    covisit_totals: Float32Array
    popularity: Float32Array
    categories: AttributeTable
    tags: AttributeTable


@jit_with_gil
def fill_affinity_features(
    tables: AffinityTables, visited: Float32Array, interests: FloatArray, out: Float32Array
) -> None:
    """Write the `AFFINITY_FEATURES` to the first four rows of `out`.

    `visited` is 1 at each visited landmark, shape (landmarks,); `interests` has shape (topics,).
    """
    landmark_count = len(visited)
    topics, weights, prior_mass = (
        np.zeros(landmark_count),
        np.empty(landmark_count, np.float32),
        1.0,
    )
    for topic, interest in enumerate(interests):
        for destination in range(landmark_count):
            topics[destination] += interest * tables.topic_lifts[topic, destination]
    for landmark in range(landmark_count):
        # Normalise rows, so that visited landmarks weigh equally regardless of popularity.
        weights[landmark] = visited[landmark] / (tables.covisit_totals[landmark] + COVISIT_PRIOR)
        prior_mass += visited[landmark] - weights[landmark] * tables.covisit_totals[landmark]
    covisits, total = (
        multiply_vector_csr(tables.history_pairs, weights, landmark_count),
        1 + visited.sum(),
    )
    categories = multiply_vector_csr(
        tables.categories.by_attribute,
        compute_log_lifts(tables.categories, visited),
        landmark_count,
    )
    tags = multiply_vector_csr(
        tables.tags.by_attribute, compute_log_lifts(tables.tags, visited), landmark_count
    )
    for destination in range(landmark_count):
        out[0, destination] = np.log(np.float32(topics[destination]))
        out[1, destination] = np.log(
            np.float32(
                (covisits[destination] / tables.popularity[destination] + prior_mass) / total
            )
        )
        out[2, destination], out[3, destination] = categories[destination], tags[destination]
