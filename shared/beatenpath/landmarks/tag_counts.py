"""Distinct people per tag and candidate (equation 12 of Kurashima et al.)."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.durations import DAY_S
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks import vocabulary
from beatenpath.landmarks.categories import infer_categories
from beatenpath.landmarks.density_peaks import build_cell_expression
from beatenpath.landmarks.landmark import NO_LANDMARK, Category
from beatenpath.landmarks.person_batches import partition_by_person
from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.records import UNKNOWN_TIME_S

# The paper's threshold, as a share of the candidate's taggers.
MIN_SHARE = 0.05
# Outside all candidates, a person's use of a tag counts once per grid cell of this size.
_BACKGROUND_CELL_M = 250.0
# The size of a park or a district, whose name is used at several candidates.
NEIGHBOURHOOD_RADIUS_M = 600.0
_YEAR_S = 365.2425 * DAY_S
# Concentration is the mean resultant length of the times of year: 1 for a single day, 0 for
# uniform. A tag above the threshold is an event, unless the city's photos are seasonal too. Small
# samples have a stricter threshold.
_EVENT_CONCENTRATION, _SMALL_SAMPLE_EVENT_CONCENTRATION, _SMALL_SAMPLE_SIZE = 0.88, 0.98, 6
_MAX_CITY_CONCENTRATION = 0.6
_MAX_TAG_LENGTH = 60
# Cannot collide with a tag key, which has no punctuation.
CATEGORY_KEY_PREFIX = "#"
# Spatial concentration is non-zero only at candidates with this ratio to the tag's maximum count.
_MIN_RATIO_TO_MAXIMUM = 0.7
# Machine tags and links; years; numbers and models, such as "69", "35mm" and "d7000".
_MACHINE_TAG = re.compile(r"[:=@/<>]|^http|^www")
_NUMERIC_CODE = re.compile(r"^[a-z]{0,3}\d+[a-z]{0,3}$|\d{3}|\dmm")
_NOISE_SUBSTRING = re.compile(
    "|".join(sorted(vocabulary.PHOTOGRAPHY_SUBSTRINGS | vocabulary.EVENT_WORDS))
)
_NOUN_SUFFIXES = tuple(noun for noun in vocabulary.NOUNS if len(noun) > 3)


def _build_alternation(words: frozenset[str] | set[str]) -> str:
    return "|".join(sorted(words, key=lambda word: (-len(word), word)))


_NOUN_AND_CORE = re.compile(
    "(?:la|le|l|the)?"
    f"(?:{_build_alternation({*vocabulary.LEADING_NOUNS, *vocabulary.TRAILING_NOUNS})})"
    f"(?:{_build_alternation(vocabulary.CONNECTORS)})?"
    f"(?!{_build_alternation(vocabulary.CONNECTORS)}$)(.{{5,}})"
    f"|(.{{5,}}?)(?:{_build_alternation(set(vocabulary.TRAILING_NOUNS))})"
)


@dataclass(frozen=True, slots=True)
class TagStatistics:
    """Usage statistics of one tag at one landmark candidate."""

    key: str
    person_count: int
    # `person_count` divided by the candidate's number of taggers.
    tagger_share: float
    # P(candidate | tag), counting one use per person and site.
    locality: float
    # The ratio of the tag's frequency at this candidate to its frequency elsewhere.
    lift: float
    # The share of the tag's uses in the neighbourhood of its maximum, minus the share of all
    # taggers there. 0 unless this candidate is close to that maximum in position and count.
    spatial_concentration: float


class TagCounts:
    """Tag usage by person, for aggregation by landmark candidate.

    A tag also counts as its core name, which its variants share: "eglisesaintnizier" and
    "saintnizierchurch" are both uses of "saintnizier".
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        """Index `rows`, with columns `person` (an integer), position, `time_s` and `tags`."""
        rows = rows.select(
            "tags",
            person=pl.col("person").cast(pl.UInt32),
            row=pl.int_range(pl.len(), dtype=pl.UInt32),
            cell=build_cell_expression(_BACKGROUND_CELL_M),
            year_phase=pl.col("time_s").replace(UNKNOWN_TIME_S, None)
            % _YEAR_S
            * (2 * np.pi / _YEAR_S),
        )
        self._cells = rows["cell"].to_numpy()
        batches = partition_by_person(rows.drop("cell"))
        raw_tags = pl.concat(batch["tags"].explode().unique() for batch in batches)
        raw_tags = raw_tags.drop_nulls().unique().sort()
        expansions = pl.DataFrame(
            [(number, *pair) for number, tag in enumerate(raw_tags) for pair in _expand_tag(tag)],
            schema={
                "raw_tag": pl.UInt32,
                "key": pl.String,
                "text": pl.String,
                "is_implied": pl.Boolean,
            },
            orient="row",
        )
        self._keys = expansions["key"].unique().sort()
        expansions = expansions.with_columns(tag=pl.col("key").rank("dense") - 1)
        self._expansions = expansions.select("raw_tag", "tag")
        self.explicit_keys = frozenset(expansions.filter(~pl.col("is_implied"))["key"])
        code = pl.col("tags").cast(pl.Enum(raw_tags)).to_physical().cast(pl.UInt32)
        self._uses, spelling_counts, seasons = [], [], []
        for batch in batches:
            uses = batch.explode("tags").drop_nulls("tags").select(pl.exclude("tags"), raw_tag=code)
            self._uses.append(uses.drop("year_phase"))
            per_person = uses.group_by("raw_tag", "person").agg(pl.col("year_phase").min())
            spelling_counts.append(per_person.group_by("raw_tag").agg(person_count=pl.len()))
            seasons.append(
                _sum_season_vectors(per_person.drop_nulls().join(self._expansions, on="raw_tag"))
            )
        self.spellings = _select_spellings(_sum_batches(spelling_counts, "raw_tag"), expansions)
        self._events = _find_event_tags(_sum_batches(seasons, "tag"))

    def count_by_candidate(
        self, candidate_indices: IntArray, centres: FloatArray
    ) -> tuple[dict[int, list[TagStatistics]], dict[int, dict[str, int]]]:
        """Aggregate tag usage by candidate, excluding event tags.

        Args:
            candidate_indices: The candidate index, or `NO_LANDMARK`, of each row.
            centres: Candidate centres, shape (n, 3).

        Returns:
            Two mappings by candidate index: the statistics of tags that reach `MIN_PEOPLE` and
                `MIN_SHARE`, most used first; and the number of people for every tag key.
        """
        site_ids = pl.Series(
            np.where(candidate_indices == NO_LANDMARK, -1 - self._cells, candidate_indices)
        )
        tag_counts, tagger_counts = [], []
        for batch in self._uses:
            person_tags = (
                batch.select("raw_tag", "person", site_id=site_ids.gather(batch["row"]))
                .unique()
                .join(self._expansions, on="raw_tag")
            )
            distinct_people = pl.col("person").n_unique().cast(pl.Int64)
            tag_counts.append(
                person_tags.group_by("site_id", "tag").agg(person_count=distinct_people)
            )
            tagger_counts.append(person_tags.group_by("site_id").agg(tagger_count=distinct_people))
        taggers = _sum_batches(tagger_counts, "site_id")
        people, uses = pl.col("person_count"), pl.col("use_count")
        counts = (
            _sum_batches(tag_counts, "site_id", "tag")
            .join(self._events, on="tag", how="anti")
            .join(taggers, on="site_id")
            .with_columns(
                use_count=people.sum().over("tag"), tagger_share=people / pl.col("tagger_count")
            )
            .filter(pl.col("site_id") >= 0)
            .sort(
                "person_count",
                "tagger_share",
                "site_id",
                "tag",
                descending=[True, True, False, False],
            )
        )
        other_taggers = int(taggers["tagger_count"].sum()) - pl.col("tagger_count")
        counts = counts.with_columns(
            key=self._keys.gather(counts["tag"]),
            locality=people / uses,
            lift=pl.col("tagger_share") * (other_taggers + 1) / (uses - people + 1),
            spatial_concentration=_compute_spatial_concentration(counts, taggers, centres),
        )
        tags, people_by_key = defaultdict(list), defaultdict[int, dict[str, int]](dict)
        frequent = counts.filter(people >= MIN_PEOPLE, pl.col("tagger_share") >= MIN_SHARE)
        for index, *fields in frequent.select("site_id", *TagStatistics.__slots__).iter_rows():
            tags[index].append(TagStatistics(*fields))
        for index, key, person_count in counts.select("site_id", "key", "person_count").iter_rows():
            people_by_key[index][key] = person_count
        return dict(tags), dict(people_by_key)


