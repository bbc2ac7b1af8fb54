"""HMM transition probabilities over selected landmarks and a final background state."""

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.durations import HOUR_S, MINUTE_S
from beatenpath.geo import compute_distance_m
from beatenpath.guide import Guide
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S
from beatenpath.photos.hmm import BoostedTransitionMatrix
from beatenpath.photos.settings import LocateSettings, TransitionKind
from beatenpath.traveller import Position, Traveller

# Keeps every state sequence possible under any GPS evidence.
MIN_PROBABILITY = 1e-9
# Gaps are binned to this value times a power of two, as in Kalogerakis et al. (2009).
MIN_GAP_S = 15.0
# Fast walking speed. Plausibility decays with the cube of the speed, so transit remains possible.
REFERENCE_SPEED_M_PER_S = 2.0
# Typical dwell time in the background state, such as at a cafe.
BACKGROUND_DURATION_S = 20 * MINUTE_S
# Time constant over which a match raises the probability of an earlier arrival.
LOOKAHEAD_S = HOUR_S


def compute_travel_plausibility(distances_m: FloatArray, gap_s: FloatArray | float) -> FloatArray:
    """Return the plausibility, in [0, 1], of covering `distances_m` within `gap_s` seconds."""
    relative_speed = np.maximum(distances_m, 0) / (REFERENCE_SPEED_M_PER_S * (gap_s + MIN_GAP_S))
    plausibility: FloatArray = 1 / (1 + relative_speed * relative_speed * relative_speed)
    return plausibility


class TransitionModel:
    def __init__(self, guide: Guide, states: IntArray, settings: LocateSettings) -> None:
        self._settings = settings
        landmarks, model, anonymous_traveller = (
            guide.city.landmarks,
            guide.predictor.get_model(),
            Traveller(),
        )
        initial_probabilities = model.compute_next_probabilities(anonymous_traveller, None)[states]
        step_probabilities = model.compute_step_probabilities(
            anonymous_traveller, Position(landmarks[0].location), states
        )[1:]
        to_states = np.vstack([step_probabilities, initial_probabilities]) * (
            1 - settings.elsewhere
        )
        to_background = 1 - to_states.sum(axis=1)
        self._move_probabilities = np.maximum(
            np.column_stack([to_states, to_background]), MIN_PROBABILITY
        )
        self._initial: FloatArray = self._move_probabilities[-1]
        prior_deficit = np.maximum(settings.prior_of_a_match - initial_probabilities, 0) * (
            1 - settings.elsewhere
        )
        self._prior_deficit = np.append(prior_deficit, 0)

        points, radii_m = landmarks.points[states], landmarks.radii_m[states]
        distances_m = (
            compute_distance_m(points[:, np.newaxis], points) - radii_m[:, np.newaxis] - radii_m
        )
        self._distances_m = np.pad(distances_m, (0, 1))
        self._visit_durations_s = np.append(
            np.maximum(guide.city.times.stays_s[states], 1), BACKGROUND_DURATION_S
        )

    def build_transitions(
        self, gaps_s: FloatArray, votes: FloatArray
    ) -> tuple[FloatArray, list[FloatArray | BoostedTransitionMatrix]]:
        """Return the initial state probabilities and one transition matrix per gap.

        Args:
            gaps_s: Time between steps, shape (step_count - 1,); NaN if unknown.
            votes: Neighbour weights, shape (step_count, state_count).
        """
        gap_exponents = np.round(np.log2(np.maximum(gaps_s / MIN_GAP_S, 1)))
        if self._settings.paths is TransitionKind.MARKOV:
            gap_exponents *= 0
        rounded_s = np.where(
            gaps_s <= MAX_TRIP_GAP_S, MIN_GAP_S * 2**gap_exponents, np.inf
        ).tolist()
        matrices = {gap_s: self._compute_matrices(gap_s) for gap_s in set(rounded_s)}
        if not self._prior_deficit.any():
            return self._initial, [matrices[gap_s][0] for gap_s in rounded_s]
        boosts = _propagate_votes_backward(votes, gaps_s) * self._prior_deficit
        return self._initial + boosts[0], [
            BoostedTransitionMatrix(*matrices[gap_s], boost)
            for gap_s, boost in zip(rounded_s, boosts[1:], strict=True)
        ]

    def _compute_matrices(self, gap_s: float) -> tuple[FloatArray, FloatArray]:
        """Return the transition matrix for `gap_s` and its move-probability multipliers."""
        multipliers = np.ones_like(self._move_probabilities)
        if gap_s == np.inf:
            return multipliers * self._initial, multipliers
        self_transition = np.full(len(self._move_probabilities), self._settings.stay)
        if self._settings.paths is TransitionKind.BY_GAP:
            multipliers = compute_travel_plausibility(self._distances_m, gap_s)
            # Hyperbolic decay, because observed visit durations are heavy-tailed.
            self_transition /= 1 + gap_s / (self._settings.patience * self._visit_durations_s)
        multipliers *= 1 - self_transition[:, np.newaxis]
        matrix = self._move_probabilities * multipliers + np.diag(self_transition)
        np.fill_diagonal(multipliers, 0)
        row_sums = matrix.sum(axis=1, keepdims=True)
        return matrix / row_sums, multipliers / row_sums


def _propagate_votes_backward(votes: FloatArray, gaps_s: FloatArray) -> FloatArray:
    """Return the decayed maximum of current and later `votes`: arrival precedes a match."""
    propagated, decay = votes.copy(), np.nan_to_num(np.exp(-gaps_s / LOOKAHEAD_S))
    for step in reversed(range(len(gaps_s))):
        np.maximum(propagated[step], decay[step] * propagated[step + 1], out=propagated[step])
    return propagated
