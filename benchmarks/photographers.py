"""Trips extracted from real photo metadata: timestamps and positions, without images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray
from beatenpath.geo import to_points
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S
from beatenpath.reading.files import read_records

CITIES = ("pisa", "lyon")
MIN_PHOTO_COUNT = 5
# A lower ratio of distinct positions to photos indicates batch geotagging.
MIN_DISTINCT_POSITION_RATIO = 1 / 3
# Prevents a few residents from dominating the sample.
MAX_TRIPS_PER_PERSON = 3


@dataclass(frozen=True)
class PhotoTrip:
    times_s: FloatArray
    points: FloatArray


def read_city_trips(data_directory: Path, city: str) -> list[PhotoTrip]:
    return split_into_trips(
        read_records([data_directory / city / "photos.csv"]).rows.filter("timed")
    )


def split_into_trips(photos: pl.DataFrame) -> list[PhotoTrip]:
    """Split `photos`, with columns person, time_s, latitude and longitude, into trips."""
    photos = photos.sort("person", "time_s", "latitude", "longitude")
    if (photos["time_s"] % 60 == 0).all():  # Timestamps were truncated to minutes.
        seconds = pl.Series(np.random.default_rng(0).uniform(0, 60, len(photos)))
        photos = photos.with_columns(pl.col("time_s") + seconds).sort("person", "time_s")
    is_trip_start = (pl.col("time_s").diff().over("person") > MAX_TRIP_GAP_S).fill_null(True)
    position_count = pl.struct("latitude", "longitude").n_unique()
    is_valid = (pl.len() >= MIN_PHOTO_COUNT) & (
        position_count >= MIN_DISTINCT_POSITION_RATIO * pl.len()
    )
    photos = (
        photos.with_columns(trip=is_trip_start.cum_sum())
        .filter(is_valid.over("trip"))
        .filter(pl.col("trip").rank("dense").over("person") <= MAX_TRIPS_PER_PERSON)
    )
    return [
        PhotoTrip(
            trip["time_s"].cast(pl.Float64).to_numpy(),
            to_points(trip["latitude"].to_numpy(), trip["longitude"].to_numpy()),
        )
        for trip in photos.partition_by("trip")
    ]
