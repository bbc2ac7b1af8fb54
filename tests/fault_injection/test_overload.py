"""Load shedding under overload. Goodput is measured by the benchmarks, not here."""

import asyncio
import itertools
import time
from collections import Counter
from datetime import timedelta

import grpc
import pytest

from beatenpath_services.errors import PUSHBACK_KEY
from beatenpath_services.gateway.grpc_server import MAX_PENDING_CALLS
from beatenpath_services.stubs.v1.recommend_routes_pb2 import RecommendRoutesRequest
from tests.cities import train_simulated_rome
from tests.fault_injection.load_generator import make_call_options, make_history

pytestmark = pytest.mark.system

PHASE_DURATION_S = 2.0
CLOSED_LOOP_CLIENT_COUNT = 16
OVERLOAD_FACTOR = 5
# Enough calls to saturate the gateway on any machine.
MIN_OVERLOAD_CALLS = 500
# The gateway limits each connection to a third of its pending calls.
CONNECTION_COUNT = 8
MAX_GROWTH_MB = 100


class OverloadClient:
    def __init__(self, channels, token):
        landmarks = train_simulated_rome().landmarks
        method = "/beatenpath.v1.GuideService/RecommendRoutes"
        self._calls = itertools.cycle([channel.unary_unary(method) for channel in channels])
        self._bodies = itertools.cycle(
            RecommendRoutesRequest(
                city="rome",
                budget=timedelta(hours=3),
                history=make_history(landmarks[first].location, landmarks[first + 1].location),
            ).SerializeToString()
            for first in range(15)
        )
        self._options = make_call_options(token)

    async def send_request(self):
        try:
            await next(self._calls)(next(self._bodies), **self._options)
        except grpc.aio.AioRpcError as error:
            has_pushback = PUSHBACK_KEY in error.trailing_metadata()
            return f"{error.code().name}{' with pushback' if has_pushback else ''}"
        return "OK"

    async def measure_throughput(self, client_count):
        """Return responses per second from `client_count` closed-loop clients."""
        start_s, outcomes = time.monotonic(), Counter()

        async def run_client():
            while time.monotonic() < start_s + PHASE_DURATION_S / 2:
                outcome = await self.send_request()
                outcomes[outcome] += 1

        await asyncio.gather(*(run_client() for _ in range(client_count)))
        assert outcomes.keys() == {"OK"}
        return outcomes["OK"] / (time.monotonic() - start_s)

    async def send_open_loop(self, rate_per_s):
        """Send requests at `rate_per_s` without waiting for responses, and count the outcomes."""
        start_s, calls = time.monotonic(), []
        for index in range(
            min(max(round(rate_per_s * PHASE_DURATION_S), MIN_OVERLOAD_CALLS), MAX_PENDING_CALLS)
        ):
            if (delay_s := start_s + index / rate_per_s - time.monotonic()) > 0.002:
                await asyncio.sleep(delay_s)
            calls.append(asyncio.create_task(self.send_request()))
        return Counter(await asyncio.gather(*calls))


async def run_overload(deployment):
    channels = [deployment.open_channel(grpc.aio) for _ in range(CONNECTION_COUNT)]
    client = OverloadClient(channels, deployment.provider.issue_token())
    outcomes = await client.send_open_loop(
        OVERLOAD_FACTOR * await client.measure_throughput(CLOSED_LOOP_CLIENT_COUNT)
    )
    await asyncio.gather(*(channel.close() for channel in channels))
    return outcomes


def test_gateway_sheds_load_with_bounded_memory_at_five_times_capacity(single_replica_deployment):
    before_mb = [process.read_memory_mb() for process in single_replica_deployment.processes]
    outcomes = asyncio.run(run_overload(single_replica_deployment))
    growth_mb = max(
        process.read_memory_mb("VmHWM") - before
        for process, before in zip(single_replica_deployment.processes, before_mb, strict=True)
    )
    print(outcomes, f"+{growth_mb:.0f} MB")
    assert outcomes.keys() == {"OK", "RESOURCE_EXHAUSTED with pushback"}
    assert growth_mb < MAX_GROWTH_MB
    assert single_replica_deployment.gateway.ready
