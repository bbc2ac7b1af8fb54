"""Tests that a route returned by the planner is accepted as input."""

from dataclasses import replace

import numpy as np
import pytest

from beatenpath.routes.request import MAX_STOPS, Ranking
from tests.routes.fake_cities import (
    HOUR_S,
    MINUTE_S,
    get_stop_ids,
    make_location,
    make_random_city,
    parse_local_time,
)


def make_always_open_city(seed, landmark_count):
    """Return an always-open city with short stays and asymmetric travel times."""
    city = make_random_city(seed, landmark_count)
    items = [replace(item, barred=False, opening_hours=None) for item in city.landmarks]
    return replace(city, landmarks=items, stays_s=np.full(landmark_count, 5 * MINUTE_S))


def make_single_order_city(seed):
    """Return a city, and a fast stop order that a heuristic search tends to miss."""
    city = make_always_open_city(seed, 25)
    order = np.random.default_rng(seed).permutation(25)
    city.travel_time_factors[:] = 1.5
    city.travel_time_factors[np.append(-1, order[:-1]), order] = 0.01
    # Even quicker legs in the reverse direction mislead greedy insertion.
    city.travel_time_factors[order[1:], order[:-1]] = 0.001
    city.travel_time_factors[order[2:], order[:-2]] = 0.001
    return city, [str(index) for index in order]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fields", [{}, {"ranking": Ranking.LIKELIHOOD, "tolerance_s": 0}, {"stop_count": 25}]
)
def test_feasible_must_visit_order_is_accepted_with_no_slack(seed, fields):
    city, order = make_single_order_city(seed)
    fields = {"start": make_location(0), "departure_s": parse_local_time("09:00")} | fields
    budget_s = city.score_route(order, **fields).route.duration_s
    route = city.find_best_route(must_visit=order, budget_s=budget_s, **fields)
    assert sorted(get_stop_ids(route)) == sorted(order)
    assert route.duration_s <= budget_s


@pytest.mark.parametrize("seed", range(3))
def test_feasible_current_plan_is_accepted_when_must_visits_are_unordered(seed):
    city, order = make_single_order_city(seed)
    budget_s = city.score_route(order, start=make_location(0)).route.duration_s
    recommendation = city.recommend_routes(
        start=make_location(0), budget_s=budget_s, must_visit=sorted(order), current_plan=order
    )
    assert recommendation.kept_current_plan


@pytest.mark.parametrize("ranking", Ranking)
def test_route_length_does_not_exceed_input_limit(ranking):
    city = make_always_open_city(0, 120)
    city.prizes[:], city.travel_time_factors[:] = 1, 0.1
    fields = {
        "start": make_location(0),
        "budget_s": 10 * HOUR_S,
        "ranking": ranking,
        "route_count": 1,
    }
    stop_ids = get_stop_ids(city.find_best_route(**fields))
    assert len(stop_ids) <= MAX_STOPS
    assert city.score_route(stop_ids, **fields).obstacles == ()
    assert set(get_stop_ids(city.find_best_route(must_visit=stop_ids, **fields))) >= set(stop_ids)
