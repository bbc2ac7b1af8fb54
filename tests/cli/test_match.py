import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.cli.commands import app
from tests.cities import train_simulated_rome
from tests.reading.samples import write_file

# 10:00 in Rome.
START_S = 1_777_622_400


@pytest.fixture
def run_match(tmp_path):
    publish(ModelStore(tmp_path / "store"), train_simulated_rome())

    def run_command(name, text, *arguments):
        (tmp_path / name).write_text(text)
        city_arguments = ["--city", "rome", "--store", str(tmp_path / "store")]
        result = CliRunner().invoke(
            app, ["match", str(tmp_path / name), *city_arguments, *arguments]
        )
        assert result.exit_code == 0, result.exception
        return result.stdout

    return run_command


def get_landmark_location(landmark_id):
    landmarks = train_simulated_rome().landmarks
    return landmarks[landmarks.index_by_id[landmark_id]].location


def build_gpx(*stops):
    """Build a GPX track from (location, minutes) `stops`: one fix per minute, 15-minute gaps."""
    points, time_s = [], START_S
    for (latitude, longitude), minutes in stops:
        for minute in range(minutes + 1):
            timestamp = datetime.fromtimestamp(time_s + 60 * minute, UTC).isoformat()
            points.append(
                f'<trkpt lat="{latitude}" lon="{longitude}"><time>{timestamp}</time></trkpt>'
            )
        time_s += 60 * (minutes + 15)
    return f'<gpx version="1.1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


def build_day_track():
    return build_gpx(
        (get_landmark_location("pantheon"), 30),
        ((0, 0), 1),
        (get_landmark_location("colosseum"), 20),
    )


def test_match_prints_visits_in_city_time_zone(run_match):
    assert [
        " ".join(line.split()) for line in run_match("day.gpx", build_day_track()).splitlines()
    ] == [
        "Fixes read: 54",
        "Left out 2: at 0,0",
        "Visits: 2, in time zone Europe/Rome",
        "2026-05-01 10:00 30 min Pantheon [pantheon]",
        "2026-05-01 11:01 20 min Colosseum [colosseum], ongoing",
    ]


def test_match_json_output_round_trips_as_history(run_match):
    output = run_match("day.gpx", build_day_track(), "--json")
    response = json.loads(output)
    assert response["fixesRead"] == 54
    assert response["visits"][0]["arriveTime"] == "2026-05-01T08:00:00Z"
    assert json.loads(run_match("held.json", output, "--json"))["visits"] == response["visits"]


def test_match_prints_timed_and_untimed_photo_visits(run_match):
    rows = {
        get_landmark_location("pantheon"): "2026-05-01 10:00",
        get_landmark_location("colosseum"): "2026-04-30",
    }
    lines = [
        f"{location.latitude},{location.longitude},{taken},rome" for location, taken in rows.items()
    ]
    undated, dated = run_match(
        "photos.csv", "\n".join(["lat,lon,taken,tags", *lines])
    ).splitlines()[2:]
    assert undated.split() == ["time", "unknown", "Colosseum", "[colosseum]"]
    assert dated.split()[:3] == ["2026-05-01", "10:00", "Pantheon"]


def test_match_reports_no_visits_when_track_is_outside_city(run_match):
    assert "No visits" in run_match("paris.gpx", build_gpx(((48.85, 2.35), 30)))


def test_match_prints_notes_for_truncated_and_skipped_files(tmp_path):
    publish(ModelStore(tmp_path / "store"), train_simulated_rome())
    write_file(tmp_path, build_day_track()[:-60], "export/day.gpx")
    write_file(tmp_path, "text", "export/other.txt")
    arguments = ["--city", "rome", "--store", str(tmp_path / "store")]
    result = CliRunner().invoke(app, ["match", str(tmp_path / "export"), *arguments])
    assert "Visits: 2" in result.stdout
    assert "day.gpx" in result.stderr
    assert "other.txt" in result.stderr


def test_last_visit_is_closed_when_departure_time_is_given(run_match):
    latitude, longitude = get_landmark_location("pantheon")
    table = f"lat,lon,started_at,finished_at\n{latitude},{longitude},{START_S},{START_S + 2700}"
    (visit,) = json.loads(run_match("stays.csv", table, "--json"))["visits"]
    assert (visit["leaveTime"], visit.get("open", False)) == ("2026-05-01T08:45:00Z", False)
