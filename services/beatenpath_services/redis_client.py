"""Redis client with a circuit breaker: failures return None and add little latency."""

import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeGuard, TypeVar

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
import structlog
from redis.backoff import NoBackoff
from redis.exceptions import MaxConnectionsError

from beatenpath.errors import InputError

Reply = TypeVar("Reply")

# A local Redis responds in about 1 ms. This bounds each socket operation, not a whole transfer.
SOCKET_TIMEOUT_S = 0.25
# Interval between background pings while the circuit breaker is open.
PROBE_INTERVAL_S = 1.0
# A rejection expires after this time, or on success. Some operations are too rare to be retried.
REJECTION_TTL_S = 300.0
# Error replies about one key's value. Any other, such as READONLY, OOM, MISCONF, NOREPLICAS or
# NOPERM, concerns the server and will recur.
KEY_ERROR_PREFIXES = ("WRONGTYPE", "value is not an integer", "increment or decrement would")

log = structlog.get_logger()


def is_server_rejection(reply: object) -> TypeGuard[redis.ResponseError]:
    """Return whether `reply` is an error reply that is not caused by one key's value."""
    if not isinstance(reply, redis.ResponseError):
        return False
    return not str(reply).startswith(KEY_ERROR_PREFIXES)


class RedisClient:
    """Sync and async Redis client that skips commands during an outage."""

    def __init__(
        self,
        url: str,
        timeout_s: float = SOCKET_TIMEOUT_S,
        probe_interval_s: float = PROBE_INTERVAL_S,
    ) -> None:
        """Create the client without connecting.

        Args:
            url: `redis://[user:password@]host:port/db`, or `rediss://` for verified TLS.
            timeout_s: Socket connect and read timeout.
            probe_interval_s: Interval between pings during an outage.

        Raises:
            InputError: If `url` is malformed.
        """
        self._url = url
        self._probe_interval_s = probe_interval_s
        self._options: dict[str, Any] = {
            "socket_timeout": timeout_s,
            "socket_connect_timeout": timeout_s,
            "socket_keepalive": True,
        }
        # Locked while the circuit breaker is open.
        self._outage_lock = threading.Lock()
        self._closed = threading.Event()
        # Operation name to the monotonic time of its last rejection. Reads may succeed while writes
        # fail.
        self._rejection_times_s: dict[str, float] = {}
        self._last_reconnect_time_s = -math.inf
        try:
            self.client = redis.Redis.from_url(
                url, retry=redis.retry.Retry(NoBackoff(), 0), **self._options
            )
            pool = self.client.connection_pool
            # Validates without connecting.
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            # Suppress the cause: it may quote a password from the URL.
            raise InputError(
                "Redis URL must have the form redis://[user:password@]host:port/db, or start with "
                "rediss:// for TLS. Percent-encode special characters in the password."
            ) from None

    @property
    def is_unavailable(self) -> bool:
        """Whether the circuit breaker is open."""
        return self._outage_lock.locked()

    @property
    def is_degraded(self) -> bool:
        """Whether Redis is unavailable, or rejected an operation that has not succeeded since."""
        return self.is_unavailable or any(map(self._is_rejected, self._rejection_times_s.copy()))

    def run_command(self, command: Callable[[redis.Redis], Reply]) -> Reply | None:
        """Return `command(client)`, or None if Redis is unavailable or rejects the command."""
        if not self.is_unavailable:
            with self._suppress_redis_errors(command.__qualname__):
                return command(self.client)
            if self._claim_reconnect(command.__qualname__):
                self.client.connection_pool.disconnect(inuse_connections=False)
        return None

    async def run_command_async(
        self, command: Callable[[redis.asyncio.Redis], Awaitable[Reply]]
    ) -> Reply | None:
        """Await `command(client)`, or return None like `run_command`. Use from one event loop."""
        if not self.is_unavailable:
            with self._suppress_redis_errors(command.__qualname__):
                return await command(self._async_client)
            if self._claim_reconnect(command.__qualname__):
                with suppress(redis.RedisError, OSError):
                    await self._async_client.connection_pool.disconnect(inuse_connections=False)
        return None

    def close(self) -> None:
        """Stop the probe thread and close the synchronous connections."""
        self._closed.set()
        self.client.close()

    async def close_async(self) -> None:
        """Stop the probe thread and close the synchronous and asynchronous connections."""
        self.close()
        await self._async_client.aclose()

    @cached_property
    def _async_client(self) -> redis.asyncio.Redis:
        no_retry = redis.asyncio.retry.Retry(NoBackoff(), 0)
        return redis.asyncio.Redis.from_url(self._url, retry=no_retry, **self._options)

    def _is_rejected(self, operation: str) -> bool:
        return (
            time.monotonic() - self._rejection_times_s.get(operation, -math.inf) < REJECTION_TTL_S
        )

    def _claim_reconnect(self, operation: str) -> bool:
        """Return whether to close idle connections because `operation` was rejected.

        Returns True at most once per `probe_interval_s`. After a failover, existing connections
        point to the demoted server, and only new ones connect to the primary.
        """
        now_s = time.monotonic()
        if (
            not self._is_rejected(operation)
            or now_s - self._last_reconnect_time_s < self._probe_interval_s
        ):
            return False
        self._last_reconnect_time_s = now_s
        return True

    @contextmanager
    def _suppress_redis_errors(self, operation: str) -> Iterator[None]:
        try:
            yield
        except (redis.ResponseError, MaxConnectionsError) as error:
            # A wrong key type or an exhausted connection pool is not a server failure.
            if is_server_rejection(error):
                if not self._is_rejected(operation):
                    # Log only the error code: the message may quote a key or a user name.
                    log.warning("redis refuses commands", cause=error.status_code)
                self._rejection_times_s[operation] = time.monotonic()
        except (redis.RedisError, OSError) as error:
            if not self._closed.is_set() and self._outage_lock.acquire(blocking=False):
                log.warning("redis is away", cause=type(error).__name__)
                threading.Thread(target=self._probe_until_available, daemon=True).start()
        else:
            if self._rejection_times_s.pop(operation, None) is not None:
                log.info("redis accepts commands again")

    def _probe_until_available(self) -> None:
        while not self._closed.wait(self._probe_interval_s):
            try:
                self.client.ping()
            except redis.ResponseError:
                pass  # An error reply shows that the server is reachable.
            except (redis.RedisError, OSError):
                continue
            log.info("redis is back")
            self._outage_lock.release()
            return
