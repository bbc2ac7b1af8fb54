import pytest

from beatenpath import ModelStore, publish, train
from beatenpath.reading.osm_places import read_osm_places
from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Settings
from beatenpath_services.stubs.v1.behaviour_pb2 import Model
from tests.api.harness import make_request, open_client
from tests.reading.osm_samples import ExtractBuilder, list_square_corners, to_location

FIXES = [
    {"location": to_location(30, 30)._asdict(), "time": f"2024-05-01T09:{minute:02}:00Z"}
    for minute in range(40)
]
HISTORY = {"history": {"fixes": FIXES}, "city": "town"}
ROUTE = HISTORY | {"start": {"location": to_location(-50, 0)._asdict()}, "budget": "28800s"}


@pytest.fixture(scope="module")
def town_client(tmp_path_factory):
    directory, extract = tmp_path_factory.mktemp("town"), ExtractBuilder()
    for index, name in enumerate(("Arte", "Mare", "Storia", "Scienza")):
        tags = {"name": f"Museo {name}", "tourism": "museum", "wikidata": f"Q{index + 1}"}
        extract.add_way(list_square_corners(0, 300 * index, 60), tags, is_closed=True)
    places = read_osm_places(extract.write(directory / "town.osm"))
    publish(ModelStore(directory / "store"), train("town", places=places))
    settings = Settings(store=str(directory / "store"), port=0, web_port=0, grace_s=0)
    with run_services(settings) as server, open_client(server.address) as client:
        yield client


def test_city_without_visits_is_listed_and_described(town_client):
    assert [city.id for city in town_client.ListCities().cities] == ["town"]
    assert len(town_client.ListLandmarks(city="town").landmarks) == 4
    assert "nan" not in str(town_client.DescribeCity(city="town")).split()


def test_history_is_matched_in_city_without_visits(town_client):
    match = town_client.MatchHistory(**HISTORY)
    upload = town_client.get_rpc("UploadHistory")(iter([make_request("UploadHistory", **HISTORY)]))
    assert [visit.landmark_id for visit in match.visits] == ["way/1"]
    assert upload.match.visits == match.visits


@pytest.mark.parametrize("model", Model.keys())
def test_every_model_predicts_and_plans_in_city_without_visits(town_client, model):
    predictions = town_client.PredictNext(**HISTORY, model=model).predictions
    assert {item.landmark.id for item in predictions} == {"way/2", "way/3", "way/4"}
    assert all(0 < item.probability < 1 for item in predictions)
    route = town_client.RecommendRoutes(**ROUTE, model=model).routes[0]
    stop_ids = [stop.landmark.id for stop in route.stops]
    assert stop_ids
    scored = town_client.ScoreRoute(**ROUTE, model=model, stops=stop_ids).route
    assert [stop.landmark.id for stop in scored.stops] == stop_ids
