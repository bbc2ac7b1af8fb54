"""Keywords, likes, carried weights and suggestion reasons."""

from functools import cache

import numpy as np
import pytest

from beatenpath.behaviour.interface import ReasonKind
from beatenpath.landmarks.landmark import Category
from tests.behaviour.visit_logs import (
    create_collinear_landmarks,
    create_traveller,
    create_visit_log,
    fit_predictor,
    get_position,
    predict_after_path,
)

MUSEUMS, CHURCHES, MURALS = [0, 2, 4, 6], [1, 3, 5, 7], [2, 5]


@cache
def get_predictor(seed=0):
    rng = np.random.default_rng(seed)
    landmarks = create_collinear_landmarks(
        8,
        categories=[(Category.MUSEUM,), (Category.RELIGIOUS,)] * 4,
        tags=[("Zorblat",) if index in MURALS else () for index in range(8)],
    )
    histories = [[rng.permutation(group)[:3].tolist()] for group in (MUSEUMS, CHURCHES) * 100]
    return fit_predictor(landmarks, create_visit_log(histories), topic_count=2)


def sum_probabilities(landmarks, predictor=None, **preferences):
    predictor = predictor or get_predictor()
    user = create_traveller(predictor, **preferences)
    return predictor.get_model().compute_next_probabilities(user, None)[landmarks].sum()


@pytest.mark.parametrize("keyword", ["churches", " CHURCH ", "chiese", "Église", "églises"])
def test_keyword_raises_category_probability_for_empty_history(keyword):
    assert sum_probabilities(CHURCHES) == pytest.approx(0.5, abs=0.01)
    assert sum_probabilities(CHURCHES, keywords=(keyword,)) > 0.8
    profile = get_predictor().describe(create_traveller(get_predictor(), keywords=(keyword,)))
    assert profile.topics[0].label.startswith("Places of worship: Sight")
    assert profile.topics[0].weight > 0.75
    assert not profile.unknown_keywords


def test_keywords_match_tags_and_names_or_are_reported_unknown():
    assert sum_probabilities(MURALS, keywords=("zorblat",)) > 2 * sum_probabilities(MURALS)
    assert sum_probabilities([3], keywords=("sight 3",)) > 3 * sum_probabilities([3])
    user = create_traveller(get_predictor(), keywords=("zorblat", "qwxz", "stadiums", "", "qwxz"))
    assert get_predictor().describe(user).unknown_keywords == ("qwxz", "stadiums", "")


def test_keyword_affects_next_and_step_probabilities():
    baseline, with_keyword = (
        create_traveller(get_predictor(), (0,)),
        create_traveller(get_predictor(), (0,), keywords=("churches",)),
    )
    assert (
        predict_after_path(get_predictor(), (0,), keywords=("churches",))[1]
        > 3 * predict_after_path(get_predictor(), (0,))[1]
    )
    steps = [
        get_predictor()
        .get_model()
        .compute_step_probabilities(traveller, get_position(get_predictor(), 0), np.arange(8))
        for traveller in (baseline, with_keyword)
    ]
    assert steps[1][0, 1] > 3 * steps[0][0, 1]
    assert get_predictor().compute_log_affinity(
        create_traveller(get_predictor(), (), keywords=("churches",))
    )[:2] @ [
        -1,
        1,
    ] > np.log(4)


def test_likes_and_dislikes_propagate_to_same_category():
    assert sum_probabilities([2, 4, 6], liked=("0",)) > 1.5 * sum_probabilities(
        [3, 5, 7], liked=("0",)
    )
    assert (
        sum_probabilities([2, 4, 6], disliked=("0",))
        < sum_probabilities([3, 5, 7], disliked=("0",)) / 1.5
    )
    assert sum_probabilities([0], disliked=("0",)) < 0.005
    assert sum_probabilities([0], liked=("nowhere",)) == pytest.approx(sum_probabilities([0]))


