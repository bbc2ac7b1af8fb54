"""Generate docs/map.png from the demo city: `python -m scripts.map_screenshot`.

Requires chromium on PATH. Map tiles are disabled.
"""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from beatenpath_services.cli.demo import publish_demo_city
from beatenpath_services.launcher import run_services
from beatenpath_services.runtime.logs import configure_logging
from beatenpath_services.settings import Settings
from tests.web.browser import open_restricted_page, run_chromium

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "docs" / "map.png"
VIEWPORT = {"width": 1440, "height": 960}
VISITED_IDS = ("ara-pacis", "circus-maximus")
URL_FRAGMENT = "#city=rome&minutes=150&start=id:castel-sant-angelo&must=trevi-fountain"


def take_screenshot(url: str) -> bytes:
    with run_chromium() as browser, open_restricted_page(browser, url, viewport=VIEWPORT) as page:
        page.goto(url)
        page.get_by_role("button", name="Click landmarks").click()
        for landmark_id in VISITED_IDS:
            page.locator(f'[data-id="{landmark_id}"]').click()
        page.get_by_role("button", name="Done").click()
        page.goto(url + URL_FRAGMENT)
        page.locator('#results[aria-busy="false"] .start', has_text="Castel").wait_for()
        page.mouse.move(0, 0)
        return page.screenshot(animations="disabled")


def main() -> None:
    configure_logging("warning")
    with TemporaryDirectory() as store:
        publish_demo_city(store)
        with run_services(Settings(store=store, port=0, web_port=0, tile_url=None)) as server:
            screenshot = Image.open(io.BytesIO(take_screenshot(server.web_url))).convert("RGB")
    screenshot.quantize(256, Image.Quantize.FASTOCTREE).save(OUTPUT_PATH, optimize=True)


if __name__ == "__main__":
    main()
