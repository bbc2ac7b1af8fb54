"""Simulated cities: POIs with the ground-truth parameters that training should recover."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.durations import MINUTE_S
from beatenpath.geo import Location, offset_coordinates
from beatenpath.reading.records import Place

# POI category and name suffix for each ground-truth interest.
CATEGORY_AND_SUFFIX_BY_INTEREST = {
    "art": ("museum", "Gallery"),
    "ancient": ("ancient", "Ruins"),
    "churches": ("religious", "Church"),
    "streets": ("square", "Square"),
    "sport": ("sport", "Stadium"),
}
# Approximate POI spacing in a historic city centre.
SPACING_M = 250.0
# Offshore, so that a synthetic city cannot be mistaken for a real one.
DEFAULT_CENTRE = Location(40.0, 12.0)
# generate_cities uses a grid in the South Pacific whose first column is on the antimeridian. Cities
# are at most 112 km wide, and columns are at least 120 km apart.
GRID_ORIGIN = Location(-32.0, 180.0)
GRID_STEP_DEGREES = 2.0
GRID_ROW_COUNT, GRID_COLUMN_COUNT = 13, 40
MAX_CITIES = GRID_ROW_COUNT * GRID_COLUMN_COUNT
SYLLABLES = [consonant + vowel for consonant in "bdfglmnprstv" for vowel in "aeiou"]


@dataclass(frozen=True)
class SimulatedCity:
    name: str
    places: tuple[Place, ...]
    # Per POI: the base sampling weight, and the interest that it matches.
    popularity: FloatArray
    interests: tuple[str, ...]


def load_rome() -> SimulatedCity:
    """Load 60 real Rome POIs with approximate positions, synthetic popularity and interests."""
    text = files(__package__).joinpath("rome_sights.csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    places = tuple(
        Place(
            row["id"],
            row["name"],
            Location(float(row["latitude"]), float(row["longitude"])),
            tuple(row["categories"].split(";")),
            stay_s=int(row["stay_minutes"]) * MINUTE_S if row["stay_minutes"] else None,
        )
        for row in rows
    )
    popularity = np.array([float(row["fame"]) for row in rows])
    return SimulatedCity("rome", places, popularity, tuple(row["taste"] for row in rows))


def generate_city(
    poi_count: int, seed: int = 0, centre: Location = DEFAULT_CENTRE
) -> SimulatedCity:
    """Generate `poi_count` POIs in a square around `centre`, with log-normal popularity."""
    rng = np.random.default_rng(seed)
    grid_size = int(np.ceil(np.sqrt(2 * poi_count)))
    cells = np.array(
        np.divmod(rng.choice(grid_size * grid_size, poi_count, replace=False), grid_size)
    )
    north_m, east_m = (cells - grid_size / 2 + rng.uniform(0.25, 0.75, cells.shape)) * SPACING_M
    latitudes, longitudes = offset_coordinates(*centre, north_m, east_m)
    interests = tuple(rng.choice(list(CATEGORY_AND_SUFFIX_BY_INTEREST), poi_count).tolist())
    name_indices = rng.choice(len(SYLLABLES) ** 3, poi_count, replace=False)
    places = tuple(
        Place(
            f"p{index}",
            f"{_generate_name(name_indices[index])} {CATEGORY_AND_SUFFIX_BY_INTEREST[interest][1]}",
            Location(float(latitudes[index]), float(longitudes[index])),
            (CATEGORY_AND_SUFFIX_BY_INTEREST[interest][0],),
        )
        for index, interest in enumerate(interests)
    )
    return SimulatedCity("simulated", places, rng.lognormal(0, 0.8, poi_count), interests)


def generate_cities(city_count: int, poi_count: int, seed: int = 0) -> Iterator[SimulatedCity]:
    """Yield `city_count` uniquely named, non-overlapping cities of `poi_count` POIs each."""
    rng = np.random.default_rng(seed)
    name_indices = rng.choice(len(SYLLABLES) ** 3, city_count, replace=False)
    for city_index, name_index in enumerate(name_indices):
        row, column = divmod(city_index, GRID_COLUMN_COUNT)
        north, east = GRID_ORIGIN
        centre = Location(north - row * GRID_STEP_DEGREES, east + column * GRID_STEP_DEGREES)
        city = generate_city(poi_count, int(rng.integers(2**63)), centre)
        yield replace(city, name=_generate_name(name_index).lower())


def _generate_name(name_index: int) -> str:
    digits = np.unravel_index(name_index, (len(SYLLABLES),) * 3)
    return "".join(SYLLABLES[digit] for digit in digits).capitalize()
