"""A synthetic city without visits, whose landmarks have types, importances and card fields."""

from dataclasses import replace
from functools import cache

from beatenpath.geo import Location, offset_coordinates
from beatenpath.landmarks.landmark import Category, Landmarks
from beatenpath.landmarks.place_types import PlaceType
from beatenpath.reading.records import Place
from beatenpath.training.pipeline import train

CENTRE = Location(45.0, 9.0)
# By id: the type, the importance and the offset from `CENTRE` in metres.
_SIGHTS = {
    "museum": (PlaceType.MUSEUM, 0.9, (300, 0)),
    "church": (PlaceType.PLACE_OF_WORSHIP, 0.7, (150, 260)),
    "park": (PlaceType.PARK, 0.6, (-150, 260)),
    "zoo": (PlaceType.ZOO, 0.35, (-300, 0)),
    "gallery": (PlaceType.GALLERY, 0.2, (-150, -260)),
    "other": (PlaceType.UNKNOWN, 0.05, (150, -260)),
}
_CARD_FIELDS = {
    "museum": {
        "description": "Paintings & <b>prints</b>",
        "website": "https://museum.example/visit",
        "wikidata": "Q42",
        "fee": True,
        "wheelchair": "yes",
        "names_by_language": {"de": "Stadtmuseum"},
    },
    "church": {"fee": False, "wheelchair": "no", "website": "javascript:alert(1)"},
    "park": {"wheelchair": "limited"},
}


@cache
def train_card_city():
    places = [
        Place(key, key.title(), Location(*map(float, offset_coordinates(*CENTRE, *offset_m))))
        for key, (_, _, offset_m) in _SIGHTS.items()
    ]
    city = train("cards", places=places)
    items = []
    for landmark in city.landmarks:
        place_type, importance, _ = _SIGHTS[landmark.id]
        items.append(
            replace(
                landmark,
                place_type=place_type,
                categories=tuple(map(Category, place_type.properties.categories)),
                importance=importance,
                barred=False,
                **_CARD_FIELDS.get(landmark.id, {}),
            )
        )
    return replace(city, landmarks=Landmarks(tuple(items)))