def test_carried_weights_transfer_history_between_cities():
    carried = get_predictor().describe(create_traveller(get_predictor(), (0, 4, 6))).carried
    assert carried["museum"] > 0 > carried["religious"]
    assert sum_probabilities(MUSEUMS, get_predictor(seed=1), carried=carried) > 0.55
    assert get_predictor().describe(create_traveller(get_predictor())).carried == {}


def test_carried_weights_include_tags_keywords_and_input_weights():
    user = create_traveller(get_predictor(), MURALS, keywords=("parks",), carried={"sport": 0.4})
    carried = get_predictor().describe(user).carried
    assert (carried["park"], carried["sport"]) == (1, 0.4)
    assert carried["zorblat"] > 0


def test_carried_weights_are_idempotent_in_same_city():
    first = (
        get_predictor().describe(create_traveller(get_predictor(), (0, 4), liked=("6",))).carried
    )
    second = (
        get_predictor()
        .describe(create_traveller(get_predictor(), (0, 4), liked=("6",), carried=first))
        .carried
    )
    assert second == first


def test_invalid_carried_weights_are_clamped_or_dropped():
    invalid_weights = {"museum": 1e300, "religious": float("nan"), "": -1.0}
    assert sum_probabilities(MUSEUMS, carried=invalid_weights) == pytest.approx(
        sum_probabilities(MUSEUMS, carried={"museum": 1})
    )


@pytest.mark.parametrize(
    ("path", "preferences", "origin", "landmark", "kind", "text"),
    [
        ((), {"keywords": ("churches",)}, 0, 7, "interests", "Matches your interest in churches"),
        ((), {"liked": ("1",)}, 0, 1, "interests", "You liked it"),
        ((), {"liked": ("1",)}, 0, 7, "interests", "Of a kind with Sight 1, which you liked"),
        ((), {"carried": {"museum": 0.5}}, 1, 6, "interests", "You seem to like museums"),
        ((1, 3, 5), {}, 0, 7, "interests", "Popular with people who share your interests"),
        ((), {}, 0, 6, "often-next", "People often go here after Sight 0"),
        ((), {}, 0, 1, "nearby", "A short walk away"),
    ],
)
def test_explain_suggestion_returns_expected_kind_and_text(
    path, preferences, origin, landmark, kind, text
):
    position = None if origin is None else get_position(get_predictor(), origin)
    reason = get_predictor().explain_suggestion(
        create_traveller(get_predictor(), path, **preferences), position, landmark
    )
    assert (reason.kind, reason.text) == (ReasonKind(kind), text)


def test_popular_reason_requires_above_average_visitors():
    predictor = fit_predictor(
        create_collinear_landmarks(4), create_visit_log([[[0, 1]]] * 10), topic_count=1
    )
    texts = [
        predictor.explain_suggestion(create_traveller(predictor), None, landmark).text
        for landmark in (0, 3)
    ]
    assert texts == ["Popular with visitors", "A quieter place"]


def test_subtype_keyword_matches_subset_of_category():
    categories = [(Category.MONUMENT,), (Category.MONUMENT, Category.WATER), (Category.HISTORIC,)]
    predictor = fit_predictor(
        create_collinear_landmarks(3, categories=categories),
        create_visit_log([[[0, 1, 2]]] * 5),
        topic_count=1,
    )
    resolver = predictor.get_model().resolver
    matches = [
        np.flatnonzero(resolver.keyword_matcher.match_keyword(word).requested).tolist()
        for word in ("fountains", "monuments", "castles")
    ]
    assert matches == [[1], [0, 1], [2]]


def test_art_keyword_matches_museums_without_other_subject():
    categories = [(Category.MUSEUM,), (Category.MUSEUM, Category.TRANSPORT), (Category.ART,), ()]
    predictor = fit_predictor(
        create_collinear_landmarks(4, categories=categories), create_visit_log([[[0, 1, 2, 3]]] * 3)
    )
    preferred_mask = predictor.get_preferred_mask(create_traveller(predictor, keywords=("art",)))
    assert preferred_mask.tolist() == [True, False, True, False]
