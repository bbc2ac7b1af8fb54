"""Landmark data types."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.geo import Location, Outline, locations_to_points
from beatenpath.landmarks.place_types import PlaceType

# Sentinel in arrays of landmark indices.
NO_LANDMARK = -1


class Category(StrEnum):
    """Landmark categories, common to all cities."""

    MUSEUM = "museum"
    ART = "art"
    RELIGIOUS = "religious"
    ANCIENT = "ancient"
    HISTORIC = "historic"
    MONUMENT = "monument"
    ARCHITECTURE = "architecture"
    SQUARE = "square"
    PARK = "park"
    WATER = "water"
    VIEWPOINT = "viewpoint"
    SPORT = "sport"
    ENTERTAINMENT = "entertainment"
    FAMILY = "family"
    SHOPPING = "shopping"
    FOOD = "food"
    EDUCATION = "education"
    TRANSPORT = "transport"


@dataclass(frozen=True, slots=True)
class Picture:
    """An openly licensed photo, with the attribution that its licence requires."""

    url: str
    author: str
    licence: str
    page_url: str = ""


@dataclass(frozen=True, slots=True)
class Landmark:
    id: str
    name: str
    location: Location
    # A position within this distance of `location` is at the landmark.
    radius_m: float = 50.0
    visitors: int = 0
    # Primary category first.
    categories: tuple[Category, ...] = ()
    tags: tuple[str, ...] = ()
    # Other ids that resolve to this landmark: child POIs and merged landmarks.
    aliases: tuple[str, ...] = ()
    names_by_language: dict[str, str] = field(default_factory=dict)
    # Additional search terms, such as the names of child POIs.
    other_names: tuple[str, ...] = ()
    # In OpenStreetMap's syntax.
    opening_hours: str | None = None
    # The operator's override of the learned visit duration.
    fixed_stay_s: int | None = None
    # A barred landmark is recognised in histories, but never suggested.
    barred: bool = False
    picture: Picture | None = None
    outline: Outline = ()
    place_type: PlaceType | None = None
    # The estimated probability that a guide to the city names it. None in models of format 1.
    importance: float | None = None
    wikidata: str | None = None
    description: str | None = None
    website: str | None = None
    # None means unknown in these three. `wheelchair` is "yes", "limited" or "no".
    fee: bool | None = None
    wheelchair: str | None = None
    indoor: bool | None = None


@dataclass(frozen=True)
class Landmarks:
    """A city's landmarks by descending visitor count. Per-landmark arrays use this order."""

    items: tuple[Landmark, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Landmark]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Landmark:
        return self.items[index]

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        """The index of each landmark id and alias."""
        aliases = {
            alias: index for index, landmark in enumerate(self) for alias in landmark.aliases
        }
        return aliases | {landmark.id: index for index, landmark in enumerate(self)}

    @cached_property
    def points(self) -> FloatArray:
        return locations_to_points(landmark.location for landmark in self)

    @cached_property
    def radii_m(self) -> FloatArray:
        return np.array([landmark.radius_m for landmark in self], dtype=np.float64)

    @cached_property
    def visitors(self) -> IntArray:
        return np.array([landmark.visitors for landmark in self], dtype=np.int64)

    @cached_property
    def barred(self) -> BoolArray:
        return np.array([landmark.barred for landmark in self], dtype=np.bool_)

    @cached_property
    def in_category(self) -> BoolArray:
        """Membership matrix, shape (landmarks, categories), with columns in `Category` order."""
        return np.array(
            [[category in landmark.categories for category in Category] for landmark in self]
        )
