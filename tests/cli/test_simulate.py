import polars as pl
import pytest
from typer.testing import CliRunner

from beatenpath.errors import InputError
from beatenpath.reading.files import read_batches, read_records
from beatenpath.simulation import people
from beatenpath.training.city_partitioning import open_partitioned_input
from beatenpath_services.cli.commands import app


def run_simulate(output, *options):
    command = ["simulate", "--output", str(output), *map(str, options)]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_simulate_output_is_deterministic_for_seed(tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        run_simulate(tmp_path / name, "--photos", 500, "--cities", 2, "--seed", seed)
    content = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert content["first"] == content["again"] != content["other"]


def test_simulate_keeps_photo_and_person_counts_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(people, "PHOTO_BATCH_SIZE", 400)
    stdout = run_simulate(tmp_path / "photos.csv", "--photos", 1201)
    records = read_records(tmp_path / "photos.csv")
    assert (len(records.rows), records.rows["person"].n_unique()) == (1201, 120)
    assert not records.dropped
    assert "1,201 simulated photos by 120 people" in stdout


def test_partitioning_recovers_simulated_cities(tmp_path):
    run_simulate(tmp_path / "dump.csv", "--photos", 3602, "--cities", 3)
    names = pl.read_csv(tmp_path / "dump.csv")["tags"].str.split(";").list.get(1)
    with open_partitioned_input(read_batches(tmp_path / "dump.csv")) as partitioned_input:
        row_counts = {city.name.id: city.row_count for city in partitioned_input.cities}
    assert row_counts == dict(names.value_counts().iter_rows())
    assert sorted(row_counts.values()) == [1200, 1201, 1201]


def test_simulate_overwrites_file_only_with_force(tmp_path):
    output = tmp_path / "photos.csv"
    output.write_text("precious")
    with pytest.raises(InputError, match="--force"):
        run_simulate(output, "--photos", 100)
    with pytest.raises(InputError, match=r"--photos.* 200 "):
        run_simulate(output, "--photos", 100, "--cities", 2, "--force")
    assert output.read_text() == "precious"
    run_simulate(output, "--photos", 100, "--force")
    assert len(pl.read_csv(output)) == 100
