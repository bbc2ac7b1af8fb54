"""Run CLI commands as subprocesses and measure their time and memory. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from testkit.commands import BEATENPATH

GB = 1e9
POLL_INTERVAL_S = 0.1


@dataclass(frozen=True)
class ResourceUsage:
    wall_s: float
    # These cover all measured processes; `peaks_gb` lists the command's own process first.
    cpu_s: float
    peaks_gb: list[float]

    @property
    def peak_gb(self) -> float:
        """The sum of per-process peaks: an upper bound, since they may not be simultaneous."""
        return sum(self.peaks_gb)


def get_clean_environment() -> dict[str, str]:
    """Return the environment without `BEATENPATH_` variables.

    This prevents a benchmark from announcing its models on a deployment's Redis.
    """
    return {name: value for name, value in os.environ.items() if "BEATENPATH_" not in name}


def read_peak_memory_gb(pid: int) -> float:
    """Return the peak resident memory (VmHWM) of `pid` in GB, or 0 if it has exited."""
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 / GB if peak else 0.0


def measure_command(*arguments: object, extra_pids: Sequence[int] = ()) -> ResourceUsage:
    """Run `beatenpath` with `arguments`, and return its resource usage.

    The usage includes `extra_pids` and all child processes.
    """
    command = [BEATENPATH, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=get_clean_environment()
        )
        usage_by_pid: dict[int, tuple[float, float]] = {}
        while process.poll() is None:
            for pid in (process.pid, *extra_pids):
                _sample_usage(pid, usage_by_pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_INTERVAL_S)
        wall_s = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{output.read()}")
    return ResourceUsage(
        wall_s,
        sum(cpu_s for cpu_s, _ in usage_by_pid.values()),
        [gb for _, gb in usage_by_pid.values()],
    )


def warm_up(directory: Path) -> None:
    """Train a small model in `directory` to populate the Numba cache."""
    measure_command("simulate", "--photos", 20_000, "--output", directory / "warm.csv")
    measure_command(
        "train", directory / "warm.csv", "--city", "warm", "--store", directory / "warm"
    )


def _sample_usage(pid: int, usage_by_pid: dict[int, tuple[float, float]]) -> None:
    with suppress(psutil.Error, OSError):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            if peak := read_peak_memory_gb(process.pid):
                usage_by_pid[process.pid] = sum(process.cpu_times()[:2]), peak
