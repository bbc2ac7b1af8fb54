import pytest

from beatenpath.download.http_client import DownloadError
from beatenpath.download.overpass import MIN_SPLIT_SIDE_M
from beatenpath.download.pipeline import PLACES_FILE_NAME
from beatenpath.download.settings import DataSource
from beatenpath.reading.osm_kinds import OSM_KINDS
from beatenpath.reading.osm_tags import OSM_CREDIT
from beatenpath.reading.places_reader import read_places


def test_places_file_round_trips_opening_hours_names_and_credit(services, run_fetch, tmp_path):
    tags = {
        "name": "Museo dell'Opera",
        "name:de": "Dommuseum",
        "name:zh-Hans": "大教堂博物馆",
        "name:etymology": "not a language",
        "tourism": "museum",
        "historic": "palace",
        "opening_hours": "Tu-Su 09:00-19:00; Mo off",
    }
    services.add_osm_element(tags, kind="way")
    services.add_osm_element(
        {"name": "Villa", "historic": "manor", "access": "private"}, 500, kind="way"
    )
    run_fetch(DataSource.OSM)
    museum, villa = read_places(tmp_path / PLACES_FILE_NAME)
    assert (museum.id, museum.name, museum.credit) == ("way/1", "Museo dell'Opera", OSM_CREDIT)
    assert museum.location == pytest.approx((43.72, 10.40))
    assert (museum.osm_tags, len(museum.outline[0])) == (tags, 5)
    assert museum.categories == ("museum", "historic")
    assert museum.opening_hours == "Tu-Su 09:00-19:00; Mo off"
    assert {language.lower() for language in museum.names_by_language} == {"de", "zh-hans"}
    assert (museum.barred, villa.barred) == (False, True)


def test_fetch_excludes_non_notable_unnamed_and_distant_elements(services, run_fetch, tmp_path):
    services.add_osm_element(
        {"name": "Palazzo", "building": "yes", "heritage": "2"}, kind="relation"
    )
    services.add_osm_element({"name": "A plaque", "historic": "memorial"})
    services.add_osm_element({"tourism": "viewpoint"})
    services.add_osm_element({"name": "In a corner", "tourism": "museum"}, 1900, 1900)
    run_fetch(DataSource.OSM)
    (palace,) = read_places(tmp_path / PLACES_FILE_NAME)
    assert (palace.id, len(palace.outline[0])) == ("relation/1", 5)


def test_query_selects_every_kind_that_extracts_yield(services, run_fetch):
    for kind in OSM_KINDS:
        tags = {"name": "A", kind.key: f"other; {(kind.values or ['yes'])[-1]}"}
        services.add_osm_element(tags | {"wikipedia": "it:A"} if kind.requires_notability else tags)
    assert run_fetch(DataSource.OSM)[0].poi_count == len(OSM_KINDS)


def test_partial_response_is_discarded_when_query_times_out(services, run_fetch):
    for index in range(9):
        services.add_osm_element(
            {"name": f"Museum {index}", "tourism": "museum"}, 300 * index - 1200, 77
        )
    services.max_osm_box_side_m = 0
    with pytest.raises(DownloadError, match=f"{MIN_SPLIT_SIDE_M:g} m"):
        run_fetch(DataSource.OSM)
    services.max_osm_box_side_m = 2500
    assert run_fetch(DataSource.OSM)[0].poi_count == 9
