import pytest

from beatenpath.landmarks.landmark import Category, Landmark
from beatenpath.routes.duplicate_landmarks import are_duplicates
from tests.routes.fake_cities import HOUR_S, get_stop_ids, make_linear_city, make_location

START = make_location(0)


@pytest.mark.parametrize(
    ("first", "second", "separation_m", "expected"),
    [
        (("Tower", "architecture"), ("Cathedral", "religious"), 30, True),
        (("Tower", "architecture"), ("Cathedral", "religious"), 70, False),
        (("Market Square", "square"), ("Obelisk", "monument"), 70, True),
        (("Pantheon (Roma)", "ancient"), ("Obelisco del Pantheon", "monument"), 125, True),
        (("Pantheon", "ancient"), ("Obelisco del Pantheon", "monument"), 400, False),
        (("Duomo", "religious"), ("Museo del Duomo", "museum"), 100, False),
        (("Arc", "monument"), ("Arcade", "shopping"), 100, False),
        (("", "monument"), ("", "park"), 100, False),
    ],
)
def test_are_duplicates_depends_on_distance_category_and_name(
    first, second, separation_m, expected
):
    pair = [
        Landmark("x", name, START, categories=(Category(kind),)) for name, kind in (first, second)
    ]
    assert (
        are_duplicates(*pair, separation_m) == are_duplicates(*pair[::-1], separation_m) == expected
    )


def test_timed_route_excludes_duplicate_unless_both_are_must_visits():
    city = make_linear_city((300, 2), (310, 1), (600, 1))
    assert get_stop_ids(city.find_best_route(start=START, budget_s=HOUR_S)) == ("a", "c")
    assert get_stop_ids(
        city.find_best_route(start=START, budget_s=HOUR_S, must_visit=("a", "b"))
    ) == ("a", "b", "c")
    assert get_stop_ids(city.find_best_route(start=START, stop_count=3)) == ("a", "b", "c")


def test_primary_landmark_is_preferred_to_nearer_duplicate():
    assert get_stop_ids(
        make_linear_city((330, 1), (300, 1)).find_best_route(start=START, budget_s=HOUR_S)
    ) == ("a",)


def test_avoid_propagates_only_from_primary_to_secondary_duplicate():
    city = make_linear_city((300, 2), (310, 1), (600, 1))
    assert get_stop_ids(city.find_best_route(start=START, budget_s=HOUR_S, avoid=("a",))) == ("c",)
    assert get_stop_ids(city.find_best_route(start=START, budget_s=HOUR_S, avoid=("b",))) == (
        "a",
        "c",
    )
