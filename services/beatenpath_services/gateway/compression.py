"""Adaptive response compression. For a page of landmarks, gzip is a third of the gateway's work."""

import time
from collections.abc import Callable

# Below this size gzip saves less than one packet, and its setup cost dominates.
MIN_GZIP_BYTES = 2048
# Event loop CPU usage as a fraction of one core. gRPC's threads use much of the remainder. The
# hysteresis exceeds gzip's own CPU usage, which prevents flapping.
PAUSE_CPU_UTILISATION = 0.6
RESUME_CPU_UTILISATION = 0.35


class CompressionPolicy:
    """Disables gzip while the event loop's CPU utilisation is high, trading size for latency."""

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        cpu_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._clock, self._cpu_clock = clock, cpu_clock
        self._sample_time_s, self._cpu_time_s = clock(), cpu_clock()
        self._is_paused = False

    def sample_cpu_load(self) -> None:
        """Pause or resume compression according to the CPU utilisation since the previous
        sample.
        """
        now_s, cpu_time_s = self._clock(), self._cpu_clock()
        threshold = RESUME_CPU_UTILISATION if self._is_paused else PAUSE_CPU_UTILISATION
        self._is_paused = cpu_time_s - self._cpu_time_s >= threshold * (now_s - self._sample_time_s)
        self._sample_time_s, self._cpu_time_s = now_s, cpu_time_s

    def should_compress(self, response: bytes) -> bool:
        """Return whether compression is active and `response` has at least `MIN_GZIP_BYTES`."""
        return len(response) >= MIN_GZIP_BYTES and not self._is_paused
