"""Argument parsing, timing and result reporting shared by the benchmarks."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def parse_data_directory(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="directory with one subdirectory per city")
    return Path(parser.parse_args().data)


def measure_time(function: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """Call `function` `repeats` times; return its last result and median wall time in seconds.

    The caller must warm up JIT-compiled code first.
    """
    durations_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        durations_s.append(time.perf_counter() - started)
    return result, statistics.median(durations_s)


def report_result(label: str, measured: str, target: str, met: bool) -> None:
    print(f"{label}: {measured} (target: {target}; {'met' if met else 'NOT MET'})", flush=True)
