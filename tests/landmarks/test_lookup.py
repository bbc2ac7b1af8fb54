import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.geo import Location, compute_distance_m, offset_coordinates, to_points
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmark, Landmarks
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.landmarks.nearest_neighbours import find_nearest_landmarks
from beatenpath.landmarks.spatial_index import FootprintIndex
from tests.landmarks.synthetic_records import CENTRE, make_location


def make_lookup(*landmarks):
    return LandmarkLookup(Landmarks(landmarks))


@given(st.integers(0, 1000), st.integers(1, 40))
def test_find_at_points_returns_nearest_containing_landmark(seed, landmark_count):
    rng = np.random.default_rng(seed)
    lookup = make_lookup(
        *(
            Landmark(
                str(n), "", make_location(*rng.uniform(0, 500, 2)), rng.choice([10, 10, 60, 300])
            )
            for n in range(landmark_count)
        )
    )
    points = to_points(*offset_coordinates(*CENTRE, *rng.uniform(-200, 700, (2, 100))))
    distances_m = compute_distance_m(points[:, None], lookup.landmarks.points)
    distances_m[distances_m > lookup.landmarks.radii_m] = np.inf
    expected = np.where(
        np.isfinite(distances_m).any(axis=1), distances_m.argmin(axis=1), NO_LANDMARK
    )
    assert (lookup.find_at_points(points) == expected).all()


def test_slack_applies_only_to_points_outside_all_circles():
    lookup = make_lookup(
        Landmark("wide", "", make_location(), 100), Landmark("small", "", make_location(120), 10)
    )
    points = np.array([make_location(north_m).point for north_m in (90, 150, 300)])
    assert list(lookup.find_at_points(points, np.full(3, 40.0))) == [0, 1, NO_LANDMARK]
    assert list(lookup.find_at_points(points)) == [0, NO_LANDMARK, NO_LANDMARK]


@given(st.floats(-89, 89), st.floats(-180, 180), st.sampled_from([0, 30, 500, 1e150]))
def test_footprint_index_with_slack_matches_brute_force(latitude, longitude, slack_m):
    rng = np.random.default_rng(0)
    centres, points = to_points(
        *offset_coordinates(latitude, longitude, *rng.normal(0, 900, (2, 2, 60)))
    )
    radii_m = rng.choice([10.0, 60.0, 300.0], 60)
    distances_m = compute_distance_m(points[:, None], centres)
    distances_m[distances_m > radii_m + slack_m] = np.inf
    expected = np.where(
        np.isfinite(distances_m).any(axis=1), distances_m.argmin(axis=1), NO_LANDMARK
    )
    assert (FootprintIndex(centres, radii_m).find_containing(points, slack_m) == expected).all()


def test_find_nearest_landmarks_sorts_by_distance_within_radius():
    lookup = make_lookup(*(Landmark(str(m), "", make_location(m)) for m in (900, 100, 400, 100)))

    def query_nearest(candidate_indices, *limits):
        indices, distances_m, total = find_nearest_landmarks(
            lookup.landmarks, np.array(candidate_indices), make_location(), *limits
        )
        return indices.tolist(), distances_m.tolist(), total

    assert query_nearest([3, 2, 1, 0], 9) == ([1, 3, 2, 0], [100, 100, 400, 900], 4)
    assert query_nearest([0, 1, 2], 1, 500) == ([1], [100], 2)
    assert query_nearest([0], 5, 500) == ([], [], 0)


def test_find_in_bounds_supports_box_across_antimeridian():
    lookup = make_lookup(*(Landmark(str(e), "", Location(-17, e)) for e in (179.5, -179.5, 0)))
    assert list(lookup.find_in_bounds(Location(-18, 179), Location(-16, -179))) == [0, 1]
    assert list(lookup.find_in_bounds(Location(-18, -179), Location(-16, 179))) == [2]
    assert list(lookup.find_in_bounds(Location(-90, -180), Location(90, 180))) == [0, 1, 2]
    assert list(lookup.find_in_bounds(Location(0, -180), Location(90, 180))) == []


def test_lookup_module_imports_neither_polars_nor_numba():
    code = (
        "import sys, beatenpath.landmarks.lookup, beatenpath.landmarks.categories;"
        "sys.exit('polars' in sys.modules or 'numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
