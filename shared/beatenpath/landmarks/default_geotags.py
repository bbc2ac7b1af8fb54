"""Detection of default geotags: photos by many people at one exact coordinate.

Photo sites assign a town's or a street's coordinate to photos without a precise position. GPS does
not give many people identical coordinates.
"""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from beatenpath.arrays import BoolArray
from beatenpath.geo import frame_to_points
from beatenpath.landmarks.density_peaks import DensityPeaks
from beatenpath.landmarks.person_batches import partition_by_person
from beatenpath.privacy import MIN_PEOPLE

_MIN_GEOTAG_PEOPLE = 5


def detect_default_geotags(
    rows: pl.DataFrame, peaks: DensityPeaks, bandwidth_m: float
) -> BoolArray:
    """Return whether one coordinate in `rows` accounts for most of each peak's height.

    Only coordinates within `bandwidth_m` of a peak count. The result has one entry per peak in
    `peaks`.
    """
    batches = partition_by_person(rows.select("latitude", "longitude", "person"))
    coordinates = pl.concat(batch.unique().drop("person") for batch in batches)
    people = coordinates.group_by("latitude", "longitude").len()
    is_default_geotag = np.zeros(len(peaks.heights), dtype=np.bool_)
    # If most coordinates are shared, as with check-ins, sharing is not evidence.
    if 2 * people.filter(pl.col("len") >= MIN_PEOPLE)["len"].sum() > len(coordinates):
        return is_default_geotag
    geotags = people.filter(pl.col("len") >= _MIN_GEOTAG_PEOPLE)
    points = frame_to_points(geotags)
    distances_m, nearest = map(np.asarray, KDTree(peaks.points).query(points))
    on_peak = distances_m <= bandwidth_m
    is_majority = 2 * geotags["len"].to_numpy()[on_peak] > peaks.heights[nearest[on_peak]]
    is_default_geotag[nearest[on_peak][is_majority]] = True
    return is_default_geotag
