"""Tag-based naming and merging of landmark candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.spatial import KDTree

from beatenpath.arrays import FloatArray
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks import vocabulary
from beatenpath.landmarks.categories import infer_categories, infer_poi_categories, infer_poi_type
from beatenpath.landmarks.landmark import Category
from beatenpath.landmarks.lodging import is_lodging
from beatenpath.landmarks.peak_clustering import LandmarkCandidate, assign_points, stack_centres
from beatenpath.landmarks.tag_counts import (
    CATEGORY_KEY_PREFIX,
    NEIGHBOURHOOD_RADIUS_M,
    TagCounts,
    TagStatistics,
    extract_core_name,
    make_category_key,
)
from beatenpath.landmarks.tag_scoring import (
    MIN_LOCALITY,
    MIN_SPATIAL_CONCENTRATION,
    find_name_fragments,
    is_distinct_name,
    is_name_candidate,
    is_stop_word,
    score_name_tag,
)
from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.landmarks.word_segmentation import TagSegmenter
from beatenpath.privacy import MIN_PEOPLE

MAX_TAGS = 6
# A photo within this distance of a circle counts towards the nearest candidate's tags.
_ASSIGNMENT_SLACK_M = 60.0
# Minimum lift for a tag to describe a candidate. This excludes the city's own name.
_MIN_LIFT = 2.0
# Merge distances: for candidates with the same name, and for an unnamed viewpoint.
_SAME_NAME_RADIUS_M, _VIEWPOINT_RADIUS_M = 350.0, 130.0
# Merge distance for an unnamed candidate that is tagged with part of a neighbour's name.
_PART_RADIUS_M = 220.0
# A category requires this share of a candidate's taggers, and this lift.
_MIN_CATEGORY_SHARE, _MIN_CATEGORY_LIFT = 0.22, 3.0
# These are tagged at almost every landmark, so they are inferred only from names.
_NAME_ONLY_CATEGORIES = frozenset(
    {Category.ART, Category.MONUMENT, Category.VIEWPOINT, Category.FAMILY}
)


@dataclass(frozen=True, slots=True)
class CandidateDescription:
    """The name, categories and display tags inferred from a candidate's tags."""

    name: str = ""
    categories: tuple[Category, ...] = ()
    tags: tuple[str, ...] = ()


