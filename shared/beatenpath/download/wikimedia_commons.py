"""Wikimedia Commons photo source: `geosearch` for locations, `imageinfo` for metadata."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from beatenpath.download.http_client import (
    ApiClient,
    ApiResponse,
    NonRetryableError,
    RetryableError,
)
from beatenpath.download.markup import parse_visible_content
from beatenpath.download.mediawiki import MAX_LAG_S, ApiError
from beatenpath.download.query import DownloadQuery, PhotoRecord
from beatenpath.download.search_area import BoundingBox
from beatenpath.geo import Location
from beatenpath.plurals import format_count

API_URL = "https://commons.wikimedia.org/w/api.php"
IMAGE_DOMAIN = "wikimedia.org"
CREDIT = "Photo records from Wikimedia Commons"

# `geosearch` has no pagination, so a box with a truncated result is bisected.
MAX_RESULTS = 500
# GeoData drops deleted pages after it applies `gslimit`, and does not report how many. A result of
# this size counts as truncated, which tolerates a search index in which half of the hits are stale.
TRUNCATED_HIT_COUNT = MAX_RESULTS // 2
# `geosearch` accepts bounding boxes of 100 m² to 400 km².
MAX_BOX_SIDE_M = 15_000.0
MIN_SPLIT_AREA_M2 = 250.0
FILE_NAMESPACE = 6
PAGES_PER_REQUEST = 50
# Commons serves only its standard thumbnail widths.
THUMBNAIL_WIDTH = 500
# One file that cannot be scaled to `iiurlwidth` fails the whole request with this code.
UNSCALABLE_CODE = "urlparamnormal"
# Other MIME types are maps, drawings, scans, audio and video.
PHOTO_MIME_TYPES = {"image/jpeg", "image/webp"}
# Some author fields contain licence terms. These are dropped, because truncation would corrupt the
# attribution.
MAX_AUTHOR_CHARACTERS = 200
# Upper bound on continuation requests; ten return all categories of a batch.
MAX_CONTINUATIONS = 50

_BASE_PARAMETERS = {"action": "query", "format": "json", "formatversion": 2, "maxlag": MAX_LAG_S}
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?")
_ENGLISH_TIME = re.compile(r"(\d{1,2} [A-Z][a-z]+ \d{4})(?:, (\d\d:\d\d(?::\d\d)?))?")
_FLICKR_USER_URL = re.compile(r"flickr\.com/(?:people|photos)/(\d+@N\d+)")


class _GeosearchHit(BaseModel):
    pageid: int
    lat: float
    lon: float


class _ImageInfo(BaseModel):
    user: str = ""
    timestamp: str = ""
    mime: str = ""
    thumburl: str = ""
    descriptionurl: str = ""
    # PHP serialises an empty map as a list.
    extmetadata: dict[str, dict[str, Any]] | list[None] = {}

    def get_metadata_html(self, name: str) -> str:
        metadata = self.extmetadata if isinstance(self.extmetadata, dict) else {}
        return str(metadata.get(name, {}).get("value", ""))


class _Category(BaseModel):
    title: str


class _FilePage(BaseModel):
    pageid: int
    imageinfo: list[_ImageInfo] = []
    categories: list[_Category] = []

    @property
    def is_photo(self) -> bool:
        return bool(self.imageinfo) and self.imageinfo[0].mime in PHOTO_MIME_TYPES


class _QueryResult(BaseModel):
    geosearch: list[_GeosearchHit] = []
    pages: list[_FilePage] = []


class _CommonsResponse(ApiResponse):
    error: ApiError | None = None
    query: _QueryResult | None = None
    resume: dict[str, str | int] = Field(default={}, alias="continue")

    def raise_for_error(self) -> None:
        """Raise for an API error other than `UNSCALABLE_CODE`, or for a missing result."""
        if self.error:
            if self.error.code == UNSCALABLE_CODE:
                return
            raise self.error.to_exception()
        if self.query is None:
            raise RetryableError("the response has no 'query' field")


def fetch_commons_photos(client: ApiClient, query: DownloadQuery) -> Iterator[PhotoRecord]:
    """Yield the Commons photos in `query.area`, counting other files in `query.skipped`.

    Raises `DownloadError` if a request through `client` fails.
    """
    hits = list({hit.pageid: hit for hit in _search_area(client, query)}.values())
    for start in range(0, len(hits), PAGES_PER_REQUEST):
        batch = hits[start : start + PAGES_PER_REQUEST]
        pages = _fetch_pages(client, [hit.pageid for hit in batch])
        for hit in batch:
            page = pages[hit.pageid]
            if not page.imageinfo:
                query.skipped["deleted during download"] += 1
            elif not page.is_photo:
                query.skipped["not a photo"] += 1
            else:
                yield _to_photo_record(hit, page)


def _search_area(client: ApiClient, query: DownloadQuery) -> Iterator[_GeosearchHit]:
    boxes, hit_count = query.area.compute_bounding_boxes(), 0
    while boxes:
        box = boxes.pop()
        hits = None if box.longer_side_m > MAX_BOX_SIDE_M else _search_box(client, box)
        is_truncated = hits is not None and len(hits) >= TRUNCATED_HIT_COUNT
        if hits is None or (is_truncated and box.height_m * box.width_m >= MIN_SPLIT_AREA_M2):
            boxes += query.area.split_box(box)
            continue
        if is_truncated:
            query.notes.add(
                f"Commons returns at most {MAX_RESULTS} files per bounding box; results near "
                f"{box.south:.4f},{box.west:.4f} may be truncated."
            )
        hit_count += len(hits)
        query.on_progress(f"{client.name}: {format_count(hit_count, 'file')} located")
        yield from (hit for hit in hits if query.area.contains_location(Location(hit.lat, hit.lon)))


def _search_box(client: ApiClient, box: BoundingBox) -> list[_GeosearchHit]:
    parameters = {
        "list": "geosearch",
        "gsbbox": box.format_bounds("{north}|{west}|{south}|{east}"),
        "gsnamespace": FILE_NAMESPACE,
        "gslimit": MAX_RESULTS,
    }
    return (
        client.request_json(_CommonsResponse, _BASE_PARAMETERS | parameters).query or _QueryResult()
    ).geosearch


def _fetch_pages(client: ApiClient, page_ids: list[int]) -> dict[int, _FilePage]:
    if pages := _query_pages(client, page_ids, {"iiurlwidth": THUMBNAIL_WIDTH}):
        return pages
    # Only photos need a thumbnail. Bisection isolates any photo that is itself unscalable.
    if not (pages := _query_pages(client, page_ids, {})):
        raise NonRetryableError(f"{client.name} returned {UNSCALABLE_CODE} without iiurlwidth.")
    photo_ids = [page_id for page_id in page_ids if pages[page_id].is_photo]
    middle = len(photo_ids) // 2
    for half in (photo_ids[:middle], photo_ids[middle:]):
        if 0 < len(half) < len(page_ids):
            pages |= _fetch_pages(client, half)
    return pages


def _query_pages(
    client: ApiClient, page_ids: list[int], thumbnail_parameters: dict[str, int]
) -> dict[int, _FilePage] | None:
    """Return the pages by id, or None if a file cannot be scaled to `thumbnail_parameters`."""
    parameters = {
        "pageids": "|".join(map(str, page_ids)),
        "prop": "imageinfo|categories",
        "iiprop": "user|timestamp|url|mime|extmetadata",
        **thumbnail_parameters,
        "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|DateTimeOriginal",
        "clshow": "!hidden",
        "cllimit": "max",
    }
    pages = {page_id: _FilePage(pageid=page_id) for page_id in page_ids}
    continuation: dict[str, str | int] = {}
    for _ in range(MAX_CONTINUATIONS):
        response = client.request_json(
            _CommonsResponse, _BASE_PARAMETERS | parameters | continuation
        )
        if response.error:
            return None
        for partial_page in (response.query or _QueryResult()).pages:
            if page := pages.get(partial_page.pageid):
                page.imageinfo += partial_page.imageinfo
                page.categories += partial_page.categories
        continuation = response.resume
        # `iistart` only paginates a file's older revisions.
        if not continuation.keys() - {"continue", "iistart"}:
            break
    return pages


def _to_photo_record(hit: _GeosearchHit, page: _FilePage) -> PhotoRecord:
    info = page.imageinfo[0]
    artist = _extract_text(info.get_metadata_html("Artist"))
    author = _extract_text(info.get_metadata_html("Attribution")) or artist
    if len(author) > MAX_AUTHOR_CHARACTERS:
        author = artist if len(artist) <= MAX_AUTHOR_CHARACTERS else ""
    # Identify the photographer, not the uploader: bots upload for thousands of photographers, many
    # of whom are also Flickr users.
    flickr_match = _FLICKR_USER_URL.search(info.get_metadata_html("Artist"))
    return PhotoRecord(
        user=f"flickr:{flickr_match[1]}" if flickr_match else f"commons:{artist or info.user}",
        photo_id=f"commons:{hit.pageid}",
        latitude=hit.lat,
        longitude=hit.lon,
        taken=_parse_capture_time(info.get_metadata_html("DateTimeOriginal"))
        or info.timestamp[:10],
        tags=tuple(category.title.partition(":")[2] for category in page.categories),
        url=info.thumburl,
        author=author,
        licence=_extract_text(info.get_metadata_html("LicenseShortName")) or "unknown",
        page_url=info.descriptionurl,
        credit=CREDIT,
    )


def _extract_text(markup: str) -> str:
    return parse_visible_content(markup).text


def _parse_capture_time(markup: str) -> str | None:
    """Parse the free-text date in `markup` to ISO 8601; return None if no template matches."""
    content = parse_visible_content(markup)
    with suppress(ValueError):
        if match := _ISO_TIME.search("; ".join([*content.datetimes, content.text])):
            text = match[0]
        elif match := _ENGLISH_TIME.search(content.text):
            day = datetime.strptime(f"{match[1]} +0000", "%d %B %Y %z").date()
            text = f"{day} {match[2] or ''}".strip()
        else:
            return None
        capture_time = datetime.fromisoformat(text)
        return capture_time.isoformat() if ":" in text else capture_time.date().isoformat()
    return None
