import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from beatenpath.errors import NotFoundError
from beatenpath_services.cli.commands import app
from tests.photos.samples import draw_image, get_guide, get_landmark, serialise_image


def run_photos_command(*arguments, store):
    command = ["photos", *map(str, arguments), "--city", "town", "--store", str(store)]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def get_start_time():
    return datetime(2026, 5, 1, 10, tzinfo=ZoneInfo(get_guide().city.time_zone))


@pytest.fixture(scope="module")
def album_directory(tmp_path_factory):
    directory, start = tmp_path_factory.mktemp("album"), get_start_time()
    files = {
        "[red]a.jpg": serialise_image(draw_image(1), capture_time=start),
        "IMG_20260501_100020.jpg": serialise_image(draw_image(None)),
        "c.webp": serialise_image(
            draw_image(None), "WEBP", start + timedelta(hours=2), get_landmark("p7").location
        ),
        "d.png": serialise_image(draw_image(None, 1), "PNG"),
        "e.jpg": b"broken",
    }
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return directory


def test_locate_json_prints_api_response_without_modifying_files(album_directory, indexed_store):
    before = {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in album_directory.iterdir()
    }
    result = run_photos_command("locate", album_directory, "--json", store=indexed_store)
    response = json.loads(result.stdout)
    assert {photo["name"]: photo.get("landmark", {}).get("id") for photo in response["photos"]} == {
        "[red]a.jpg": "p1",
        "IMG_20260501_100020.jpg": "p1",
        "c.webp": "p7",
        "d.png": None,
    }
    first, second = response["visits"]
    assert (first["landmarkId"], second["landmarkId"]) == ("p1", "p7")
    assert datetime.fromisoformat(first["leaveTime"]) == get_start_time() + timedelta(seconds=20)
    assert [photo["name"] for photo in response["skipped"]] == ["e.jpg"]
    assert "Skipped e.jpg: not a JPEG" in result.stderr
    assert "Read 5 of 5" in result.stderr
    assert {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in album_directory.iterdir()
    } == before


@pytest.mark.parametrize("exif_date", [b"0001:01:01", b"1969:01:01", b"9999:12:31"])
def test_locate_omits_time_when_exif_date_is_out_of_range(exif_date, indexed_store, tmp_path):
    content = serialise_image(draw_image(1), capture_time=get_start_time().replace(hour=0)).replace(
        b"2026:05:01", exif_date
    )
    (tmp_path / "a.jpg").write_bytes(content)
    (visit,) = json.loads(
        run_photos_command("locate", tmp_path, "--json", store=indexed_store).stdout
    )["visits"]
    assert (visit["landmarkId"], visit.get("arriveTime")) == ("p1", None)


def test_locate_table_prints_file_names_verbatim(album_directory, indexed_store):
    lines = run_photos_command("locate", album_directory, store=indexed_store).stdout.splitlines()
    assert lines[0].startswith("Placed 3 of 4 photos")
    assert any("[red]a.jpg" in line and "10:00" in line and "[p1]" in line for line in lines)
    assert any("d.png" in line and "unknown" in line for line in lines)


def test_locate_geojson_has_longitude_first_and_null_geometry_when_unknown(
    album_directory, indexed_store
):
    features = json.loads(
        run_photos_command("locate", album_directory, "--geojson", store=indexed_store).stdout
    )["features"]
    geometries = {feature["properties"]["name"]: feature["geometry"] for feature in features}
    assert geometries["[red]a.jpg"]["coordinates"] == pytest.approx(
        get_landmark("p1").location[::-1]
    )
    assert geometries["d.png"] is None


def test_index_command_reproduces_version_after_drop(
    reference_directory, album_directory, writable_store
):
    version = json.loads(
        run_photos_command("locate", album_directory, "--json", store=writable_store).stdout
    )["indexVersion"]
    run_photos_command("drop", store=writable_store)
    with pytest.raises(NotFoundError, match="beatenpath photos index"):
        run_photos_command("locate", album_directory, store=writable_store)
    output = run_photos_command(
        "index", reference_directory, "--encoder", "classic", store=writable_store
    ).stdout
    assert "Indexed 16 photos at 4 of the 12 landmarks" in output
    assert version in output
