"""Fixed-window rate limiting per principal, counted locally and synchronised through Redis."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import redis.asyncio

from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.redis_client import RedisClient, is_server_rejection

WINDOW_S = 60
# Maximum time that a principal's first call in a window waits for the counts of other gateways.
FIRST_SYNC_TIMEOUT_S = 0.05
# Delay between Redis round trips, so that a busy gateway batches its counts.
MIN_SYNC_INTERVAL_S = 0.005
# Far above any deployment's calls per minute, so a larger count is corrupt.
MAX_PLAUSIBLE_CALL_COUNT = 10**8


class RateLimiter:
    """A rate limiter that updates Redis in the background, so that an outage blocks no call."""

    def __init__(
        self, redis_client: RedisClient | None, clock: Callable[[], float] = time.time
    ) -> None:
        self._redis_client, self._clock = redis_client, clock
        self._window = 0
        self._call_counts: Counter[str] = Counter()
        self._unsynced_counts: Counter[str] = Counter()
        self._sync_requested = asyncio.Event()
        self._next_sync_done = asyncio.Event()

    async def acquire_permit(self, principal_id: str, calls_per_minute: int) -> None:
        """Count one call for `principal_id` in the current window.

        Raises:
            ApiError: `RATE_LIMITED`, with a retry delay, if the count would exceed
                `calls_per_minute`.
        """
        window, window_elapsed_s = divmod(self._clock(), WINDOW_S)
        if window != self._window:
            self._window, self._call_counts, self._unsynced_counts = (
                int(window),
                Counter(),
                Counter(),
            )
        call_counts = self._call_counts
        is_first_call = principal_id not in call_counts
        if call_counts[principal_id] < calls_per_minute:
            call_counts[principal_id] += 1
            if self._redis_client is None:
                return
            self._unsynced_counts[principal_id] += 1
            self._sync_requested.set()
            if not is_first_call or self._redis_client.is_unavailable:
                return
            await self._wait_for_sync()
            if call_counts[principal_id] <= calls_per_minute:
                return
        message = f"Rate limit of {calls_per_minute:,} calls per minute exceeded."
        raise ApiError(ErrorReason.RATE_LIMITED, message, retry_after_s=WINDOW_S - window_elapsed_s)

    async def run_sync_loop(self) -> None:
        """Call `sync_counts` whenever there are unsynchronised counts, until cancelled."""
        while True:
            await self._sync_requested.wait()
            await self.sync_counts()
            await asyncio.sleep(MIN_SYNC_INTERVAL_S)

    async def sync_counts(self) -> None:
        """Add the unsynchronised counts to Redis, and adopt its totals where they are higher."""
        window, call_counts, increments, sync_done = (
            self._window,
            self._call_counts,
            self._unsynced_counts,
            self._next_sync_done,
        )
        self._unsynced_counts, self._next_sync_done = Counter(), asyncio.Event()
        self._sync_requested.clear()

        async def increment_counters(client: redis.asyncio.Redis) -> list[Any]:
            async with client.pipeline(transaction=False) as pipeline:
                for principal_id, count in increments.items():
                    key = build_counter_key(principal_id, window)
                    pipeline.incrby(key, count)
                    pipeline.expire(key, 2 * WINDOW_S)
                # One principal's corrupt counter must not discard the totals of the others.
                replies: list[Any] = await pipeline.execute(raise_on_error=False)
            if server_error := next(filter(is_server_rejection, replies), None):
                raise server_error
            return replies

        replies = (
            await self._redis_client.run_command_async(increment_counters)
            if self._redis_client
            else None
        )
        for principal_id, total in zip(increments, (replies or [])[::2], strict=False):
            if isinstance(total, int) and total <= MAX_PLAUSIBLE_CALL_COUNT:
                call_counts[principal_id] = max(
                    call_counts[principal_id], total + self._unsynced_counts[principal_id]
                )
        sync_done.set()

    async def _wait_for_sync(self) -> None:
        try:
            async with asyncio.timeout(FIRST_SYNC_TIMEOUT_S):
                await self._next_sync_done.wait()
        except TimeoutError:
            pass


def build_counter_key(principal_id: str, window: int) -> str:
    """Return the Redis key for `principal_id` in `window`, hashed so that Redis stores no user
    ids.
    """
    digest = hashlib.sha256(f"{window}:{principal_id}".encode(errors="replace")).hexdigest()
    return f"beatenpath:calls:{digest[:32]}"
