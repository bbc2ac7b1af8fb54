"""Load generators that cycle through serialised requests for a fixed duration."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import cycle, islice

import grpc
import numpy as np

from benchmarks.speed.noop_baseline import SERVICE

Send = Callable[[bytes], Awaitable[object]]

CLIENT_COUNT = 16
# The error that gRPC returns when a connection is at its concurrent stream limit.
REFUSED_STREAM = "RST_STREAM with error code 7"


@asynccontextmanager
async def open_sender(address: str, method: str) -> AsyncIterator[Send]:
    async with grpc.aio.insecure_channel(address) as channel:
        yield channel.unary_unary(f"/{SERVICE}/{method}")


async def measure_throughput(send: Send, requests: Sequence[bytes], duration_s: float) -> float:
    """Return responses per second from `CLIENT_COUNT` closed-loop clients."""
    started, queue, response_count = time.perf_counter(), cycle(requests), 0

    async def run_client() -> None:
        nonlocal response_count
        while time.perf_counter() - started < duration_s:
            await send(next(queue))
            response_count += 1

    await asyncio.gather(*(run_client() for _ in range(CLIENT_COUNT)))
    return response_count / (time.perf_counter() - started)


async def measure_sequential_latencies_s(send: Send, requests: Sequence[bytes]) -> list[float]:
    return [await _measure_latency_s(send, request, time.perf_counter()) for request in requests]


async def measure_open_loop_latencies_s(
    send: Send, requests: Sequence[bytes], rate: float, duration_s: float
) -> list[float]:
    """Return latencies under Poisson arrivals at `rate` requests per second.

    Each is measured from its scheduled send time, so it includes queueing delay.
    """
    count = round(rate * duration_s)
    scheduled_times = (
        time.perf_counter() + np.random.default_rng(0).exponential(1 / rate, count).cumsum()
    )
    calls = []
    for request, scheduled_time in zip(
        islice(cycle(requests), count), scheduled_times.tolist(), strict=True
    ):
        await asyncio.sleep(scheduled_time - time.perf_counter())
        calls.append(asyncio.create_task(_measure_latency_s(send, request, scheduled_time)))
    return await asyncio.gather(*calls)


async def measure_overload_goodput(
    send: Send, requests: Sequence[bytes], rate: float, rejections: Counter[str], duration_s: float
) -> float:
    """Return successful responses per second at arrival rate `rate`.

    Shed requests are counted in `rejections` by status code.
    """
    started, response_count = time.perf_counter(), 0

    async def try_to_send(request: bytes) -> None:
        nonlocal response_count
        try:
            await send(request)
            response_count += 1
        except grpc.aio.AioRpcError as error:
            is_shed = error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
            if not is_shed and REFUSED_STREAM not in error.details():
                raise
            rejections[error.code().name] += 1

    await measure_open_loop_latencies_s(try_to_send, requests, rate, duration_s)
    return response_count / (time.perf_counter() - started)


async def _measure_latency_s(send: Send, request: bytes, start_time: float) -> float:
    await send(request)
    return time.perf_counter() - start_time
