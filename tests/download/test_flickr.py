import logging
from datetime import date

import pytest

from beatenpath.download.flickr import CREDIT
from beatenpath.download.http_client import DownloadError
from beatenpath.download.search_area import SearchArea
from beatenpath.download.settings import DataSource
from beatenpath.errors import InputError
from beatenpath.geo import Location
from testkit.fake_download_servers import FLICKR_API_KEY, UPLOAD_TIME_S, FakeResponse


def test_photo_record_contains_url_author_and_licence(services, run_fetch):
    services.add_flickr_photo()
    assert run_fetch(DataSource.FLICKR)[1] == [
        {
            "user": "flickr:1@N00",
            "photo_id": "flickr:1",
            "latitude": 43.72,
            "longitude": pytest.approx(10.4),
            "taken": "2020-06-01T10:30:00",
            "tags": ["pisa", "tower"],
            "url": f"{services.url}/pictures/1.jpg",
            "author": "Owner 1",
            "licence": "CC BY 2.0",
            "page_url": "https://www.flickr.com/photos/1@N00/1",
            "credit": CREDIT,
        }
    ]


@pytest.mark.parametrize("overrides", [{}, {"dateupload": UPLOAD_TIME_S}], ids=["time", "area"])
def test_search_returns_each_photo_once_when_total_exceeds_limit(services, run_fetch, overrides):
    for index in range(4300):
        services.add_flickr_photo(index % 100 * 9, index // 100 * 9, **overrides)
    _, photos = run_fetch(DataSource.FLICKR)
    assert sorted(int(photo["photo_id"][7:]) for photo in photos) == list(range(1, 4301))
    assert not services.throttled


@pytest.mark.system
def test_search_reports_truncation_when_partition_is_unsplittable(services, run_fetch):
    for _ in range(4010):
        services.add_flickr_photo(300, 300, dateupload=UPLOAD_TIME_S)
    report, photos = run_fetch(DataSource.FLICKR)
    assert len(photos) == 4000
    assert "at most 4,000 photos" in report.notes.pop()


def test_capture_time_is_date_only_when_imprecise_or_invalid(services, run_fetch):
    services.add_flickr_photo(datetakenunknown="1")
    services.add_flickr_photo(datetakengranularity="4")
    services.add_flickr_photo(datetaken="0000-00-00 00:00:00", dateupload=UPLOAD_TIME_S)
    taken = [photo["taken"] for photo in run_fetch(DataSource.FLICKR)[1]]
    assert taken == ["2020-06-01", "2020-06-01", "2020-09-13"]


def test_search_filters_photos_by_area_date_and_accuracy(services, run_fetch):
    services.add_flickr_photo(1900, 1900)
    services.add_flickr_photo(datetaken="2011-01-01 10:00:00")
    services.add_flickr_photo(accuracy=11)
    services.add_flickr_photo(1900, 0)
    _, photos = run_fetch(DataSource.FLICKR, since=date(2015, 1, 1))
    assert [photo["photo_id"] for photo in photos] == ["flickr:4"]


def test_search_covers_area_across_antimeridian(services, run_fetch):
    taveuni = Location(-16.8, 179.999)
    for east_m in (-900, 900):
        services.add_flickr_photo(0, east_m, taveuni)
    assert len(run_fetch(DataSource.FLICKR, circle=SearchArea(taveuni, 1000))[1]) == 2


def test_invalid_api_key_is_not_retried(services, run_fetch):
    with pytest.raises(DownloadError, match="Invalid API Key"):
        run_fetch(DataSource.FLICKR, flickr_key="wrong")
    assert len(services.requests) == 1


def test_api_key_is_absent_from_urls_logs_files_and_errors(services, run_fetch, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    echo = FakeResponse(
        {"stat": "fail", "code": 18, "message": f"\x1b[2JIllogical: api_key={FLICKR_API_KEY}"}
    )
    services.faults["flickr"] = [None, FakeResponse(status=503), echo]
    with pytest.raises(DownloadError, match="Illogical") as exc_info:
        run_fetch(DataSource.FLICKR)
    outputs = [str(exc_info.value), caplog.text, repr(services.create_settings())]
    assert FLICKR_API_KEY not in "".join(
        outputs + [request.target for request in services.requests]
    )
    assert "\x1b" not in str(exc_info.value)
    assert all(FLICKR_API_KEY.encode() not in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("code", [0, 10, 105, 201])
def test_search_is_retried_after_transient_error_code(services, run_fetch, code):
    services.add_flickr_photo()
    message = "Sorry, the Flickr API service is not currently available."
    services.faults["flickr"] = [
        None,
        FakeResponse({"stat": "fail", "code": code, "message": message}),
    ]
    assert len(run_fetch(DataSource.FLICKR)[1]) == 1
    assert len(services.requests) == 3


@pytest.mark.parametrize(("key", "error_type"), [("", InputError), ("expired", DownloadError)])
def test_error_names_flickr_pro_when_key_is_missing_or_invalid(run_fetch, key, error_type):
    with pytest.raises(error_type, match="Flickr Pro"):
        run_fetch(DataSource.FLICKR, flickr_key=key)


def test_search_excludes_videos(services, run_fetch):
    services.add_flickr_photo(media="video")
    services.add_flickr_photo()
    assert [photo["photo_id"] for photo in run_fetch(DataSource.FLICKR)[1]] == ["flickr:2"]
