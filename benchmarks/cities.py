"""Reader for a city's data directory: photos or visits, and an optional places.csv."""

from pathlib import Path

from beatenpath.reading.files import read_records
from beatenpath.reading.places_reader import read_places
from beatenpath.reading.records import Place, Records


def read_city(city_directory: Path) -> tuple[Records, list[Place]]:
    places_file = city_directory / "places.csv"
    places = read_places(places_file) if places_file.exists() else []
    files = [
        path for name in ("visits.csv", "photos.csv") if (path := city_directory / name).exists()
    ]
    return read_records(files, places=places), places
