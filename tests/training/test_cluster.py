"""System tests of `beatenpath train` with a Dask cluster on loopback."""

import os
import signal
import socket
import subprocess

import pytest

pytest.importorskip("distributed")

from beatenpath.errors import BeatenPathError
from beatenpath.training import dask_executor as executor_module
from beatenpath.training.jobs import JobFailure, TrainingJob
from testkit.commands import BEATENPATH, get_live_versions
from testkit.loopback_cluster import LoopbackCluster
from tests.training.synthetic_inputs import (
    DRESDEN,
    LYON,
    PISA,
    make_city_photos,
    make_scattered_photos,
    write_photos,
)
from tests.waiting import wait_until

pytestmark = pytest.mark.system

TIMEOUT_S = 240


def make_thread_environment(thread_count):
    return {"OPENBLAS_NUM_THREADS": str(thread_count), "POLARS_MAX_THREADS": str(thread_count)}


@pytest.fixture
def cluster(tmp_path):
    with LoopbackCluster(tmp_path / "cluster") as loopback_cluster:
        yield loopback_cluster


@pytest.fixture
def start_train():
    processes = []

    def start_process(*arguments, **environment):
        command = [BEATENPATH, "train", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, env=os.environ | environment, **pipes))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


def wait_for_exit(process):
    output, errors = process.communicate(timeout=TIMEOUT_S)
    return process.returncode, output, errors


def wait_until_training(cluster, worker_count):
    wait_until(
        lambda: sum(map(bool, cluster.client.processing().values())) >= worker_count,
        "busy workers",
        TIMEOUT_S,
    )


def test_cluster_models_match_local_models_after_worker_loss(cluster, start_train, tmp_path):
    cities = (
        make_city_photos(PISA, 3000),
        make_city_photos(LYON, 2000, seed=1),
        make_scattered_photos(DRESDEN),
    )
    input_path = write_photos(tmp_path / "dump.csv", *cities)
    local_process = start_train(
        input_path, "--store", tmp_path / "here", **make_thread_environment(1)
    )
    cluster.add_workers("killed", "surviving", **make_thread_environment(4))
    assert wait_for_exit(local_process)[0] == 4

    # The suspended worker is assigned a job that it cannot finish.
    cluster.processes["killed"].send_signal(signal.SIGSTOP)
    cluster_process = start_train(
        input_path, "--store", tmp_path / "there", "--scheduler", cluster.address
    )
    wait_until_training(cluster, worker_count=2)
    input_path.unlink()
    cluster.processes["killed"].kill()
    exit_code, output, _ = wait_for_exit(cluster_process)

    assert (exit_code, output.splitlines()[-1]) == (
        4,
        "Cities: 2 published, 0 held back, 1 failed.",
    )
    assert get_live_versions(tmp_path / "there") == get_live_versions(tmp_path / "here")

    pisa = write_photos(tmp_path / "pisa.csv", cities[0])
    options = "--city", "pisa", "--store", tmp_path / "alone", "--scheduler", cluster.address
    assert wait_for_exit(start_train(pisa, *options))[0] == 0
    assert (
        get_live_versions(tmp_path / "alone")["pisa"]
        == get_live_versions(tmp_path / "here")["pisa"]
    )


def test_job_that_kills_workers_does_not_fail_other_jobs(tmp_path, monkeypatch):
    def run_job(job):
        if job.city_id == "huge":
            os._exit(1)
        return JobFailure(job.city_id, "ran")

    monkeypatch.setattr(executor_module, "run_job", run_job)
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    jobs = [TrainingJob(city, None, (), (), None, None) for city in ("huge", "small", "smaller")]
    with (
        LoopbackCluster(tmp_path) as cluster,
        executor_module.open_executor(cluster.address) as executor,
    ):
        cluster.add_workers("first", "second", "third")
        reasons = {outcome.city_id: outcome.reason for outcome in executor.run_jobs(jobs)}
    assert "died" in reasons.pop("huge")
    assert reasons == {"small": "ran", "smaller": "ran"}


def test_run_jobs_raises_without_workers_or_scheduler(cluster, monkeypatch):
    jobs = [TrainingJob("pisa", None, (), (), None, None)]
    with executor_module.open_executor(cluster.address) as executor:
        with monkeypatch.context() as patch:
            patch.setattr(executor_module, "WORKER_TIMEOUT_S", 0)
            with pytest.raises(BeatenPathError, match="no worker"):
                list(executor.run_jobs(jobs))
        cluster.processes["scheduler"].kill()
        with pytest.raises(BeatenPathError, match="was lost"):
            list(executor.run_jobs(jobs))


def test_train_reports_error_when_scheduler_is_unreachable(start_train, tmp_path):
    input_path = write_photos(tmp_path / "dump.csv", make_city_photos(PISA))
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{non_listening_socket.getsockname()[1]}"
        options = "--store", tmp_path / "store", "--scheduler", address
        process = start_train(input_path, *options, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s")
        exit_code, output, errors = wait_for_exit(process)
    assert (exit_code, output) == (1, "")
    assert errors.startswith(f"Error: Cannot connect to the Dask scheduler at {address}")
