"""A `grpc.ServicerContext` stub for in-process servicer calls."""

import sys


class LocalServicerContext:
    """The subset of `grpc.ServicerContext` that servicers use, with no deadline or cancellation."""

    def is_active(self) -> bool:
        """Return True: an in-process call cannot be cancelled."""
        return True

    def time_remaining(self) -> float:
        """Return the largest finite float: an in-process call has no deadline."""
        return sys.float_info.max
