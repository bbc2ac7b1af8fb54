"""Simulates the visits and photos of people who each have one ground-truth interest."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.durations import DAY_S
from beatenpath.geo import compute_distance_m, locations_to_points, offset_coordinates
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS, Records
from beatenpath.simulation.cities import SimulatedCity
from beatenpath.timing.straight_line import estimate_walk_duration_s

# Affinity multiplier of a POI that matches the person's interest.
INTEREST_MULTIPLIER = 12.0
# Affinity decays by a factor of e over this distance.
DISTANCE_DECAY_M = 700.0
NEIGHBOUR_COUNT = 60
TRIP_LENGTH_RANGE = (2, 7)
MEDIAN_VISIT_DURATION_S = 1200
GPS_NOISE_M = 12.0
# 2024-01-01T10:00Z. Each person starts on a random day within START_DAY_COUNT days.
FIRST_DEPARTURE_S = 1_704_103_200
START_DAY_COUNT = 700
# Bounds memory use in _sample_paths.
TRIP_BATCH_SIZE = 20_000
# Bounds memory use in simulate_photo_batches.
PHOTO_BATCH_SIZE = 1_000_000
# As in the data of Kurashima et al. (2010).
PHOTOS_PER_PERSON = 10
CAMERA_TAGS = ("canon", "nikon", "iphone", "instagramapp", "holiday")


def simulate_visits(
    city: SimulatedCity, person_count: int, trips_per_person: int = 2, seed: int = 0
) -> Records:
    """Simulate `trips_per_person` trips in `city` for each of `person_count` people.

    Person n has the interest at index n, modulo their count, of `sorted(set(city.interests))`.
    """
    visits = _simulate_trips(city, person_count, trips_per_person, np.random.default_rng(seed))
    ids = pl.Series([poi.id for poi in city.places])
    rows = visits.with_columns(place=ids.gather(visits["place"]), timed=True)
    return _to_records(RecordKind.VISITS, rows)


def simulate_photos(
    city: SimulatedCity,
    photo_count: int,
    person_count: int,
    trips_per_person: int = 1,
    seed: int = 0,
) -> Records:
    """Simulate `photo_count` photos taken by `person_count` people during visits in `city`.

    Each photo is tagged with its POI name, the city name and one of `CAMERA_TAGS`.
    """
    rng = np.random.default_rng(seed)
    visits = _simulate_trips(city, person_count, trips_per_person, rng)
    extra_rows = rng.integers(len(visits), size=max(0, photo_count - len(visits)))
    photo_visits = visits[
        np.sort(np.concatenate([np.arange(len(visits)), extra_rows]))[:photo_count]
    ]
    poi_indices = photo_visits["place"].to_numpy()
    degrees = np.array([poi.location for poi in city.places])
    latitude, longitude = offset_coordinates(
        *degrees[poi_indices].T, *rng.normal(0, GPS_NOISE_M, (2, photo_count))
    )
    tag_lists = pl.Series(
        [[poi.name.lower(), city.name, tag] for poi in city.places for tag in CAMERA_TAGS]
    )
    camera_indices = (
        photo_visits["person"].to_numpy() // len(set(city.interests)) % len(CAMERA_TAGS)
    )
    rows = photo_visits.select(
        "person",
        latitude=latitude.round(6),
        longitude=longitude.round(6),
        time_s=pl.col("arrive_s")
        + (pl.col("leave_s") - pl.col("arrive_s")) * pl.Series(rng.random(photo_count)),
        timed=True,
        tags=tag_lists.gather(poi_indices * len(CAMERA_TAGS) + camera_indices),
    )
    return _to_records(RecordKind.PHOTOS, rows)


def simulate_photo_batches(
    cities: Iterable[SimulatedCity], photo_counts: Iterable[int], seed: int = 0
) -> Iterator[pl.DataFrame]:
    """Yield batches of photo rows, `photo_counts[i]` in total for `cities[i]`.

    Person ids are disjoint between batches.
    """
    seed_rng = np.random.default_rng(seed)
    person_offset = 0
    for city, photo_count in zip(cities, photo_counts, strict=True):
        for batch_size in split_evenly(photo_count, math.ceil(photo_count / PHOTO_BATCH_SIZE)):
            person_count = max(batch_size // PHOTOS_PER_PERSON, 1)
            rows = simulate_photos(city, batch_size, person_count, seed=seed).rows
            yield rows.with_columns(pl.col("person").cast(pl.Int64) + person_offset)
            person_offset += person_count
            seed = int(seed_rng.integers(2**63))


def split_evenly(total: int, part_count: int) -> list[int]:
    """Split `total` into `part_count` integers that differ by at most 1."""
    return [total // part_count + (part < total % part_count) for part in range(part_count)]


def _to_records(kind: RecordKind, rows: pl.DataFrame) -> Records:
    return Records(
        kind, rows.select(pl.col(name).cast(dtype) for name, dtype in SCHEMAS[kind].items())
    )


def _simulate_trips(
    city: SimulatedCity, person_count: int, trips_per_person: int, rng: np.random.Generator
) -> pl.DataFrame:
    points = locations_to_points(poi.location for poi in city.places)
    interests = np.array(sorted(set(city.interests)))
    affinity = city.popularity * np.where(
        interests[:, None] == np.array(city.interests), INTEREST_MULTIPLIER, 1.0
    )
    person, day = np.divmod(np.arange(person_count * trips_per_person), trips_per_person)
    max_length = min(TRIP_LENGTH_RANGE[1], len(points))
    paths = np.concatenate(
        [
            _sample_paths(
                points,
                affinity,
                person[batch_start : batch_start + TRIP_BATCH_SIZE] % len(affinity),
                max_length,
                rng,
            )
            for batch_start in range(0, len(person), TRIP_BATCH_SIZE)
        ]
    )
    visit_durations_s = rng.lognormal(np.log(MEDIAN_VISIT_DURATION_S), 0.5, paths.shape)
    travel_s = np.zeros(paths.shape)
    for step in range(1, max_length):
        distances_m = compute_distance_m(points[paths[:, step - 1]], points[paths[:, step]])
        travel_s[:, step] = estimate_walk_duration_s(distances_m) * rng.uniform(0.9, 1.5, len(day))
    departure_s = (
        FIRST_DEPARTURE_S + (rng.integers(START_DAY_COUNT, size=person_count)[person] + day) * DAY_S
    )
    leave_s = departure_s[:, None] + np.cumsum(travel_s + visit_durations_s, axis=1)
    lengths = rng.integers(TRIP_LENGTH_RANGE[0], max_length, len(person), endpoint=True)
    is_visited = np.arange(max_length) < lengths[:, None]
    trip = is_visited.nonzero()[0]
    return pl.DataFrame(
        {
            "person": person[trip],
            "trip": trip,
            "place": paths[is_visited],
            "arrive_s": (leave_s - visit_durations_s)[is_visited].astype(np.int64),
            "leave_s": leave_s[is_visited].astype(np.int64),
        }
    )


def _sample_paths(
    points: FloatArray,
    affinity: FloatArray,
    interest_indices: IntArray,
    length: int,
    rng: np.random.Generator,
) -> IntArray:
    """Sample one path without repeats per interest index, weighted by affinity and distance."""
    distances_m, neighbours = KDTree(points).query(
        points, k=range(1, min(NEIGHBOUR_COUNT, len(points)) + 1)
    )
    neighbours = np.asarray(neighbours)
    neighbour_weights = affinity[:, neighbours] * np.exp(-distances_m / DISTANCE_DECAY_M)
    paths = np.empty((len(interest_indices), length), dtype=np.int64)
    for interest, weights in enumerate(affinity):
        has_interest = interest_indices == interest
        paths[has_interest, 0] = rng.choice(
            len(points), has_interest.sum(), p=weights / weights.sum()
        )
    for step in range(1, length):
        candidates = neighbours[paths[:, step - 1]]
        weights = neighbour_weights[interest_indices, paths[:, step - 1]]
        for visited in paths[:, :step].T:
            weights[candidates == visited[:, None]] = 0
        cumulative_weights = weights.cumsum(axis=1)
        selected = (
            cumulative_weights < cumulative_weights[:, -1:] * rng.random((len(interest_indices), 1))
        ).sum(axis=1)
        paths[:, step] = candidates[np.arange(len(interest_indices)), selected]
    return paths
