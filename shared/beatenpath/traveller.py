"""Request-scoped traveller data, which is never stored or logged."""

import math
from dataclasses import dataclass, field

from beatenpath.arrays import FloatArray
from beatenpath.field_types import (
    UNIX_SECONDS,
    convert_flag,
    convert_number,
    convert_text,
    convert_texts,
    make_type_error,
)
from beatenpath.geo import Location


@dataclass(frozen=True, slots=True)
class Visit:
    """One person's visit to one landmark. Times are Unix seconds, or None if unknown."""

    landmark_id: str
    arrive_s: int | None = None
    leave_s: int | None = None
    # True if the visit was still in progress at the last fix.
    open: bool = False

    def __post_init__(self) -> None:
        if type(self.landmark_id) is not str:
            object.__setattr__(self, "landmark_id", convert_text("landmark_id", self.landmark_id))
        # A history has thousands of visits, so values of the exact type skip conversion.
        if type(self.arrive_s) is not int and self.arrive_s is not None:
            object.__setattr__(self, "arrive_s", _convert_time("arrive", self.arrive_s))
        if type(self.leave_s) is not int and self.leave_s is not None:
            object.__setattr__(self, "leave_s", _convert_time("leave", self.leave_s))
        if type(self.open) is not bool:
            object.__setattr__(self, "open", convert_flag("open", self.open))


def _convert_time(event: str, value: object) -> float | None:
    """Convert `value` to Unix seconds, mapping NaN (a data frame's null) to None."""
    time_s = convert_number(f"{event}_time", value, f"{UNIX_SECONDS} ({event}_s)")
    return None if math.isnan(time_s) else time_s


@dataclass(frozen=True, slots=True)
class Preferences:
    """A traveller's stated preferences, and weights transferred from another city."""

    keywords: tuple[str, ...] = ()
    liked: tuple[str, ...] = ()
    disliked: tuple[str, ...] = ()
    # Category and tag weights, from `InterestProfile.carried` in another city.
    carried: dict[str, float] = field(default_factory=dict)
    # Favour landmarks that suit children, and indoor landmarks.
    children: bool = False
    indoors: bool = False
    # Exclude landmarks that are known to be inaccessible by wheelchair.
    wheelchair: bool = False

    def __post_init__(self) -> None:
        for name in ("keywords", "liked", "disliked"):
            object.__setattr__(self, name, convert_texts(name, getattr(self, name)))
        for name in ("children", "indoors", "wheelchair"):
            object.__setattr__(self, name, convert_flag(name, getattr(self, name)))
        # Not a `Mapping` check: a pandas Series has `items` too.
        if self.carried is not None and not hasattr(self.carried, "items"):
            raise make_type_error("carried", "a dict of weights", self.carried)
        weights = {
            convert_text("carried", name): convert_number("carried", weight)
            for name, weight in (() if self.carried is None else self.carried.items())
        }
        object.__setattr__(self, "carried", weights)

    def __bool__(self) -> bool:
        return bool(self.keywords or self.liked or self.disliked or self.carried or self.has_flags)

    @property
    def has_flags(self) -> bool:
        """Whether `children`, `indoors` or `wheelchair` is set."""
        return self.children or self.indoors or self.wheelchair


NO_PREFERENCES = Preferences()


@dataclass(frozen=True, eq=False)
class Traveller:
    # In chronological order; every landmark id exists in the city.
    visits: tuple[Visit, ...] = ()
    preferences: Preferences = NO_PREFERENCES
    # Topic mixture, shape (topics,). None means the population mixture.
    interests: FloatArray | None = None


@dataclass(frozen=True, slots=True)
class Position:
    """A location, and the index of the landmark at that location, if any."""

    location: Location
    landmark: int | None = None
