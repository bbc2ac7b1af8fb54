"""Benchmark `beatenpath train` on simulated photos at 1x and 10x the paper's data size."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import ResourceUsage, measure_command, warm_up
from benchmarks.timing import report_result

PAPER_PHOTO_COUNT = 700_000
TARGET_S, TARGET_GB = 20, 1
SCALE_FACTOR, MAX_COST_RATIO = 10, 12


def measure_training(photo_count: int, directory: Path) -> ResourceUsage:
    input_path = directory / "photos.csv"
    measure_command("simulate", "--photos", photo_count, "--output", input_path, "--force")
    return measure_command(
        "train", input_path, "--city", "simulated", "--store", directory / f"store-{photo_count}"
    )


def format_usage(usage: ResourceUsage) -> str:
    return f"{usage.wall_s:.1f} s ({usage.cpu_s:.1f} s of CPU time), {usage.peak_gb:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used: the photos are simulated")
    parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        warm_up(directory)
        small = measure_training(PAPER_PHOTO_COUNT, directory)
        report_result(
            f"train, {PAPER_PHOTO_COUNT:,} simulated photos",
            format_usage(small),
            f"{TARGET_S} s and {TARGET_GB} GB",
            small.wall_s <= TARGET_S and small.peak_gb <= TARGET_GB,
        )
        large = measure_training(SCALE_FACTOR * PAPER_PHOTO_COUNT, directory)
    time_ratio, memory_ratio = large.wall_s / small.wall_s, large.peak_gb / small.peak_gb
    report_result(
        f"train, {SCALE_FACTOR * PAPER_PHOTO_COUNT:,} simulated photos",
        f"{format_usage(large)}: {time_ratio:.1f} times the time, {memory_ratio:.1f} times the "
        "memory",
        f"at most {MAX_COST_RATIO} times for both",
        max(time_ratio, memory_ratio) <= MAX_COST_RATIO,
    )


if __name__ == "__main__":
    main()
