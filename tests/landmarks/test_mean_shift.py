import numpy as np
import polars as pl
import pytest

from beatenpath.geo import (
    Location,
    compute_distance_m,
    frame_to_points,
    offset_coordinates,
    to_points,
)
from beatenpath.landmarks.density_peaks import (
    _CELL_BANDWIDTHS,
    _compute_person_density,
    build_cell_expression,
    find_peaks,
)
from beatenpath.landmarks.mean_shift import KernelDensity
from beatenpath.reading.records import compute_dense_ranks
from tests.landmarks.synthetic_records import make_location, make_photo_cluster, make_photo_records

BANDWIDTH_M = 20.0


def evaluate_kernel(starts, points):
    return np.exp(-0.5 * (compute_distance_m(starts[:, None], points) / BANDWIDTH_M) ** 2)


def find_reference_modes(points, weights):
    """Run mean shift from every one of `points`, with an untruncated Gaussian kernel."""
    positions = points
    for _ in range(150):
        kernel_weights = evaluate_kernel(positions, points) * weights
        positions = kernel_weights @ points / kernel_weights.sum(axis=1, keepdims=True)
    modes = []
    for position in positions:
        if all(compute_distance_m(position, mode) > 2 for mode in modes):
            modes.append(position)
    return np.array(modes)


def make_gaussian_clusters(seed, centre):
    rng = np.random.default_rng(seed)
    means = np.array([[0, 0], [0, 85], [90, -20], [-300, 200]])
    offsets = means.repeat(30, axis=0) + rng.normal(0, 12, (120, 2))
    return to_points(*offset_coordinates(*centre, *offsets.T)), rng.uniform(0.5, 1.5, 120)


@pytest.mark.parametrize(
    ("seed", "centre"), list(enumerate([(0, 0), (45, 9), (78, 15), (-17, 180), (-89.9, 0)]))
)
def test_modes_match_reference_mean_shift(seed, centre):
    points, weights = make_gaussian_clusters(seed, Location(*centre))
    expected = find_reference_modes(points, weights)
    modes, heights = KernelDensity(points, weights, BANDWIDTH_M).find_modes()
    assert len(modes) == len(expected) == 4
    assert compute_distance_m(modes[:, None], expected).min(axis=0).max() < 0.05 * BANDWIDTH_M
    assert heights == pytest.approx(evaluate_kernel(modes, points) @ weights, rel=0.01)
    assert list(heights) == sorted(heights, reverse=True)


def find_cluster_peaks(*clusters):
    rows = make_photo_records(*clusters).rows
    return find_peaks(rows.with_columns(person=compute_dense_ranks(rows["person"])), BANDWIDTH_M)


def test_cell_binning_preserves_reference_mode():
    rows = make_photo_cluster(make_location(), 150, spread_m=15)
    points = to_points(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())
    (expected,) = find_reference_modes(points, np.ones(150))
    assert compute_distance_m(find_cluster_peaks(rows).points[0], expected) < 0.05 * BANDWIDTH_M


@pytest.mark.parametrize("spread_m", [0, 5, 30])
def test_person_weight_is_near_one_regardless_of_photo_count(spread_m):
    others = make_photo_cluster(make_location(), 10, spread_m=0)
    single_person_photos = make_photo_cluster(
        make_location(), 1, first_person=99, photos_per_person=400, spread_m=spread_m
    )
    assert 10.9 < find_cluster_peaks(others, single_person_photos).heights[0] < 11.5


@pytest.mark.parametrize("centre", [(43.7, 10.4), (-16.8, 180), (78.2, 15.6)])
def test_person_density_matches_brute_force(centre):
    rng = np.random.default_rng(0)
    latitude, longitude = offset_coordinates(
        *centre, rng.normal(0, 40, 900), rng.normal(0, 400, 900)
    )
    rows = (
        pl.DataFrame({"latitude": latitude, "longitude": longitude, "person": np.arange(900) % 2})
        .with_columns(cell=build_cell_expression(_CELL_BANDWIDTHS * 15))
        .unique(["person", "cell"])
        .sort("person", "cell")
    )
    people, cells = (rows[name].to_numpy(writable=True) for name in ("person", "cell"))
    points = frame_to_points(rows)
    scaled_distances = compute_distance_m(points[:, None], points) / 15
    overlaps = (
        np.exp(-0.5 * scaled_distances**2) * (scaled_distances < 3) * (people[:, None] == people)
    )
    assert _compute_person_density(people, cells, points, 15.0) == pytest.approx(
        overlaps.sum(axis=1)
    )
