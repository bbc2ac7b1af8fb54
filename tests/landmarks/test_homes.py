import numpy as np
import polars as pl
import pytest

from beatenpath.geo import offset_coordinates
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS, Records
from beatenpath.training.discovery import find_landmarks
from tests.landmarks.synthetic_records import (
    DAY_S,
    NOON_S,
    make_location,
    make_place,
    measure_distance_m,
)

HOME_LOCATION, LANDMARK_LOCATION = make_location(1500), make_location()
FAMILY = ("mother", "father", "son", "daughter")


def make_stay_fixes(person, location, start_h, end_h, day=0):
    """Return one fix per minute at `location`. `start_h` and `end_h` are hours after noon."""
    times_s = NOON_S + day * DAY_S + np.arange(start_h * 3600, end_h * 3600, 60).astype(int)
    rng = np.random.default_rng([*person.encode(), day])
    latitude, longitude = offset_coordinates(*location, *rng.normal(0, 6, (2, len(times_s))))
    columns = {"latitude": latitude, "longitude": longitude, "time_s": times_s}
    frame = pl.DataFrame(columns).with_columns(person=pl.lit(person), accuracy_m=10.0)
    return frame.select(SCHEMAS[RecordKind.TRACKS].names())


def make_track_records(*stays):
    tourists = [make_stay_fixes(f"tourist{n}", LANDMARK_LOCATION, 0, 0.5, day=n) for n in range(4)]
    return Records(RecordKind.TRACKS, pl.concat([*tourists, *stays]))


OVERNIGHT_STAYS = [make_stay_fixes(person, HOME_LOCATION, 7, 20) for person in FAMILY]
GUEST_STAYS = [make_stay_fixes(f"guest{n}", HOME_LOCATION, 2, 4, day=n) for n in range(5)]
DAYTIME_STAYS = [
    make_stay_fixes(person, HOME_LOCATION, -2, 4, day=day) for person in FAMILY for day in range(3)
]


@pytest.mark.parametrize(
    "stays",
    [OVERNIGHT_STAYS, OVERNIGHT_STAYS + GUEST_STAYS, DAYTIME_STAYS],
    ids=["nights", "with guests", "no night recorded"],
)
def test_find_landmarks_removes_family_home(stays):
    (landmark,) = find_landmarks(make_track_records(*stays)).landmarks
    assert measure_distance_m(landmark.location, LANDMARK_LOCATION) < 10


def test_find_landmarks_keeps_location_without_residents():
    assert len(find_landmarks(make_track_records(*GUEST_STAYS)).landmarks) == 2


@pytest.mark.parametrize(
    "fields", [{"name": "Grand Hotel"}, {"name": "Ritz", "categories": ("tourism=hotel",)}]
)
def test_find_landmarks_removes_hotel_listed_in_places(fields):
    result = find_landmarks(
        make_track_records(*GUEST_STAYS), [make_place("hotel", north_m=1500, **fields)]
    )
    assert "hotel" not in result.landmarks.index_by_id
    assert len(result.landmarks) == 1


def test_overnight_fixes_near_landmark_are_dropped_and_counted():
    records = make_track_records(make_stay_fixes("sleeper", make_location(20), 7, 20))
    landmarks = find_landmarks(records, [make_place("p", "Pantheon")]).landmarks
    log, dropped = build_visit_log(records, landmarks)
    assert (landmarks[0].visitors, len(log)) == (4, 4)
    assert list(log.leave_s - log.arrive_s) == [29 * 60] * 4
    assert dropped == {"at a home or hotel": 13 * 60}
