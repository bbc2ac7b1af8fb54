"""Detection of landmarks far outside their city, typically from coordinate errors."""

import numpy as np
from scipy.spatial import KDTree

from beatenpath.arrays import BoolArray, FloatArray
from beatenpath.geo import compute_distance_m

# Beyond a day trip.
_MIN_OUTLIER_DISTANCE_M = 50_000.0
# Regional models are sparse, so the distance must also exceed this many city radii.
_MIN_OUTLIER_RADII = 5.0
# A larger group is treated as another town of the region.
_MAX_OUTLIER_GROUP_SIZE = 3


def detect_outliers(points: FloatArray) -> BoolArray:
    """Return whether each of `points`, shape (n, 3), is far from all but a few others."""
    if len(points) < 3:
        return np.zeros(len(points), dtype=np.bool_)
    from_centre_m = compute_distance_m(points, np.median(points, axis=0))
    radius_m = np.quantile(from_centre_m, 0.9, method="lower")
    group_size = min(max(len(points) // 10, 1), _MAX_OUTLIER_GROUP_SIZE)
    neighbour_distances_m = np.asarray(KDTree(points).query(points, k=[group_size + 1])[0])[:, 0]
    is_outlier: BoolArray = neighbour_distances_m > max(
        _MIN_OUTLIER_DISTANCE_M, _MIN_OUTLIER_RADII * float(radius_m)
    )
    return is_outlier
