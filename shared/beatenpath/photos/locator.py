"""Burst-HMM inference: a set-to-set likelihood per burst, then forward-backward."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from beatenpath.arrays import FloatArray, IntArray, argsort_smallest
from beatenpath.errors import NotFoundError
from beatenpath.geo import compute_distance_m
from beatenpath.guide import Guide
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.photos.album import LocatedAlbum, LocatedPhoto, Photo
from beatenpath.photos.burst_sequence import GPS_ERROR_M, BurstSequence
from beatenpath.photos.hmm import run_forward_backward
from beatenpath.photos.index import GEOTAG_TOLERANCE_M, PhotoIndex
from beatenpath.photos.neighbours import find_nearest_neighbours
from beatenpath.photos.position_estimation import estimate_locations
from beatenpath.photos.settings import SETTINGS, LocateMethod, LocateSettings, TransitionKind
from beatenpath.photos.transitions import (
    MIN_PROBABILITY,
    TransitionModel,
    compute_travel_plausibility,
)
from beatenpath.photos.visits import extract_visits

# The states are the landmarks of the album's GPS positions and neighbours, plus the most visited.
# All others map to the background state.
MAX_STATES = 256
POPULAR_STATE_COUNT = 32
# A landmark is assigned only at or above this confidence.
MIN_CONFIDENCE = 0.5
# Posteriors are clipped to [epsilon, 1 - epsilon] before calibration.
POSTERIOR_EPSILON = 1e-4


class PhotoLocator:
    """Assigns photos to a city's landmarks using a photo index. Thread-safe."""

    def __init__(self, guide: Guide, index: PhotoIndex) -> None:
        """Match `index` to the landmarks of `guide`; raise `NotFoundError` if no photo matches."""
        self.guide, self.encoder = guide, index.encoder
        self.background_distance = index.chance_distance
        landmark_indices = index.resolve_landmarks(guide.lookup)
        self._reference_landmarks = landmark_indices[landmark_indices != NO_LANDMARK]
        self._reference_vectors = index.vectors[landmark_indices != NO_LANDMARK].astype(np.float32)
        if not len(self._reference_landmarks):
            raise NotFoundError(
                f"No indexed photo matches a landmark of {guide.city.id}. Rebuild the index."
            )

    @property
    def dimension_count(self) -> int:
        return int(self._reference_vectors.shape[1])

    def locate_photos(
        self, photos: Sequence[Photo], settings: LocateSettings | None = None
    ) -> LocatedAlbum:
        """Return the landmark and location of each of `photos`, and the inferred visits.

        `photos` belong to one person and may be in any order. `settings` defaults to the tuned
        values for the index's encoder.
        """
        if not photos:
            return LocatedAlbum((), ())
        settings = settings or SETTINGS[self.encoder.kind][LocateMethod.DEFAULT]
        landmarks, sequence = self.guide.city.landmarks, BurstSequence(photos, settings.bandwidth_s)
        predictions, confidence = self.predict_landmarks(sequence, settings)
        assigned_landmarks = np.where(confidence >= MIN_CONFIDENCE, predictions, NO_LANDMARK)
        locations = estimate_locations(sequence, landmarks, assigned_landmarks)
        located = tuple(
            LocatedPhoto(
                sequence.photos[row].name,
                None
                if assigned_landmarks[row] == NO_LANDMARK
                else landmarks[assigned_landmarks[row]],
                float(confidence[row]),
                locations[row],
                has_gps=bool(sequence.has_gps[row]),
            )
            for row in np.argsort(sequence.order)
        )
        return LocatedAlbum(located, extract_visits(sequence, assigned_landmarks, landmarks))

    def predict_landmarks(
        self, sequence: BurstSequence, settings: LocateSettings
    ) -> tuple[IntArray, FloatArray]:
        """Return the most probable landmark index and its calibrated confidence per photo.

        Both arrays have shape (photo_count,), in the order of `sequence`.
        """
        gps_landmarks = np.full(len(sequence.photos), NO_LANDMARK)
        if len(points := sequence.points[sequence.has_gps]):
            tolerances_m = np.full(len(points), GPS_ERROR_M)
            gps_landmarks[sequence.has_gps] = self.guide.lookup.find_at_points(points, tolerances_m)

        states, posteriors = self._compute_posteriors(sequence, gps_landmarks, settings)
        slope, intercept = settings.calibration
        max_posteriors = np.clip(
            posteriors[:, :-1].max(axis=1), POSTERIOR_EPSILON, 1 - POSTERIOR_EPSILON
        )
        confidence = expit(slope * logit(max_posteriors) + intercept)[sequence.step_indices]
        confidence = np.where(sequence.has_gps, gps_landmarks != NO_LANDMARK, confidence)
        predictions = states[posteriors[:, :-1].argmax(axis=1)][sequence.step_indices]
        predictions = np.where(sequence.has_gps, gps_landmarks, predictions)
        return predictions, confidence

    def _compute_posteriors(
        self, sequence: BurstSequence, gps_landmarks: IntArray, settings: LocateSettings
    ) -> tuple[IntArray, FloatArray]:
        """Return the state landmarks and each step's posterior; background is the last state."""
        steps, landmark_indices, weights, unmatched = self._compute_votes(sequence, settings)
        states = self._select_states(gps_landmarks, landmark_indices, weights)
        # NO_LANDMARK indexes the last entry, which also maps to the background state.
        state_by_landmark = np.full(len(self.guide.city.landmarks) + 1, len(states))
        state_by_landmark[states] = np.arange(len(states))

        votes = np.zeros((len(sequence.step_starts), len(states) + 1))
        np.add.at(votes, (steps, state_by_landmark[landmark_indices]), weights)
        likelihoods = votes + settings.smoothing
        likelihoods += np.outer(unmatched, [*[settings.miss] * len(states), 1])
        if sequence.has_gps.any():
            likelihoods[:, :-1] *= self._compute_gps_plausibility(sequence, states)
            gps_steps = sequence.step_indices[sequence.has_gps]
            likelihoods[gps_steps] = 0
            likelihoods[gps_steps, state_by_landmark[gps_landmarks[sequence.has_gps]]] = 1

        if settings.paths is TransitionKind.NONE:
            return states, likelihoods / likelihoods.sum(axis=1, keepdims=True)
        transition_model = TransitionModel(self.guide, states, settings).build_transitions(
            sequence.gaps_s, votes
        )
        return states, run_forward_backward(*transition_model, likelihoods)

    def _compute_votes(
        self, sequence: BurstSequence, settings: LocateSettings
    ) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
        """Return the step, landmark and weight per neighbour, and the no-match weight per step.

        The weights are the omega of Chen and Grauman (2011).
        """
        vectors = {
            row: photo.vector
            for row, photo in enumerate(sequence.photos)
            if photo.vector is not None and photo.location is None
        }
        queries = np.array(list(vectors.values()), np.float32).reshape(-1, self.dimension_count)
        retrieved, distances = find_nearest_neighbours(
            queries, self._reference_vectors, settings.neighbours
        )
        steps = np.repeat(sequence.step_indices[list(vectors)], retrieved.shape[1])
        weights = np.exp(-settings.sharpness * distances.ravel())
        matched = np.bincount(steps, weights, len(sequence.step_starts))
        # Add one virtual neighbour per photo to represent the absence of a match.
        no_match = np.bincount(
            sequence.step_indices[list(vectors)], minlength=len(matched)
        ) * np.exp(-settings.sharpness * self._get_no_match_distance(settings))
        totals = np.where(matched > 0, matched + no_match, 1)
        return (
            steps,
            self._reference_landmarks[retrieved.ravel()],
            weights / totals[steps],
            no_match / totals,
        )

    def _get_no_match_distance(self, settings: LocateSettings) -> float:
        if settings.margin is None:
            return np.inf
        return min(self.background_distance, settings.greatest_chance_distance) - settings.margin

    def _select_states(
        self, gps_landmarks: IntArray, landmark_indices: IntArray, weights: FloatArray
    ) -> IntArray:
        scores = np.zeros(len(self.guide.city.landmarks))
        scores[:POPULAR_STATE_COUNT] = MIN_PROBABILITY
        np.maximum.at(scores, landmark_indices, weights)
        scores[gps_landmarks[gps_landmarks != NO_LANDMARK]] = 1
        top_indices = argsort_smallest(-scores, MAX_STATES)
        return np.sort(top_indices[scores[top_indices] > 0])

    def _compute_gps_plausibility(self, sequence: BurstSequence, states: IntArray) -> FloatArray:
        """Return each state's plausibility per step, given the adjacent geotagged photos."""
        landmarks = self.guide.city.landmarks
        rows, gaps_s = sequence.find_adjacent_anchors()
        rows, gaps_s = rows[:, sequence.step_starts], gaps_s[:, sequence.step_starts]
        points = np.nan_to_num(sequence.points[rows])[..., np.newaxis, :]
        distances_m = (
            compute_distance_m(points, landmarks.points[states])
            - landmarks.radii_m[states]
            - GEOTAG_TOLERANCE_M
        )
        gaps_s = np.where(gaps_s <= MAX_TRIP_GAP_S, gaps_s, np.inf)[..., np.newaxis]
        plausibility: FloatArray = compute_travel_plausibility(distances_m, gaps_s).prod(axis=0)
        return plausibility
