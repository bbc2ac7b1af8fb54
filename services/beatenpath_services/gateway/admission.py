"""Admission control: work above a limit is rejected immediately, never queued."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.runtime.metrics import LIMITER_UTILISATION_GAUGE

Received = TypeVar("Received")


class ConcurrencyLimiter:
    """A weighted concurrency limit for one class of calls, so that classes cannot starve each
    other.
    """

    def __init__(self, name: str, capacity: float) -> None:
        self._capacity = capacity
        self._in_use = 0
        LIMITER_UTILISATION_GAUGE.labels(name).set_function(lambda: self._in_use / capacity)

    def check_capacity(self, weight: int = 1) -> None:
        """Raise an `OVERLOADED` `ApiError` if `weight` exceeds the free capacity.

        An idle limiter admits any `weight`.
        """
        if self._in_use and self._in_use + weight > self._capacity:
            raise ApiError.create_overloaded()

    @contextmanager
    def reserve_capacity(self, weight: int = 1) -> Iterator[None]:
        """Reserve `weight` for the duration of the block, or raise an `OVERLOADED` `ApiError`."""
        self.check_capacity(weight)
        self._in_use += weight
        try:
            yield
        finally:
            self._in_use -= weight


class PendingRequestLimiter:
    """Limits the number and duration of pending request message reads.

    At capacity the oldest read is evicted instead of the newest, so that a few slow clients cannot
    block all others.
    """

    def __init__(self, capacity: int, timeout_s: float) -> None:
        self._capacity, self._timeout_s = capacity, timeout_s
        # An ordered set, oldest first.
        self._pending_timeouts: dict[asyncio.Timeout, None] = {}

    async def receive_message(
        self, pending_read: Awaitable[Received], remaining_s: float
    ) -> Received:
        """Await `pending_read` for at most the receive timeout or `remaining_s`, whichever is
        shorter.

        Raises:
            ApiError: `TOO_SLOW` on timeout, or `OVERLOADED` if a newer read evicts this one.
        """
        if len(self._pending_timeouts) >= self._capacity:
            self._evict_read(next(iter(self._pending_timeouts)))
        timeout = asyncio.timeout(min(self._timeout_s, remaining_s))
        try:
            async with timeout:
                self._pending_timeouts[timeout] = None
                return await pending_read
        except TimeoutError:
            was_evicted = timeout not in self._pending_timeouts
            raise (
                ApiError.create_overloaded() if was_evicted else ApiError(ErrorReason.TOO_SLOW)
            ) from None
        finally:
            self._pending_timeouts.pop(timeout, None)

    def _evict_read(self, timeout: asyncio.Timeout) -> None:
        del self._pending_timeouts[timeout]
        if not timeout.expired():
            timeout.reschedule(0)
