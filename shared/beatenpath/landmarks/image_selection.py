"""Selection of an openly licensed photo for each landmark."""

import re
from collections.abc import Sequence

import polars as pl

from beatenpath.arrays import IntArray
from beatenpath.geo import compute_distance_m, frame_to_points
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks, Picture
from beatenpath.landmarks.text_normalisation import make_match_key, split_words

_PUBLIC_DOMAIN_LICENCE = re.compile(r"\b(cc ?0|cc zero|public ?domain|pdm?|no known copyright)\b")
_ATTRIBUTION_LICENCE = re.compile(r"\b(cc ?by|licenses by|attribution)\b")
_RESTRICTED_LICENCE = re.compile(r"\b(nc|nd|non ?commercial|no ?deriv\w*|rights reserved|not)\b")
# The number of photos nearest to a landmark whose tags are compared with its name.
_MAX_CANDIDATES = 30
_HTTP_URL = r"(?i)^https?://\S+$"


def is_open_licence(licence: str) -> bool:
    """Return whether `licence` permits display and cropping, including commercial use."""
    text = " ".join(split_words(licence))
    permissive_match = _PUBLIC_DOMAIN_LICENCE.search(text) or _ATTRIBUTION_LICENCE.search(text)
    return bool(permissive_match) and not _RESTRICTED_LICENCE.search(text)


def select_pictures(
    rows: pl.DataFrame, landmark_indices: IntArray, landmarks: Landmarks
) -> dict[int, Picture]:
    """Return a picture by landmark index: the nearest one, preferring those tagged by name.

    `landmark_indices` has an index into `landmarks`, or `NO_LANDMARK`, for each of `rows`.
    Landmarks without an openly licensed photo are omitted.
    """
    if not {"url", "licence"} <= set(rows.columns):
        return {}
    licences = [text for text in rows["licence"].drop_nulls().unique() if is_open_licence(text)]
    public_domain = [
        text for text in licences if _PUBLIC_DOMAIN_LICENCE.search(" ".join(split_words(text)))
    ]
    author, page_url = (
        pl.col(name).fill_null("").str.strip_chars() if name in rows.columns else pl.lit("")
        for name in ("author", "page_url")
    )
    usable_rows = rows.with_columns(
        landmark=landmark_indices,
        author=author,
        page_url=pl.when(page_url.str.contains(_HTTP_URL)).then(page_url).otherwise(pl.lit("")),
    ).filter(
        pl.col("landmark") != NO_LANDMARK,
        pl.col("url").str.contains(_HTTP_URL),
        pl.col("licence").is_in(licences),
        pl.col("licence").is_in(public_domain) | (pl.col("author") != ""),
    )
    points = frame_to_points(usable_rows)
    distances_m = compute_distance_m(points, landmarks.points[usable_rows["landmark"].to_numpy()])
    fields = ("url", "author", "licence", "page_url")
    nearest = usable_rows.with_columns(distance_m=distances_m).sort("distance_m", *fields)
    candidates = nearest.group_by("landmark", maintain_order=True).head(_MAX_CANDIDATES)
    pictures: dict[int, Picture] = {}
    tagged_indices: set[int] = set()
    for landmark_index, tags, *credit in candidates.select("landmark", "tags", *fields).iter_rows():
        is_tagged = _has_name_tag(tags or (), landmarks[landmark_index].name)
        if landmark_index not in pictures or (is_tagged and landmark_index not in tagged_indices):
            pictures[landmark_index] = Picture(*credit)
        if is_tagged:
            tagged_indices.add(landmark_index)
    return pictures


def _has_name_tag(tags: Sequence[str], name: str) -> bool:
    return any(make_match_key(tag) == make_match_key(name) for tag in tags)
