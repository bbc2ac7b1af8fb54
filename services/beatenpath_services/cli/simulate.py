"""The `beatenpath simulate` command."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from beatenpath.errors import InputError
from beatenpath.plurals import format_count
from beatenpath.simulation.cities import MAX_CITIES, generate_cities, generate_city
from beatenpath.simulation.people import simulate_photo_batches, split_evenly
from beatenpath_services.cli.output import print_text

app = typer.Typer()

# The ratio in the data set of Kurashima et al. (2010).
PHOTOS_PER_LANDMARK = 470
DEFAULT_LANDMARK_COUNT_RANGE = (10, 1500)
# About 10 people, enough to discover one or two landmarks.
MIN_PHOTOS_PER_CITY = 100


@app.command()
def simulate(
    photos: Annotated[
        int, typer.Option(min=MIN_PHOTOS_PER_CITY, max=1_000_000_000, help="Total photo count.")
    ],
    output: Annotated[Path, typer.Option(dir_okay=False, help="The CSV file to write.")],
    cities: Annotated[
        int, typer.Option(min=1, max=MAX_CITIES, help="Number of cities, with equal photo counts.")
    ] = 1,
    landmarks: Annotated[
        int | None,
        typer.Option(min=3, max=100_000, help="Landmarks per city. Default: 1 per 470 photos."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Random seed, for reproducibility.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write simulated photo records for synthetic cities to a CSV file."""
    if photos < MIN_PHOTOS_PER_CITY * cities:
        raise InputError(
            f"--photos must be at least {MIN_PHOTOS_PER_CITY * cities:,} for --cities {cities}, "
            f"got {photos:,}."
        )
    if output.exists() and not force:
        raise InputError(f"--output {output} exists. Pass --force to overwrite it.")
    min_landmarks, max_landmarks = DEFAULT_LANDMARK_COUNT_RANGE
    landmarks_per_city = landmarks or min(
        max(photos // cities // PHOTOS_PER_LANDMARK, min_landmarks), max_landmarks
    )
    simulated_cities = (
        generate_cities(cities, landmarks_per_city, seed)
        if cities > 1
        else [generate_city(landmarks_per_city, seed)]
    )
    people_count = 0
    with output.open("wb") as file:
        for rows in simulate_photo_batches(simulated_cities, split_evenly(photos, cities), seed):
            rows.select(
                pl.col("person").alias("user"),
                "latitude",
                "longitude",
                pl.from_epoch("time_s").alias("taken"),
                pl.col("tags").list.join(";"),
            ).write_csv(file, include_header=not people_count, datetime_format="%Y-%m-%dT%H:%M:%SZ")
            people_count += rows["person"].n_unique()
    cities_suffix = f" in {cities} cities" if cities > 1 else ""
    print_text(
        f"Wrote {format_count(photos, 'simulated photo')} "
        f"by {format_count(people_count, 'person', 'people')} "
        f"at {format_count(landmarks_per_city * cities, 'landmark')}{cities_suffix} to {output}."
    )