class TagNamer:
    """Infers names, categories and merges of landmark candidates from tag counts."""

    def __init__(
        self, counts: TagCounts, points: FloatArray, candidates: Sequence[LandmarkCandidate]
    ) -> None:
        """Name `candidates`. `points`, shape (n, 3), are the positions of the rows in `counts`."""
        self._counts, self._candidates = counts, candidates
        self._centres = stack_centres(candidates)
        self._tree = KDTree(self._centres)
        tags, self._people_by_key = counts.count_by_candidate(
            assign_points(points, candidates, _ASSIGNMENT_SLACK_M), self._centres
        )
        self._tags = {
            index: [tag for tag in candidate_tags if tag.lift >= _MIN_LIFT]
            for index, candidate_tags in tags.items()
        }
        self._name_tags: dict[int, TagStatistics] = {}
        self._index_by_name_key: dict[str, int] = {}
        self._assign_names()

    def describe_candidate(self, index: int) -> CandidateDescription:
        """Return the name, categories and up to `MAX_TAGS` tags of the candidate at `index`."""
        keys = [tag.key for tag in self._tags.get(index, ()) if not is_stop_word(tag.key)]
        spellings = [
            self._counts.spellings[key] for key in keys if key in self._counts.explicit_keys
        ]
        name = (
            self._format_name(index)
            if index in self._name_tags
            else self._format_fallback_name(index)
        )
        # At an unidentified candidate, the tags may describe the view instead of the site.
        is_identified = name or self._candidates[index].poi or self._list_category_nouns(index)
        return CandidateDescription(
            name,
            infer_poi_categories(name, ())
            or (self._infer_categories(index) if is_identified else ()),
            tuple(text.lower() for text in spellings[:MAX_TAGS]),
        )

    def get_name_key(self, index: int) -> str:
        """Return the key of the tag that names the candidate at `index`, or "" if none does."""
        return self._name_tags[index].key if index in self._name_tags else ""

    def find_merge_pairs(self) -> Iterator[tuple[int, int]]:
        """Yield `(source, target)` indices, where source is a viewpoint or part of target."""
        named = [
            index
            for index, candidate in enumerate(self._candidates)
            if candidate.poi or index in self._name_tags
        ]
        tree = KDTree(self._centres[named])
        for index, candidate in enumerate(self._candidates):
            target = None if candidate.poi else self._find_same_name_target(index)
            if (
                target is None
                and self._name_tags
                and not candidate.poi
                and index not in self._name_tags
            ):
                separation_m, nearest = tree.query(candidate.centre)
                neighbour = named[int(nearest)]
                is_viewpoint = (
                    separation_m <= _VIEWPOINT_RADIUS_M and not self._list_category_nouns(index)
                )
                is_part = separation_m <= _PART_RADIUS_M and self._list_shared_keys(
                    index, neighbour
                )
                if is_part or (
                    is_viewpoint and self._candidates[neighbour].height > candidate.height
                ):
                    target = neighbour
            if target is not None:
                yield index, target

    def _assign_names(self) -> None:
        """Assign tags to candidates as names, greedily by descending score."""
        fragments = {index: find_name_fragments(tags) for index, tags in self._tags.items()}
        scored_tags = [
            (
                score_name_tag(tag) * (1 + (tag.key == self._candidates[index].previous_name_key)),
                index,
                tag,
            )
            for index, tags in self._tags.items()
            for tag in tags
            if is_name_candidate(tag) and tag.key not in fragments[index]
        ]
        for _, index, tag in sorted(
            scored_tags, key=lambda scored_tag: (-scored_tag[0], scored_tag[1], scored_tag[2].key)
        ):
            is_area_name = (
                tag.spatial_concentration >= MIN_SPATIAL_CONCENTRATION
                and tag.key not in self._index_by_name_key
            )
            was_name = tag.key == self._candidates[index].previous_name_key
            if not is_area_name and not was_name and tag.locality < MIN_LOCALITY:
                continue
            # A candidate also claims secondary names, unless they contain a POI type.
            is_eligible = index not in self._name_tags or infer_poi_type(tag.key) is None
            if is_eligible and self._find_nearby_name_owner(index, tag.key) is None:
                self._index_by_name_key.setdefault(tag.key, index)
                self._name_tags.setdefault(index, tag)

    def _find_nearby_name_owner(self, index: int, key: str) -> int | None:
        owner = self._index_by_name_key.get(key, index)
        if owner == index:
            return None
        is_park = Category.PARK in infer_categories([self._format_name(owner)])
        separation_m = compute_distance_m(self._centres[owner], self._centres[index])
        return (
            owner
            if separation_m <= (NEIGHBOURHOOD_RADIUS_M if is_park else _SAME_NAME_RADIUS_M)
            else None
        )

    def _find_same_name_target(self, index: int) -> int | None:
        name_tag = self._name_tags.get(index)
        # "Confluence" beside the "Musée des Confluences".
        for other_index in self._find_neighbours(index, NEIGHBOURHOOD_RADIUS_M):
            poi = self._candidates[other_index].poi
            if (
                name_tag
                and poi
                and make_match_key(self._format_name(index)) == make_match_key(poi.name)
            ):
                return other_index
            if (
                name_tag
                and other_index in self._name_tags
                and self._should_merge_into(index, other_index)
            ):
                return other_index
        if name_tag and is_distinct_name(name_tag):
            return None
        for tag in self._tags.get(index, ()):
            if name_tag and tag.person_count <= name_tag.person_count:
                break
            owner = self._find_nearby_name_owner(index, tag.key)
            if owner is not None and self._has_name(owner, tag.key):
                return owner
        return None

    def _should_merge_into(self, index: int, other_index: int) -> bool:
        """Return whether one name contains the other, and `other_index` ranks higher."""
        name_tag, other_tag = self._name_tags[index], self._name_tags[other_index]
        if not (name_tag.key in other_tag.key or other_tag.key in name_tag.key):
            return False
        is_near = (
            compute_distance_m(self._centres[index], self._centres[other_index]) <= _PART_RADIUS_M
        )
        ranks = [
            (
                bool(infer_poi_type(self._name_tags[candidate_index].key)),
                self._name_tags[candidate_index].person_count,
                -candidate_index,
            )
            for candidate_index in (index, other_index)
        ]
        return ranks[0] < ranks[1] and bool(
            is_near or self._format_name(index) == self._format_name(other_index)
        )

    def _has_name(self, index: int, key: str) -> bool:
        """Return whether `key` names the candidate at `index`, and not a whole district."""
        poi, name_tag = self._candidates[index].poi, self._name_tags[index]
        if poi and key in make_match_key(poi.name):
            return True
        is_single_site = (
            name_tag.locality >= MIN_LOCALITY or self.describe_candidate(index).categories
        )
        return bool(is_single_site) and (key in name_tag.key or name_tag.key in key)

    def _format_name(self, index: int) -> str:
        people_by_key, key = self._people_by_key[index], self._name_tags[index].key
        if infer_poi_type(key) is None:
            # Prefer the name with its noun, if enough people agree on the category.
            full_name_scores = {
                word: category_people * people
                for word, people in people_by_key.items()
                if extract_core_name(word) == key
                for category in infer_categories([self._format_key(index, word)])[:1]
                if (category_people := people_by_key.get(make_category_key(category), 0))
                >= MIN_PEOPLE
            }
            # Lodging has no category, but must keep its noun in order to be barred.
            full_name_scores |= {
                word: people * people
                for word, people in people_by_key.items()
                if people >= max(MIN_PEOPLE, people_by_key[key] / 2)
                and extract_core_name(word) == key
                and is_lodging(self._format_key(index, word), ())
            }
            key = max(sorted(full_name_scores), key=full_name_scores.__getitem__, default=key)
        return self._format_key(index, key)

    def _format_fallback_name(self, index: int) -> str:
        """Return a name such as "Station, Neustadt" for an unnamed candidate, or ""."""
        nouns = self._list_category_nouns(index)
        if not nouns or vocabulary.NOUNS[nouns[0]].categories == (Category.WATER,):
            return ""
        neighbours = self._find_neighbours(index, NEIGHBOURHOOD_RADIUS_M)
        district_keys = [
            word
            for other_index in neighbours
            for word in self._list_shared_keys(index, other_index)
        ]
        if not district_keys:
            return ""
        return f"{self._format_key(index, nouns[0])}, {self._format_key(index, district_keys[0])}"

    def _find_neighbours(self, index: int, radius_m: float) -> list[int]:
        """Return the indices of the other candidates within `radius_m`, nearest first."""
        centre = self._centres[index]
        neighbours = sorted(set(self._tree.query_ball_point(centre, radius_m)) - {index})
        return sorted(
            neighbours,
            key=lambda other_index: float(compute_distance_m(self._centres[other_index], centre)),
        )

    def _list_category_nouns(self, index: int) -> list[str]:
        """Return the candidate's noun tags of its primary category, most used first."""
        category = self._infer_categories(index)[:1]
        nouns = (tag.key for tag in self._tags.get(index, ()) if tag.key in vocabulary.NOUNS)
        return [noun for noun in nouns if category and infer_categories([noun])[:1] == category]

    def _list_shared_keys(self, index: int, other_index: int) -> list[str]:
        """Return the tag keys at `index` that are all or part of the name of `other_index`."""
        name = self.get_name_key(other_index)
        keys = (tag.key for tag in self._tags.get(index, ()))
        return [
            key
            for key in keys
            if (key in name or self._index_by_name_key.get(key) == other_index)
            and not is_stop_word(key)
            and infer_poi_type(key) is None
        ]

    def _format_key(self, index: int, key: str) -> str:
        explicit_keys = self._counts.explicit_keys
        segmenter = TagSegmenter(
            explicit_keys.intersection(self._people_by_key[index]), explicit_keys
        )
        return segmenter.format_name(self._counts.spellings[key])

    def _infer_categories(self, index: int) -> tuple[Category, ...]:
        categories = [
            Category(tag.key.removeprefix(CATEGORY_KEY_PREFIX))
            for tag in self._tags.get(index, ())
            if tag.key.startswith(CATEGORY_KEY_PREFIX)
            and tag.tagger_share >= _MIN_CATEGORY_SHARE
            and tag.lift >= _MIN_CATEGORY_LIFT
        ]
        return tuple(category for category in categories if category not in _NAME_ONLY_CATEGORIES)[
            :2
        ]
