import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.geo import (
    Location,
    compute_distance_m,
    find_time_zone,
    offset_coordinates,
    to_location,
    to_points,
)

locations = st.builds(Location, st.floats(-85, 85), st.floats(-180, 180))


def test_distance_is_111_km_per_degree_of_latitude():
    assert compute_distance_m(to_points(41, 12), to_points(42, 12)) == pytest.approx(
        111_195, rel=1e-4
    )


def test_distance_is_continuous_across_antimeridian():
    # 0.001 degrees on the equator.
    separation_m = compute_distance_m(to_points(0, 179.9995), to_points(0, -179.9995))
    assert separation_m == pytest.approx(111.195, rel=1e-4)


@given(locations)
def test_location_round_trips_through_point(location):
    assert compute_distance_m(to_location(location.point).point, location.point) < 1e-3


@given(locations, st.floats(-500, 500), st.floats(-500, 500))
def test_offset_coordinates_preserves_distance_at_any_latitude(location, north_m, east_m):
    latitude, longitude = offset_coordinates(*location, north_m, east_m)
    assert -180 <= longitude <= 180
    moved_m = compute_distance_m(location.point, to_points(latitude, longitude))
    assert moved_m == pytest.approx(np.hypot(north_m, east_m), abs=0.5)


def test_find_time_zone_returns_iana_name():
    assert find_time_zone(Location(41.9, 12.5)) == "Europe/Rome"
