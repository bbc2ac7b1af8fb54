"""A Dask cluster on loopback, with dashboards disabled, for benchmarks and tests."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

from distributed import Client

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
START_TIMEOUT_S = 120


class LoopbackCluster:
    """Scheduler and worker processes, each with a subdirectory for logs and temporary files."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        scheduler_file = self._directory / "scheduler.json"
        self._start_process(
            "scheduler", "scheduler", "--port", "0", "--scheduler-file", str(scheduler_file)
        )
        try:
            self.client = Client(
                scheduler_file=str(scheduler_file), timeout=START_TIMEOUT_S, set_as_default=False
            )
        except BaseException:
            self._kill_processes()
            raise
        self.address: str = self.client.scheduler.address
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.client.close()
        self._kill_processes()

    def add_workers(self, *names: str, **environment: str) -> None:
        worker_count = len(self.client.nthreads())
        for name in names:
            options = ("--name", name, "--nthreads", "1", "--memory-limit", "0", "--no-nanny")
            self._start_process(name, "worker", self.address, *options, **environment)
        self.client.wait_for_workers(worker_count + len(names), START_TIMEOUT_S)

    def _start_process(self, name: str, *arguments: str, **environment: str) -> None:
        working_directory = self._directory / name
        working_directory.mkdir(parents=True)
        with (working_directory / "log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS],
                cwd=working_directory,
                env=os.environ | {"TMPDIR": str(working_directory)} | environment,
                stdout=log,
                stderr=log,
            )

    def _kill_processes(self) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()
