import re
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from beatenpath.download import response_cache
from beatenpath.download.http_client import MAX_ATTEMPTS, DownloadError
from beatenpath.download.pipeline import PHOTOS_FILE_NAME, PLACES_FILE_NAME, fetch_city_data
from beatenpath.download.settings import DataSource
from beatenpath.errors import InputError
from testkit.fake_download_servers import SEARCH_AREA, FakeResponse


def test_fetch_resumes_without_repeating_requests_after_failure(services, run_fetch, tmp_path):
    for index in range(600):
        services.add_flickr_photo(index)
    services.add_commons_file()
    services.add_osm_element({"name": "Museum", "tourism": "museum"})
    services.faults["flickr"] = [None, None, None, *[FakeResponse(status=503)] * MAX_ATTEMPTS]
    with pytest.raises(DownloadError):
        run_fetch()
    assert {path.name for path in tmp_path.iterdir()} == {
        PLACES_FILE_NAME,
        response_cache.CACHE_FILE_NAME,
    }

    services.requests.clear()
    assert len(run_fetch()[1]) == 601
    requests = [(request.service, request.form.get("page")) for request in services.requests]
    assert requests == [("flickr", "3"), ("commons", None), ("commons", None)]


def test_response_cache_expires_after_ttl(services, run_fetch, monkeypatch):
    services.add_flickr_photo()
    run_fetch(DataSource.FLICKR)
    services.add_flickr_photo()
    assert len(run_fetch(DataSource.FLICKR)[1]) == 1
    tomorrow_s = time.time() + response_cache.CACHE_TTL_S + 1
    monkeypatch.setattr(response_cache.time, "time", lambda: tomorrow_s)
    assert len(run_fetch(DataSource.FLICKR)[1]) == 2


@pytest.mark.parametrize("name", [PLACES_FILE_NAME, PHOTOS_FILE_NAME])
def test_fetch_does_not_overwrite_modified_file(services, run_fetch, tmp_path, name):
    services.add_commons_file()
    services.add_osm_element({"name": "Museum", "tourism": "museum"})
    run_fetch()
    (tmp_path / name).write_text("manual edit")
    with pytest.raises(InputError, match=name):
        run_fetch()
    assert (tmp_path / name).read_text() == "manual edit"


def test_fetch_fails_when_output_directory_is_locked(run_fetch, tmp_path):
    with (
        response_cache.open_response_cache(tmp_path),
        pytest.raises(InputError, match=re.escape(str(tmp_path))),
    ):
        run_fetch()


@pytest.mark.parametrize("sources", [(), (DataSource.OSM,)])
def test_fetch_fails_when_area_has_no_data(run_fetch, tmp_path, sources):
    with pytest.raises(DownloadError, match="LAT,LON"):
        run_fetch(*sources)
    assert [path.name for path in tmp_path.iterdir()] == [response_cache.CACHE_FILE_NAME]


ARBITRARY_VALUES = st.none() | st.text() | st.integers() | st.floats() | st.lists(st.integers())


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), value=ARBITRARY_VALUES, markup=st.text("<>&#;/ a1:-"))
def test_fetch_returns_photos_or_schema_error_for_arbitrary_record(
    services, tmp_path_factory, data, value, markup
):
    services.flickr, services.commons = [], []
    services.add_flickr_photo()
    services.add_commons_file(Artist=markup, DateTimeOriginal=value)
    record = services.flickr[0] | {"datetaken": ""}
    record[data.draw(st.sampled_from(sorted(record)))] = value
    page = FakeResponse({"stat": "ok", "photos": {"photo": [record]}})
    services.faults["flickr"] = [None, *[page] * MAX_ATTEMPTS]
    download_settings = services.create_settings(DataSource.FLICKR, DataSource.COMMONS)
    try:
        outcome = fetch_city_data(
            SEARCH_AREA, tmp_path_factory.mktemp("any"), download_settings
        ).photo_counts
    except DownloadError as error:
        outcome = str(error)
    assert "Wikimedia Commons" in outcome or "API schema" in outcome
