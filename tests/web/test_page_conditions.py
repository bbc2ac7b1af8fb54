"""Browser tests of errors, sign-in, markup in data, small viewports and large cities."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gpxpy
import pytest
from playwright.sync_api import expect

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Settings
from tests.cities import train_synthetic_city
from tests.waiting import wait_until
from tests.web.browser import PHONE_OPTIONS, open_restricted_page
from tests.web.clients import HTML_INJECTION, run_http_gateway
from tests.web.page import (
    PANTHEON_FRAGMENT,
    capture_routes_call,
    click_button,
    get_landmark_marker,
    get_stop_names,
    wait_for_stop_names,
)

pytestmark = pytest.mark.system

PICTURE_URL = "https://127.0.0.1/picture.svg"
SQUARE_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'


def test_invalid_fragment_fields_fall_back_to_defaults(page, base_url):
    fragment = PANTHEON_FRAGMENT + "&minutes=-5&pace=%ZZ&end=99,999&leave=2026-13-45T99:00&route=9"
    request_body, response = capture_routes_call(page, lambda: page.goto(base_url + fragment))
    assert (request_body["budget"], request_body["pace"], request_body["end"]) == (
        "10800s",
        "PACE_NORMAL",
        None,
    )
    assert wait_for_stop_names(page) == get_stop_names(response["routes"][0])


def test_error_notices_offer_recovery_actions(page, base_url):
    page.goto(base_url + "#city=atlantis")
    click_button(page, "Open Rome")
    click_button(page, f"Start at {page.locator('#results .primary').inner_text()[9:]}")
    wait_for_stop_names(page)
    page.goto(base_url + PANTHEON_FRAGMENT + "&minutes=30&must=vatican-museums")
    expect(page.get_by_role("alert")).to_contain_text("No route fits")
    page.get_by_role("button", name="Allow").click()
    assert "Vatican Museums" in wait_for_stop_names(page)
    page.goto(base_url + "#city=rome&start=60.4,5.3")
    click_button(page, "Go to <b>Town</b>")
    assert wait_for_stop_names(page)
    page.goto(base_url + PANTHEON_FRAGMENT + "&must=gone")
    click_button(page, "Start afresh")

    intercepted_routes = []
    page.route("**/RecommendRoutes", lambda route: intercepted_routes.append(route), times=1)
    with page.expect_request("**/RecommendRoutes"):
        page.get_by_role("button", name="Start at").click()
    expect(page.locator("#results .skeleton").first).to_be_visible()
    intercepted_routes[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    click_button(page, "Try again")
    assert wait_for_stop_names(page)


def test_page_suggests_train_command_when_store_is_empty(browser, backend):
    with (
        run_http_gateway(backend.addresses) as client,
        open_restricted_page(browser, client.url) as page,
    ):
        page.goto(client.url)
        expect(page.locator("#status-overlay")).to_contain_text("beatenpath train")


def test_sign_in_dialog_prompts_for_configured_credential_type(browser, server_handle, provider):
    keys = {"service_keys": {"backend": {"sha256": hashlib.sha256(b"secret").hexdigest()}}}
    for settings, name, secret in [
        (provider.settings, "Access token", provider.issue_token()),
        (keys, "Service key", "secret"),
    ]:
        with (
            run_http_gateway(server_handle.addresses, **settings) as client,
            open_restricted_page(browser, client.url) as page,
        ):
            page.goto(client.url + PANTHEON_FRAGMENT)
            for entered_secret, expected_text in (
                ("wrong", "only callers that it knows"),
                (secret, "not valid"),
            ):
                expect(page.get_by_role("dialog")).to_contain_text(expected_text)
                page.get_by_label(name).fill(entered_secret)
                click_button(page, "Continue")
            assert wait_for_stop_names(page)


def test_markup_in_names_is_escaped_in_page_and_gpx(page, base_url):
    page.route(
        PICTURE_URL, lambda route: route.fulfill(body=SQUARE_SVG, content_type="image/svg+xml")
    )
    page.goto(base_url + "#city=town&start=id:p0&must=p1&like=<img+id=injected>")
    assert all(name.startswith(HTML_INJECTION) for name in wait_for_stop_names(page))
    page.locator(".timeline .stop button").first.click()
    expect(page.locator(".card h2")).to_contain_text(HTML_INJECTION)
    expect(page.locator(".card img")).to_have_js_property("naturalWidth", 9)
    expect(page.locator(".card figcaption")).to_have_text(f"{HTML_INJECTION}, CC0")
    assert page.locator(".card figcaption a").get_attribute("href") is None
    assert page.locator("#injected, header b").count() == 0
    with page.expect_download() as download:
        click_button(page, "Download GPX")
    gpx = gpxpy.parse(download.value.path().read_text())
    assert f"{HTML_INJECTION} p1" in [point.name for point in gpx.waypoints]
    assert gpx.description == HTML_INJECTION
    click_button(page, "City data")
    get_landmark_marker(page, "p1").hover()
    expect(page.locator(".leaflet-tooltip")).to_contain_text(HTML_INJECTION)
    expect(page.locator("#city-data")).to_contain_text(HTML_INJECTION)
    assert page.locator("#injected").count() == 0


@pytest.mark.parametrize("size", [(320, 568), (390, 780), (780, 390)])
def test_tap_opens_routes_tab_without_overflow_on_phone(browser, base_url, size):
    viewport = {"viewport": dict(zip(("width", "height"), size, strict=True))}
    with open_restricted_page(browser, base_url, **PHONE_OPTIONS | viewport) as page:
        page.goto(base_url)
        get_landmark_marker(page, "pantheon").wait_for()
        page.locator("#map").tap(position={"x": 12, "y": 120})
        assert wait_for_stop_names(page)
        for tab in ("Routes", "Plan", "City data"):
            click_button(page, tab)
            expect(page.locator("#map")).to_be_in_viewport(ratio=0.99)
            assert page.evaluate(
                "[...document.querySelectorAll('body, .panel')]"
                ".every(element => element.scrollWidth <= element.clientWidth)"
            )


@pytest.mark.parametrize("status", [200, 503])
def test_page_uses_configured_tiles_and_tolerates_tile_errors(browser, server_handle, status):
    referrers = []

    class TileHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            referrers.append(self.headers["referer"])
            self.send_response(status)
            self.send_header("content-type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(SQUARE_SVG if status == 200 else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), TileHandler) as tile_server:
        threading.Thread(target=tile_server.serve_forever, args=(0.01,), daemon=True).start()
        tile_base_url = f"http://127.0.0.1:{tile_server.server_port}/"
        settings = {"tile_url": tile_base_url + "{z}/{x}/{y}.svg", "tile_credit": HTML_INJECTION}
        with (
            run_http_gateway(server_handle.addresses, **settings) as client,
            open_restricted_page(browser, client.url, tile_base_url) as page,
        ):
            page.goto(client.url + PANTHEON_FRAGMENT)
            assert wait_for_stop_names(page)
            expect(page.locator(".leaflet-control-attribution")).to_have_text(HTML_INJECTION)
            background_paths = expect(page.locator("path.background"))
            background_paths.to_have_count(
                0
            ) if status == 200 else background_paths.not_to_have_count(0)
            wait_until(lambda: referrers)
            assert set(referrers) == {client.url}
        tile_server.shutdown()


def test_large_city_loads_and_draws_only_visible_landmarks(browser, tmp_path):
    city = train_synthetic_city(landmarks=2500, people=1500)
    publish(ModelStore(tmp_path), city)
    least_visited = city.landmarks[-1]
    settings = Settings(store=str(tmp_path), port=0, grace_s=0, tile_url=None)
    with run_services(settings) as handle, open_restricted_page(browser, handle.web_url) as page:
        page.goto(handle.web_url)
        expect(page.locator(".landmark")).to_have_count(350)
        latitude, longitude = least_visited.location
        page.goto(f"{handle.web_url}#city=town&start={latitude},{longitude}&minutes=60")
        assert wait_for_stop_names(page)
        expect(
            get_landmark_marker(page, least_visited.id).or_(
                page.get_by_title(least_visited.name, exact=True)
            )
        ).to_be_attached()
