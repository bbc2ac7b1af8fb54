"""Parse negated keywords, such as "no churches" or "-museums"."""

import re

from beatenpath.landmarks.text_normalisation import fold_text, split_words
from beatenpath.landmarks.vocabulary import NEGATION_AFFIXES, NEGATION_FILLERS, NEGATION_WORDS

# Hyphen, minus sign and dashes, which phones substitute for a typed hyphen.
_DASHES = r"\-\u2212\u2010-\u2014"
_NEGATION_MARK = re.compile(
    "|".join(
        [rf"(?<!\S)[!{_DASHES}](?=\w)", r"n['\u2019]t\b", r"-free\b", *sorted(NEGATION_AFFIXES)]
    )
)
# "- churches" may be a list item, and "no churches, museums" may negate one subject or both.
_AMBIGUOUS = re.compile(rf"^\s*[{_DASHES}]\s|\w\s*[,;/]\s*(?!please|thanks)\w")


def parse_negation(keyword: str) -> str | None:
    """Return the subject that `keyword` negates, or None if it contains no negation.

    The subject is empty if it is ambiguous, as in "art but no churches" or "don't skip museums".
    """
    text = fold_text(keyword)
    words = split_words(_NEGATION_MARK.sub(" not ", text))
    negation_count = sum(word in NEGATION_WORDS for word in words)
    if ambiguity := _AMBIGUOUS.search(text):
        return "" if negation_count or ambiguity[0][-1].isspace() else None
    if not negation_count:
        return None
    content_indices = [
        index
        for index, word in enumerate(words)
        if word not in NEGATION_WORDS and word not in NEGATION_FILLERS
    ]
    if negation_count > 1 or not content_indices:
        return ""
    subject = words[content_indices[0] : content_indices[-1] + 1]
    return " ".join(subject) if NEGATION_WORDS.isdisjoint(subject) else ""
