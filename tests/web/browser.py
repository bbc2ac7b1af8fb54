"""Headless Chromium with network access restricted to the given loopback servers."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DESKTOP_OPTIONS = {"viewport": {"width": 1440, "height": 900}}
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}


@contextmanager
def run_chromium():
    executable_path = shutil.which("chromium")
    assert executable_path, "The chromium executable was not found on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def open_restricted_page(browser, *allowed_urls, **options):
    """Yield a page. On exit, fail on a script error, CSP violation or request outside
    `allowed_urls`.
    """
    errors = []

    def filter_request(route):
        if route.request.url.startswith(allowed_urls):
            route.continue_()
        else:
            errors.append(f"requested {route.request.url}")
            route.abort()

    def record_csp_violation(message):
        # Chromium adds inline styles to its XML parse error report, which is never rendered.
        is_xml_report = message.location["url"].endswith("gpx.js") and "style" in message.text
        if "Content Security Policy" in message.text and not is_xml_report:
            errors.append(message.text)

    with browser.new_context(locale="en-GB", **(DESKTOP_OPTIONS | options)) as context:
        context.route("**", filter_request)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", record_csp_violation)
        yield page
    assert not errors, errors
