"""Browser tests of track file import."""

import gzip
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.api.harness import make_track
from tests.web.browser import open_restricted_page
from tests.web.page import capture_routes_call, get_landmark_marker

pytestmark = pytest.mark.system


def build_gpx(history):
    points = "".join(
        f'<trkpt lat="{fix.location.latitude}" lon="{fix.location.longitude}">'
        f"<time>{datetime.fromtimestamp(fix.time.seconds, UTC):%FT%T}</time></trkpt>"
        for fix in reversed(history.fixes)
    )
    return (
        '<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>'
        f'{points}<trkpt lat="x"/></trkseg></trk></gpx>'
    )


def upload_track(page, content):
    file = {"name": "walk.gpx", "mimeType": "application/gpx+xml", "buffer": content}
    page.locator("#track").set_input_files(file)


def test_dropped_gpx_file_sets_history(browser, base_url):
    # More fixes than FIXES_PER_CALL, with naive timestamps, in a non-UTC browser.
    visited = ["pantheon", "colosseum"] * 6
    with open_restricted_page(browser, base_url, timezone_id="Asia/Tokyo") as page:
        page.goto(base_url)
        get_landmark_marker(page, "pantheon").wait_for()
        files = page.evaluate_handle(
            "text => { const files = new DataTransfer();"
            "files.items.add(new File([text], 'walk.gpx')); return files }",
            build_gpx(make_track(*visited, interval_s=1)),
        )
        request_body, _ = capture_routes_call(
            page, lambda: page.dispatch_event("#map", "drop", {"dataTransfer": files})
        )
        assert [visit["landmarkId"] for visit in request_body["history"]["visits"]] == visited
        assert request_body["history"]["visits"][0]["arriveTime"].startswith("2026-05-01T09:0")
        expect(page.locator("#history-note")).to_contain_text(
            "12 visits in 21,613 points, of which"
        )


def test_track_upload_reports_visit_count_or_error_cause(page, base_url):
    gpx_text = build_gpx(make_track("pantheon"))
    page.goto(base_url)
    get_landmark_marker(page, "pantheon").wait_for()
    for content, expected_text in [
        (b"", "is empty"),
        (gpx_text[:-9].encode(), "damaged or cut short"),
        (b'<gpx><wpt lat="41.9" lon="12.5"/></gpx>', "no point with a time"),
        (gzip.compress(gpx_text.encode())[:-30], "damaged or cut short"),
        (b'<!DOCTYPE gpx [<!ENTITY a "b">]><gpx/>', "entities"),
        (b"latitude,longitude,time\n", "beatenpath match"),
        (gzip.compress(bytes(65 * 2**20), 1), "over the limit"),
        (gpx_text.replace('lat="41', 'lat="45').encode(), "no stay at a landmark of Rome"),
        (gzip.compress(("\n" + gpx_text).encode("utf-16")), "1 visit in 62 points"),
        (b'{"visits": [{"landmarkId": "colosseum"}, {"landmarkId": "gone"}]}', "1 visit."),
        (gpx_text.encode(), "1 visit in 62 points"),
    ]:
        upload_track(page, content)
        expect(page.locator("#history-note")).to_contain_text(expected_text)
    assert sorted(page.locator("#history li").all_text_contents()) == ["Colosseum", "Pantheon"]
