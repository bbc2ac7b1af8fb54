"""Flickr photo source, based on `flickr.photos.search`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from beatenpath.download.http_client import (
    ApiClient,
    ApiResponse,
    NonRetryableError,
    RetryableError,
    ThrottlePolicy,
)
from beatenpath.download.query import DownloadQuery, PhotoRecord
from beatenpath.download.search_area import BoundingBox
from beatenpath.durations import DAY_S

API_URL = "https://api.flickr.com/services/rest/"
# The rate limit is 3,600 requests per hour per API key.
THROTTLE_POLICY = ThrottlePolicy(delay_s=1.0)
IMAGE_DOMAIN = "staticflickr.com"
# The API terms require this exact text.
CREDIT = "This product uses the Flickr API but is not endorsed or certified by SmugMug, Inc."

# A search returns at most `MAX_RESULTS` photos, regardless of its reported total.
MAX_RESULTS = 4000
PAGE_SIZE = 250
# Precedes Flickr's launch. Without a date bound, a geographic search covers only the last 12 hours.
MIN_UPLOAD_TIME_S = 1_072_915_200
# A search is bisected by time down to this span, then spatially down to `MIN_SPLIT_SIDE_M`, then by
# time again.
SPATIAL_SPLIT_SPAN_S = DAY_S
MIN_SPLIT_SIDE_M = 20.0
# Flickr's accuracy is a map zoom level: about 11 for a city and 16 for a street.
MIN_ACCURACY = 14
# Each means "not currently available". Flickr documents 10 and 105, and also sends 0 and 201.
RETRYABLE_CODES = {0, 10, 105, 201}
INVALID_KEY_CODE = 100
KEY_REQUIREMENT = "Flickr issues new API keys only to Flickr Pro accounts."
_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/(?:licenses|publicdomain)/([a-z-]+)/([\d.]+)")


class _FlickrResponse(ApiResponse):
    stat: str
    code: int = 0
    message: str = ""

    def raise_for_error(self) -> None:
        """Raise `RetryableError` or `NonRetryableError`, depending on `code`, unless `stat` is
        ok.
        """
        if self.stat != "ok":
            error_type = RetryableError if self.code in RETRYABLE_CODES else NonRetryableError
            hint = f". {KEY_REQUIREMENT}" if self.code == INVALID_KEY_CODE else ""
            raise error_type(f"{self.message} (error {self.code}){hint}")


class _FlickrPhoto(BaseModel):
    """A search result. Flickr serialises the same field as either a number or a string."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    owner: str
    ownername: str | None = None
    latitude: FiniteFloat = 0.0
    longitude: FiniteFloat = 0.0
    accuracy: int = MIN_ACCURACY
    dateupload: int = Field(ge=0, lt=2**33)
    datetaken: str | None = None
    datetakengranularity: int | None = 0
    datetakenunknown: int | None = 0
    tags: str = ""
    license: int = 0
    url_m: str = ""


class _ResultPage(BaseModel):
    pages: int = 0
    total: int = 0
    photo: list[_FlickrPhoto] = []


class _SearchResponse(_FlickrResponse):
    photos: _ResultPage = _ResultPage()


class _Licence(BaseModel):
    id: int
    name: str
    url: str = ""


class _LicencesResponse(_FlickrResponse):
    licenses: dict[str, list[_Licence]] = Field(default_factory=dict)


class _SearchPartition(NamedTuple):
    """A bounding box and an inclusive range of upload times, which are immutable."""

    box: BoundingBox
    from_s: int
    until_s: int


