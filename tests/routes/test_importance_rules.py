import pytest

from beatenpath.landmarks.importance_levels import NON_SIGHT_IMPORTANCE
from tests.routes.fake_cities import HOUR_S, get_stop_ids, make_linear_city, make_location

REQUEST = {"start": make_location(0), "budget_s": HOUR_S}


@pytest.mark.parametrize(
    ("importances", "expected_ids"),
    [((None, None), {"a"}), ((0.1, 0.9), {"b"}), ((0.01, None), {"b"}), ((0.4, 0.9), {"a", "b"})],
)
def test_adjacent_landmarks_are_selected_by_importance(importances, expected_ids):
    first, second = ({"importance": importance} for importance in importances)
    city = make_linear_city((300, 1.0, first), (320, 1.0, second))
    assert set(get_stop_ids(city.find_best_route(**REQUEST))) == expected_ids


def test_non_sight_is_a_stop_only_as_must_visit():
    city = make_linear_city((100, 1.0, {"importance": NON_SIGHT_IMPORTANCE}), (300, 1.0))
    assert get_stop_ids(city.find_best_route(**REQUEST)) == ("b",)
    assert get_stop_ids(city.find_best_route(**REQUEST, must_visit=("a",))) == ("a", "b")
