"""Size-bounded, thread-safe LRU cache with single-flight loading."""

import itertools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# Each load allocates beyond the capacity, and more concurrency would only contend for the GIL.
MAX_PARALLEL_LOADS = 4


@dataclass(slots=True)
class _CacheEntry(Generic[Value]):
    value: Value
    size_bytes: int
    last_used: int


class LruCache(Generic[Key, Value]):
    """LRU cache bounded by the total size of its values, `capacity_mb` MiB."""

    def __init__(self, capacity_mb: float) -> None:
        self.capacity_bytes = capacity_mb * 2**20
        self.used_bytes = 0
        self.load_count = 0
        self._entries: dict[Key, _CacheEntry[Value]] = {}
        self._pending_loads: dict[Key, Future[Value]] = {}
        self._access_counter = itertools.count()
        self._lock = threading.Lock()
        self._load_semaphore = threading.Semaphore(MAX_PARALLEL_LOADS)

    def get_value(self, key: Key) -> Value | None:
        """Return the value for `key`, or None. Lock-free: each operation is atomic."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.last_used = next(self._access_counter)
        return entry.value

    def peek_value(self, key: Key) -> Value | None:
        """Return the value for `key`, or None, without marking it as recently used."""
        entry = self._entries.get(key)
        return entry.value if entry else None

    def get_or_load(self, key: Key, loader: Callable[[], tuple[Value, int]]) -> Value:
        """Return the value for `key`, calling `loader` on a miss.

        `loader` returns the value and its size in bytes. Concurrent callers for one key share a
        single call, and receive its result or exception.
        """
        with self._lock:
            if (value := self.get_value(key)) is not None:
                return value
            new_future: Future[Value] = Future()
            future = self._pending_loads.setdefault(key, new_future)
        if future is new_future:
            try:
                with self._load_semaphore:
                    value, size_bytes = loader()
                self.put_value(key, value, size_bytes)
                future.set_result(value)
            except BaseException as error:
                future.set_exception(error)
            finally:
                with self._lock:
                    del self._pending_loads[key]
        return future.result()

    def list_keys(self) -> list[Key]:
        """Return a snapshot of the cached keys."""
        with self._lock:
            return list(self._entries)

    def put_value(self, key: Key, value: Value, size_bytes: int) -> None:
        """Store `value` under `key`, evicting LRU entries until `size_bytes` fits.

        A value larger than the capacity becomes the only entry, to avoid reloading it on every
        access.
        """
        with self._lock:
            self._remove_entry(key)
            while self._entries and self.used_bytes + size_bytes > self.capacity_bytes:
                self._remove_entry(
                    min(self._entries, key=lambda cached_key: self._entries[cached_key].last_used)
                )
            self._entries[key] = _CacheEntry(value, size_bytes, next(self._access_counter))
            self.used_bytes += size_bytes
            self.load_count += 1

    def evict_key(self, key: Key) -> None:
        """Remove `key` if it is cached."""
        with self._lock:
            self._remove_entry(key)

    def _remove_entry(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self.used_bytes -= entry.size_bytes
