"""First-order Markov models, rescaled by the traveller's affinity.

This is the unigram rescaling of Kurashima et al. (2010), equation 9.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray, IntArray, normalise_weights
from beatenpath.behaviour import gravity
from beatenpath.jit import jit_helper
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.sparse import CsrMatrix, multiply_vector_csr
from beatenpath.timing.distances import compute_float32_distances_m
from beatenpath.traveller import Position, Traveller


@dataclass(frozen=True)
class MarkovModel:
    """P(to | from) is proportional to (transitions + `pseudo_counts` * prior) * lift."""

    landmarks: Landmarks
    transitions: CsrMatrix
    pseudo_counts: float
    # The prior. It decays with distance if `gravity_normaliser` (from `compute_gravity_sums`) is
    # set.
    masses: FloatArray
    gravity_normaliser: FloatArray | None
    compute_lift: Callable[[Traveller], FloatArray]

    def compute_next_probabilities(
        self, traveller: Traveller, position: Position | None
    ) -> FloatArray:
        """Return probabilities for `traveller` at `position`, shape (landmarks,)."""
        return self._compute_row(self.compute_lift(traveller), position)

    def compute_step_probabilities(
        self, traveller: Traveller, start: Position, candidates: IntArray
    ) -> FloatArray:
        """Return probabilities from `start` and among `candidates`; see `BehaviourModel`."""
        lift = self.compute_lift(traveller)
        steps = np.empty((1 + len(candidates), len(candidates)))
        steps[0] = self._compute_row(lift, start)[candidates]
        prior_counts, prior_totals = self._compute_prior_counts(lift, candidates)
        steps[1:], observed_totals = self.transitions.extract_submatrix(candidates, lift)
        steps[1:] += prior_counts
        steps[1:][candidates[:, None] == candidates] = 0
        steps[1:] /= np.maximum(observed_totals + prior_totals, 1e-300)[:, None]
        return steps

    def _compute_prior_counts(
        self, lift: FloatArray, candidates: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return pseudo-counts times `lift` among `candidates`, and their full row sums."""
        scaled_masses = self.pseudo_counts * self.masses * lift
        if self.gravity_normaliser is None:
            return scaled_masses[candidates], scaled_masses.sum() - scaled_masses[candidates]
        points, normaliser = self.landmarks.points[candidates], self.gravity_normaliser[candidates]
        decay = gravity.compute_distance_decay(compute_float32_distances_m(points, points.T.copy()))
        totals = gravity.compute_gravity_sums(
            points, candidates, self.landmarks.points, scaled_masses
        )
        return decay * scaled_masses[candidates] / normaliser[:, None], totals / normaliser

    def _compute_row(self, lift: FloatArray, position: Position | None) -> FloatArray:
        if position is None:
            return normalise_weights(self.masses * lift)
        landmark_count, origin = len(self.masses), position.landmark
        prior = self.masses
        if origin is None:
            distance_m = self._compute_distances_m(position.location.point)
            anchors = gravity.compute_anchor_weights(NO_LANDMARK, distance_m)
            counts = multiply_vector_csr(self.transitions.arrays, anchors, landmark_count).astype(
                np.float64
            )
            counts += compute_entry_odds(anchors) * counts.sum()
            if self.gravity_normaliser is not None:
                prior = normalise_weights(prior * gravity.compute_distance_decay(distance_m))
        else:
            counts = self.transitions.get_dense_row(origin, landmark_count)
            if self.gravity_normaliser is not None:
                decay = gravity.compute_distance_decay(
                    self._compute_distances_m(self.landmarks.points[origin])
                )
                prior = prior * decay / self.gravity_normaliser[origin]
        row = (counts + self.pseudo_counts * prior) * lift
        if origin is not None:
            row[origin] = 0
        return normalise_weights(row)

    def _compute_distances_m(self, point: FloatArray) -> Float32Array:
        return compute_float32_distances_m(point[None], self._axes).ravel()

    @cached_property
    def _axes(self) -> FloatArray:
        return self.landmarks.points.T.copy()


@jit_helper
def compute_entry_odds(anchors: gravity.DistanceType) -> gravity.DistanceType:
    """Return the odds of entering an adjacent landmark: `anchors` squared, 1 at its centre."""
    return anchors * anchors
