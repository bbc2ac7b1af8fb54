"""Coordinate conversion and distances.

A point is Earth-centred (x, y, z) in metres. Euclidean distance between points is valid at any
latitude and across the antimeridian, and within 0.1% of the great-circle distance up to 1,000 km.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from beatenpath.arrays import FloatArray

if TYPE_CHECKING:
    import polars as pl

EARTH_RADIUS_M = 6_371_008.8


class Location(NamedTuple):
    """Latitude and longitude in WGS 84 degrees."""

    latitude: float
    longitude: float

    @property
    def point(self) -> FloatArray:
        """The result of `to_points`, shape (3,), without NumPy's overhead on scalars."""
        latitude_rad, longitude_rad = math.radians(self.latitude), math.radians(self.longitude)
        parallel_radius_m, z_m = (
            EARTH_RADIUS_M * math.cos(latitude_rad),
            EARTH_RADIUS_M * math.sin(latitude_rad),
        )
        return np.array(
            (
                parallel_radius_m * math.cos(longitude_rad),
                parallel_radius_m * math.sin(longitude_rad),
                z_m,
            )
        )


# Vertex sequences. The closed ones bound an area by the even-odd rule; an open one is a line.
Outline = tuple[tuple[Location, ...], ...]


def to_points(latitude: ArrayLike, longitude: ArrayLike) -> FloatArray:
    """Convert `latitude` and `longitude` in degrees to points of shape (..., 3)."""
    latitude_rad, longitude_rad = np.radians(latitude), np.radians(longitude)
    points = np.empty((*np.shape(latitude_rad), 3))
    parallel_radius_m = EARTH_RADIUS_M * np.cos(latitude_rad)
    points[..., 0] = parallel_radius_m * np.cos(longitude_rad)
    points[..., 1] = parallel_radius_m * np.sin(longitude_rad)
    points[..., 2] = EARTH_RADIUS_M * np.sin(latitude_rad)
    return points


def frame_to_points(rows: "pl.DataFrame") -> FloatArray:
    """Convert the latitude and longitude columns of `rows` to points, shape (rows, 3)."""
    return to_points(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())


def locations_to_points(locations: Iterable[Location]) -> FloatArray:
    """Convert `locations` to points of shape (locations, 3)."""
    return np.array([location.point for location in locations]).reshape(-1, 3)


def to_degrees(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the latitudes and longitudes of `points`, shape (..., 3).

    Points may lie below the surface, as centroids do.
    """
    x, y, z = points[..., 0], points[..., 1], points[..., 2]
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def to_location(point: FloatArray) -> Location:
    """Convert `point`, shape (3,), to a `Location`."""
    latitude, longitude = to_degrees(point)
    return Location(float(latitude), float(longitude))


def compute_distance_m(points: FloatArray, other_points: FloatArray) -> FloatArray:
    """Return the distances from `points` to `other_points`, broadcast over (..., 3)."""
    differences = points - other_points
    distances: FloatArray = np.sqrt(np.einsum("...i,...i->...", differences, differences))
    return distances


def offset_coordinates(
    latitude: ArrayLike, longitude: ArrayLike, north_m: ArrayLike, east_m: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Offset `latitude` and `longitude` by the short distances `north_m` and `east_m`."""
    parallel_radius_m = EARTH_RADIUS_M * np.cos(np.radians(latitude))
    moved_latitude = np.add(latitude, np.degrees(np.divide(north_m, EARTH_RADIUS_M)))
    moved_longitude = np.add(longitude, np.degrees(np.divide(east_m, parallel_radius_m)))
    return moved_latitude, (moved_longitude + 180) % 360 - 180


def find_time_zone(location: Location) -> str:
    """Return the IANA time zone name for `location`."""
    import tzfpy  # Loads all time zone polygons, which serving does not need.

    return str(tzfpy.get_tz(location.longitude, location.latitude))
