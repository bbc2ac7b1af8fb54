"""Modes of a kernel density estimate that is weighted per person, not per photo."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.geo import EARTH_RADIUS_M, frame_to_points
from beatenpath.jit import jit_kernel
from beatenpath.landmarks.mean_shift import KernelDensity
from beatenpath.landmarks.person_batches import partition_by_person

# Binning positions into cells of this size moves a peak by a few percent of a bandwidth.
_CELL_BANDWIDTHS = 0.5
# One person's points do not affect each other's weight beyond this distance.
_OVERLAP_BANDWIDTHS = 3.0
_OVERLAP_ROWS = int(_OVERLAP_BANDWIDTHS / _CELL_BANDWIDTHS)
# A single person produces a peak of height about 1.
_MIN_HEIGHT = 1.3
_BACKGROUND_BANDWIDTHS = 5.0
_CELLS_PER_ROW = 1 << 32
# Fixed-point units of about 1 cm, so that sums do not depend on row order.
_UNITS_PER_DEGREE = 1e7


@dataclass(frozen=True)
class DensityPeaks:
    """Density modes, highest first. A height approximates the people within a bandwidth."""

    points: FloatArray
    heights: FloatArray
    density: KernelDensity

    def estimate_background(self, points: FloatArray) -> FloatArray:
        """Return the background density at `points`, shape (n, 3), on the scale of `heights`."""
        return (
            self.density.scale_bandwidth(_BACKGROUND_BANDWIDTHS).evaluate_at(points)
            / _BACKGROUND_BANDWIDTHS**2
        )


def find_peaks(rows: pl.DataFrame, bandwidth_m: float) -> DensityPeaks:
    """Return the density peaks of `rows` for a Gaussian kernel of `bandwidth_m`.

    `rows` has the columns `latitude`, `longitude` and `person` (an integer).
    """
    units = (pl.col("latitude", "longitude") * _UNITS_PER_DEGREE).cast(pl.Int64)
    person_cells = pl.concat(
        batch.group_by("person", cell=build_cell_expression(_CELL_BANDWIDTHS * bandwidth_m))
        .agg(units.sum(), pl.len())
        .sort("person", "cell")
        for batch in partition_by_person(rows.select("person", "latitude", "longitude"))
    )
    degrees = person_cells.select(
        pl.col("latitude", "longitude") / pl.col("len") / _UNITS_PER_DEGREE
    )
    points = frame_to_points(degrees)
    cells = person_cells["cell"].to_numpy(writable=True)
    people = person_cells["person"].to_numpy(writable=True)
    weights = 1 / _compute_person_density(people, cells, points, float(bandwidth_m))
    cell_indices = np.unique(cells, return_inverse=True)[1]
    cell_weights = np.bincount(cell_indices, weights).astype(np.float64)
    sums = np.column_stack([np.bincount(cell_indices, weights * axis) for axis in points.T])
    density = KernelDensity(sums / cell_weights[:, np.newaxis], cell_weights, bandwidth_m)
    return DensityPeaks(*density.find_modes(_MIN_HEIGHT), density)


def build_cell_expression(side_m: float) -> pl.Expr:
    """Return an expression for each row's cell id, in a grid with edges of `side_m`.

    Cells have the same size at every latitude, and ids increase northward.
    """
    cells_per_degree = float(np.radians(EARTH_RADIUS_M)) / side_m
    row = ((pl.col("latitude") + 90) * cells_per_degree).floor()
    longitude_scale = ((row + 0.5) / cells_per_degree - 90).radians().cos().abs()
    column = ((pl.col("longitude") + 180) * cells_per_degree * longitude_scale).floor()
    return row.cast(pl.Int64) * _CELLS_PER_ROW + column.cast(pl.Int64)


@jit_kernel
def _compute_person_density(
    people: IntArray, cells: IntArray, points: FloatArray, bandwidth_m: float
) -> FloatArray:
    """Return at each of `points` the density of the same person's points.

    With its inverse as the weight, a person contributes about 1 to each visited location,
    regardless of photo count.
    """
    density = np.empty(len(people))
    density[:] = 1.0
    for index in range(len(people)):
        end_cell = (cells[index] // _CELLS_PER_ROW + _OVERLAP_ROWS + 1) * _CELLS_PER_ROW
        other = index + 1
        while other < len(people) and people[other] == people[index] and cells[other] < end_cell:
            squared_distance = 0.0
            for axis in range(3):
                squared_distance += ((points[index, axis] - points[other, axis]) / bandwidth_m) ** 2
            if squared_distance < _OVERLAP_BANDWIDTHS**2:
                overlap = np.exp(-0.5 * squared_distance)
                density[index] += overlap
                density[other] += overlap
            # Skip the following cells of this grid row that are also beyond the cutoff.
            step = skippable_cells = (
                int((np.sqrt(squared_distance) - _OVERLAP_BANDWIDTHS) / _CELL_BANDWIDTHS) - 2
            )
            while step > 1 and not (
                other + step < len(people)
                and people[other + step] == people[index]
                and cells[other + step] <= cells[other] + skippable_cells
            ):
                step //= 2
            other += max(step, 1)
    return density
