"""The per-call context, and the protocol through which the gateway calls backends."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from google.protobuf.message import Message

from beatenpath_services.runtime.rpc_methods import BackendMethod


@dataclass(frozen=True, slots=True)
class CallContext:
    """The deadline and forwarded metadata of one client call."""

    # In time.monotonic() seconds.
    deadline_s: float
    # Forwarded to each backend: the request id and the trace context.
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def remaining_s(self) -> float:
        return self.deadline_s - time.monotonic()

    def with_timeout(self, timeout_s: float) -> "CallContext":
        """Return a copy whose deadline is at most `timeout_s` from now."""
        return CallContext(min(self.deadline_s, time.monotonic() + timeout_s), self.headers)


class Backends(Protocol):
    """A client of the internal API, remote or in process."""

    async def call_method(
        self, method: BackendMethod, request: Message, call_context: CallContext
    ) -> bytes:
        """Send `request` to `method` and return the serialised response.

        `call_context` supplies the deadline and metadata. A failed call raises `ApiError`.
        """
        ...
