"""Word segmentation of tags: "placedesterreaux" becomes "Place des Terreaux"."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from beatenpath.landmarks import vocabulary
from beatenpath.landmarks.landmark import Category
from beatenpath.landmarks.text_normalisation import fold_text, make_match_key

# Segment costs; the split with the lowest total wins. The cost of an unknown segment grows with its
# length, which maximises the coverage by known words.
_CONNECTOR_COST, _VOCABULARY_COST, _LOCAL_TAG_COST, _PARTICLE_COST, _CITY_TAG_COST = (
    0.9,
    1.0,
    1.1,
    1.3,
    1.6,
)
_UNKNOWN_COST, _UNKNOWN_LETTER_COST = 3.0, 0.5
# In letters. Shorter words occur as substrings by chance.
_MIN_WORD_LENGTH, _MIN_LONG_WORD_LENGTH, _MIN_UNAMBIGUOUS_LENGTH = 4, 5, 6
_VOWELS = tuple("aeiouh")
# Valid word onsets in the languages of the vocabulary's particles.
_ONSET = re.compile(r"[^aeiouy]?[aeiouy]|s[^s]|[^aeiouylmnr][hlrw]|[^a-z]")
# In German, a noun is a separate word after an adjective, and otherwise forms a compound.
_ADJECTIVE = re.compile(r"sche[rs]?$|^(alte|neue|gross?e|kleine)[rs]?$")
# "Prager Straße" is named after a town, but "Lutherkirche" after a man.
_TOWN_ADJECTIVE = re.compile(r".{3}[^aeiou]er$")
_TOWN_NAMED_CATEGORIES = frozenset({Category.SQUARE, Category.PARK, Category.TRANSPORT})
_ROMAN_NUMERAL = re.compile(r"x{0,2}(ix|iv|vi{1,3}|i{2,3})")
_CAMEL_CASE = re.compile(r"([A-Z][^A-Z]+){2,}")


@dataclass(frozen=True)
class TagSegmenter:
    """Segments tags using the tag keys of one candidate and those of the whole city."""

    local_keys: Collection[str]
    city_keys: Collection[str]

    def format_name(self, tag: str) -> str:
        """Return `tag` split into words and capitalised as a name."""
        words = unicodedata.normalize("NFC", tag).replace("_", " ").split()
        if len(words) == 1 and words[0].isalpha():
            is_camel_case = _CAMEL_CASE.fullmatch(words[0])
            words = (
                re.findall("[A-Z][^A-Z]+", tag) if is_camel_case else self._split_words(tag.lower())
            )
        name = " ".join(
            _capitalise_word(word, is_first=index == 0) for index, word in enumerate(words)
        )
        # Flickr writes ß as a single s.
        return re.sub(r"(?<=[Ss]tra)s(?=e\b)", "ß", name.replace("' ", "'"))

    def _split_words(self, text: str) -> list[str]:
        # Fold one character at a time, so that `key` and `text` have the same offsets.
        key = "".join(fold_text(letter)[:1] or letter for letter in text)
        if key in vocabulary.PHRASES:
            return vocabulary.PHRASES[key].split()
        if key in vocabulary.KNOWN_WORDS:
            return [text]
        segments = _split_compound(key) or self._find_min_cost_segments(key)
        if len(segments) < 2:
            return [text]
        words, start = [], 0
        for segment in segments:
            word = text[start : start + len(segment)]
            start += len(segment)
            if segment in vocabulary.ELIDED_WORDS and key[start:].startswith(_VOWELS):
                words.append(word + "'")
            else:
                words += self._split_words(word)
        return words

    def _find_min_cost_segments(self, key: str) -> list[str]:
        """Return the minimum-cost split of `key` into 2 or more segments, or [] if implausible."""
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
        for start in range(len(key)):
            for end in range(start + 1, len(key) + (start > 0)) if start in best else ():
                cost = self._compute_segment_cost(key[start:end], key[end:])
                if cost and (end not in best or best[start][0] + cost < best[end][0]):
                    best[end] = (best[start][0] + cost, [*best[start][1], key[start:end]])
        segments = best.get(len(key), (0.0, []))[1]
        if segments and self._is_plausible_split(segments):
            return segments
        # Fall back to two long words, of which the second is a local tag.
        split_indices = range(_MIN_LONG_WORD_LENGTH, len(key) - _MIN_LONG_WORD_LENGTH + 1)
        return next(
            (
                [key[:index], key[index:]]
                for index in split_indices
                if key[index:] in self.local_keys
            ),
            [],
        )

    def _compute_segment_cost(self, segment: str, remainder: str) -> float | None:
        if segment in vocabulary.NOUNS or segment in vocabulary.NAME_WORDS:
            return _VOCABULARY_COST if remainder or segment not in vocabulary.TITLES else None
        if remainder and segment in vocabulary.CONNECTORS:
            return _CONNECTOR_COST
        if remainder and (
            segment in vocabulary.PARTICLES
            or (segment in vocabulary.ELIDED_WORDS and remainder[0] in _VOWELS)
        ):
            return _PARTICLE_COST
        if len(segment) < _MIN_WORD_LENGTH:
            return (
                _VOCABULARY_COST
                if not remainder and len(segment) > 2 and _ROMAN_NUMERAL.fullmatch(segment)
                else None
            )
        if segment in self.city_keys:
            return _LOCAL_TAG_COST if segment in self.local_keys else _CITY_TAG_COST
        return (
            _UNKNOWN_COST + _UNKNOWN_LETTER_COST * len(segment) if _ONSET.match(segment) else None
        )

    def _is_plausible_split(self, segments: list[str]) -> bool:
        """Return whether `segments` are separate words, rather than one such as "Pontoise"."""
        first, second, last = segments[0], segments[1], segments[-1]
        if (
            last in vocabulary.LEADING_NOUNS
            and last not in vocabulary.TRAILING_NOUNS
            and first not in vocabulary.KNOWN_WORDS
        ):
            return False  # A leading noun cannot be last: "cour" in "Bellecour".
        if all(
            segment in self.local_keys or segment in vocabulary.KNOWN_WORDS for segment in segments
        ):
            return first not in vocabulary.ELIDED_WORDS
        if first in vocabulary.LEADING_NOUNS or first in vocabulary.TITLES:
            return (
                _is_unambiguous_noun(first)
                or second in vocabulary.KNOWN_WORDS
                or second in self.city_keys
            )
        if last in vocabulary.TRAILING_NOUNS:
            return _is_unambiguous_noun(last) or first in self.city_keys
        if first in vocabulary.NOUNS:
            is_lodging = vocabulary.NOUNS[first].role is vocabulary.PoiRole.LODGING
            return is_lodging or second in self.city_keys or second == "of"
        are_all_tags = first in self.local_keys and all(
            segment in self.city_keys for segment in segments
        )
        return are_all_tags or bool(_ROMAN_NUMERAL.fullmatch(last))


def _split_compound(key: str) -> list[str]:
    """Return the segments of `key` if it ends in a German, Dutch or Nordic noun, else []."""
    for split_index in range(3, len(key) - 3):
        first, noun = key[:split_index], key[split_index:]
        if (
            noun in vocabulary.COMPOUND_NOUNS
            and noun not in vocabulary.TRAILING_NOUNS
            and noun not in vocabulary.LEADING_NOUNS
        ):
            town_named_categories = _TOWN_NAMED_CATEGORIES.intersection(
                vocabulary.COMPOUND_NOUNS[noun].categories
            )
            is_separate = _ADJECTIVE.search(first) or (
                town_named_categories and _TOWN_ADJECTIVE.search(first)
            )
            if is_separate and first not in vocabulary.NOUNS:
                return [first, noun]
            # "Katholische Hofkirche"
            adjective = re.match(r".{4,}?ische[rs]?(?=...)", first)
            return [adjective[0], key[adjective.end() :]] if adjective else [key]
    return []


def _is_unambiguous_noun(noun: str) -> bool:
    return len(noun) >= _MIN_UNAMBIGUOUS_LENGTH or noun in vocabulary.UNAMBIGUOUS_NOUNS


def _capitalise_word(word: str, is_first: bool) -> str:
    key = make_match_key(word)
    if not is_first and (key in vocabulary.PARTICLES or (word.endswith("'") and key != "sant")):
        return word.lower()
    if not is_first and _ROMAN_NUMERAL.fullmatch(key):
        return word.upper()
    if key.isascii() and key.isalpha() and len(key) > 2 and not set(key) & set("aeiouy"):
        return word.upper()
    if not word.islower() and not word.isupper():
        return word[0].upper() + word[1:]
    elided = re.fullmatch(r"(\w+)(['\u2019])(\w{2,})", word)
    if elided and fold_text(elided[1]) in vocabulary.ELIDED_WORDS:
        return _capitalise_word(elided[1] + "'", is_first)[:-1] + elided[2] + elided[3].capitalize()
    return "-".join(
        part.lower() if index and part in vocabulary.PARTICLES else part.capitalize()
        for index, part in enumerate(word.split("-"))
    )
