"""Derives the fields of a `Place` from OpenStreetMap tags."""

import re
from collections.abc import Mapping
from typing import Any

from beatenpath.geo import Location, Outline
from beatenpath.reading.card_fields import CARD_PARSERS, clean_name, clean_text
from beatenpath.reading.osm_kinds import match_kinds
from beatenpath.reading.records import Place

OSM_CREDIT = "© OpenStreetMap contributors, ODbL: https://www.openstreetmap.org/copyright"
# Values of the `access` tag that set `Place.barred`.
NO_PUBLIC_ACCESS = ("no", "private")

# Matches name:de and name:zh-Hans, but not name:left or name:etymology.
_LANGUAGE_KEY = re.compile(r"name:([a-z]{2,3}(?:-[A-Za-z0-9]{2,8})*)")
# By `Place` field: the tags that supply it, in order of preference.
_CARD_KEYS = {
    "wikidata": ("wikidata",),
    "description": ("description:en", "description"),
    "website": ("website", "contact:website", "url"),
    "wheelchair": ("wheelchair",),
    "indoor": ("indoor",),
    "fee": ("fee", "charge"),
}
# Tags that contradict the usual setting of their type of place.
_FIELDS_BY_TAG = {
    ("museum", "open_air"): {"indoor": False},
    ("museum_type", "open_air"): {"indoor": False},
    ("tourism", "aquarium"): {"indoor": True},
}


def is_barred(tags: Mapping[str, str]) -> bool:
    """Return whether `tags` deny access on foot; `foot` overrides `access`."""
    return tags.get("foot", tags.get("access")) in NO_PUBLIC_ACCESS


def parse_card_tags(tags: Mapping[str, str]) -> dict[str, Any]:
    """Return the card fields of a `Place` for which `tags` have a valid value."""
    implied = next((fields for tag, fields in _FIELDS_BY_TAG.items() if tag in tags.items()), {})
    return implied | {
        field: value
        for field, keys in _CARD_KEYS.items()
        for key in reversed(keys)
        if key in tags and (value := CARD_PARSERS[field][0](tags[key])) is not None
    }


def create_place(
    place_id: str, tags: dict[str, str], location: Location, outline: Outline = ()
) -> Place:
    """Return the place for an element with `tags`, which include `name`."""
    return Place(
        id=place_id,
        name=clean_name(tags["name"]),
        location=location,
        categories=tuple(
            dict.fromkeys(kind.category for kind in match_kinds(tags) if kind.category)
        ),
        names_by_language={
            match[1]: clean_name(name)
            for key, name in tags.items()
            if (match := _LANGUAGE_KEY.fullmatch(key))
        },
        opening_hours=clean_text(tags.get("opening_hours", "")) or None,
        barred=is_barred(tags),
        credit=OSM_CREDIT,
        outline=outline,
        osm_tags=tags,
        **parse_card_tags(tags),
    )
