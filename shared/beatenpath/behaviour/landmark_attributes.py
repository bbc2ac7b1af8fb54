"""Landmark-by-category and landmark-by-tag matrices, comparable across cities."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray
from beatenpath.jit import jit_with_gil
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.sparse import CsrArrays, CsrMatrix, multiply_vector_csr

# Pseudo-visits at the population's attribute shares, which limit the effect of one visit.
PRIOR_VISITS = 5.0


class AttributeTable(NamedTuple):
    by_landmark: CsrArrays
    by_attribute: CsrArrays
    # Each attribute's share of all visits.
    baseline_shares: Float32Array


class LandmarkAttributes:
    """One attribute vocabulary. A landmark's weight is split equally among its attributes."""

    def __init__(self, words: Sequence[Sequence[str]], popularity: FloatArray) -> None:
        self.names = sorted({word for landmark_words in words for word in landmark_words})
        self.index = {name: index for index, name in enumerate(self.names)}
        self.landmark_count, width = len(words), max(len(self.names), 1)
        keys = [
            row * width + self.index[word]
            for row, landmark_words in enumerate(words)
            for word in landmark_words
        ]
        landmark, attribute = np.divmod(np.unique(np.array(keys, np.int64)), width)
        shares = 1 / np.bincount(landmark)[landmark]
        by_landmark = CsrMatrix.from_keys(
            landmark * width + attribute, shares, self.landmark_count, width
        )
        transpose_order = np.argsort(attribute, kind="stable")
        transpose_keys = (attribute * self.landmark_count + landmark)[transpose_order]
        by_attribute = CsrMatrix.from_keys(
            transpose_keys, shares[transpose_order], width, self.landmark_count
        )
        baseline_shares = np.bincount(attribute, shares * popularity[landmark], width) + 1e-9
        self.table = AttributeTable(
            by_landmark.arrays, by_attribute.arrays, baseline_shares.astype(np.float32)
        )

    @classmethod
    def from_categories(cls, landmarks: Landmarks, popularity: FloatArray) -> "LandmarkAttributes":
        """Index the categories of `landmarks`, with baseline shares from `popularity`."""
        return cls(
            [[category.value for category in landmark.categories] for landmark in landmarks],
            popularity,
        )

    @classmethod
    def from_tags(cls, landmarks: Landmarks, popularity: FloatArray) -> "LandmarkAttributes":
        """Index the tags of `landmarks`, omitting single-use tags, which act as names."""
        tags = [{make_match_key(tag) for tag in landmark.tags} - {""} for landmark in landmarks]
        tag_counts = Counter(tag for landmark_words in tags for tag in landmark_words)
        return cls(
            [[tag for tag in landmark_words if tag_counts[tag] > 1] for landmark_words in tags],
            popularity,
        )

    def sum_by_attribute(self, visits: Float32Array) -> Float32Array:
        """Aggregate `visits`, shape (landmarks,), into totals of shape (attributes,)."""
        return multiply_vector_csr(self.table.by_landmark, visits, len(self.table.baseline_shares))

    def average_by_landmark(self, weights: Float32Array) -> Float32Array:
        """Return the mean of `weights` over each landmark's attributes, shape (landmarks,)."""
        return multiply_vector_csr(self.table.by_attribute, weights, self.landmark_count)


@jit_with_gil
def compute_log_lifts(table: AttributeTable, visits: Float32Array) -> Float32Array:
    """Return each attribute's smoothed log ratio of its share of `visits` to its baseline."""
    total = visits.sum() + PRIOR_VISITS
    log_lifts, zero_count_log_lift = (
        multiply_vector_csr(table.by_landmark, visits, len(table.baseline_shares)),
        np.log(PRIOR_VISITS / total),
    )
    for attribute, count in enumerate(log_lifts):
        log_lifts[attribute] = (
            np.log((count / table.baseline_shares[attribute] + PRIOR_VISITS) / total)
            if count
            else zero_count_log_lift
        )
    return log_lifts
