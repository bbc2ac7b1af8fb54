"""The circular search area and the bounding boxes that cover it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from beatenpath.errors import InputError
from beatenpath.geo import EARTH_RADIUS_M, Location, compute_distance_m

MIN_RADIUS_M = 50.0
# Covers any city. For a larger region, use the services' data dumps instead of their APIs.
MAX_RADIUS_M = 50_000.0
# At higher latitudes, a latitude-longitude box is too distorted to treat as a rectangle.
MAX_ABS_LATITUDE = 85.0
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)


class BoundingBox(NamedTuple):
    """A bounding box in degrees that does not cross the antimeridian."""

    south: float
    west: float
    north: float
    east: float

    @property
    def height_m(self) -> float:
        return (self.north - self.south) * METRES_PER_DEGREE

    @property
    def width_m(self) -> float:
        longitude_scale = math.cos(math.radians((self.north + self.south) / 2))
        return (self.east - self.west) * METRES_PER_DEGREE * longitude_scale

    @property
    def longer_side_m(self) -> float:
        return max(self.height_m, self.width_m)

    def split_in_half(self) -> tuple["BoundingBox", "BoundingBox"]:
        """Return the two boxes that result from bisecting the longer side."""
        if self.height_m >= self.width_m:
            midpoint = (self.south + self.north) / 2
            return self._replace(north=midpoint), self._replace(south=midpoint)
        midpoint = (self.west + self.east) / 2
        return self._replace(east=midpoint), self._replace(west=midpoint)

    def format_bounds(self, template: str) -> str:
        """Substitute `{south}`, `{west}`, `{north}` and `{east}` in `template`.

        Values use fixed-point notation, because the APIs do not parse exponents.
        """
        return template.format(**{side: f"{value:.7f}" for side, value in self._asdict().items()})


@dataclass(frozen=True)
class SearchArea:
    """A circular search area. Raises `InputError` if `centre` or `radius_m` is out of range."""

    centre: Location
    radius_m: float

    def __post_init__(self) -> None:
        if not (
            abs(self.centre.latitude) <= MAX_ABS_LATITUDE and abs(self.centre.longitude) <= 180
        ):
            raise InputError(
                f"The centre must be within ±{MAX_ABS_LATITUDE:g}° latitude and ±180° longitude, "
                f"got {self.centre.latitude:g},{self.centre.longitude:g}."
            )
        if not MIN_RADIUS_M <= self.radius_m <= MAX_RADIUS_M:
            raise InputError(
                f"The radius must be between {MIN_RADIUS_M:g} m and "
                f"{MAX_RADIUS_M / 1000:g} km, got {self.radius_m:g} m."
            )

    def contains_location(self, location: Location) -> bool:
        """Return whether `location` is within `radius_m` of `centre`."""
        return bool(compute_distance_m(location.point, self.centre.point) <= self.radius_m)

    def compute_bounding_boxes(self) -> list[BoundingBox]:
        """Return the circle's bounding box, split in two if it crosses the antimeridian."""
        latitude, longitude = self.centre
        half_height = self.radius_m / METRES_PER_DEGREE
        half_width = half_height / math.cos(math.radians(abs(latitude) + half_height))
        boxes = (
            BoundingBox(
                latitude - half_height,
                max(centre_longitude - half_width, -180),
                latitude + half_height,
                min(centre_longitude + half_width, 180),
            )
            for centre_longitude in (longitude - 360, longitude, longitude + 360)
        )
        # Commons rejects degenerate bounding boxes.
        return [box for box in boxes if box.width_m >= 2]

    def split_box(self, box: BoundingBox) -> list[BoundingBox]:
        """Bisect `box` and return the halves that may intersect the circle."""
        return [half for half in box.split_in_half() if self._may_intersect_box(half)]

    def _may_intersect_box(self, box: BoundingBox) -> bool:
        box_centre = Location((box.south + box.north) / 2, (box.west + box.east) / 2)
        centre_distance_m = float(compute_distance_m(box_centre.point, self.centre.point))
        return centre_distance_m <= self.radius_m + math.hypot(box.height_m, box.width_m) / 2
