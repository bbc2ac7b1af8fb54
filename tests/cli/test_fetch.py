# ruff: noqa: F811
import numpy as np
import pytest
from typer.testing import CliRunner

from beatenpath.download import flickr, wikimedia_commons
from beatenpath.errors import InputError
from beatenpath.reading.osm_tags import OSM_CREDIT
from beatenpath.store.model_store import ModelStore
from beatenpath_services.cli.commands import app
from testkit.fake_download_servers import FLICKR_API_KEY
from tests.download.fixtures import services  # noqa: F401


@pytest.fixture
def run_fetch(services, tmp_path):
    paths = {"flickr": "flickr", "commons": "commons", "overpass": "osm", "wikidata": "wikidata"}
    urls = [f"--{name}-url={services.url}/{path}" for name, path in paths.items()]

    def run_command(*arguments, key=FLICKR_API_KEY):
        default_arguments = ["--at", "43.72,10.40", "--radius", "2km", "--output", str(tmp_path)]
        environment = {"FLICKR_API_KEY": key, "BEATENPATH_CONTACT": None}
        return CliRunner().invoke(
            app, ["fetch", *urls, *default_arguments, *arguments], env=environment
        )

    return run_command


def test_fetch_output_trains_city_with_names_images_and_credits(services, run_fetch, tmp_path):
    rng = np.random.default_rng(0)
    for index, east_m in enumerate((0, 400, 800)):
        tags = {"name": f"Museo {index}", "name:en": f"Museum {index}", "tourism": "museum"}
        services.add_osm_element(tags | {"opening_hours": "09:00-18:00"}, 0, east_m)
        for _ in range(40):
            offset_m = rng.normal([0, east_m], 8)
            services.add_flickr_photo(*offset_m, datetaken=f"2020-06-01 1{index}:00:00", license=0)
        for _ in range(10):
            services.add_commons_file(*rng.normal([0, east_m], 8), DateTimeOriginal="2019-08-09")
    fetch_result = run_fetch()
    assert "120 from Flickr, 30 from Wikimedia Commons" in fetch_result.stdout
    assert FLICKR_API_KEY not in fetch_result.output

    train_arguments = (
        fetch_result.stdout.partition("Next: beatenpath ")[2].replace(" ID", " pisa").split()
    )
    train_result = CliRunner().invoke(app, [*train_arguments, "--store", str(tmp_path / "store")])
    assert train_result.exit_code == 0, train_result.exception
    city = ModelStore(tmp_path / "store").load("pisa").city
    assert set(city.credits) == {flickr.CREDIT, wikimedia_commons.CREDIT, OSM_CREDIT}
    assert (city.summary.rows_used, len(city.landmarks)) == (150, 3)
    museum = city.landmarks[city.landmarks.index_by_id["node/1"]]
    assert (museum.name, museum.names_by_language) == ("Museo 0", {"en": "Museum 0"})
    assert (museum.opening_hours, museum.categories[0]) == ("09:00-18:00", "museum")
    assert museum.picture.licence == "CC BY-SA 4.0"


@pytest.mark.parametrize("arguments", [(), ("--source", "osm")])
def test_printed_command_trains_city_without_key_or_photos(
    services, run_fetch, tmp_path, arguments
):
    for index in (1, 2):
        tags = {"name": f"Museo {index}", "tourism": "museum", "wikidata": f"Q{index}"}
        services.add_osm_element(tags, 0, 400 * index, kind="way")
        hosts = [f"{'a' * length}.wikipedia.org" for length in range(1, 30 * index - 28)]
        services.add_wikidata_item(f"Q{index}", hosts, description="art museum")
    command = run_fetch(*arguments, key=None).stdout.partition("Next: beatenpath ")[2]
    train_arguments = command.replace(" ID", " pisa").split()
    result = CliRunner().invoke(app, [*train_arguments, "--store", str(tmp_path / "store")])
    assert result.exit_code == 0, result.exception
    first, second = ModelStore(tmp_path / "store").load("pisa").city.landmarks
    assert (first.id, first.description, len(first.outline)) == ("way/2", "art museum", 1)
    assert first.importance > second.importance


def test_fetch_skips_flickr_with_warning_when_api_key_is_unset(services, run_fetch):
    services.add_commons_file()
    result = run_fetch(key=None)
    assert result.exit_code == 0
    assert "FLICKR_API_KEY" in result.stderr
    assert services.get_request_times_s("flickr") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--radius", "3"], "--radius"),
        (["--radius", "900km"], "900000 m"),
        (["--at", "43,72 10,40"], "--at"),
        (["--at", "95,0"], "95,0"),
        (["--source", "flickr"], "FLICKR_API_KEY"),
        (["--source", "osm", "--thumbnails", "5"], "--thumbnails"),
        (["--contact", "me@example.org\r\nX: y"], "--contact"),
    ],
)
def test_fetch_rejects_invalid_options_before_any_request(services, run_fetch, arguments, message):
    result = run_fetch(*arguments, key=None)
    is_input_error = isinstance(result.exception, InputError)
    assert message in (str(result.exception) if is_input_error else result.stderr)
    assert services.requests == []
