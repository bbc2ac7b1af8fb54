from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from beatenpath.landmarks.landmark import Category, Landmark, Landmarks
from beatenpath.routes.opening_hours import CityOpeningHours
from beatenpath.routes.request import MealBreak
from beatenpath.routes.route import ObstacleKind
from tests.routes.fake_cities import (
    HOUR_S,
    MINUTE_S,
    get_stop_ids,
    make_linear_city,
    make_location,
    parse_local_time,
)

START = make_location(0)
MUSEUM = {"categories": (Category.MUSEUM,)}
SQUARE = {"categories": (Category.SQUARE,)}


def is_open_at(departure_time, **fields):
    city = make_linear_city((60, 1, fields), stay_s=HOUR_S)
    scored = city.score_route(["a"], start=START, departure_s=parse_local_time(departure_time))
    is_closed = [obstacle.kind for obstacle in scored.obstacles] == [ObstacleKind.CLOSED]
    return not is_closed and scored.route.wait_s == 0


def test_default_hours_exclude_museum_but_not_square_at_night():
    city = make_linear_city((100, 9, MUSEUM), (200, 1, SQUARE))
    assert get_stop_ids(
        city.find_best_route(start=START, budget_s=HOUR_S, departure_s=parse_local_time("23:00"))
    ) == ("b",)
    daytime_route = city.find_best_route(
        start=START, budget_s=HOUR_S, departure_s=parse_local_time("11:00")
    )
    assert [stop.hours_estimated for stop in daytime_route.stops] == [True, False]


def test_opening_hours_are_ignored_without_departure_time():
    (stop,) = make_linear_city((100, 1, MUSEUM)).find_best_route(start=START, budget_s=HOUR_S).stops
    assert (stop.arrive_s, stop.leave_s, stop.hours_estimated) == (None, None, False)


@pytest.mark.parametrize(
    ("hours", "departure_time", "expected"),
    [
        ("09:00-18:00", "16:55", True),
        ("09:00-18:00", "17:05", False),
        ("Tu-Su 09:00-18:00", "2026-05-04 10:00", False),
        ("09:00-18:00; PH off", "2026-06-02 10:00", False),
        ("09:00-18:00; PH off", "2026-06-03 10:00", True),
        ("20:00-03:00", "23:30", True),
        ("24/7", "23:30", True),
        ("09:00-sunset", "2026-06-21 19:15", True),
        ("09:00-sunset", "2026-12-21 16:15", False),
        ('09:00-12:00, 12:00-15:00 open "guided"', "11:30", True),
        ('"by appointment"', "22:30", False),
        ("09:00-18:00 unknown", "11:30", False),
        ('Mo-Su 09:00-18:00; "last entry 17:00"', "11:30", True),
        ('Mo-Su 09:00-18:00; "last entry 17:00"', "22:30", False),
        ('Mo-Su 09:00-18:00, "a; b"', "22:30", False),
        ('"see website"; 19:00-23:00', "21:30", True),
        ('09:00-18:00 "last entry 17:00"', "11:30", True),
        ('09:00-18:00 "by appointment"', "11:30", False),
        ('We "by appointment"', "11:30", False),
        ('We open "by appointment"', "11:30", False),
        ('09:00-18:00; We "groups"', "11:30", False),
        ('09:00-18:00; Mo "groups"', "11:30", True),
        ("Oct-May off", "2026-07-01 11:00", True),
        ("Oct-May off", "2026-07-01 22:00", False),
        ("Oct-May off", "11:00", False),
        ('Mo off "cleaning"; PH closed', "11:00", True),
        ("closed", "11:00", False),
        ("Mo-Su off", "11:00", False),
        ("Mo-Su 19:00-23:00;", "21:00", True),
    ],
)
def test_visit_is_feasible_only_if_entirely_within_opening_hours(hours, departure_time, expected):
    assert is_open_at(departure_time, opening_hours=hours, **MUSEUM) == expected


def test_unparsable_hours_fall_back_to_category_default():
    assert is_open_at("11:00", opening_hours="ask Maria", **MUSEUM)
    assert not is_open_at("22:00", opening_hours="ask Maria", **MUSEUM)


@pytest.mark.parametrize(
    ("kinds", "last_open", "closed"),
    [
        ("architecture historic museum", "16:30", "17:30"),
        ("architecture historic", "17:30", "18:30"),
        ("architecture park", "19:30", "20:30"),
        ("park", "19:30", "03:00"),
    ],
)
def test_default_hours_close_palaces_villas_and_parks_at_night(kinds, last_open, closed):
    categories = tuple(map(Category, kinds.split()))
    assert is_open_at(last_open, categories=categories)
    assert not is_open_at(closed, categories=categories)