def make_category_key(category: Category) -> str:
    """Return the key under which all words of `category`, in any language, are counted."""
    return f"{CATEGORY_KEY_PREFIX}{category}"


def extract_core_name(key: str) -> str | None:
    """Return `key` without its type noun, or None: "placedesterreaux" gives "terreaux"."""
    match = None if key in vocabulary.POI_TYPE_BY_WORD else _NOUN_AND_CORE.fullmatch(key)
    return (match[1] or match[2]) if match else None


def _expand_tag(tag: str) -> list[tuple[str, str, bool]]:
    """Return `(key, text, is_implied)` for each key that `tag` counts as."""
    if len(tag) > _MAX_TAG_LENGTH or _MACHINE_TAG.search(tag):
        return []
    # Flickr writes ß as a single s.
    key = make_match_key(tag).replace("strase", "strasse")
    if (
        not any(map(str.isalpha, key))
        or key in vocabulary.PHOTOGRAPHY_WORDS
        or _NUMERIC_CODE.search(key)
    ):
        return []
    # A noun suffix overrides the noise match: "Canongate", "concert hall".
    if _NOISE_SUBSTRING.search(key) and not key.endswith(_NOUN_SUFFIXES):
        return []
    core = extract_core_name(key)
    implied = ([core] if core else []) + [
        make_category_key(category) for category in infer_categories([tag])[:1]
    ]
    return [(key, tag.strip(" #\"'"), False), *((word, word, True) for word in implied)]


