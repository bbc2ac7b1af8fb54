"""Watershed segmentation of visitor density into cities.

Connected components of dense cells would merge regions such as the Netherlands into one city, so
distinct density peaks remain separate even if dense cells connect them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.geo import Location, compute_distance_m, to_location
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.training.grid import CELL_M, CellOccupancy, compute_cell_centres

NO_CITY = -1
# Dense cells are adjacent across one empty cell, such as a river or a rail yard.
ADJACENCY_RADIUS_M = 2.5 * CELL_M
# A lower peak within this distance of a higher one is a suburb, such as Versailles.
SUBURB_RADIUS_M = 20_000.0
# A more distant peak is a separate city if the saddle is below this ratio to its height.
MIN_SADDLE_RATIO = 0.25
# Rows and POIs within this distance of a city's dense cells are assigned to it.
MAX_ASSIGNMENT_DISTANCE_M = 10_000.0
# Stored cities are never merged, unless they are within this distance and are therefore two models
# of one city.
SAME_CITY_RADIUS_M = 10_000.0


@dataclass(frozen=True)
class CityArea:
    """The centre, radius and distinct visitor count of one city."""

    # The visitor-weighted mean position of the cells around the peak.
    centre: Location
    radius_m: float
    people: int


class CityMap:
    """An assignment of grid cells to cities."""

    def __init__(self, points: FloatArray, cities: IntArray, areas: Sequence[CityArea]) -> None:
        """Index the dense cells at `points` (n, 3), whose indices in `areas` are `cities` (n,)."""
        self.areas = tuple(areas)
        self._tree = KDTree(points)
        self._cities = np.append(cities, NO_CITY)

    def assign_cells(self, cells: IntArray) -> IntArray:
        """Return the index in `areas`, or `NO_CITY`, for each cell id in `cells`."""
        distinct, inverse = np.unique(cells, return_inverse=True)
        _, nearest = self._tree.query(
            compute_cell_centres(distinct), distance_upper_bound=MAX_ASSIGNMENT_DISTANCE_M
        )
        cities: IntArray = self._cities[nearest][inverse]
        return cities


def segment_cities(
    occupancy: CellOccupancy, min_people: int, known_centres: Sequence[Location] = ()
) -> CityMap:
    """Segment `occupancy` into cities of at least `min_people`, highest peak first.

    `known_centres` are the centres of previously trained cities, which are kept separate.
    """
    cells, people = occupancy.count_people_by_cell()
    dense_indices = np.flatnonzero(people >= MIN_PEOPLE)
    dense_indices = dense_indices[np.argsort(-people[dense_indices], kind="stable")]
    cells, heights = cells[dense_indices], people[dense_indices]
    points = compute_cell_centres(cells)

    components = _CellUnionFind(points, known_centres)
    components.merge_adjacent(heights)
    components.merge_suburbs()
    peak_of_cell = np.array(
        [components.find_peak(index) for index in range(len(cells))], dtype=np.int64
    )
    is_in_city = occupancy.count_people_by_group(cells, peak_of_cell)[peak_of_cell] >= min_people
    peaks = np.unique(peak_of_cell[is_in_city])

    # A road of uniform density can extend one set up to another city, so distant cells are
    # reassigned to the nearest peak.
    _, nearest = KDTree(points[peaks]).query(points, distance_upper_bound=SUBURB_RADIUS_M)
    is_far = compute_distance_m(points, points[peak_of_cell]) > SUBURB_RADIUS_M
    is_reassigned = (nearest < len(peaks)) & (is_far | ~is_in_city)
    cities = np.where(is_reassigned, nearest, peaks.searchsorted(peak_of_cell))
    is_assigned = is_in_city | is_reassigned
    people_by_city = occupancy.count_people_by_group(cells[is_assigned], cities[is_assigned])

    areas = []
    for city, peak in enumerate(peaks):
        members = np.flatnonzero(is_assigned & (cities == city))
        from_peak_m = compute_distance_m(points[members], points[peak])
        core_cells = members[from_peak_m <= ADJACENCY_RADIUS_M]
        centre = to_location(np.average(points[core_cells], axis=0, weights=heights[core_cells]))
        areas.append(CityArea(centre, float(from_peak_m.max()), int(people_by_city[city])))
    return CityMap(points[is_assigned], cities[is_assigned], areas)


class _CellUnionFind:
    """Disjoint sets of cells. Cells are sorted by descending height, so a root is a peak."""

    def __init__(self, points: FloatArray, known_centres: Sequence[Location]) -> None:
        self._points = points
        self._tree = KDTree(points)
        self._parents = list(range(len(points)))
        # The centre of a known city, by the peak of the set that contains it.
        self._known_centres: dict[int, FloatArray] = {}
        for centre in known_centres:
            separation_m, cell = self._tree.query(centre.point)
            if separation_m <= MAX_ASSIGNMENT_DISTANCE_M:
                self._known_centres.setdefault(int(cell), centre.point)

    def find_peak(self, cell: int) -> int:
        parents = self._parents
        while parents[cell] != cell:
            parents[cell] = parents[parents[cell]]
            cell = parents[cell]
        return cell

    def merge_adjacent(self, heights: IntArray) -> None:
        """Merge adjacent sets by descending `heights`, unless the saddle between them is low."""
        pairs = self._tree.query_pairs(ADJACENCY_RADIUS_M, output_type="ndarray")
        # A cell adjacent to several sets joins that of its highest neighbour.
        for upper, lower in pairs[np.lexsort(pairs.T)]:
            high, low = sorted((self.find_peak(upper), self.find_peak(lower)))
            if high != low and heights[lower] >= MIN_SADDLE_RATIO * heights[low]:
                self._merge_sets(high, low)

    def merge_suburbs(self) -> None:
        """Merge each peak into the nearest higher root in `SUBURB_RADIUS_M`, non-transitively."""
        peaks = [cell for cell, parent in enumerate(self._parents) if parent == cell]
        points = self._points[peaks]
        neighbourhoods = np.asarray(KDTree(points).query_ball_point(points, SUBURB_RADIUS_M))
        for index, neighbours in enumerate(neighbourhoods):
            higher = [other for other in sorted(neighbours) if other < index]
            for other in sorted(
                higher, key=lambda other: compute_distance_m(points[other], points[index])
            ):
                is_root = self._parents[peaks[other]] == peaks[other]
                if is_root and self._merge_sets(peaks[other], peaks[index]):
                    break

    def _merge_sets(self, high: int, low: int) -> bool:
        if low in self._known_centres:
            centre = self._known_centres.setdefault(high, self._known_centres[low])
            if compute_distance_m(centre, self._known_centres[low]) > SAME_CITY_RADIUS_M:
                return False
        self._parents[low] = high
        return True
