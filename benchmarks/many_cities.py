"""Benchmark `beatenpath train` on simulated cities, locally and on two Dask workers."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import GB, ResourceUsage, measure_command, warm_up
from benchmarks.timing import report_result
from benchmarks.training import format_usage
from testkit.commands import get_live_versions
from testkit.loopback_cluster import LoopbackCluster

TARGET_GB = 4
EXTRAPOLATED_PHOTO_COUNT = 100_000_000


def report_usage(label: str, usage: ResourceUsage, photo_count: int) -> None:
    peaks_text = " + ".join(f"{gb:.2f}" for gb in usage.peaks_gb)
    measured = format_usage(usage) + (f" = {peaks_text}" if len(usage.peaks_gb) > 1 else "")
    report_result(label, measured, f"{TARGET_GB} GB", usage.peak_gb <= TARGET_GB)
    minutes = usage.wall_s * EXTRAPOLATED_PHOTO_COUNT / photo_count / 60
    print(
        f"  extrapolated to {EXTRAPOLATED_PHOTO_COUNT:,} in cities of this size: {minutes:.0f} "
        "minutes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used: the photos are simulated")
    parser.add_argument("--photos", type=int, default=20_000_000)
    parser.add_argument("--cities", type=int, default=30)
    options = parser.parse_args()
    label = f"{options.photos:,} simulated photos in {options.cities} cities"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        input_path = directory / "dump.csv"
        warm_up(directory)
        usage = measure_command(
            "simulate",
            "--photos",
            options.photos,
            "--cities",
            options.cities,
            "--output",
            input_path,
        )
        print(
            f"simulate, {label}: {format_usage(usage)}; the file is "
            f"{input_path.stat().st_size / GB:.2f} GB"
        )

        usage = measure_command("train", input_path, "--store", directory / "local")
        report_usage(f"train, {label}", usage, options.photos)

        with LoopbackCluster(directory) as cluster:
            cluster.add_workers("first", "second")
            pids = [process.pid for process in cluster.processes.values()]
            cluster_options = ("--store", directory / "cluster", "--scheduler", cluster.address)
            usage = measure_command("train", input_path, *cluster_options, extra_pids=pids)
        report_usage("train with a Dask scheduler and two workers", usage, options.photos)

        local_versions, cluster_versions = (
            get_live_versions(directory / "local"),
            get_live_versions(directory / "cluster"),
        )
    identical_count = len(local_versions.items() & cluster_versions.items())
    report_result(
        "models that are identical with and without the cluster",
        f"{identical_count} of {len(local_versions)}",
        f"all {options.cities}",
        identical_count == len(local_versions) == len(cluster_versions) == options.cities,
    )


if __name__ == "__main__":
    main()
