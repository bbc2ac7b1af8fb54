import json

import gpxpy
import pytest
from google.protobuf.json_format import MessageToDict, MessageToJson
from typer.testing import CliRunner

from beatenpath.durations import format_duration, parse_duration_s
from beatenpath.errors import BeatenPathError
from beatenpath_services.cli.commands import app
from beatenpath_services.cli.route_formatting import format_routes
from tests.api.harness import ROUTE_FIELDS, make_track

START_OPTION = "--at=41.8986,12.4769"


@pytest.fixture
def recommend_command(store):
    def run_command(*arguments):
        city_options = ["--city", "rome", "--store", store]
        return CliRunner().invoke(
            app, ["recommend", *city_options, *arguments], catch_exceptions=False
        )

    return run_command


def test_json_output_equals_gateway_response(recommend_command, client):
    options = """
        --at pantheon --end 41.9,12.5 --budget 5h --must-visit colosseum --routes 2
        --avoid trevi-fountain --depart 2026-05-05T10:00 --meal 30m --pace brisk
        --meal-between 12:30-13:30 --mode cycling --max-distance 9km --language de
        --interests art,ancient --like colosseum --carried museum=0.5 --json
    """
    result = recommend_command(*options.split())
    response = client.RecommendRoutes(
        city="rome",
        start={"landmarkId": "pantheon"},
        end={"location": {"latitude": 41.9, "longitude": 12.5}},
        budget="18000s",
        mustVisit=["colosseum"],
        routeCount=2,
        avoid=["trevi-fountain"],
        departureTime="2026-05-05T08:00:00Z",
        meal={"duration": "1800s", "earliest": "12:30", "latest": "13:30"},
        pace="PACE_BRISK",
        mode="MODE_CYCLING",
        maxDistanceMeters=9000,
        language="de",
        preferences={
            "keywords": ["art", "ancient"],
            "liked": ["colosseum"],
            "carried": {"museum": 0.5},
        },
    )
    assert json.loads(result.stdout) == MessageToDict(response)


def test_history_file_gives_same_routes_as_api_fixes(recommend_command, client, tmp_path):
    history = make_track("colosseum", "trevi-fountain")
    rows = [
        f"{fix.location.latitude},{fix.location.longitude},{fix.time.seconds},8"
        for fix in history.fixes
    ]
    (tmp_path / "day.csv").write_text("\n".join(["lat,lon,time,accuracy", *rows]))
    (tmp_path / "kept.json").write_text(
        MessageToJson(client.MatchHistory(city="rome", history=history))
    )
    expected = MessageToDict(client.RecommendRoutes(city="rome", budget="7200s", history=history))
    for name in ("day.csv", "kept.json"):
        result = recommend_command("--history", str(tmp_path / name), "--budget", "2h", "--json")
        assert json.loads(result.stdout)["routes"] == expected["routes"]


def test_text_gpx_and_geojson_outputs_list_same_stops(recommend_command, client):
    routes = client.RecommendRoutes(**ROUTE_FIELDS).routes
    names = [stop.landmark.name for route in routes for stop in route.stops]
    text = recommend_command(START_OPTION, "--budget=3h").stdout
    assert all(name in text for name in names)
    assert f"Route 1: {len(routes[0].stops)} stops" in text
    gpx = gpxpy.parse(recommend_command(START_OPTION, "--budget=3h", "--gpx").stdout)
    assert [point.name for route in gpx.routes for point in route.points[1:]] == names
    features = json.loads(recommend_command(START_OPTION, "--budget=3h", "--geojson").stdout)[
        "features"
    ]
    assert [
        feature["properties"]["name"] for feature in features if "stop" in feature["properties"]
    ] == names


def test_text_output_strips_control_characters_from_names(client):
    response = client.RecommendRoutes(**ROUTE_FIELDS)
    response.routes[0].stops[0].landmark.name = "[red]Tower\x1b[2J\nRoute 9"
    assert "[red]Tower [2J Route 9" in format_routes(response)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([START_OPTION], "--budget"),
        (["--budget=3h"], "--at"),
        ([START_OPTION, "--budget=3"], "3h"),
        ([START_OPTION, "--budget=3h", "--depart=tomorrow"], "09:30"),
        ([START_OPTION, "--budget=3h", "--json", "--gpx"], "--gpx"),
    ],
)
def test_invalid_option_exits_with_usage_error(recommend_command, arguments, expected_message):
    result = recommend_command(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--at=-33.9,151.2"], "The nearest city is"),
        (["--at=12.4769,41.8986"], "more than 50 km"),
        (["--at=141.9,12.5"], "latitude"),
        ([START_OPTION, "--must-visit=gone"], "landmark id 'gone'"),
        ([START_OPTION, "--city=atlantis"], "atlantis"),
    ],
)
def test_rejected_request_raises_beatenpath_error(recommend_command, arguments, expected_message):
    with pytest.raises(BeatenPathError, match=expected_message):
        recommend_command("--budget=3h", *arguments)


@pytest.mark.parametrize(
    "text", ["90m", "1h30", "1H 30min", "1,5 hours", "PT1H30M", "1:30", "5400s"]
)
def test_parse_duration_accepts_common_formats(text):
    assert format_duration(parse_duration_s(text)) == "1 h 30 min"


def test_gpx_and_geojson_outputs_include_credits(recommend_command):
    assert (
        gpxpy.parse(recommend_command(START_OPTION, "--budget=3h", "--gpx").stdout).description
        == "Simulated data"
    )
    collection = json.loads(recommend_command(START_OPTION, "--budget=3h", "--geojson").stdout)
    assert collection["credits"] == ["Simulated data"]


def test_recommend_begins_with_open_visit_from_history_file(recommend_command, tmp_path):
    history = make_track("colosseum")
    del history.fixes[21:]
    (tmp_path / "track.json").write_text(MessageToJson(history))
    result = recommend_command("--history", str(tmp_path / "track.json"), "--budget=20m", "--json")
    (stop,) = json.loads(result.stdout)["routes"][0]["stops"]
    assert (stop["landmark"]["id"], stop["stay"]) == ("colosseum", "1200s")
    assert stop["inProgress"]
