"""Convert stated and carried preferences to a log-odds offset per landmark.

The training data contains no stated preferences, so the strengths are fixed rather than fitted.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beatenpath.arrays import BoolArray, Float32Array, FloatArray, argsort_smallest
from beatenpath.behaviour.keywords import KeywordMatch, KeywordMatcher
from beatenpath.behaviour.landmark_attributes import LandmarkAttributes, compute_log_lifts
from beatenpath.behaviour.suitability import Suitability
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.traveller import Preferences

# Offsets three times the distance: the decay factor is 3 ** 1.5, about 5.
PREFERRED_LOG_ODDS = math.log(5)
# One like or dislike is weaker evidence about landmarks with the same attribute.
SAME_ATTRIBUTE_LOG_ODDS = math.log(2)
DISLIKED_LOG_ODDS = math.log(0.01)
# A negation is explicit, so it must outweigh a city's most popular landmark at distance zero.
NEGATED_LOG_ODDS = math.log(1e-9)
# Between Edinburgh and Glasgow, transferring a larger fraction of the log lifts made predictions
# worse. A city with a larger fitted category weight uses that instead.
MIN_TRANSFER_FACTOR = 0.25
# Weights of smaller magnitude are dropped.
MIN_CARRIED_WEIGHT = 0.01
MAX_CARRIED_COUNT = 50


@dataclass(frozen=True, slots=True)
class ResolvedPreferences:
    """One traveller's preferences, resolved to a city's landmark indices."""

    liked: list[int]
    disliked: list[int]
    keywords: dict[str, KeywordMatch]
    # The landmarks that are disliked, inaccessible, or match a negated keyword and are not liked.
    excluded: BoolArray
    carried: dict[str, float]
    # Log-odds offsets from likes and dislikes, per vocabulary and attribute. May be empty.
    attribute_offsets: dict[LandmarkAttributes, Float32Array]
    log_odds: FloatArray
    # At keyword strength or more. Flags do not count: being indoors makes no place worth a stop.
    preferred: BoolArray

    @property
    def matches(self) -> dict[str, BoolArray]:
        """The landmarks that each keyword requests or excludes."""
        return {
            keyword: match.requested | match.excluded for keyword, match in self.keywords.items()
        }


class PreferenceResolver:
    def __init__(
        self, landmarks: Landmarks, categories: LandmarkAttributes, tags: LandmarkAttributes
    ) -> None:
        self._landmarks, self._tags = landmarks, tags
        self.keyword_matcher = KeywordMatcher(landmarks)
        self._vocabularies = [attributes for attributes in (categories, tags) if attributes.names]

    @cached_property
    def suitability(self) -> Suitability:
        return Suitability(self._landmarks)

    def resolve_preferences(self, preferences: Preferences) -> ResolvedPreferences:
        """Resolve `preferences` to landmark indices, keyword matches and log-odds offsets."""
        liked, disliked = (
            self.get_indices(preferences.liked),
            self.get_indices(preferences.disliked),
        )
        matches = {
            keyword: self.keyword_matcher.match_keyword(keyword) for keyword in preferences.keywords
        }
        carried, attribute_offsets = _sanitise_weights(preferences.carried), {}
        log_odds = np.zeros(len(self._landmarks))
        if liked or disliked or carried:
            net_likes = self.build_indicator(preferences.liked) - self.build_indicator(
                preferences.disliked
            )
            for attributes in self._vocabularies:
                attribute_offsets[attributes] = SAME_ATTRIBUTE_LOG_ODDS * _saturate_likes(
                    attributes.sum_by_attribute(net_likes)
                )
                weights = attribute_offsets[attributes].copy()
                for name in carried.keys() & attributes.index.keys():
                    weights[attributes.index[name]] += PREFERRED_LOG_ODDS * carried[name]
                log_odds += attributes.average_by_landmark(weights)
        excluded = np.zeros(len(log_odds), np.bool_)
        if matches:
            log_odds += PREFERRED_LOG_ODDS * np.logical_or.reduce(
                [match.requested for match in matches.values()]
            )
            excluded |= np.logical_or.reduce([match.excluded for match in matches.values()])
        if liked or disliked:
            log_odds[liked] += PREFERRED_LOG_ODDS
            log_odds[disliked] = DISLIKED_LOG_ODDS
            excluded[liked] = False
        if preferences.wheelchair:
            excluded |= self.suitability.inaccessible
        log_odds[excluded] = NEGATED_LOG_ODDS
        excluded[disliked] = True
        preferred = log_odds >= PREFERRED_LOG_ODDS
        if preferences.has_flags:
            log_odds += self.suitability.compute_log_odds(preferences) * ~excluded
        return ResolvedPreferences(
            liked, disliked, matches, excluded, carried, attribute_offsets, log_odds, preferred
        )

    def compute_carried_weights(
        self, visited: Float32Array, resolved: ResolvedPreferences, transfer_factor: float
    ) -> dict[str, float]:
        """Merge `resolved.carried` with attribute weights inferred in this city.

        `visited` has shape (landmarks,), and its log lifts are scaled by `transfer_factor`. A
        weight of 1 is as strong as a keyword.
        """
        carried: dict[str, float] = {}
        # A category overrides a tag with the same name.
        for attributes in reversed(self._vocabularies):
            weights = compute_log_lifts(attributes.table, visited) * (
                max(transfer_factor, MIN_TRANSFER_FACTOR) / PREFERRED_LOG_ODDS
            )
            if resolved.attribute_offsets:
                weights += resolved.attribute_offsets[attributes] / PREFERRED_LOG_ODDS
            carried |= _select_largest_weights(attributes.names, weights)
        # Keep the larger magnitude, so that resending the weights to the same city is idempotent.
        for name, weight in resolved.carried.items():
            carried[name] = max(carried.get(name, 0.0), weight, key=abs)
        for keyword, match in resolved.keywords.items():
            carried |= match.weights
            if match.exact.any() and make_match_key(keyword) in self._tags.index:
                carried[make_match_key(keyword)] = 1.0
        if len(carried) > MAX_CARRIED_COUNT or resolved.carried:
            return _select_largest_weights(list(carried), np.array(list(carried.values())))
        return carried

    def get_indices(self, ids: Iterable[str]) -> list[int]:
        """Return the unique landmark indices of `ids`, skipping unknown ids."""
        index_by_id = self._landmarks.index_by_id
        return list(
            dict.fromkeys(
                [index_by_id[landmark_id] for landmark_id in ids if landmark_id in index_by_id]
            )
        )

    def build_indicator(self, ids: Iterable[str]) -> Float32Array:
        """Return an array of shape (landmarks,) that is 1 at `ids` and 0 elsewhere."""
        indicator = np.zeros(len(self._landmarks), np.float32)
        indicator[self.get_indices(ids)] = 1
        return indicator


def _saturate_likes(net_likes: Float32Array) -> Float32Array:
    """Map `net_likes` into (-2, 2); one like of a single-attribute landmark gives 1."""
    saturated: Float32Array = 2 * net_likes / (1 + np.abs(net_likes))
    return saturated


def _sanitise_weights(carried: dict[str, float]) -> dict[str, float]:
    return {
        make_match_key(name): min(max(weight, -1.0), 1.0)
        for name, weight in carried.items()
        if math.isfinite(weight)
    }


def _select_largest_weights(
    names: list[str], weights: FloatArray | Float32Array
) -> dict[str, float]:
    """Return the largest `weights` by magnitude, clamped to [-1, 1], to 3 decimals."""
    top_indices = argsort_smallest(-np.abs(weights), MAX_CARRIED_COUNT)
    thousandths = np.rint(1000 * weights[top_indices]).tolist()
    return {
        names[index]: max(-1.0, min(weight / 1000, 1.0))
        for index, weight in zip(top_indices.tolist(), thousandths, strict=True)
        if abs(weight) >= 1000 * MIN_CARRIED_WEIGHT
    }
