import gzip
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest

from beatenpath.download.http_client import MAX_ATTEMPTS, DownloadError
from beatenpath.download.settings import DataSource
from testkit.fake_download_servers import DISCONNECT, FakeResponse

MAXLAG_ERROR = {
    "error": {"code": "maxlag", "info": "Waiting for a database server: 9 seconds lagged."}
}
TRANSIENT_FAULTS = {
    "429": (DataSource.COMMONS, FakeResponse(status=429, headers={"Retry-After": "90"}), 90),
    "lag": (DataSource.COMMONS, FakeResponse(MAXLAG_ERROR, headers={"Retry-After": "9"}), 9),
    "503": (DataSource.COMMONS, FakeResponse(status=503, headers={"Retry-After": "soon"}), 5),
    "disconnect": (DataSource.FLICKR, DISCONNECT, 5),
    "html": (DataSource.FLICKR, FakeResponse(b"<html>Hiccups</html>"), 5),
    "truncated": (DataSource.FLICKR, FakeResponse(b"{", headers={"Content-Encoding": "gzip"}), 5),
    "search down": (
        DataSource.FLICKR,
        FakeResponse({"stat": "fail", "code": 10, "message": "Sorry"}),
        5,
    ),
    "no slot": (DataSource.OSM, FakeResponse(status=429), 30),
    "overloaded": (DataSource.OSM, FakeResponse(status=504), 30),
    "remark": (
        DataSource.OSM,
        FakeResponse({"elements": [], "remark": "runtime error: open64: 0"}),
        30,
    ),
}


@pytest.fixture(autouse=True)
def minimal_source_data(services):
    services.add_flickr_photo()
    services.add_commons_file()
    services.add_osm_element({"name": "Museum", "tourism": "museum"})


@pytest.mark.parametrize(
    ("source", "fault", "expected_delay_s"), TRANSIENT_FAULTS.values(), ids=TRANSIENT_FAULTS
)
def test_client_retries_after_transient_fault(services, run_fetch, source, fault, expected_delay_s):
    services.faults[source] = [fault]
    report, photos = run_fetch(source)
    assert report.poi_count + len(photos) == 1
    assert services.get_request_times_s(source)[1] == expected_delay_s


def test_client_parses_retry_after_as_http_date(services, run_fetch):
    retry_date = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    services.faults["commons"] = [FakeResponse(status=429, headers={"Retry-After": retry_date})]
    run_fetch(DataSource.COMMONS)
    assert services.get_request_times_s("commons")[1] == pytest.approx(1800, abs=120)


def test_client_backs_off_exponentially_until_max_attempts(services, run_fetch):
    services.faults["commons"] = [FakeResponse(status=500)] * MAX_ATTEMPTS
    with pytest.raises(DownloadError, match=r"Commons.*HTTP 500.*resume"):
        run_fetch(DataSource.COMMONS)
    assert np.diff(services.get_request_times_s("commons")).tolist() == [5, 10, 20, 40, 80]


@pytest.mark.parametrize(
    "fault",
    [
        FakeResponse(status=403),
        FakeResponse(status=302, headers={"Location": "/commons"}),
        FakeResponse(status=429, headers={"Retry-After": "86400"}),
    ],
)
def test_client_does_not_retry_permanent_failure(services, run_fetch, fault):
    services.faults["commons"] = [fault]
    with pytest.raises(DownloadError, match=str(fault.status)):
        run_fetch(DataSource.COMMONS)
    assert len(services.requests) == 1


def test_thumbnail_is_skipped_when_decompressed_size_exceeds_limit(services, run_fetch):
    compressed = gzip.compress(bytes(6 * 2**20))
    services.faults["pictures"] = [FakeResponse(compressed, headers={"Content-Encoding": "gzip"})]
    assert run_fetch(DataSource.COMMONS, thumbnail_count=1)[0].skipped == {
        "thumbnail missing or unreadable": 1
    }
