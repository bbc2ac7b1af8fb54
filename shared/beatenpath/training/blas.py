"""The BLAS thread limit that makes training reproducible."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

_lock = Lock()
# The limit is process-wide, so only the last concurrent caller to exit restores the original one.
_limiters: list[threadpool_limits] = []


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, because its summation order depends on the thread count."""
    with _lock:
        _limiters.append(threadpool_limits(1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limiters.pop().restore_original_limits()
