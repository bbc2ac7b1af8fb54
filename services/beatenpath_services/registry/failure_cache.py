"""TTL cache of load failures. A load is retried after its entry expires."""

import time
from collections.abc import Callable, Hashable

DEFAULT_RETRY_INTERVAL_S = 30.0


class FailureCache:
    """Maps keys to error messages. Lock-free: the dictionary is replaced atomically."""

    def __init__(
        self,
        retry_interval_s: float = DEFAULT_RETRY_INTERVAL_S,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._retry_interval_s, self._clock = retry_interval_s, clock
        self._entries: dict[Hashable, tuple[float, str]] = {}

    def record_failure(self, key: Hashable, reason: str) -> None:
        """Store `reason` under `key` for `retry_interval_s` seconds, and purge expired entries."""
        now_s = self._clock()
        unexpired_entries = {
            other_key: entry for other_key, entry in self._entries.items() if entry[0] > now_s
        }
        self._entries = unexpired_entries | {key: (now_s + self._retry_interval_s, reason)}

    def get_reason(self, key: Hashable) -> str | None:
        """Return the error message stored under `key`, or None if it is absent or expired."""
        entry = self._entries.get(key)
        return entry[1] if entry and self._clock() < entry[0] else None
