"""Sequential latency of each request kind over gRPC and JSON, by city size."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import grpc
import httpx
from google.protobuf.message import Message

from beatenpath.city import City
from beatenpath_services.errors import STATUS_KEY
from beatenpath_services.gateway.http.protojson import to_json
from beatenpath_services.runtime.rpc_methods import RPC_METHODS
from benchmarks.speed.deployments import Deployment
from benchmarks.speed.noop_baseline import SERVICE
from benchmarks.speed.requests import REQUEST_BUILDERS, get_method_name, make_requests
from benchmarks.timing import measure_time

REQUEST_COUNT = 9
LARGE_REQUEST_COUNT, LARGE_REQUEST_BYTES = 3, 2**20


def benchmark_calls(deployment: Deployment, cities: Sequence[City], seed: int) -> None:
    samples = {kind: make_requests(kind, cities[0], 1, seed)[0] for kind in REQUEST_BUILDERS}
    check_coverage(RPC_METHODS, map(get_method_name, samples.values()))
    print("\nMedian ms, gRPC / JSON. *: some requests failed with NO_ROUTE.\n")
    print("| Call |", " | ".join(f"{len(city.landmarks):,} landmarks" for city in cities), "|")
    print("|---" * (1 + len(cities)) + "|")
    headers = {"content-type": "application/json"}
    with (
        grpc.insecure_channel(deployment.address) as channel,
        httpx.Client(
            base_url=deployment.web_url, headers=headers, timeout=60, trust_env=False
        ) as http_client,
    ):
        for kind, sample in samples.items():
            count = (
                LARGE_REQUEST_COUNT if sample.ByteSize() > LARGE_REQUEST_BYTES else REQUEST_COUNT
            )
            cells = []
            for city in cities:
                requests = make_requests(kind, city, 2 * count, seed)
                results = (
                    measure_grpc_latency(channel, requests[:count]),
                    measure_json_latency(http_client, requests[count:]),
                )
                cells.append(
                    " / ".join(
                        f"{1000 * median_s:.1f}{'' if is_feasible else '*'}"
                        for median_s, is_feasible in results
                    )
                )
            print(f"| {kind} |", " | ".join(cells), "|", flush=True)


def check_coverage(existing: Iterable[str], covered: Iterable[str]) -> None:
    if missing := set(existing) - set(covered):
        raise SystemExit(f"No benchmark covers: {', '.join(sorted(missing))}.")


def measure_grpc_latency(channel: grpc.Channel, requests: Sequence[Message]) -> tuple[float, bool]:
    """Return the median latency of `requests` in seconds, and whether all succeeded.

    Errors other than NO_ROUTE are raised.
    """
    call = channel.unary_unary(f"/{SERVICE}/{get_method_name(requests[0])}")

    def send_request(body: bytes) -> bool:
        try:
            call(body)
        except grpc.RpcError as error:
            if b"NO_ROUTE" not in dict(error.trailing_metadata()).get(STATUS_KEY, b""):
                raise
            return False
        return True

    return _measure_median_latency(
        send_request, [request.SerializeToString() for request in requests]
    )


def measure_json_latency(
    http_client: httpx.Client, requests: Sequence[Message]
) -> tuple[float, bool]:
    def send_request(body: bytes) -> bool:
        response = http_client.post(f"/{SERVICE}/{get_method_name(requests[0])}", content=body)
        if not response.is_success and "NO_ROUTE" not in response.text:
            raise SystemExit(f"{response.url} returned {response.status_code}: {response.text}")
        return response.is_success

    return _measure_median_latency(
        send_request,
        [to_json(request.DESCRIPTOR, request.SerializeToString()) for request in requests],
    )


def _measure_median_latency(
    send: Callable[[bytes], bool], bodies: list[bytes]
) -> tuple[float, bool]:
    successes, seconds = zip(*(measure_time(partial(send, body)) for body in bodies), strict=True)
    return statistics.median(seconds), all(successes)
