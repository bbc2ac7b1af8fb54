import sys

import pytest
from PIL import ExifTags, Image

from beatenpath.download.pipeline import THUMBNAIL_CREDITS_FILE_NAME, THUMBNAILS_DIRECTORY_NAME
from beatenpath.download.search_area import SearchArea
from beatenpath.download.settings import DataSource
from beatenpath.geo import Location
from beatenpath.optional_dependencies import MissingExtraError
from beatenpath.reading.formats.exif import read_exif
from testkit.fake_download_servers import FakeResponse
from tests.download.fixtures import read_json_lines


def test_only_openly_licensed_thumbnails_are_saved_with_exif(services, run_fetch, tmp_path):
    lima = Location(-12.0459, -77.0305)
    for licence in (0, 2, 4, 9):
        services.add_flickr_photo(centre=lima, license=licence, ownername="Zoë")
    run_fetch(DataSource.FLICKR, circle=SearchArea(lima, 500), thumbnail_count=10)
    credits = {
        row["file"]: row["licence"]
        for row in read_json_lines(tmp_path / THUMBNAIL_CREDITS_FILE_NAME)
    }
    assert credits == {"flickr-3.jpg": "CC BY 2.0", "flickr-4.jpg": "CC0"}
    assert {path.name for path in (tmp_path / THUMBNAILS_DIRECTORY_NAME).iterdir()} == set(credits)
    path = tmp_path / THUMBNAILS_DIRECTORY_NAME / "flickr-3.jpg"
    assert read_exif(path).location == pytest.approx(lima, abs=1e-6)
    with Image.open(path) as image:
        assert image.getexif()[ExifTags.Base.Copyright].startswith("CC BY 2.0, https://")


def test_thumbnail_selection_interleaves_users(services, run_fetch, tmp_path):
    for owner in ["busy"] * 30 + ["second", "third"]:
        services.add_flickr_photo(owner=owner)
    run_fetch(DataSource.FLICKR, thumbnail_count=3)
    assert (
        len({row["user"] for row in read_json_lines(tmp_path / THUMBNAIL_CREDITS_FILE_NAME)}) == 3
    )


def test_existing_thumbnails_are_reused_when_count_increases(services, run_fetch):
    for _ in range(5):
        services.add_commons_file()
    run_fetch(DataSource.COMMONS, thumbnail_count=2)
    services.requests.clear()
    assert run_fetch(DataSource.COMMONS, thumbnail_count=5)[0].thumbnail_count == 5
    assert [request.service for request in services.requests] == ["pictures"] * 3


def test_missing_and_corrupt_thumbnails_are_replaced_by_next_candidates(services, run_fetch):
    for _ in range(4):
        services.add_commons_file()
    services.faults["pictures"] = [FakeResponse(status=404), FakeResponse(b"not a picture")]
    report, _ = run_fetch(DataSource.COMMONS, thumbnail_count=2)
    assert (report.thumbnail_count, report.skipped) == (2, {"thumbnail missing or unreadable": 2})


def test_thumbnail_fetch_fails_before_any_request_without_pillow(services, run_fetch, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    monkeypatch.delitem(sys.modules, "beatenpath.download.thumbnails", raising=False)
    services.add_commons_file()
    with pytest.raises(MissingExtraError):
        run_fetch(DataSource.COMMONS, thumbnail_count=1)
    assert services.requests == []
    assert len(run_fetch(DataSource.COMMONS)[1]) == 1


def test_thumbnail_on_untrusted_host_is_not_requested(services, run_fetch):
    # The same fake server under another host name, so a request would be recorded.
    services.add_flickr_photo(
        url_m=services.url.replace("127.0.0.1", "localhost") + "/pictures/1.jpg"
    )
    report, _ = run_fetch(DataSource.FLICKR, thumbnail_count=1)
    assert report.skipped == {"thumbnail URL has an untrusted host": 1}
    assert services.get_request_times_s("pictures") == []
