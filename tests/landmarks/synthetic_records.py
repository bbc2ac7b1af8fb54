"""Builders of small synthetic records with known ground truth."""

import numpy as np
import polars as pl

from beatenpath.durations import DAY_S
from beatenpath.geo import Location, compute_distance_m, offset_coordinates
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS, Place, Records

CENTRE = Location(45.0, 9.0)
NOON_S = 1_704_110_400


def make_location(north_m=0.0, east_m=0.0, centre=CENTRE):
    return Location(*map(float, offset_coordinates(*centre, north_m, east_m)))


def measure_distance_m(first, second):
    return float(compute_distance_m(first.point, second.point))


def make_photo_cluster(
    location,
    people,
    tags=(),
    spread_m=8.0,
    first_person=0,
    photos_per_person=1,
    days_apart=37,
    **columns,
):
    """Return photos around `location` by `people` people, with ids from `first_person`.

    Consecutive people visit `days_apart` days apart, so that the default covers all seasons.
    """
    rng = np.random.default_rng([first_person, people, int(abs(location.longitude) * 1e5)])
    photo_count = people * photos_per_person
    latitude, longitude = offset_coordinates(*location, *rng.normal(0, spread_m, (2, photo_count)))
    person = first_person + np.arange(photo_count) // photos_per_person
    return pl.DataFrame(
        {
            "person": person.astype(str),
            "latitude": latitude,
            "longitude": longitude,
            "time_s": NOON_S + person * days_apart * DAY_S % (700 * DAY_S) + np.arange(photo_count),
            "timed": [True] * photo_count,
            "tags": [list(tags)] * photo_count,
        },
        schema=SCHEMAS[RecordKind.PHOTOS],
    ).with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def make_photo_records(*clusters):
    return Records(RecordKind.PHOTOS, pl.concat(clusters, how="diagonal"))


def make_visit_records(*rows):
    """Build records from `rows` of (person, trip, place, arrival hour, departure hour)."""
    table = [(*row[:3], NOON_S + row[3] * 3600, NOON_S + row[4] * 3600, True) for row in rows]
    return Records(RecordKind.VISITS, pl.DataFrame(table, SCHEMAS[RecordKind.VISITS], orient="row"))


def make_place(id_, name="", north_m=0.0, east_m=0.0, **fields):
    return Place(id_, name, make_location(north_m, east_m), **fields)


def make_square_outline(north_m, east_m, side_m):
    corners = (-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)
    half_m = side_m / 2
    return (tuple(make_location(north_m + a * half_m, east_m + b * half_m) for a, b in corners),)
