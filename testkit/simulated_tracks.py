"""Simulated GPS tracks of one trip, with ground-truth visits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from beatenpath.arrays import FloatArray
from beatenpath.durations import MINUTE_S
from beatenpath.fixes import Fixes
from beatenpath.geo import EARTH_RADIUS_M, Location, compute_distance_m, offset_coordinates
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.simulation.cities import DEFAULT_CENTRE
from beatenpath.traveller import Visit

# 2026-05-01 08:00 UTC, which is morning at the longitude of the simulated cities.
MORNING_S = 1_777_622_400
VISIT_DURATION_RANGE_S = (6 * MINUTE_S, 45 * MINUTE_S)
WALK_SPEED_RANGE_M_PER_S = (0.9, 1.6)
# Stop positions are uniform within this fraction of the landmark's radius.
STOP_RADIUS_FRACTION = 0.6
# In a landmark with at least this radius, the visitor moves between random positions.
MIN_ROAMING_RADIUS_M = 100.0
ROAMING_SPEED_M_PER_S = 0.7
ROAMING_DURATION_RANGE_S = (20 * MINUTE_S, 60 * MINUTE_S)
# Number of landmarks crossed before each visit, each with an optional short wait.
PASSED_LANDMARK_COUNT = 2
WAIT_RANGE_S = (15, 90)
GAP_RANGE_S = (3 * MINUTE_S, 30 * MINUTE_S)
# Half of the noise variance is autocorrelated with this time constant, to model multipath error.
NOISE_CORRELATION_TIME_S = 60.0
OUTLIER_STANDARD_DEVIATION_M = 3000.0


@dataclass(frozen=True)
class TrackSettings:
    visit_count: int = 8
    interval_s: float = 10.0
    # Standard deviation per axis.
    noise_m: float = 20.0
    gap_count: int = 2
    outlier_fraction: float = 0.005
    start_s: int = MORNING_S


@dataclass(frozen=True)
class SimulatedTrack:
    fixes: Fixes
    # Includes visits that are partly or entirely within a recording gap.
    visits: tuple[Visit, ...]


def make_grid_landmarks(
    count: int, spacing_m: float, seed: int = 0, centre: Location = DEFAULT_CENTRE
) -> Landmarks:
    """Return `count` landmarks on a jittered grid of `spacing_m`.

    Every tenth has a 200 m radius and the others 50 m, capped at 0.45 * `spacing_m`.
    """
    rng = np.random.default_rng(seed)
    cells = np.array(np.divmod(np.arange(count), int(np.ceil(np.sqrt(count)))))
    north_m, east_m = (cells + rng.uniform(-0.15, 0.15, cells.shape)) * spacing_m
    radii_m = np.minimum(np.where(np.arange(count) % 10 == 9, 200.0, 50.0), 0.45 * spacing_m)
    degrees = np.column_stack(offset_coordinates(*centre, north_m, east_m)).tolist()
    return Landmarks(
        tuple(
            Landmark(f"p{index}", f"Sight {index}", Location(*degrees[index]), radius_m)
            for index, radius_m in enumerate(radii_m.tolist())
        )
    )


def simulate_track(landmarks: Landmarks, settings: TrackSettings, seed: int = 0) -> SimulatedTrack:
    rng = np.random.default_rng(seed)
    origin = landmarks[0].location
    centres = _compute_offsets_m(origin, landmarks)
    landmark_index = int(rng.integers(len(landmarks)))
    path = _Polyline(centres[landmark_index], settings.start_s)
    speed_m_per_s = rng.uniform(*WALK_SPEED_RANGE_M_PER_S)
    visits: list[Visit] = []
    for _ in range(settings.visit_count):
        for step in range(PASSED_LANDMARK_COUNT + 1):
            distances_m = compute_distance_m(landmarks.points, landmarks.points[landmark_index])
            neighbours = np.argsort(distances_m)[1:7]
            previous_id = visits[-1].landmark_id if visits else None
            landmark_index = int(
                rng.choice([index for index in neighbours if landmarks[index].id != previous_id])
            )
            if step < PASSED_LANDMARK_COUNT:
                path.move_to(centres[landmark_index], speed_m_per_s)
                path.wait_seconds(rng.uniform(*WAIT_RANGE_S) * (rng.random() < 0.5))
        visits.append(
            _simulate_visit(
                path, landmarks[landmark_index], centres[landmark_index], speed_m_per_s, rng
            )
        )
    return SimulatedTrack(_sample_fixes(path, origin, settings, rng), tuple(visits))


def count_true_positives(detected: Sequence[Visit], ground_truth: Sequence[Visit]) -> int:
    """Count `ground_truth` visits overlapped by a `detected` one at the same landmark.

    Each visit is matched at most once.
    """
    unmatched = list(ground_truth)
    for visit in detected:
        for expected in unmatched:
            overlap_end_s = min(visit.leave_s or 0, expected.leave_s or 0)
            overlaps = max(visit.arrive_s or 0, expected.arrive_s or 0) <= overlap_end_s
            if overlaps and visit.landmark_id == expected.landmark_id:
                unmatched.remove(expected)
                break
    return len(ground_truth) - len(unmatched)


class _Polyline:
    """Vertices in metres north and east, with their arrival times."""

    def __init__(self, start: FloatArray, start_s: float) -> None:
        self.vertices = [start]
        self.times_s = [start_s]

    def move_to(self, vertex: FloatArray, speed_m_per_s: float) -> None:
        length_m = float(np.linalg.norm(vertex - self.vertices[-1]))
        self.vertices.append(vertex)
        self.times_s.append(self.times_s[-1] + length_m / speed_m_per_s)

    def wait_seconds(self, duration_s: float) -> None:
        self.vertices.append(self.vertices[-1])
        self.times_s.append(self.times_s[-1] + duration_s)


def _simulate_visit(
    path: _Polyline,
    landmark: Landmark,
    centre: FloatArray,
    speed_m_per_s: float,
    rng: np.random.Generator,
) -> Visit:
    def sample_position(radius_fraction: float) -> FloatArray:
        angle = rng.uniform(0, 2 * np.pi)
        offset_m = radius_fraction * landmark.radius_m * np.sqrt(rng.random())
        position: FloatArray = centre + offset_m * np.array([np.cos(angle), np.sin(angle)])
        return position

    path.move_to(sample_position(STOP_RADIUS_FRACTION), speed_m_per_s)
    arrive_s = path.times_s[-1]
    if landmark.radius_m < MIN_ROAMING_RADIUS_M:
        path.wait_seconds(rng.uniform(*VISIT_DURATION_RANGE_S))
    else:
        until_s = arrive_s + rng.uniform(*ROAMING_DURATION_RANGE_S)
        while path.times_s[-1] < until_s:
            path.move_to(sample_position(1.0), ROAMING_SPEED_M_PER_S)
            path.wait_seconds(rng.exponential(120))
    return Visit(landmark.id, int(arrive_s), int(path.times_s[-1]))


def _sample_fixes(
    path: _Polyline, origin: Location, settings: TrackSettings, rng: np.random.Generator
) -> Fixes:
    times_s = np.arange(path.times_s[0], path.times_s[-1], settings.interval_s, dtype=np.float64)
    true_m = np.array(
        [np.interp(times_s, path.times_s, axis) for axis in np.array(path.vertices).T]
    )

    autocorrelation = np.exp(-settings.interval_s / NOISE_CORRELATION_TIME_S)
    white_noise, innovations = rng.normal(0, settings.noise_m / np.sqrt(2), (2, *true_m.shape))
    observed_m = (
        true_m
        + white_noise
        + lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], innovations)
    )
    observed_m += (rng.random(len(times_s)) < settings.outlier_fraction) * rng.normal(
        0, OUTLIER_STANDARD_DEVIATION_M, true_m.shape
    )
    is_recorded = np.ones(len(times_s), dtype=np.bool_)
    for start_s in rng.choice(times_s, settings.gap_count):
        is_recorded &= (times_s < start_s) | (times_s > start_s + rng.uniform(*GAP_RANGE_S))
    # Reported accuracy only approximates the true noise.
    accuracy_m = settings.noise_m * rng.uniform(0.7, 1.5, len(times_s))
    return Fixes(*offset_coordinates(*origin, *observed_m), times_s, accuracy_m).select_rows(
        is_recorded
    )


def _compute_offsets_m(origin: Location, landmarks: Landmarks) -> FloatArray:
    """Return the north and east offsets of `landmarks` from `origin`.

    This inverts `offset_coordinates`.
    """
    degrees = np.array([landmark.location for landmark in landmarks]) - origin
    degrees[:, 1] = ((degrees[:, 1] + 180) % 360 - 180) * np.cos(np.radians(origin.latitude))
    offsets_m: FloatArray = np.radians(degrees) * EARTH_RADIUS_M
    return offsets_m
