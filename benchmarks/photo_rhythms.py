"""Fit capture intervals to real photo timestamps, and save them for the album simulator."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.evaluation.photos.capture_intervals import INTERVALS_PATH, CaptureIntervalModel
from beatenpath.evaluation.photos.guidebook_check import TOP_LANDMARK_COUNT
from beatenpath.evaluation.photos.simulated_albums import LANDMARK_RADIUS_M, PACKED_RADIUS_M
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks.mean_shift import KernelDensity
from beatenpath.landmarks.spatial_index import CircleIndex
from benchmarks.photographers import CITIES, PhotoTrip, read_city_trips, split_into_trips
from benchmarks.timing import parse_data_directory

# Paris is excluded because it is the test set.
ALBUM_CITIES = ("amsterdam", "istanbul")
BANDWIDTH_M = 50.0


def read_album_trips(data_directory: Path, city: str) -> list[PhotoTrip]:
    rows = pl.read_csv(data_directory / "images/albums/index.csv", try_parse_dates=True).filter(
        city=city
    )
    time_s = pl.col("time").dt.epoch("s")
    return split_into_trips(
        rows.select(person="city", time_s=time_s, latitude="lat", longitude="lon")
    )


def assign_to_landmarks(
    trips: list[PhotoTrip], radius_m: float
) -> Iterator[tuple[FloatArray, IntArray]]:
    """Return an iterator over each trip's timestamps and landmark indices.

    Landmarks are the highest density modes whose circles of `radius_m` do not overlap.
    """
    points = np.concatenate([trip.points for trip in trips])
    centres: list[FloatArray] = []
    for mode in KernelDensity(points, np.ones(len(points)), BANDWIDTH_M).find_modes()[0]:
        if len(centres) < TOP_LANDMARK_COUNT and all(
            compute_distance_m(mode, centre) >= 2 * radius_m for centre in centres
        ):
            centres.append(mode)
    circles = CircleIndex(np.array(centres), np.full(len(centres), radius_m))
    return ((trip.times_s, circles.find_containing(trip.points)) for trip in trips)


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    sources = {city: read_city_trips(data_directory, city) for city in CITIES}
    sources |= {city: read_album_trips(data_directory, city) for city in ALBUM_CITIES}
    for city, trips in sources.items():
        print(f"{city}: {len(trips)} trips, {sum(len(trip.times_s) for trip in trips)} photos")
    lines = []
    for radius_m in (PACKED_RADIUS_M, LANDMARK_RADIUS_M):
        intervals = CaptureIntervalModel.fit(
            [trip for city in sources.values() for trip in assign_to_landmarks(city, radius_m)]
        )
        fields = (f'    "{name}": {json.dumps(value)}' for name, value in asdict(intervals).items())
        lines.append(f'  "{radius_m}": {{\n' + ",\n".join(fields) + "\n  }")
    INTERVALS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
