"""Markov baseline over distinct-person counts, with a popularity-over-distance prior."""

import numpy as np

from beatenpath.arrays import FloatArray, normalise_weights
from beatenpath.geo import compute_distance_m
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import count_people, count_visitors
from beatenpath.sparse import CsrMatrix

PSEUDO_COUNTS = 5
DISTANCE_OFFSET_M = 50
# Gives landmarks without visitors a non-zero probability.
PSEUDO_VISITORS = 0.5


class SmoothedMarkovBaseline:
    def __init__(self, landmarks: Landmarks, log: VisitLog) -> None:
        landmark_count, rows = len(landmarks), log.find_transition_rows()
        keys = log.landmark[rows] * landmark_count + log.landmark[rows + 1]
        transitions = count_people(keys, log.person[rows], np.ones(len(rows)))
        self.points = landmarks.points
        self.transitions = CsrMatrix.from_keys(*transitions, landmark_count, landmark_count)
        self.popularity = count_visitors(log.landmark, log.person, landmark_count) + PSEUDO_VISITORS

    def compute_next_probabilities(self, current_landmark: int) -> FloatArray:
        """Return transition probabilities from `current_landmark`, shape (landmark_count,)."""
        prior = self.popularity / (
            compute_distance_m(self.points, self.points[current_landmark]) + DISTANCE_OFFSET_M
        )
        prior[current_landmark] = 0
        counts = (
            self.transitions.get_dense_row(current_landmark, len(prior))
            + PSEUDO_COUNTS * prior / prior.sum()
        )
        return normalise_weights(counts)
