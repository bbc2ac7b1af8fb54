"""Type validation of the library's request objects."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import pytest

from beatenpath.errors import InvalidRequestError
from beatenpath.geo import Location
from beatenpath.guide import Guide
from beatenpath.routes.request import MealBreak, RouteRequest
from beatenpath.traveller import Preferences, Traveller, Visit
from tests.cities import train_simulated_rome

DEPARTURE_TIME = datetime(2026, 5, 6, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("request_type", "fields", "expected_field"),
    [
        (RouteRequest, {"departure_s": DEPARTURE_TIME}, "departure_time"),
        (RouteRequest, {"departure_s": np.datetime64("2026-05-06")}, "departure_time"),
        (RouteRequest, {"budget_s": "3h"}, "budget"),
        (RouteRequest, {"budget_s": timedelta(hours=3)}, "budget"),
        (RouteRequest, {"budget_s": np.timedelta64(3, "h")}, "budget"),
        (RouteRequest, {"tolerance_s": "5"}, "tolerance"),
        (RouteRequest, {"max_distance_m": "5km"}, "max_distance_meters"),
        (RouteRequest, {"stop_count": 2.5}, "stop_count"),
        (RouteRequest, {"stop_count": float("inf")}, "stop_count"),
        (RouteRequest, {"stop_count": True}, "stop_count"),
        (RouteRequest, {"route_count": None}, "route_count"),
        (RouteRequest, {"start": ("41.9", "12.5")}, "start"),
        (RouteRequest, {"start": {"latitude": 41.9, "longitude": 12.5}}, "start"),
        (RouteRequest, {"end": (41.9, 12.5, 20.0)}, "end"),
        (RouteRequest, {"end": Location(None, 12.5)}, "end"),
        (RouteRequest, {"return_to_start": "no"}, "return_to_start"),
        (RouteRequest, {"include_seen": "false"}, "include_seen"),
        (RouteRequest, {"must_visit": [Visit("a")]}, "must_visit"),
        (RouteRequest, {"avoid": b"a"}, "avoid"),
        (RouteRequest, {"current_plan": [["a"]]}, "current_plan"),
        (RouteRequest, {"meal": True}, "meal"),
        (RouteRequest, {"mode": ["walking"]}, "mode"),
        (MealBreak, {"duration_s": timedelta(hours=1)}, "meal.duration"),
        (MealBreak, {"earliest_s": time(12)}, "meal.earliest"),
        (MealBreak, {"latest_s": "14:00"}, "meal.latest"),
        (Visit, {"landmark_id": None}, "landmark_id"),
        (Visit, {"landmark_id": "a", "arrive_s": DEPARTURE_TIME}, "arrive_time"),
        (Visit, {"landmark_id": "a", "leave_s": "10:00"}, "leave_time"),
        (Visit, {"landmark_id": "a", "open": "no"}, "open"),
        (Preferences, {"keywords": [None]}, "keywords"),
        (Preferences, {"liked": [Visit("a")]}, "liked"),
        (Preferences, {"carried": ["art"]}, "carried"),
        (Preferences, {"carried": {"art": "high"}}, "carried"),
    ],
)
def test_wrong_type_raises_error_with_field(request_type, fields, expected_field):
    with pytest.raises(InvalidRequestError) as error_info:
        request_type(**fields)
    assert error_info.value.field == expected_field
    assert "41.9" not in str(error_info.value)


@pytest.mark.parametrize(
    ("method", "arguments", "expected_field"),
    [
        ("traveller", (["pantheon"],), "visits"),
        ("traveller", (Visit("pantheon"),), "visits"),
        ("traveller", ([], {"keywords": ["art"]}), "preferences"),
        ("predict_next", ([Visit("pantheon")],), "traveller"),
        ("predict_next", (Traveller(), None, "5"), "count"),
        ("predict_next", (Traveller(), None, 5, "unknown"), "model"),
        ("recommend_routes", (RouteRequest(), Traveller()), "traveller"),
        ("recommend_routes", (Traveller(), {"budget_s": 60}), "request"),
        ("score_route", (Traveller(), RouteRequest(), [None]), "stops"),
    ],
)
def test_wrong_guide_argument_raises_error_with_field(method, arguments, expected_field):
    with pytest.raises(InvalidRequestError) as error_info:
        getattr(Guide(train_simulated_rome()), method)(*arguments)
    assert error_info.value.field == expected_field


def test_floats_and_numpy_values_give_same_routes_as_integers():
    guide, time_s = Guide(train_simulated_rome()), int(DEPARTURE_TIME.timestamp())

    def recommend_routes(convert):
        visit = Visit("colosseum", convert(time_s - 600), convert(time_s), open=np.True_)
        request = RouteRequest(
            budget_s=convert(4 * 3600),
            departure_s=convert(time_s),
            route_count=convert(2),
            meal=MealBreak(convert(1800)),
        )
        return guide.recommend_routes(guide.traveller([visit]), request)

    assert recommend_routes(int) == recommend_routes(float) == recommend_routes(np.int64)


def test_nan_visit_time_is_unknown():
    assert Visit(7, np.nan, np.nan) == Visit("7")
