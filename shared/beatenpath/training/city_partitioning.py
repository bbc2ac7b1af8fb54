"""Partitioning of input rows by city, in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from beatenpath.arrays import IntArray
from beatenpath.errors import InputError
from beatenpath.geo import frame_to_points, locations_to_points
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import PLACES_REQUIRED_MESSAGE, Place, Records
from beatenpath.store.manifest import Manifest
from beatenpath.training.city_naming import CityName, name_cities
from beatenpath.training.city_segmentation import NO_CITY, CityArea, segment_cities
from beatenpath.training.grid import CellOccupancy, compute_cell_ids
from beatenpath.training.spill import SpillFile

# Fewer people yield too few landmarks and transitions to train on.
DEFAULT_MIN_PEOPLE = 100
IN_NO_CITY = "in no city"
_CELL_COLUMN = "\0cell"


@dataclass(frozen=True)
class CityPartition:
    """The name, area, POIs and rows of one detected city."""

    name: CityName
    area: CityArea
    # Includes duplicates, which training drops.
    row_count: int
    places: tuple[Place, ...]
    # Yields the serialised rows. Valid only until `open_partitioned_input` exits.
    read_chunks: Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class PartitionedInput:
    """Input records partitioned by city."""

    # The kind, notes, credits and drop counts of the whole input, without rows.
    metadata: Records
    # Ordered by descending peak density.
    cities: tuple[CityPartition, ...]
    unassigned_place_count: int


@contextmanager
def open_partitioned_input(
    batches: Iterable[Records],
    places: Sequence[Place] = (),
    stored: Sequence[Manifest] = (),
    min_people: int = DEFAULT_MIN_PEOPLE,
) -> Iterator[PartitionedInput]:
    """Detect the cities in `batches`, and yield the rows partitioned by city on disk.

    Args:
        batches: The output of `read_batches`.
        places: POIs to assign to the cities.
        stored: The output of `list_stored_manifests`. These cities keep their ids and names.
        min_people: The minimum number of distinct people in a city.

    Raises:
        InputError: If no city is found, or visits have neither coordinates nor `places`.
        BeatenPathError: If a temporary file cannot be written.
    """
    place_cells = compute_cell_ids(locations_to_points(place.location for place in places))
    cell_by_place = dict(zip((place.id for place in places), place_cells.tolist(), strict=True))
    with closing(SpillFile()) as city_spill:
        with closing(SpillFile()) as row_spill, closing(SpillFile()) as occupancy_spill:
            occupancy = CellOccupancy(occupancy_spill)

            def spill_batch(batch: Records) -> None:
                cells = _compute_row_cells(batch, cell_by_place)
                occupancy.add_pairs(batch.rows["person"], cells)
                row_spill.add_rows(batch.rows.with_columns(pl.Series(_CELL_COLUMN, cells)))

            metadata = consume_batches(batches, spill_batch)
            city_map = segment_cities(
                occupancy, min_people, [city.live_version_info.centre for city in stored]
            )
            if not city_map.areas:
                raise InputError(
                    f"No city was found: no area has {min_people:,} distinct people in grid cells "
                    f"of at least {MIN_PEOPLE} people each. Lower --min-people, or pass --city to "
                    "train all rows as one city."
                )
            row_counts: Counter[int] = Counter()
            for rows in row_spill.read_frames():
                cities = pl.Series(city_map.assign_cells(rows[_CELL_COLUMN].to_numpy()))
                row_counts.update(dict(cities.value_counts().iter_rows()))
                is_assigned = cities != NO_CITY
                city_spill.add_rows(
                    rows.drop(_CELL_COLUMN).filter(is_assigned), cities.filter(is_assigned)
                )

        place_cities = city_map.assign_cells(place_cells)
        partitions = tuple(
            CityPartition(
                name,
                city_map.areas[city_index],
                row_counts[city_index],
                tuple(
                    places[index] for index in np.flatnonzero(place_cities == city_index).tolist()
                ),
                partial(city_spill.read_chunks, city_index),
            )
            for city_index, name in enumerate(name_cities(city_map, stored, city_spill.read_frames))
        )
        dropped = metadata.dropped + Counter({IN_NO_CITY: row_counts[NO_CITY]})
        yield PartitionedInput(
            replace(metadata, dropped=dropped), partitions, int((place_cities == NO_CITY).sum())
        )


def consume_batches(batches: Iterable[Records], on_batch: Callable[[Records], object]) -> Records:
    """Call `on_batch` for each non-empty batch; return the merged metadata of `batches`."""
    metadata = Records(RecordKind.PHOTOS, pl.DataFrame())
    for batch in batches:
        metadata.dropped.update(batch.dropped)
        metadata.notes.update(batch.notes)
        if not batch.rows.is_empty():
            metadata = replace(metadata, kind=batch.kind, credits=metadata.credits | batch.credits)
            on_batch(batch)
    return metadata


def _compute_row_cells(batch: Records, cell_by_place: dict[str, int]) -> IntArray:
    rows = batch.rows
    if "latitude" in rows.columns:
        return compute_cell_ids(frame_to_points(rows))
    if not cell_by_place:
        raise InputError(PLACES_REQUIRED_MESSAGE)
    return rows["place"].replace_strict(cell_by_place, return_dtype=pl.Int64).to_numpy()
