"""Contract tests for every behaviour model."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.behaviour.interface import ModelName
from beatenpath.behaviour.predictor import Predictor
from beatenpath.geo import Location
from beatenpath.traveller import Position, Traveller, Visit
from tests.behaviour.visit_logs import (
    create_collinear_landmarks,
    create_traveller,
    create_visit_log,
    fit_predictor,
    get_position,
)
from tests.cities import train_synthetic_city

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
parametrize_models = pytest.mark.parametrize("name", ModelName)


@cache
def get_predictor():
    city = train_synthetic_city()
    return Predictor(city.landmarks, city.behaviour)


def assert_valid_probabilities(predictor, name, traveller, position):
    size, model = len(predictor.landmarks), predictor.get_model(name)
    probabilities = model.compute_next_probabilities(traveller, position)
    destination_mask = np.arange(size) != (position and position.landmark)
    assert probabilities.sum() == pytest.approx(float(destination_mask.any()))
    assert ((probabilities > 0) == destination_mask).all()
    if position:
        steps = model.compute_step_probabilities(traveller, position, np.arange(size))
        assert steps.sum(axis=1) == pytest.approx(
            [float(destination_mask.any())] + [float(size > 1)] * size, abs=1e-5
        )
        assert not steps[1:].diagonal().any()


@parametrize_models
@pytest.mark.parametrize("path", [(), (3,), (1, 2, 1, 3), tuple(range(12)), (0, 1, 2, 3) * 100])
def test_probabilities_are_valid_at_any_position(name, path):
    nearby_position = Position(Location(40.001, 12.001))
    distant_position = Position(Location(-40, -168))
    for position in (
        None,
        get_position(get_predictor(), 3),
        get_position(get_predictor(), 7),
        nearby_position,
        distant_position,
    ):
        assert_valid_probabilities(
            get_predictor(), name, create_traveller(get_predictor(), path), position
        )


@parametrize_models
def test_probabilities_are_valid_with_missing_or_unordered_times(name):
    visits = (Visit("p1"), Visit("p2", 5000), Visit("p3", None, 100), Visit("p4", 2**40, 0))
    assert_valid_probabilities(
        get_predictor(),
        name,
        Traveller(visits),
        get_position(get_predictor(), get_predictor().landmarks.index_by_id["p4"]),
    )


@parametrize_models
def test_step_probability_is_independent_of_other_candidates(name):
    model, user, start = (
        get_predictor().get_model(name),
        create_traveller(get_predictor(), (1, 2)),
        get_position(get_predictor(), 2),
    )
    full_matrix = model.compute_step_probabilities(user, start, np.arange(12))
    for candidates in (np.array([9, 2, 5, 9]), np.array([], np.int64)):
        submatrix = model.compute_step_probabilities(user, start, candidates)
        assert submatrix == pytest.approx(
            full_matrix[[0, *(candidates + 1)]][:, candidates], rel=1e-5
        )


@parametrize_models
def test_start_row_equals_candidate_row_for_same_landmark(name):
    user = create_traveller(get_predictor(), (1, 2))
    steps = (
        get_predictor()
        .get_model(name)
        .compute_step_probabilities(user, get_position(get_predictor(), 5), np.arange(12))
    )
    assert steps[0] == pytest.approx(steps[1 + 5], rel=1e-5)


@parametrize_models
def test_model_predicts_most_popular_landmark_for_empty_history(name):
    predictor = fit_predictor(
        create_collinear_landmarks(5),
        create_visit_log([[[3, other]] for other in (0, 1, 2, 4) * 10]),
    )
    for new_traveller in (Traveller(), create_traveller(predictor)):
        assert (
            predictor.get_model(name).compute_next_probabilities(new_traveller, None).argmax() == 3
        )
        assert predictor.compute_log_affinity(new_traveller) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("name", [ModelName.DEFAULT, ModelName.MARKOV, ModelName.MARKOV_TOPIC])
def test_frequent_transition_outranks_nearer_landmark(name):
    predictor = fit_predictor(
        create_collinear_landmarks(8),
        create_visit_log([[[0, 6]], [[7, 1]], [[2, 3]], [[5, 4]]] * 50),
    )
    model, new_traveller = predictor.get_model(name), Traveller()
    assert model.compute_next_probabilities(new_traveller, get_position(predictor, 0)).argmax() == 6
    assert (
        model.compute_step_probabilities(new_traveller, get_position(predictor, 7), np.arange(8))[
            0
        ].argmax()
        == 1
    )


@pytest.mark.parametrize("name", [ModelName.DEFAULT, ModelName.PLSA, ModelName.MARKOV_TOPIC])
def test_predictions_differ_by_history_at_same_position(name):
    histories = [[[1, 4, 3]], [[3, 4, 1]], [[7, 4, 5]], [[5, 4, 7]]] * 50
    predictor = fit_predictor(
        create_collinear_landmarks(8), create_visit_log(histories), topic_count=2
    )
    model, position = predictor.get_model(name), get_position(predictor, 4)
    south, north = (
        model.compute_next_probabilities(create_traveller(predictor, (first_landmark, 4)), position)
        for first_landmark in (1, 7)
    )
    assert south[3] > 2 * south[5]
    assert north[5] > 2 * north[3]


@settings(max_examples=30)
@given(st.data(), st.integers(1, 5), st.booleans(), st.booleans(), st.sampled_from([1, 1, 25]))
def test_models_return_valid_output_for_small_random_city(data, size, timed, private, copies):
    trip = st.lists(st.integers(0, size - 1), min_size=1, max_size=5, unique=True)
    histories = data.draw(st.lists(st.lists(trip, min_size=1, max_size=3), min_size=1, max_size=4))
    predictor = fit_predictor(
        create_collinear_landmarks(size),
        create_visit_log(histories * copies, timed),
        private=private,
    )
    user = create_traveller(predictor, histories[0][0], keywords=("sight",), disliked=("0",))
    for name in ModelName:
        assert_valid_probabilities(predictor, name, user, get_position(predictor, 0))
        assert_valid_probabilities(predictor, name, user, Position(Location(45, 9)))
    assert sum(topic.weight for topic in predictor.describe(user).topics) == pytest.approx(1)
    assert predictor.explain_suggestion(user, get_position(predictor, 0), size - 1).text
