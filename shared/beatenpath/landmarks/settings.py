"""Operator settings for landmark discovery."""

from dataclasses import dataclass

from beatenpath.errors import InputError
from beatenpath.privacy import MIN_PEOPLE

# From the best GPS accuracy of a phone to the size of a town.
BANDWIDTH_RANGE_M = (3.0, 10_000.0)


@dataclass(frozen=True)
class LandmarkSettings:
    """Parameters of landmark discovery.

    Raises:
        InputError: If `bandwidth_m` is outside `BANDWIDTH_RANGE_M`, or `min_people` is less than
            `MIN_PEOPLE`.
    """

    # The standard deviation of the mean shift's Gaussian kernel. The default separates adjacent
    # buildings; peaks of the same landmark are merged afterwards.
    bandwidth_m: float = 15.0
    min_people: int = MIN_PEOPLE
    # Whether duplicates and parts are detected. A place's own `part_of` always applies.
    merge_places: bool = True

    def __post_init__(self) -> None:
        min_m, max_m = BANDWIDTH_RANGE_M
        if not min_m <= self.bandwidth_m <= max_m:
            raise InputError(
                f"bandwidth_m must be from {min_m:g} to {max_m:g}, got {self.bandwidth_m:g}."
            )
        if self.min_people < MIN_PEOPLE:
            raise InputError(
                f"min_people must be at least {MIN_PEOPLE} for privacy, got {self.min_people}."
            )


DEFAULT_SETTINGS = LandmarkSettings()
