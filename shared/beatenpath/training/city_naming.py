"""Assignment of ids and names to detected cities."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import count

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray
from beatenpath.errors import NotFoundError
from beatenpath.geo import Location, compute_distance_m, frame_to_points
from beatenpath.landmarks import vocabulary
from beatenpath.landmarks.text_normalisation import make_match_key, split_words
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.store.errors import UnreadableModelError
from beatenpath.store.identifiers import CITY_ID_PATTERN
from beatenpath.store.manifest import Manifest
from beatenpath.store.model_store import ModelStore
from beatenpath.training.city_segmentation import SUBURB_RADIUS_M, CityArea, CityMap
from beatenpath.training.grid import compute_cell_ids

# A town's score is population / (distance + this offset)², so that Paris outranks the
# arrondissement at the centre, and Venice outranks the larger Mestre.
DISTANCE_OFFSET_M = 3000.0
# Without a gazetteer match, a tag used by this share of people names the city.
MIN_NAME_TAG_SHARE = 0.25
MAX_NAME_TAGS = 20
# A stored model is a region if its radius exceeds both this and twice the city's radius.
REGION_RADIUS_M = 100_000.0
# Reserves space in the id for a disambiguating suffix.
MAX_STEM_LENGTH = 50
_STOP_WORDS = frozenset(
    {
        *vocabulary.PHOTOGRAPHY_WORDS,
        *vocabulary.EVENT_WORDS,
        *vocabulary.SUBJECT_WORDS,
        *vocabulary.POI_TYPE_BY_WORD,
    }
)


@dataclass(frozen=True)
class CityName:
    id: str
    name: str
    is_new: bool = True


def list_stored_manifests(store: ModelStore) -> list[Manifest]:
    """Return the manifests in `store`, by descending number of people in the live version.

    Unreadable manifests are skipped; publishing to those cities reports the error.
    """
    manifests = []
    for city in store.list_city_ids():
        with suppress(NotFoundError, UnreadableModelError):
            manifests.append(store.read_manifest(city))
    return sorted(manifests, key=lambda manifest: -manifest.live_version_info.people)


def name_cities(
    city_map: CityMap,
    stored: Sequence[Manifest],
    read_rows: Callable[[int], Iterable[pl.DataFrame]],
) -> list[CityName]:
    """Return an id and a name for each area of `city_map`.

    A city in `stored` keeps its id and name, and no other city gets a stored id. `read_rows`
    returns the rows of a city index, whose tags are used if the gazetteer has no match.
    """
    stored_names: dict[int, CityName] = {}
    for manifest in stored:
        live = manifest.live_version_info
        city_index = int(city_map.assign_cells(compute_cell_ids(live.centre.point[None]))[0])
        if city_index >= 0 and live.radius_m <= max(
            REGION_RADIUS_M, 2 * city_map.areas[city_index].radius_m
        ):
            stored_names.setdefault(
                city_index, CityName(manifest.city, manifest.name, is_new=False)
            )
    used_ids = {manifest.city for manifest in stored}
    names = []
    for city_index, area in enumerate(city_map.areas):
        names.append(
            stored_names.get(city_index)
            or _generate_city_name(area, used_ids, read_rows(city_index))
        )
        used_ids.add(names[-1].id)
    return names


def _generate_city_name(
    area: CityArea, used_ids: Collection[str], rows: Iterable[pl.DataFrame]
) -> CityName:
    name, country = _find_town(area.centre) or (_find_name_tag(rows, area.people), "")
    position = _format_coordinates(area.centre)
    stem = "-".join(split_words(name.replace("\u2018", "").replace("\u2019", "")))[:MAX_STEM_LENGTH]
    if not CITY_ID_PATTERN.fullmatch(stem):
        stem = position.lower().replace(".", "_").replace(" ", "-")
    ids = _generate_id_candidates(stem.strip("-"), country.lower())
    return CityName(next(id_ for id_ in ids if id_ not in used_ids), name or position)


def _generate_id_candidates(stem: str, country: str) -> Iterator[str]:
    yield stem
    if country:
        yield (stem := f"{stem}-{country}")
    yield from (f"{stem}-{number}" for number in count(2))


def _format_coordinates(centre: Location) -> str:
    latitude, longitude = centre
    return (
        f"{abs(latitude):.1f}{'S' if latitude < 0 else 'N'} "
        f"{abs(longitude):.1f}{'W' if longitude < 0 else 'E'}"
    )


def _find_town(centre: Location) -> tuple[str, str] | None:
    """Return the name and country code of the best-scoring town near `centre`, or None."""
    towns, points = _load_gazetteer()
    distances_m = compute_distance_m(points, centre.point)
    scores = (
        towns["population"].to_numpy()
        / (distances_m + DISTANCE_OFFSET_M) ** 2
        * (distances_m <= SUBURB_RADIUS_M)
    )
    best_index = int(np.argmax(scores))
    return (towns["name"][best_index], towns["country"][best_index]) if scores[best_index] else None


@cache
def _load_gazetteer() -> tuple[pl.DataFrame, FloatArray]:
    """Load the towns of 15,000 people or more, from GeoNames (geonames.org, CC BY 4.0)."""
    towns = pl.read_csv(files(__package__).joinpath("gazetteer.csv.gz").read_bytes())
    return towns, frame_to_points(towns)


def _find_name_tag(frames: Iterable[pl.DataFrame], person_count: int) -> str:
    uses = [
        rows.select(pl.col("person").hash(), "tags")
        .explode("tags")
        .with_columns(pl.col("tags").cast(pl.Categorical))
        .unique()
        for rows in frames
        if "tags" in rows.columns
    ]
    if not uses:
        return ""
    common = (
        pl.concat(uses)
        .drop_nulls()
        .group_by("tags")
        .agg(people=pl.col("person").n_unique())
        .filter(pl.col("people") >= max(MIN_NAME_TAG_SHARE * person_count, MIN_PEOPLE))
        .sort(-pl.col("people").cast(pl.Int64), pl.col("tags").cast(pl.String))
    )
    for tag in common["tags"].head(MAX_NAME_TAGS):
        is_alphabetic = (
            tag.replace(" ", "").replace("-", "").isalpha() and len(tag) <= MAX_STEM_LENGTH
        )
        key = make_match_key(tag)
        is_photography_term = any(part in key for part in vocabulary.PHOTOGRAPHY_SUBSTRINGS)
        if is_alphabetic and not is_photography_term and key not in _STOP_WORDS:
            return str(tag).title()
    return ""
