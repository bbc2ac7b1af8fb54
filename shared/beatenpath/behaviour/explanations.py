"""Select the explanation of a suggestion. Each reason has a threshold to meet."""

import math

import numpy as np

from beatenpath.behaviour.logit_model import LogitModel
from beatenpath.behaviour.reasons import Reason, ReasonCode
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.traveller import Position, Preferences, Traveller

MIN_CARRIED_WEIGHT = 0.15
MIN_INTERESTS_LIFT = 1.3
MIN_OFTEN_NEXT_SHARE = 0.1
MAX_NEARBY_M = 400.0
MAX_TOP_SIGHTS = 10
MIN_TOP_SIGHT_IMPORTANCE = 0.5
MIN_NOTABLE_IMPORTANCE = 0.3


class SuggestionExplainer:
    def __init__(self, model: LogitModel) -> None:
        self._model, self._landmarks = model, model.landmarks
        moves, landmark_count = model.behaviour.counts.moves, len(model.landmarks)
        is_frequent = (
            moves.values
            >= np.maximum(MIN_OFTEN_NEXT_SHARE * moves.sum_rows(), MIN_PEOPLE)[moves.row_indices]
        )
        self._often_next = set(moves.compute_keys(landmark_count)[is_frequent].tolist())
        people = model.behaviour.counts.people
        self._has_visitors: list[bool] = (people > 0).tolist()
        # A landmark is popular when it has more visitors than the average one.
        self._popular: list[bool] = (
            (people > 0) & (model.extractor.popularity * landmark_count >= 1)
        ).tolist()
        self._has_any_visitors = bool(people.any())
        self._top_sights = _select_top_sights(model.landmarks)
        self._lifts = model.extractor.fold_in.lifts.T

    def select_reason(
        self, traveller: Traveller, position: Position | None, landmark: int
    ) -> Reason:
        """Return the most specific reason for `landmark`, given `traveller` and `position`."""
        if traveller.preferences and (reason := self._explain_preference(traveller, landmark)):
            return reason
        if landmark in self._top_sights:
            return Reason(ReasonCode.TOP_SIGHT)
        landmarks, origin = self._landmarks, position.landmark if position else None
        if origin is not None and origin * len(landmarks) + landmark in self._often_next:
            return Reason(ReasonCode.OFTEN_NEXT, _make_landmark_parameters(landmarks[origin]))
        if self._is_popular_with_peers(traveller, landmark):
            return Reason(ReasonCode.SHARED_INTERESTS)
        if (landmarks[landmark].importance or 0.0) >= MIN_NOTABLE_IMPORTANCE:
            return Reason(ReasonCode.NOTABLE)
        point = landmarks.points[landmark].tolist()
        if position and math.dist(point, position.location.point.tolist()) <= MAX_NEARBY_M:
            return Reason(ReasonCode.NEARBY)
        return self._explain_visitor_count(landmark)

    def _explain_visitor_count(self, index: int) -> Reason:
        landmark = self._landmarks[index]
        if self._popular[index]:
            return Reason(ReasonCode.POPULAR)
        # A landmark with an importance may come from the map, where no visits is not evidence.
        if self._has_visitors[index] or (self._has_any_visitors and landmark.importance is None):
            return Reason(ReasonCode.QUIET)
        if landmark.categories:
            return Reason(ReasonCode.CATEGORY, {"category": landmark.categories[0].value})
        return Reason(ReasonCode.FEW_VISITS)

    def _is_popular_with_peers(self, traveller: Traveller, landmark: int) -> bool:
        """Return whether the topic mixture favours `landmark` over population and uniform."""
        interests = self._model.get_interests(traveller)
        return bool(
            self._has_visitors[landmark]
            and interests.dot(self._lifts[landmark]) >= MIN_INTERESTS_LIFT
            and interests.dot(self._model.extractor.fold_in.landmark_probabilities[landmark])
            * len(self._landmarks)
            >= 1
            and not self._model.resolve_preferences(traveller).excluded[landmark]
        )

    def _explain_preference(self, traveller: Traveller, landmark: int) -> Reason | None:
        resolved, landmarks = self._model.resolve_preferences(traveller), self._landmarks
        masks = self._model.resolver.keyword_matcher.category_masks
        categories = [
            category for category in landmarks[landmark].categories if masks[category][landmark]
        ]
        if resolved.excluded[landmark]:
            return None
        if landmark in resolved.liked:
            return Reason(ReasonCode.LIKED)
        for keyword, match in resolved.keywords.items():
            if match.exact[landmark]:
                return Reason(ReasonCode.KEYWORD, {"keyword": keyword.strip()})
        for keyword, match in resolved.keywords.items():
            if match.requested[landmark]:
                category = next(
                    (category for category in categories if category in match.weights),
                    categories[0],
                )
                parameters = {"category": category.value, "keyword": keyword.strip()}
                return Reason(ReasonCode.RELATED_CATEGORY, parameters)
        for liked_index in resolved.liked:
            if (
                categories
                and (categories[0],) == landmarks[liked_index].categories[:1]
                and not resolved.excluded[liked_index]
            ):
                parameters = _make_landmark_parameters(landmarks[liked_index])
                return Reason(ReasonCode.SIMILAR_TO_LIKED, parameters)
        for category in categories:
            if resolved.carried.get(category, 0.0) >= MIN_CARRIED_WEIGHT:
                return Reason(ReasonCode.CARRIED_CATEGORY, {"category": category.value})
        return self._explain_flags(traveller.preferences, landmark)

    def _explain_flags(self, preferences: Preferences, landmark: int) -> Reason | None:
        if not preferences.has_flags:
            return None
        suitability = self._model.resolver.suitability
        for is_set, log_odds, code in (
            (preferences.children, suitability.children, ReasonCode.CHILDREN),
            (preferences.indoors, suitability.indoors, ReasonCode.INDOORS),
            (preferences.wheelchair, suitability.wheelchair, ReasonCode.WHEELCHAIR),
        ):
            if is_set and log_odds[landmark] > 0:
                return Reason(code)
        return None


def _select_top_sights(landmarks: Landmarks) -> set[int]:
    importances = np.array([landmark.importance or 0.0 for landmark in landmarks])
    importances[landmarks.barred] = 0
    indices = np.argsort(-importances, kind="stable")[:MAX_TOP_SIGHTS]
    return set(indices[importances[indices] >= MIN_TOP_SIGHT_IMPORTANCE].tolist())


def _make_landmark_parameters(landmark: Landmark) -> dict[str, str]:
    return {"landmark_id": landmark.id, "landmark_name": landmark.name}