def fetch_flickr_photos(client: ApiClient, query: DownloadQuery) -> Iterator[PhotoRecord]:
    """Yield the Flickr photos in the bounding boxes of `query.area`, possibly with duplicates.

    Photos below `MIN_ACCURACY` are counted in `query.skipped`. Raises `DownloadError` if a request
    through `client` fails.
    """
    response = client.request_json(
        _LicencesResponse, _build_method_parameters("flickr.photos.licenses.getInfo")
    )
    licences = {
        licence.id: _get_licence_name(licence) for licence in response.licenses.get("license", [])
    }
    partitions = [
        _SearchPartition(box, MIN_UPLOAD_TIME_S, client.cache.started_s)
        for box in query.area.compute_bounding_boxes()
    ]
    while partitions:
        partition = partitions.pop()
        first_page = _fetch_page(client, query, partition, 1)
        if first_page.total > MAX_RESULTS:
            if (halves := _split_partition(query, partition)) is not None:
                partitions += reversed(halves)
                continue
            query.notes.add(
                f"Flickr returns at most {MAX_RESULTS:,} photos per location and upload time; "
                f"results near {partition.box.south:.4f},{partition.box.west:.4f} are truncated."
            )
        for record in _iterate_records(client, query, partition, first_page):
            if record.accuracy < MIN_ACCURACY:
                query.skipped["geotag accuracy is city or district level"] += 1
            else:
                yield _to_photo_record(record, licences)


def _iterate_records(
    client: ApiClient, query: DownloadQuery, partition: _SearchPartition, page: _ResultPage
) -> Iterator[_FlickrPhoto]:
    for page_number in count(2):
        yield from page.photo
        # Pages beyond `MAX_RESULTS` repeat earlier pages.
        if page_number > min(page.pages, MAX_RESULTS // PAGE_SIZE):
            return
        page = _fetch_page(client, query, partition, page_number)


def _fetch_page(
    client: ApiClient, query: DownloadQuery, partition: _SearchPartition, page_number: int
) -> _ResultPage:
    parameters = _build_method_parameters("flickr.photos.search") | {
        "bbox": partition.box.format_bounds("{west},{south},{east},{north}"),
        "min_upload_date": partition.from_s,
        "max_upload_date": partition.until_s,
        "accuracy": MIN_ACCURACY,
        "media": "photos",
        "sort": "date-posted-asc",
        "extras": "geo,tags,date_taken,date_upload,license,owner_name,url_m",
        "per_page": PAGE_SIZE,
        "page": page_number,
    }
    if query.since:
        parameters["min_taken_date"] = f"{query.since} 00:00:00"
    return client.request_json(_SearchResponse, parameters).photos


def _build_method_parameters(method: str) -> dict[str, object]:
    return {"method": method, "format": "json", "nojsoncallback": 1}


def _split_partition(
    query: DownloadQuery, partition: _SearchPartition
) -> list[_SearchPartition] | None:
    span_s = partition.until_s - partition.from_s
    if span_s <= SPATIAL_SPLIT_SPAN_S and partition.box.longer_side_m > MIN_SPLIT_SIDE_M:
        return [partition._replace(box=half) for half in query.area.split_box(partition.box)]
    if span_s <= 1:
        return None
    # The halves overlap by one second, which is correct for inclusive and exclusive bounds.
    middle_s = partition.from_s + span_s // 2
    return [partition._replace(until_s=middle_s), partition._replace(from_s=middle_s)]


def _get_licence_name(licence: _Licence) -> str:
    """Derive the short name from the URL of `licence`, which is stable across Flickr's renames."""
    if (match := _CREATIVE_COMMONS.search(licence.url)) is None:
        return licence.name
    terms, version = match.groups()
    return {"zero": "CC0", "mark": "Public domain"}.get(terms, f"CC {terms.upper()} {version}")


def _to_photo_record(record: _FlickrPhoto, licences: dict[int, str]) -> PhotoRecord:
    return PhotoRecord(
        user=f"flickr:{record.owner}",
        photo_id=f"flickr:{record.id}",
        latitude=record.latitude,
        longitude=record.longitude,
        taken=_parse_capture_time(record),
        tags=tuple(record.tags.split()),
        url=record.url_m,
        author=record.ownername or record.owner,
        licence=licences.get(record.license, "unknown"),
        page_url=f"https://www.flickr.com/photos/{record.owner}/{record.id}",
        credit=CREDIT,
    )


def _parse_capture_time(record: _FlickrPhoto) -> str:
    try:
        capture_time = datetime.fromisoformat(record.datetaken or "")
    except ValueError:
        return datetime.fromtimestamp(record.dateupload, UTC).date().isoformat()
    # Flickr returns a placeholder time if the date is unknown or has month or year granularity.
    is_imprecise = record.datetakenunknown or record.datetakengranularity
    return capture_time.date().isoformat() if is_imprecise else capture_time.isoformat()
