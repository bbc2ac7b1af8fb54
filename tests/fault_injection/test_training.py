"""Faults during `beatenpath train`. tests/store also kills a publisher at each store write."""

import csv
import itertools
import subprocess
import time

import pytest

from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from tests.fault_injection.load_generator import run_background_load
from tests.fault_injection.processes import INHERITED_ENVIRONMENT, TIMEOUT_S
from tests.waiting import wait_until

pytestmark = pytest.mark.system

_people_counts = itertools.count(500, 10)


def create_training_process(deployment):
    """Return an unstarted `beatenpath train` process with newly simulated visits."""
    town, places, visits = (
        generate_city(12),
        deployment.directory / "places.csv",
        deployment.directory / "visits.csv",
    )
    with places.open("w") as file:
        rows = [(place.id, place.name, *place.location) for place in town.places]
        csv.writer(file).writerows([("id", "name", "latitude", "longitude"), *rows])
    rows = simulate_visits(town, next(_people_counts)).rows
    rows.select(user="person", place="place", arrive="arrive_s", leave="leave_s").write_csv(visits)
    return deployment.create_cli_process(
        "train", visits, "--places", places, "--city", "town", "--force"
    )


def load_live_version(deployment):
    """Load the live version by id, which disables fallback to an earlier one, and return it."""
    return deployment.store.load("town", deployment.store.read_manifest("town").live).version


def kill_training_on_first_write(deployment, directory):
    initial_mtime_ns = directory.stat().st_mtime_ns
    with create_training_process(deployment) as train:
        wait_until(
            lambda: not train.running or directory.stat().st_mtime_ns != initial_mtime_ns,
            f"a write to {directory}",
            TIMEOUT_S,
            interval_s=0.0001,
        )
    assert directory.stat().st_mtime_ns != initial_mtime_ns


def test_store_stays_consistent_when_train_is_killed(single_replica_deployment):
    deployment, store = single_replica_deployment, single_replica_deployment.directory / "store"
    with run_background_load(deployment) as load_generator:
        first, start_s = load_live_version(deployment), time.monotonic()
        create_training_process(deployment).run()
        run_duration_s = time.monotonic() - start_s
        assert load_live_version(deployment) != first

        for fraction in (0.5, 0.85):
            with create_training_process(deployment):
                time.sleep(fraction * run_duration_s)
            load_live_version(deployment)

        # Also kill on the first write to each store directory, which a timer would rarely hit.
        for subdirectory in (".", "versions/town", "cities"):
            kill_training_on_first_write(deployment, store / subdirectory)
            last = load_live_version(deployment)

        deployment.wait_for_version(last)
        assert load_generator.wait_for_responses() == {last}


def test_live_version_is_unchanged_when_store_is_full(single_replica_deployment):
    """A file size limit simulates a full disk, which would require root to set up."""
    deployment = single_replica_deployment
    with run_background_load(deployment) as load_generator:
        initial_version, train = load_live_version(deployment), create_training_process(deployment)
        max_file_bytes = deployment.store.read_manifest("town").live_version_info.size_bytes // 2
        result = subprocess.run(
            ["prlimit", f"--fsize={max_file_bytes}", *train.command],
            env=INHERITED_ENVIRONMENT | train.environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 1
        assert "Error: Cannot write to the store" in result.stderr
        assert load_live_version(deployment) == initial_version
        assert load_generator.wait_for_responses() == {initial_version}

        train.run()
        assert load_live_version(deployment) != initial_version
        deployment.wait_for_version(load_live_version(deployment))
