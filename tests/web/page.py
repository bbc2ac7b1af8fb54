"""Playwright helpers for the map page."""

from playwright.sync_api import expect

expect.set_options(timeout=20_000)

PANTHEON_FRAGMENT = "#city=rome&start=id:pantheon"


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def get_landmark_marker(page, landmark_id):
    return page.locator(f'.landmark[data-id="{landmark_id}"]')


def wait_for_stop_names(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".timeline")).to_be_visible()
    return page.locator(".timeline .stop button").all_text_contents()


def get_stop_names(route):
    return [stop["landmark"]["name"] for stop in route["stops"]]


def capture_routes_call(page, action):
    """Run `action`, and return the bodies of the RecommendRoutes request and response."""
    with page.expect_response("**/RecommendRoutes") as response_info:
        action()
    return response_info.value.request.post_data_json, response_info.value.json()
