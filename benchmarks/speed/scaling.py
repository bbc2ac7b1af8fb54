"""Time and memory at input sizes n and 10n, each measured in a new process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import grpc
from google.protobuf.message import Message

from benchmarks.processes import measure_command, read_peak_memory_gb, warm_up
from benchmarks.speed.calls import measure_grpc_latency
from benchmarks.speed.inputs import create_store, simulate_city, write_track
from benchmarks.speed.requests import RequestFactory
from benchmarks.speed.startup import run_server

REQUEST_COUNT = 7
LANDMARK_COUNT = 2000
SCALING_CASES: dict[str, tuple[int, Callable[[RequestFactory, int], Message]]] = {
    "MatchHistory, fixes": (
        12_000,
        lambda factory, n: factory.make_request("MatchHistory", fixes=n),
    ),
    "PredictNext, visits": (
        1000,
        lambda factory, n: factory.make_request("PredictNext", history=factory.make_history(n)),
    ),
    "RecommendRoutes, minutes": (140, lambda factory, n: factory.make_route_request(n / 60)),
    "RecommendRoutes, stops": (3, lambda factory, n: factory.make_route_request(24, stopCount=n)),
    "ScoreRoute, stops": (
        3,
        lambda factory, n: factory.make_request("ScoreRoute", stops=factory.nearby_ids[:n]),
    ),
    "LocatePhotos, embeddings": (200, lambda factory, n: factory.make_embedding_request(n)),
    "LocatePhotos, thumbnails": (3, lambda factory, n: factory.make_thumbnail_request(n)),
}


def benchmark_scaling(directory: Path, seed: int) -> None:
    city = simulate_city(LANDMARK_COUNT, seed)
    unindexed_store, indexed_store = (
        create_store(directory / "plain", city),
        create_store(directory / "all", city, indexed=True),
    )

    def measure_call(kind: str, size: int) -> tuple[float, float]:
        requests = [
            SCALING_CASES[kind][1](RequestFactory(city, seed + n), size)
            for n in range(REQUEST_COUNT)
        ]
        return _measure_server(indexed_store if "Photos" in kind else unindexed_store, requests)

    def measure_city_size(landmark_count: int) -> tuple[float, float]:
        town = simulate_city(landmark_count, seed)
        requests = [
            RequestFactory(town, seed + n).make_route_request(fixes=200)
            for n in range(REQUEST_COUNT)
        ]
        return _measure_server(create_store(directory / f"only-{landmark_count}", town), requests)

    def measure_training(row_count: int) -> tuple[float, float]:
        path = directory / f"rows-{row_count}.csv"
        measure_command("simulate", "--photos", row_count, "--seed", seed, "--output", path)
        usage = measure_command(
            "train", path, "--city", "town", "--store", directory / f"rows-{row_count}"
        )
        return usage.wall_s, usage.peak_gb

    def measure_matching(row_count: int) -> tuple[float, float]:
        track = write_track(directory, city, row_count, seed)
        usage = measure_command("match", track, "--city", city.id, "--store", unindexed_store)
        return usage.wall_s, usage.peak_gb

    warm_up(directory)
    print(
        f"\nThe town has {LANDMARK_COUNT:,} landmarks. Memory is the peak of the whole process.\n"
    )
    print("| Work, and what grows | n | ms at n | At 10 n | Ratio | MB at n | At 10 n | Ratio |")
    print("|---" * 8 + "|")
    for kind, (size, _) in SCALING_CASES.items():
        _print_scaling_row(kind, size, partial(measure_call, kind))
    _print_scaling_row("RecommendRoutes, landmarks", LANDMARK_COUNT, measure_city_size)
    _print_scaling_row("train, rows", 200_000, measure_training)
    _print_scaling_row("match, rows", 200_000, measure_matching)


def _measure_server(store: Path, requests: list[Message]) -> tuple[float, float]:
    with run_server(store) as (address, pid), grpc.insecure_channel(address) as channel:
        return measure_grpc_latency(channel, requests)[0], read_peak_memory_gb(pid)


def _print_scaling_row(kind: str, size: int, measure: Callable[[int], tuple[float, float]]) -> None:
    pairs = zip(measure(size), measure(10 * size), strict=True)
    cells = (f"{1e3 * low:,.1f} | {1e3 * high:,.1f} | {high / low:.1f}" for low, high in pairs)
    print(f"| {kind} | {size:,} |", " | ".join(cells), "|", flush=True)
