from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.fixes import Fixes
from beatenpath.geo import Location, compute_distance_m, offset_coordinates, to_points
from beatenpath.histories.fix_arrays import to_fix_rows
from beatenpath.histories.segmentation import SegmentationState, is_night, segment_track
from beatenpath.histories.stays import find_stays
from testkit.simulated_tracks import MORNING_S
from tests.histories.scripted_tracks import (
    MUSEUM,
    NOW_S,
    STREET,
    TOWER,
    TrackBuilder,
    make_two_visit_track,
    to_test_location,
)

MIDNIGHT_UTC_S = MORNING_S - 8 * 3600


def test_find_stays_recovers_position_duration_and_accuracy():
    stays = find_stays(make_two_visit_track().build_fixes(), NOW_S)
    expected_points = np.array([to_test_location(TOWER).point, to_test_location(MUSEUM).point])
    assert compute_distance_m(to_points(stays.latitude, stays.longitude), expected_points).max() < 5
    assert (stays.leave_s - stays.arrive_s) / 60 == pytest.approx([20, 30], abs=1.5)
    assert stays.accuracy_m == pytest.approx([15, 15])


def test_find_stays_sets_at_home_near_overnight_stay():
    track = (
        TrackBuilder()
        .wait_minutes(30)
        .move_to(TOWER)
        .wait_minutes(60)
        .move_to(STREET)
        .wait_minutes(22 * 60)
        .move_to((-440, 0))
        .wait_minutes(20)
    )
    assert find_stays(track.build_fixes(), NOW_S).at_home.tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    "location", [Location(-16.8, 180), Location(78.2, 15.6), Location(0, -78.5)]
)
def test_find_stays_is_accurate_at_antimeridian_arctic_and_equator(location):
    noise_m = np.random.default_rng(0).normal(0, 15, (2, 100))
    stays = find_stays(
        Fixes(*offset_coordinates(*location, *noise_m), MORNING_S + 10.0 * np.arange(100)), NOW_S
    )
    assert len(stays) == 1
    assert compute_distance_m(to_points(stays.latitude, stays.longitude), location.point) < 6


def test_find_stays_returns_empty_result_for_empty_input():
    assert len(find_stays(Fixes.create_empty())) == 0


@given(st.integers(-11, 11), st.integers(0, 47), st.integers(0, 60))
def test_is_night_matches_per_minute_reference(hours_east, start, length):
    from_s = MIDNIGHT_UTC_S + 1800.0 * start + 30
    solar_minutes = (30 * start + 60 * hours_east + np.arange(30 * length + 1)) % 1440
    expected = length >= 6 and ((solar_minutes >= 30) & (solar_minutes < 240)).any()
    x, y, _ = Location(40, 15 * hours_east).point
    assert is_night(x, y, from_s, from_s + 1800.0 * length) == expected


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 180)), min_size=1))
def test_fix_rows_match_direct_trigonometry(degrees):
    latitude, longitude = np.array(degrees).T
    fix_rows = to_fix_rows(Fixes(latitude, longitude, np.zeros(len(degrees))))
    assert fix_rows[:, :3] == pytest.approx(to_points(latitude, longitude), abs=1e-6, rel=0)


def test_segment_position_equals_weighted_mean_of_photos():
    fixes = TrackBuilder(TOWER, noise_m=3).wait_minutes(5).build_fixes(photo=True)
    fixes = replace(fixes, accuracy_m=np.linspace(12, 60, len(fixes)))
    segment = segment_track(SegmentationState(), to_fix_rows(fixes))[1].current
    points = to_points(fixes.latitude, fixes.longitude)
    mean = np.average(points, axis=0, weights=fixes.accuracy_m**-2)
    assert segment[:3] == pytest.approx(mean, abs=1e-6)
    assert (segment.fixes, segment.first_s, segment.last_s) == (len(fixes), *fixes.time_s[[0, -1]])


@given(st.lists(st.tuples(*[st.floats() | st.floats(1.7e9, 1.7e9 + 1e4) | st.floats(0, 9)] * 4)))
def test_find_stays_returns_ordered_stays_for_arbitrary_floats(rows):
    stays = find_stays(Fixes(*np.array(rows).reshape(-1, 4).T), NOW_S)
    assert (np.diff(np.column_stack([stays.arrive_s, stays.leave_s]).ravel()) >= 0).all()
    assert len(stays) + stays.dropped.total() <= len(rows)
