"""The word lists of vocabulary.toml, keyed by `make_match_key`."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from typing import Any

from beatenpath.landmarks.landmark import Category
from beatenpath.landmarks.text_normalisation import make_match_key


class PoiRole(StrEnum):
    ATTRACTION = "attraction"
    LODGING = "lodging"
    DISTRICT = "district"
    FIXTURE = "fixture"


@dataclass(frozen=True, slots=True)
class PoiType:
    """The categories, prominence and role that a noun such as "church" implies."""

    categories: tuple[Category, ...]
    prominence: int
    role: PoiRole


@dataclass(frozen=True, slots=True, eq=False)
class Subtype:
    """A subdivision of a category, such as mosques among places of worship."""

    categories: tuple[Category, ...]
    is_default: bool
    # The words in a landmark's names or tags that identify the subtype.
    words: frozenset[str]


_WORD_LISTS = tomllib.loads(
    files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8")
)


def _parse_poi_types(position: str) -> dict[str, PoiType]:
    return {
        make_match_key(word): PoiType(
            tuple(map(Category, entry.get("categories", ()))),
            entry["prominence"],
            PoiRole(entry.get("role", PoiRole.ATTRACTION)),
        )
        for entry in _WORD_LISTS["poi_type"]
        for word in entry.get(position, "").split()
    }


def _parse_word_list(section: str, name: str) -> frozenset[str]:
    return frozenset(map(make_match_key, _WORD_LISTS[section][name].split()))


def _parse_subtype(entry: dict[str, Any]) -> Subtype:
    words = f"{entry['keywords']} {entry.get('includes', '')}".split()
    categories = tuple(map(Category, entry["categories"]))
    return Subtype(
        categories, entry.get("is_default", False), frozenset(map(make_match_key, words))
    )


TRAILING_NOUNS, LEADING_NOUNS, COMPOUND_NOUNS, TOPICS = map(
    _parse_poi_types, ("trailing", "leading", "compound", "topics")
)
NOUNS = COMPOUND_NOUNS | LEADING_NOUNS | TRAILING_NOUNS
POI_TYPE_BY_WORD = TOPICS | NOUNS
PHRASES: dict[str, str] = {
    make_match_key(word): word.replace("_", " ")
    for entry in (*_WORD_LISTS["poi_type"], _WORD_LISTS["names"])
    for position in ("trailing", "leading", "topics", "connectors")
    for word in entry.get(position, "").split()
    if "_" in word
}

CATEGORY_BY_KEYWORD = {category.value: category for category in Category} | {
    word: Category(name)
    for name in _WORD_LISTS["category_keywords"]
    for word in _parse_word_list("category_keywords", name)
}
SUBTYPE_BY_KEYWORD = {
    make_match_key(keyword): subtype
    for entry in _WORD_LISTS["subtype"]
    for subtype in [_parse_subtype(entry)]
    for keyword in entry["keywords"].split()
}
NEGATION_WORDS = _parse_word_list("negation", "words")
NEGATION_AFFIXES = _parse_word_list("negation", "affixes")
NEGATION_FILLERS = _parse_word_list("negation", "fillers")

CONNECTORS = _parse_word_list("names", "connectors")
PARTICLES = _parse_word_list("names", "particles") | CONNECTORS
ELIDED_WORDS = _parse_word_list("names", "elided")
TITLES = _parse_word_list("names", "titles")
UNAMBIGUOUS_NOUNS = _parse_word_list("names", "unambiguous_nouns")
NAME_WORDS = _parse_word_list("names", "words") | TITLES
KNOWN_WORDS = frozenset(NOUNS) | NAME_WORDS | PARTICLES | ELIDED_WORDS

PHOTOGRAPHY_WORDS = _parse_word_list("noise", "photography")
PHOTOGRAPHY_SUBSTRINGS = _parse_word_list("noise", "photography_substrings")
EVENT_WORDS = _parse_word_list("noise", "events")
SUBJECT_WORDS = _parse_word_list("noise", "subjects")
