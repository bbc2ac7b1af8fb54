"""Scoring of tags as landmark names."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from beatenpath.landmarks import vocabulary
from beatenpath.landmarks.categories import infer_poi_type
from beatenpath.landmarks.landmark import Category
from beatenpath.landmarks.tag_counts import CATEGORY_KEY_PREFIX, TagStatistics, extract_core_name
from beatenpath.privacy import MIN_PEOPLE

# A tag can name a candidate if it reaches either threshold.
MIN_LOCALITY, MIN_SPATIAL_CONCENTRATION = 0.25, 0.3
# A candidate tagged mostly with a neighbour's name is merged, unless its own name has this
# locality.
_MIN_DISTINCT_LOCALITY = 0.45
# Ranks "Place Bellecour" above "Bellecour", and that above "Place".
_FULL_NAME_WEIGHT, _BARE_NOUN_WEIGHT = 1.5, 0.3
# Categories with so many instances per city that the noun alone is not a name.
_COMMON_CATEGORIES = frozenset({Category.PARK, Category.SQUARE, Category.WATER, Category.MONUMENT})


def is_stop_word(key: str) -> bool:
    """Return whether `key` is a generic word, a category key or too short to be a name."""
    is_listed = (
        key in vocabulary.SUBJECT_WORDS
        or key in vocabulary.PARTICLES
        or key in vocabulary.NAME_WORDS
    )
    return is_listed or key.startswith(CATEGORY_KEY_PREFIX) or (key.isascii() and len(key) < 3)


def is_name_candidate(tag: TagStatistics) -> bool:
    """Return whether `tag` is specific enough to name a landmark."""
    is_topic = tag.key in vocabulary.TOPICS and tag.key not in vocabulary.PHRASES
    noun = vocabulary.NOUNS.get(tag.key)
    is_weak_noun = noun and (
        tag.locality < MIN_LOCALITY or _COMMON_CATEGORIES & {*noun.categories[:1]}
    )
    return not (is_stop_word(tag.key) or is_topic or is_weak_noun)


def find_name_fragments(tags: Sequence[TagStatistics]) -> set[str]:
    """Return the keys that are substrings of a full name in `tags`: "prager" of "pragerstrasse".

    Key length is bounded, so enumerating substrings is linear in the number of tags.
    """
    people_by_key = {tag.key: tag.person_count for tag in tags}
    fragments: set[str] = set()
    for tag in tags:
        if not tag.key.startswith(CATEGORY_KEY_PREFIX) and infer_poi_type(tag.key):
            bounds = combinations(range(len(tag.key) + 1), 2)
            keys = {tag.key[start:end] for start, end in bounds} - {
                tag.key,
                extract_core_name(tag.key),
            }
            fragments.update(
                key
                for key in keys
                if key in people_by_key and people_by_key[key] <= 2 * tag.person_count
            )
    return fragments


def is_distinct_name(name_tag: TagStatistics) -> bool:
    """Return whether `name_tag` prevents a merge, even if a neighbour's name is used more."""
    if infer_poi_type(name_tag.key) and name_tag.key not in vocabulary.NOUNS:
        return True
    return name_tag.person_count > MIN_PEOPLE + 1 and name_tag.locality >= _MIN_DISTINCT_LOCALITY


def score_name_tag(tag: TagStatistics) -> float:
    """Return the score of `tag` as a name; higher is better.

    Equation 12 is weighted by the number of people, so that a rare tag does not outrank a widely
    used name.
    """
    form_weight = (
        _BARE_NOUN_WEIGHT
        if tag.key in vocabulary.NOUNS
        else _FULL_NAME_WEIGHT
        if infer_poi_type(tag.key)
        else 1.0
    )
    return float(form_weight * tag.person_count * np.sqrt(tag.locality))
