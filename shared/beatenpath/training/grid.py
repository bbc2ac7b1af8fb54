"""A global grid, and counts of distinct people per cell."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.geo import EARTH_RADIUS_M
from beatenpath.training.spill import SpillFile

# About the size of a historic centre. Cells are Earth-centred cubes, so the grid has no
# discontinuity at the antimeridian and no distortion at the poles.
CELL_M = 2000.0
_INDEX_OFFSET = int(EARTH_RADIUS_M / CELL_M) + 1
_GRID_SHAPE = (2 * _INDEX_OFFSET,) * 3
# Each person is in one shard, so distinct counts can be summed across shards.
_SHARD_COUNT = 32


def compute_cell_ids(points: FloatArray) -> IntArray:
    """Return the grid cell id of each of the Earth-centred `points`, shape (n, 3)."""
    grid_indices = np.floor(points / CELL_M).astype(np.int64) + _INDEX_OFFSET
    return np.asarray(np.ravel_multi_index(tuple(grid_indices.T), _GRID_SHAPE), dtype=np.int64)


def compute_cell_centres(cells: IntArray) -> FloatArray:
    """Return the Earth-centred midpoints of the cell ids in `cells`, shape (n, 3)."""
    grid_indices = np.column_stack(np.unravel_index(cells, _GRID_SHAPE))
    centres: FloatArray = (grid_indices - _INDEX_OFFSET + 0.5) * CELL_M
    return centres


class CellOccupancy:
    """Disk-backed (person, cell) pairs, sharded by person."""

    def __init__(self, spill: SpillFile) -> None:
        self._spill = spill

    def add_pairs(self, people: pl.Series, cells: IntArray) -> None:
        """Record that each entry of `people` was in the corresponding entry of `cells`."""
        pairs = pl.DataFrame({"person": people.hash(), "cell": cells}).unique()
        self._spill.add_rows(pairs, pl.col("person") % _SHARD_COUNT)

    def count_people_by_cell(self) -> tuple[IntArray, IntArray]:
        """Return the sorted ids of occupied cells, and the number of distinct people in each."""
        counts = pl.DataFrame(schema={"cell": pl.Int64, "people": pl.Int64})
        for pairs in self._read_shards():
            shard_counts = pairs.unique().group_by("cell").agg(people=pl.len().cast(pl.Int64))
            counts = pl.concat([counts, shard_counts]).group_by("cell").sum()
        counts = counts.sort("cell")
        return counts["cell"].to_numpy(), counts["people"].to_numpy()

    def count_people_by_group(self, cells: IntArray, groups: IntArray) -> IntArray:
        """Return the number of distinct people in each group of cells.

        `groups` has the zero-based group index of each entry of `cells`.
        """
        members = pl.DataFrame({"cell": cells, "group": groups})
        people = np.zeros(groups.max(initial=-1) + 1, dtype=np.int64)
        for pairs in self._read_shards():
            person_groups = pairs.join(members, on="cell").select("person", "group").unique()
            people += np.bincount(person_groups["group"].to_numpy(), minlength=len(people))
        return people

    def _read_shards(self) -> Iterator[pl.DataFrame]:
        for shard in range(_SHARD_COUNT):
            if frames := list(self._spill.read_frames(shard)):
                yield pl.concat(frames)