def _select_spellings(spelling_counts: pl.DataFrame, expansions: pl.DataFrame) -> dict[str, str]:
    """Return one spelling per key, preferring separators, then accents, then more people."""
    text, people = pl.col("text"), pl.col("person_count")
    best = (
        expansions.join(spelling_counts, on="raw_tag")
        # Rare spellings rank below common ones, regardless of their form.
        .with_columns(is_common=people * 10 >= people.max().over("key"))
        .sort(
            ~pl.col("is_implied"),
            "is_common",
            text.str.contains("[ _-]"),
            text.str.len_bytes() > text.str.len_chars(),
            people,
            text,
        )
    )
    return dict(best.select("key", "text").iter_rows())


def _sum_batches(batches: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(batches).group_by(keys).sum()


def _sum_season_vectors(uses: pl.DataFrame) -> pl.DataFrame:
    """Return for each tag the sum of each person's time of year, as unit vectors."""
    season = pl.col("year_phase")
    per_person = uses.group_by("tag", "person").agg(season.min())
    return per_person.group_by("tag").agg(
        x=season.cos().sum(), y=season.sin().sum(), person_count=pl.len()
    )


def _find_event_tags(sums: pl.DataFrame) -> pl.DataFrame:
    people = pl.col("person_count")
    concentration = (pl.col("x") ** 2 + pl.col("y") ** 2).sqrt() / people
    if not len(sums) or sums.sum().select(concentration).item() > _MAX_CITY_CONCENTRATION:
        return sums.select("tag").clear()
    threshold = (
        pl.when(people < _SMALL_SAMPLE_SIZE)
        .then(_SMALL_SAMPLE_EVENT_CONCENTRATION)
        .otherwise(_EVENT_CONCENTRATION)
    )
    return sums.filter(concentration > threshold, people >= MIN_PEOPLE).select("tag")


def _compute_spatial_concentration(
    counts: pl.DataFrame, taggers: pl.DataFrame, centres: FloatArray
) -> FloatArray:
    """Return the value for each row of `counts`, which is sorted by descending `person_count`."""
    candidate_indices, people = counts["site_id"].to_numpy(), counts["person_count"].to_numpy()
    _, top_rows, tags = np.unique(counts["tag"].to_numpy(), return_index=True, return_inverse=True)
    is_nearby = (
        compute_distance_m(centres[candidate_indices], centres[candidate_indices[top_rows]][tags])
        <= NEIGHBOURHOOD_RADIUS_M
    )
    nearby_share = np.bincount(tags, people * is_nearby) / counts["use_count"].to_numpy()[top_rows]
    candidate_taggers = taggers.filter(pl.col("site_id") >= 0)
    tagger_counts = np.bincount(
        candidate_taggers["site_id"], candidate_taggers["tagger_count"], minlength=len(centres)
    )
    neighbourhoods = KDTree(centres).query_ball_point(centres, NEIGHBOURHOOD_RADIUS_M)
    baseline_share = np.array([tagger_counts[indices].sum() for indices in neighbourhoods]) / max(
        taggers["tagger_count"].sum(), 1
    )
    is_near_maximum = is_nearby & (people >= _MIN_RATIO_TO_MAXIMUM * people[top_rows][tags])
    return np.where(
        is_near_maximum, (nearby_share - baseline_share[candidate_indices[top_rows]])[tags], 0.0
    )
