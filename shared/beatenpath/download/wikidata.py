"""Adds Wikipedia edition counts, labels, descriptions and parents from Wikidata to places."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from beatenpath.download.http_client import ApiClient, ApiResponse, RetryableError
from beatenpath.download.mediawiki import MAX_LAG_S, ApiError
from beatenpath.download.query import DownloadQuery
from beatenpath.reading.records import Place

API_URL = "https://www.wikidata.org/w/api.php"
IDS_PER_REQUEST = 50
# One id that the server cannot parse fails the whole request with this code. An id that is valid
# but unused is returned as `missing`.
INVALID_ID_CODE = "no-such-entity"

_BASE_PARAMETERS = {
    "action": "wbgetentities",
    "format": "json",
    "props": "labels|descriptions|sitelinks/urls|claims",
    "redirects": "yes",
    "maxlag": MAX_LAG_S,
}
# By URL, because the site ids of Commons and Wikispecies also end in "wiki".
_WIKIPEDIA_URL = re.compile(r"(?:https?:)?//[a-z-]+\.wikipedia\.org/")
# Excludes "mul", the label for all languages, and codes that are no language tag.
_LANGUAGE_CODE = re.compile(r"(?!mul$)[a-z]{2,3}(?:-[a-z0-9]{2,8})*")
_END_TIME_PROPERTY = "P582"
# PHP serialises an empty map as a list.
_EMPTY_LIST_AS_MAP = BeforeValidator(lambda value: value or {})


class _Term(BaseModel):
    value: str


class _Sitelink(BaseModel):
    url: str = ""


class _Statement(BaseModel):
    rank: str = "normal"
    # Has no `datavalue` if the value is "unknown" or "none".
    mainsnak: dict[str, Any]
    qualifiers: Annotated[dict[str, Any], _EMPTY_LIST_AS_MAP] = {}


class _Claims(BaseModel):
    part_of: list[_Statement] = Field(default=[], alias="P361")


class _Entity(BaseModel):
    # For a redirect, this is the target's id, and the response's key is the requested id.
    id: str
    missing: str | None = None
    labels: Annotated[dict[str, _Term], _EMPTY_LIST_AS_MAP] = {}
    descriptions: Annotated[dict[str, _Term], _EMPTY_LIST_AS_MAP] = {}
    sitelinks: Annotated[dict[str, _Sitelink], _EMPTY_LIST_AS_MAP] = {}
    claims: Annotated[_Claims, _EMPTY_LIST_AS_MAP] = _Claims()

    def list_parent_ids(self) -> list[str]:
        """Return the current values of "part of", those of preferred rank first."""
        return [
            statement.mainsnak["datavalue"]["value"]["id"]
            for rank in ("preferred", "normal")
            for statement in self.claims.part_of
            if statement.rank == rank
            and "datavalue" in statement.mainsnak
            and _END_TIME_PROPERTY not in statement.qualifiers
        ]


class _WikidataResponse(ApiResponse):
    error: ApiError | None = None
    entities: dict[str, _Entity] = Field(default_factory=dict)

    def raise_for_error(self) -> None:
        """Raise for an API error other than `INVALID_ID_CODE`, or for a missing result."""
        if self.error and self.error.code != INVALID_ID_CODE:
            raise self.error.to_exception()
        if not self.error and not self.entities:
            raise RetryableError("the response has no entities")


def add_wikidata_fields(
    client: ApiClient, query: DownloadQuery, places: Sequence[Place]
) -> list[Place]:
    """Return `places` with the data of their Wikidata items. Existing names and texts are kept.

    Ids without an item are counted in `query.skipped`. Raises `DownloadError` if a request through
    `client` fails.
    """
    item_ids = sorted({place.wikidata for place in places if place.wikidata})
    entities: dict[str, _Entity] = {}
    for start in range(0, len(item_ids), IDS_PER_REQUEST):
        query.on_progress(f"{client.name}: {start:,} of {len(item_ids):,} items")
        entities |= _fetch_entities(client, item_ids[start : start + IDS_PER_REQUEST])
    if missing_count := len(item_ids) - len(entities):
        query.skipped["Wikidata id without an item"] += missing_count
    local_ids = {entity.id for entity in entities.values()}
    return [
        _apply_entity(place, entities[place.wikidata], local_ids)
        if place.wikidata in entities
        else replace(place, wikidata=None)
        for place in places
    ]


def _fetch_entities(client: ApiClient, item_ids: list[str]) -> dict[str, _Entity]:
    """Return the existing items among `item_ids`, by requested id."""
    entities: dict[str, _Entity] = {}
    while item_ids:
        parameters = _BASE_PARAMETERS | {"ids": "|".join(item_ids)}
        response = client.request_json(_WikidataResponse, parameters)
        entities |= {
            key: entity
            for key, entity in response.entities.items()
            if key in item_ids and entity.missing is None
        }
        # A response over the server's size limit omits entities, which are requested again.
        answered_ids = {response.error.id} if response.error else response.entities.keys()
        remaining_ids = [item_id for item_id in item_ids if item_id not in answered_ids]
        item_ids = remaining_ids if len(remaining_ids) < len(item_ids) else []
    return entities


def _apply_entity(place: Place, entity: _Entity, local_ids: Collection[str]) -> Place:
    languages = {language.lower() for language in place.names_by_language}
    labels = {
        language: label.value
        for language, label in entity.labels.items()
        if _LANGUAGE_CODE.fullmatch(language) and language not in languages
    }
    description = entity.descriptions.get("en")
    parent_ids = [item_id for item_id in entity.list_parent_ids() if item_id != entity.id]
    return replace(
        place,
        wikidata=entity.id,
        wikipedia_count=sum(
            bool(_WIKIPEDIA_URL.match(link.url)) for link in entity.sitelinks.values()
        ),
        names_by_language=place.names_by_language | labels,
        description=place.description or (description.value if description else None),
        # Only a parent that is itself a place can absorb this one.
        parent_wikidata=min(parent_ids, key=lambda item: item not in local_ids, default=None),
    )
