import numpy as np
import pytest

from beatenpath.download.search_area import SearchArea
from beatenpath.download.settings import DataSource
from testkit.fake_download_servers import CONTACT, SEARCH_AREA


def test_geosearch_bisects_box_when_result_is_truncated(services, run_fetch):
    for index in range(1100):
        services.add_commons_file(index % 30 * 3, index // 30 * 3)
    _, photos = run_fetch(DataSource.COMMONS, circle=SearchArea(SEARCH_AREA.centre, 30_000))
    assert len({photo["photo_id"] for photo in photos}) == len(photos) == 1100
    assert not services.throttled
    assert all(CONTACT in request.agent for request in services.requests)


def test_anonymous_fetch_respects_rate_limit_and_reports_unsplittable_box(services, run_fetch):
    for _ in range(510):
        services.add_commons_file(333, 333)
    report, photos = run_fetch(DataSource.COMMONS, contact="")
    assert len(photos) == 500
    assert "at most 500 files" in report.notes.pop()
    assert len(services.requests) > 10
    assert not services.throttled


def test_client_increases_delay_after_slow_response(services, run_fetch):
    services.add_commons_file()
    services.latency_s = 2.0
    run_fetch(DataSource.COMMONS)
    assert np.diff(services.get_request_times_s("commons")).tolist() == [7.0]


def test_categories_are_merged_across_continuation_responses(services, run_fetch):
    names = [f"Tower, side {index}" for index in range(30)]
    for _ in range(50):
        services.add_commons_file(categories=names)
    assert [photo["tags"] for photo in run_fetch(DataSource.COMMONS)[1]] == [names] * 50


def test_user_and_author_are_parsed_from_artist_markup(services, run_fetch):
    services.add_commons_file(Artist='<a href="x"><b>Ada</b>\n &amp; Bo</a>')
    services.add_commons_file(Artist='<a href="https://www.flickr.com/people/12@N03">Cy</a>')
    services.add_commons_file(Artist="Di", Attribution="Di / Studio")
    services.add_commons_file(Artist="", LicenseShortName="", DateTimeOriginal="")
    assert [
        (photo["user"], photo["author"], photo["licence"])
        for photo in run_fetch(DataSource.COMMONS)[1]
    ] == [
        ("commons:Ada & Bo", "Ada & Bo", "CC BY-SA 4.0"),
        ("flickr:12@N03", "Cy", "CC BY-SA 4.0"),
        ("commons:Di", "Di / Studio", "CC BY-SA 4.0"),
        ("commons:Uploader", "", "unknown"),
    ]


@pytest.fixture
def expected_times_by_markup():
    return {
        "2019-08-09 09:21": "2019-08-09T09:21:00",
        '<time datetime="2019-08-09 09:21:44">9 August 2019</time>': "2019-08-09T09:21:44",
        "Taken on&#160;9 August 2019, 09:21": "2019-08-09T09:21:00",
        "9 August 2019 (according to Exif data)": "2019-08-09",
        "2019-08-09": "2019-08-09",
        '20 April 1937<div style="display: none;">date QS:P571,+1937-04-20T00:00:00Z/11</div>': (
            "1937-04-20"
        ),
        # Unparseable values fall back to the upload date.
        "circa 1880": "2021-02-03",
        "2019-00-00": "2021-02-03",
        1998: "2021-02-03",
    }


def test_capture_time_is_parsed_from_free_text(services, run_fetch, expected_times_by_markup):
    for markup in expected_times_by_markup:
        services.add_commons_file(DateTimeOriginal=markup)
    assert [photo["taken"] for photo in run_fetch(DataSource.COMMONS)[1]] == list(
        expected_times_by_markup.values()
    )


def test_non_photo_and_deleted_files_are_skipped_and_counted(services, run_fetch):
    for mime in ("image/svg+xml", "image/jpeg", "image/jpeg"):
        services.add_commons_file(mime=mime)
    services.commons[1]["info"] = None
    report, photos = run_fetch(DataSource.COMMONS)
    assert len(photos) == 1
    assert report.skipped == {"not a photo": 1, "deleted during download": 1}


@pytest.mark.parametrize("stale_count", [1, 200])
def test_geosearch_finds_all_files_when_index_has_stale_pages(services, run_fetch, stale_count):
    for _ in range(stale_count):
        services.add_stale_commons_file()
    for index in range(900):
        services.add_commons_file(index % 30 * 20 - 300, index // 30 * 20 - 300)
    report, photos = run_fetch(DataSource.COMMONS)
    assert (len(photos), report.notes) == (900, set())


def test_unsplittable_box_is_reported_when_index_has_stale_pages(services, run_fetch):
    services.add_stale_commons_file(333, 333)
    for _ in range(510):
        services.add_commons_file(333, 333)
    report, photos = run_fetch(DataSource.COMMONS)
    assert (len(photos), len(report.notes)) == (499, 1)


@pytest.mark.parametrize("mime", ["application/pdf", "video/webm"])
@pytest.mark.parametrize("unscalable_count", [1, 30])
def test_batch_keeps_its_photos_when_other_files_are_unscalable(
    services, run_fetch, mime, unscalable_count
):
    for index in range(20):
        services.add_commons_file(index)
    for _ in range(unscalable_count):
        services.add_unscalable_commons_file(mime)
    report, photos = run_fetch(DataSource.COMMONS)
    assert [bool(photo["url"]) for photo in photos] == [True] * 20
    assert report.skipped == {"not a photo": unscalable_count}
    assert len(services.requests) <= 5


def test_unscalable_photo_is_kept_without_url(services, run_fetch):
    services.add_unscalable_commons_file("image/jpeg")
    for _ in range(9):
        services.add_commons_file()
    photos = run_fetch(DataSource.COMMONS)[1]
    assert [bool(photo["url"]) for photo in photos] == [False] + [True] * 9
    assert all(photo["tags"] == ["Pisa"] for photo in photos)


@pytest.mark.parametrize("mime", ["video/webm", "application/ogg", "video/mpeg"])
def test_video_with_thumbnail_is_skipped(services, run_fetch, mime):
    services.add_commons_file(mime=mime)
    services.add_commons_file()
    assert [photo["photo_id"] for photo in run_fetch(DataSource.COMMONS)[1]] == ["commons:2"]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('Unknown author<span style="display: none;">Unknown author</span>', "Unknown author"),
        ("<div style='color:red;DISPLAY:none'><div>x</div>y<br></div>Ada", "Ada"),
        ("<style>.credit{color:red}</style>Ada<!-- a > b --><span hidden>x</span>", "Ada"),
        ('<img style="display:none" alt="a > b">Ada', "Ada"),
        ("<ul><li>Ada</li><li>Bo</li></ul>Cy<br/>D<b>i</b>", "Ada Bo Cy Di"),
        ("AT&T", "AT&T"),
    ],
)
def test_author_contains_only_visible_text(services, run_fetch, markup, expected):
    services.add_commons_file(Artist=markup)
    assert run_fetch(DataSource.COMMONS)[1][0]["author"] == expected
