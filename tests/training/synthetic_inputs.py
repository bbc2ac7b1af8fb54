"""Builders of small synthetic multi-city inputs."""

from dataclasses import replace

import polars as pl

from beatenpath.geo import Location
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_photos

PISA = Location(43.72, 10.40)
LYON = Location(45.76, 4.83)
DRESDEN = Location(51.05, 13.74)


def make_city_photos(centre, people=120, seed=0, tag="simulated"):
    """Simulate 10 photos per person around `centre`. Person ids are unique to `seed`."""
    town = replace(generate_city(8, seed, centre), name=tag)
    rows = simulate_photos(town, 10 * people, people, seed=seed).rows
    return rows.with_columns(person=f"{seed}-" + pl.col("person"))


def make_scattered_photos(centre, people=150):
    """Return one photo per person on a 110 m grid at `centre`, which yields no landmark."""
    number = pl.int_range(people)
    return pl.select(
        person="alone-" + number.cast(pl.String),
        latitude=centre.latitude + number // 12 * 0.001,
        longitude=centre.longitude + number % 12 * 0.0016,
        time_s=1_700_000_000 + number,
        timed=True,
        tags=pl.lit([], dtype=pl.List(pl.String)),
    )


def write_photos(path, *frames):
    """Write the rows of `frames` to `path` as CSV, in shuffled order."""
    pl.concat(frames, how="vertical_relaxed").sample(fraction=1, shuffle=True, seed=0).select(
        pl.col("person").alias("user"),
        "latitude",
        "longitude",
        taken="time_s",
        tags=pl.col("tags").list.join(";"),
    ).write_csv(path)
    return path