def test_architecture_without_restricted_category_is_always_open():
    assert is_open_at("03:00", categories=(Category.ARCHITECTURE, Category.ANCIENT))


@pytest.mark.parametrize(
    ("day", "hours"), [("2026-03-29", 7), ("2026-05-06", 8), ("2026-10-25", 9)]
)
def test_wait_duration_accounts_for_utc_offset_change(day, hours):
    city = make_linear_city((0, 1, MUSEUM))
    (stop,) = city.score_route(
        ["a"], start=START, departure_s=parse_local_time(f"{day} 01:00")
    ).route.stops
    assert stop.wait_s == hours * HOUR_S
    assert stop.leave_s == parse_local_time(f"{day} 09:10")


def test_stop_with_earliest_closing_time_is_scheduled_first():
    city = make_linear_city((100, 1), (400, 1, {"opening_hours": "08:00-10:20"}))
    assert get_stop_ids(
        city.find_best_route(start=START, budget_s=HOUR_S, departure_s=parse_local_time("10:00"))
    ) == ("b", "a")


def test_meal_is_scheduled_between_stops_without_wait():
    city = make_linear_city((60, 1), (120, 1), (180, 1), stay_s=40 * MINUTE_S)
    route = city.find_best_route(
        start=START, budget_s=4 * HOUR_S, departure_s=parse_local_time("11:00"), meal=MealBreak()
    )
    assert (route.meal.stops_before, route.meal.wait_s) == (2, 0)
    assert route.meal.start_s == route.stops[1].leave_s


def test_meal_precedes_first_stop_when_window_is_about_to_close():
    city = make_linear_city((600, 1))
    route = city.find_best_route(
        start=START, budget_s=2 * HOUR_S, departure_s=parse_local_time("13:55"), meal=MealBreak()
    )
    assert (route.meal.stops_before, route.meal.start_s) == (0, parse_local_time("13:55"))


def create_hours(opening_hours, time_zone="Europe/Rome", **fields):
    landmark = Landmark("a", "A", START, opening_hours=opening_hours, **fields)
    return CityOpeningHours(Landmarks((landmark,)), time_zone)


def test_hours_are_estimated_when_only_closures_are_stated():
    assert create_hours("Mo off", **MUSEUM).estimated == [True]
    assert create_hours("09:00-12:00; Mo off", **MUSEUM).estimated == [False]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    change=st.sampled_from(
        [
            ("Europe/Rome", "2026-03-28"),
            ("Europe/Rome", "2026-10-24"),
            ("America/New_York", "2026-10-31"),
            ("America/Havana", "2026-03-07"),
            ("America/Santiago", "2026-04-04"),
            ("Australia/Lord_Howe", "2026-04-04"),
            ("Australia/Lord_Howe", "2026-10-03"),
        ]
    ),
    steps=st.lists(st.integers(-6, 24), min_size=2, max_size=2, unique=True),
)
@example(change=("Europe/Rome", "2026-10-24"), steps=[6, 12])
def test_windows_follow_wall_clock_when_utc_offset_changes(change, steps):
    time_zone, date = change
    zone, step_s = ZoneInfo(time_zone), 10 * MINUTE_S
    opens, closes = (f"{step // 6 % 24:02}:{step % 6}0" for step in steps)
    departure_s = int(datetime.fromisoformat(f"{date} 20:00").replace(tzinfo=zone).timestamp())
    hours = create_hours(f"{opens}-{closes}", time_zone)
    (windows,) = hours.compute_windows(np.array([0]), np.array([step_s]), departure_s, 12 * HOUR_S)
    for elapsed_s in range(0, 12 * HOUR_S, step_s):
        now = f"{datetime.fromtimestamp(departure_s + elapsed_s, zone):%H:%M}"
        expected = opens <= now < closes if opens < closes else not closes <= now < opens
        assert any(first <= elapsed_s <= last for first, last in windows) == expected


def test_meal_window_starts_at_offset_change_when_earliest_is_skipped():
    meal = MealBreak(HOUR_S, 2 * HOUR_S + 30 * MINUTE_S, 3 * HOUR_S + 15 * MINUTE_S)
    window = create_hours(None).compute_meal_window(
        meal, parse_local_time("2026-03-29 01:00"), 6 * HOUR_S
    )
    assert window == (HOUR_S, HOUR_S + 15 * MINUTE_S)
