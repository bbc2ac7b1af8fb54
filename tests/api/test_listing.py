import pytest

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Settings
from tests.api.harness import PANTHEON_WAYPOINT, capture_rpc_error, get_landmark, open_client
from tests.cities import train_simulated_rome, train_synthetic_city
from tests.waiting import wait_until


def get_landmark_ids(response):
    return [item.id for item in response.landmarks]


def test_list_cities_sorts_by_id_or_distance_and_paginates(client):
    assert [city.id for city in client.ListCities().cities] == ["north", "rome"]
    first = client.ListCities(page_size=1, **PANTHEON_WAYPOINT)
    second = client.ListCities(page_size=1, page_token=first.next_page_token, **PANTHEON_WAYPOINT)
    assert [page.cities[0].id for page in (first, second)] == ["rome", "north"]
    assert (first.cities[0].time_zone, second.next_page_token) == ("Europe/Rome", "")


def test_list_landmarks_pages_contain_each_landmark_once_by_popularity(client):
    listed_ids, token = [], ""
    while token or not listed_ids:
        page = client.ListLandmarks(city="Rome", page_size=7, page_token=token)
        listed_ids, token = listed_ids + get_landmark_ids(page), page.next_page_token
    all_ids = [item.id for item in train_simulated_rome().landmarks]
    assert listed_ids == all_ids[:-1]  # The last is barred.
    assert page.total_size == len(listed_ids)
    assert get_landmark_ids(client.ListLandmarks(city="rome", include_barred=True)) == all_ids


def test_page_token_is_rejected_when_malformed_or_query_differs(client):
    token = client.ListLandmarks(city="rome", page_size=2).next_page_token
    for fields in (
        {"page_token": token, "query": "a"},
        {"page_token": "é"},
        {"page_token": "AAAA"},
    ):
        assert capture_rpc_error(client.ListLandmarks, city="rome", **fields).fields == [
            "page_token"
        ]


def test_list_landmarks_sorts_by_distance_within_radius(client):
    response = client.ListLandmarks(city="rome", radius_meters=600, **PANTHEON_WAYPOINT)
    assert get_landmark_ids(response)[0] == "pantheon"
    assert 1 < len(response.distances_meters) == len(response.landmarks) < 30
    assert list(response.distances_meters) == sorted(response.distances_meters)
    assert response.distances_meters[-1] <= 600


def test_list_landmarks_intersects_area_query_and_id_filters(client):
    latitude, longitude = get_landmark("colosseum").location
    area = {
        "south_west": {"latitude": latitude - 1e-4, "longitude": longitude - 1e-4},
        "north_east": {"latitude": latitude + 1e-4, "longitude": longitude + 1e-4},
    }
    assert get_landmark_ids(client.ListLandmarks(city="rome", area=area)) == ["colosseum"]
    assert get_landmark_ids(client.ListLandmarks(city="rome", query="PANTHÉON")) == ["pantheon"]
    assert get_landmark_ids(client.ListLandmarks(city="rome", ids=["pantheon", "gone"])) == [
        "pantheon"
    ]
    assert get_landmark_ids(client.ListLandmarks(city="rome", query="pantheon", area=area)) == []


@pytest.mark.parametrize(
    ("language", "name"), [("de", "Kolosseum"), ("DE-at", "Kolosseum"), ("pt_br", "Coliseu")]
)
def test_landmark_name_is_localised_with_default_fallback(client, language, name):
    def get_name(language):
        response = client.ListLandmarks(city="rome", ids=["colosseum"], language=language)
        return response.landmarks[0].name

    assert get_name(language) == name
    assert get_name("fi") == get_name("") == get_landmark("colosseum").name


def test_list_landmarks_includes_picture_licence_and_credits(client):
    response = client.ListLandmarks(city="rome", page_size=1)
    assert response.landmarks[0].picture.licence == "CC BY-SA 4.0"
    assert response.landmarks[0].typical_stay.seconds > 0
    assert response.credits == ["Simulated data"]


def test_server_becomes_ready_on_publish_and_page_token_pins_version(tmp_path):
    store = ModelStore(str(tmp_path))
    with (
        run_services(Settings(store=str(tmp_path), port=0, grace_s=0)) as server,
        open_client(server.address) as client,
    ):
        assert (client.check_health(), client.check_health("liveness")) == (
            "NOT_SERVING",
            "SERVING",
        )
        assert not client.ListCities().cities
        assert capture_rpc_error(client.ListLandmarks, city="town").code == "NOT_FOUND"

        publish(store, train_synthetic_city())
        server.registry.refresh_models()
        wait_until(lambda: client.check_health("beatenpath.v1.GuideService") == "SERVING")
        first = client.ListLandmarks(city="town", page_size=5)

        publish(store, train_synthetic_city(seed=1), force=True)
        server.registry.refresh_models()
        second = client.ListLandmarks(city="town", page_token=first.next_page_token)
        assert second.model_version == first.model_version
        assert client.ListLandmarks(city="town").model_version != first.model_version
