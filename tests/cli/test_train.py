import re
import socket
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from beatenpath.errors import BeatenPathError, InputError
from beatenpath.simulation.cities import DEFAULT_CENTRE
from beatenpath.store.model_store import ModelStore
from beatenpath.training import pipeline
from beatenpath_services.cli.commands import app
from tests.training.synthetic_inputs import (
    DRESDEN,
    LYON,
    PISA,
    make_city_photos,
    make_scattered_photos,
    write_photos,
)


class TrainCommandRunner:
    def __init__(self, directory):
        self.directory = directory
        self.store = ModelStore(directory / "store")

    def run_train(self, *arguments):
        default_arguments = ["--store", str(self.directory / "store"), "--topics", "2"]
        command = ["train", *map(str, arguments), *default_arguments]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    def write_photo_file(self, *frames):
        return write_photos(self.directory / "photos.csv", *frames)

    def read_store_files(self):
        files = (path for path in (self.directory / "store").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    def get_landmark_ids_by_name(self, city):
        return {landmark.name: landmark.id for landmark in self.store.load(city).city.landmarks}


@pytest.fixture
def runner(tmp_path):
    return TrainCommandRunner(tmp_path)


def parse_drop_reasons(output):
    lines = re.findall(r"^ +([\d,]+)  ([^\[\n]+)$", output, re.MULTILINE)
    return {reason: int(count.replace(",", "")) for count, reason in lines}


def test_train_prints_note_and_stores_no_path_when_file_is_skipped(runner):
    directory = runner.directory / "maria.rossi"
    directory.mkdir()
    rows = make_city_photos(PISA)
    write_photos(directory / "photos.csv", rows)
    (directory / "oncology-appointments.json").write_text('[{"doctor": "Bianchi"}]')
    result = runner.run_train(directory, "--city", "pisa")

    person_count = rows["person"].n_unique()
    assert f"as photos of {person_count} people, identified by the column 'user'" in result.stdout
    assert "oncology-appointments.json" in result.stdout
    stored = repr(runner.store.load("pisa").city).encode() + b"".join(
        runner.read_store_files().values()
    )
    assert not re.search(b"maria|oncology|Bianchi", stored)


@pytest.mark.parametrize(("options", "move_count"), [((), 0), (("--published",), 1)])
def test_train_merges_places_files_and_keeps_rare_transition_only_when_published(
    runner, options, move_count
):
    visits, first, second = (runner.directory / f"{name}.csv" for name in ("visits", "a", "b"))
    visits.write_text("user,place,arrived\nann,a,2024-05-01 10:00\nann,b,2024-05-01 11:00\n")
    first.write_text("id,name,latitude,longitude\na,Clinic,45.0,9.0\n")
    second.write_text("id,name,latitude,longitude\nb,Mosque,45.01,9.0\n")
    runner.run_train(visits, "--places", first, "--places", second, "--city", "town", *options)

    city = runner.store.load("town").city
    assert city.landmarks.index_by_id.keys() == {"a", "b"}
    assert len(city.behaviour.paper.moves.values) == move_count


def test_train_summary_counts_dropped_rows_by_reason(runner):
    rows = make_city_photos(PISA)
    rows_without_person = rows.head(3).with_columns(person=None)
    distant_rows = rows.head(2).with_columns(pl.col("latitude") + 0.1)
    file = runner.write_photo_file(rows, rows.head(5), rows_without_person, distant_rows)
    result = runner.run_train(file, "--city", "Pisa", "--name", "Pisa, Italy")

    assert result.exit_code == 0
    reasons = parse_drop_reasons(result.stdout)
    assert reasons.keys() == {"duplicate", "no person", "not at a landmark"}
    assert (reasons["duplicate"], reasons["no person"]) == (5, 3)
    dropped = sum(reasons.values())
    assert f"Used {1210 - dropped:,} rows and dropped {dropped}." in result.stdout
    manifest = runner.store.read_manifest("pisa")
    assert f"Published pisa, version {manifest.version}." in result.stdout
    assert (manifest.name, result.stderr) == ("Pisa, Italy", "")


def test_train_keeps_live_version_when_run_or_quality_gate_fails(runner):
    runner.run_train(runner.write_photo_file(make_city_photos(PISA)), "--city", "pisa")
    before, live = runner.read_store_files(), runner.store.read_manifest("pisa").live

    with pytest.raises(InputError, match="min_people"):
        runner.run_train(runner.write_photo_file(make_scattered_photos(PISA)), "--city", "pisa")
    assert runner.read_store_files() == before

    for options in (["--city", "pisa"], ["--min-people", 10]):
        result = runner.run_train(
            runner.write_photo_file(make_city_photos(PISA, people=40)), *options
        )
        assert (result.exit_code, runner.store.read_manifest("pisa").live) == (3, live)
        assert re.search(r"held back:\n.* 40 people", result.stdout)


@pytest.mark.parametrize("options", [["--city", "pisa"], []])
def test_train_fails_when_all_rows_are_invalid(runner, options):
    file = runner.write_photo_file(make_city_photos(PISA, people=2).with_columns(person=None))
    with pytest.raises(InputError, match=r"no person \(20\)"):
        runner.run_train(file, *options)
    assert not runner.read_store_files()


def test_retraining_preserves_city_and_landmark_ids(runner):
    rows = make_city_photos(PISA, people=240)
    runner.run_train(
        runner.write_photo_file(rows.head(1200)), "--city", "tower", "--name", "The Tower"
    )
    before, version = (
        runner.get_landmark_ids_by_name("tower"),
        runner.store.read_manifest("tower").live,
    )

    assert runner.run_train(runner.write_photo_file(rows)).exit_code == 0
    manifest = runner.store.read_manifest("tower")
    assert (runner.store.list_city_ids(), manifest.name) == (["tower"], "The Tower")
    assert manifest.live != version
    assert len(before) == 8
    assert runner.get_landmark_ids_by_name("tower") == before


def test_multi_city_training_matches_single_city_version(runner, tmp_path):
    pisa = pl.concat([make_city_photos(PISA), make_city_photos(PISA).head(7)])
    result = runner.run_train(
        runner.write_photo_file(
            pisa, make_city_photos(LYON, seed=1), make_city_photos(DEFAULT_CENTRE, 4, 2)
        )
    )
    assert result.exit_code == 0
    assert parse_drop_reasons(result.stdout)["in no city"] == 40
    assert runner.store.list_city_ids() == ["lyon", "pisa"]

    single_city_runner = TrainCommandRunner(tmp_path / "alone")
    single_city_runner.run_train(runner.write_photo_file(pisa), "--city", "pisa")
    assert (
        single_city_runner.store.read_manifest("pisa").live
        == runner.store.read_manifest("pisa").live
    )


def test_train_isolates_failures_per_city(runner, monkeypatch):
    def train_or_raise(city_id, *arguments, train=pipeline.train):
        if city_id == "simulated":
            raise KeyError("a private position")
        return train(city_id, *arguments)

    monkeypatch.setattr(pipeline, "train", train_or_raise)
    corrupt_manifest = runner.directory / "store/cities/dresden.json"
    corrupt_manifest.parent.mkdir(parents=True)
    corrupt_manifest.write_text("{")
    failing_city_rows = (
        make_scattered_photos(LYON),
        make_city_photos(DRESDEN, seed=1),
        make_city_photos(DEFAULT_CENTRE, 110, seed=2),
    )
    result = runner.run_train(runner.write_photo_file(make_city_photos(PISA), *failing_city_rows))

    assert result.exit_code == 4
    assert len(runner.get_landmark_ids_by_name("pisa")) == 8
    assert re.search(r"Lyon \[lyon\].*\nFailed: No landmark was found", result.stdout)
    assert re.search(r"\[dresden\].*\nFailed: .*cities/dresden\.json", result.stdout)
    assert re.search(r"\[simulated\].*\nFailed: .*KeyError at ", result.stdout)
    assert "private" not in result.output
    assert result.stdout.endswith("Cities: 1 published, 0 held back, 3 failed.\n")
    assert runner.run_train(runner.write_photo_file(make_scattered_photos(LYON))).exit_code == 1


def test_train_stdout_contains_no_logs_or_terminal_escapes(runner):
    rows = make_city_photos(PISA)
    places = runner.directory / "places.csv"
    latitude, longitude = rows.select("latitude", "longitude").row(0)
    places.write_text(f"id,name,lat,lon\nx\x1b[2J,[red]Tower,{latitude},{longitude}\n")
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        redis = f"redis://127.0.0.1:{non_listening_socket.getsockname()[1]}"
        options = "--city", "pisa", "--places", places, "--redis", redis
        result = runner.run_train(runner.write_photo_file(rows), *options)
    assert "Redis PUBLISH failed" in result.stdout
    assert "[red]Tower [x" in result.stdout
    assert '"level": "warning"' in result.stderr
    assert "warning" not in result.stdout
    assert b"\x1b" not in result.stdout_bytes


@pytest.mark.parametrize("options", [["--name", "Pisa"], ["--city", "a", "--min-people", "5"]])
def test_train_rejects_inapplicable_option_combinations(runner, options):
    with pytest.raises(InputError, match="--city"):
        runner.run_train(runner.write_photo_file(make_city_photos(PISA)), *options)


def test_scheduler_error_names_extra_when_dask_is_missing(runner, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    monkeypatch.delitem(sys.modules, "beatenpath.training.dask_executor", raising=False)
    with pytest.raises(BeatenPathError, match=r"\[cluster\]"):
        runner.run_train(runner.write_photo_file(make_city_photos(PISA)), "--scheduler", "unused")


def test_train_prints_note_when_person_ids_are_all_distinct(runner):
    path = runner.directory / "photos.csv"
    rows = [f"{index},43.7,10.4,2020-07-{index} 12:00" for index in range(10, 20)]
    path.write_text("\n".join(["owner,lat,lon,taken", *rows]))
    assert "--column person=NAME" in runner.run_train(path, "--city", "pisa").stdout
