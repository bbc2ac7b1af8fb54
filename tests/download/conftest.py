import pytest

from beatenpath.download.pipeline import PHOTOS_FILE_NAME, fetch_city_data
from testkit.fake_download_servers import SEARCH_AREA
from tests.download.fixtures import read_json_lines, services  # noqa: F401


@pytest.fixture
def run_fetch(services, tmp_path):  # noqa: F811
    """A function that downloads from the fake servers and returns the report and photo rows."""

    def run_download(*sources, circle=SEARCH_AREA, **overrides):
        report = fetch_city_data(circle, tmp_path, services.create_settings(*sources, **overrides))
        return report, read_json_lines(tmp_path / PHOTOS_FILE_NAME) if report.photo_counts else []

    return run_download
