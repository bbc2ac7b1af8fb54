"""Per-call logs, metrics and spans: method, status and duration.

Request content is never recorded. That includes the city, which reveals the traveller's location.
"""

import re
import time
from collections.abc import Mapping
from logging import DEBUG, ERROR, INFO, WARNING
from random import getrandbits

import structlog
from grpc import StatusCode

from beatenpath_services.errors import ApiError, ErrorReason, to_api_error
from beatenpath_services.runtime.logs import summarise_exception
from beatenpath_services.runtime.metrics import get_call_counter, get_duration_histogram
from beatenpath_services.runtime.tracing import Tracer
from beatenpath_services.settings import Service

REQUEST_ID_HEADER = "x-request-id"
# Client-supplied ids are logged, so only UUID-like values are accepted.
REQUEST_ID_PATTERN = re.compile(r"[0-9a-fA-F-]{16,36}")
SERVER_ERROR_CODES = (StatusCode.INTERNAL, StatusCode.UNAVAILABLE)


class MethodInstrumentation:
    """The logger and tracer of one RPC method. Binds the logging configuration at construction."""

    def __init__(self, service: Service, method: str, tracer: Tracer | None) -> None:
        self.service, self.method, self.tracer = service, method, tracer
        self.log = structlog.get_logger().bind(service=service.value, method=method)
        # A successful call logs one INFO line, however many services handle it.
        self.success_log_level = INFO if service is Service.GATEWAY else DEBUG


class CallRecorder:
    """Records the log line, metrics and span of one call."""

    def __init__(self, instrumentation: MethodInstrumentation, headers: Mapping[str, str]) -> None:
        self._instrumentation = instrumentation
        self._start_time_s = time.perf_counter()
        client_request_id = headers.get(REQUEST_ID_HEADER, "")
        self.request_id = (
            client_request_id
            if REQUEST_ID_PATTERN.fullmatch(client_request_id)
            else f"{getrandbits(64):016x}"
        )
        # Propagates the request id and the trace context to the backends.
        self.forwarded_headers = {REQUEST_ID_HEADER: self.request_id}
        if tracer := instrumentation.tracer:
            self._span = tracer.start_span(
                f"{instrumentation.service}/{instrumentation.method}", headers
            )
            self.forwarded_headers |= tracer.build_trace_headers(self._span)

    def record_success(self) -> None:
        """Record the call with status OK, and observe its duration."""
        instrumentation, duration_s = (
            self._instrumentation,
            time.perf_counter() - self._start_time_s,
        )
        get_duration_histogram(instrumentation.service, instrumentation.method).observe(duration_s)
        self._record_call(instrumentation.success_log_level, StatusCode.OK, "", {})

    def record_failure(self, error: BaseException) -> ApiError:
        """Record the call as failed with `error`, and return the `ApiError` to send to the
        client.
        """
        api_error = to_api_error(error)
        is_unexpected = api_error is not error and api_error.code in SERVER_ERROR_CODES
        level = (
            ERROR if is_unexpected else WARNING if api_error.code in SERVER_ERROR_CODES else INFO
        )
        if api_error.reason is ErrorReason.OVERLOADED:
            # Shed calls are counted in the metrics. Logging each one would add to the overload.
            level = DEBUG
        self._record_call(
            level,
            api_error.code,
            api_error.reason.name,
            summarise_exception(error) if is_unexpected else {},
        )
        # The traceback frames reference the request, which would stay in memory until the next GC.
        api_error.__context__ = None
        return api_error.with_traceback(None)

    def _record_call(
        self, level: int, code: StatusCode, reason: str, log_fields: dict[str, object]
    ) -> None:
        instrumentation = self._instrumentation
        get_call_counter(instrumentation.service, instrumentation.method, code.name, reason).inc()
        if instrumentation.tracer:
            log_fields["trace_id"] = f"{self._span.get_span_context().trace_id:032x}"
            attributes = {
                "rpc.system": "grpc",
                "rpc.service": instrumentation.service.value,
                "rpc.method": instrumentation.method,
                "rpc.grpc.status_code": code.value[0],
                "beatenpath.request_id": self.request_id,
            }
            instrumentation.tracer.end_span(
                self._span, attributes, failed=code in SERVER_ERROR_CODES
            )
        if instrumentation.log.is_enabled_for(level):
            if reason:
                log_fields["reason"] = reason
            duration_ms = round(1000 * (time.perf_counter() - self._start_time_s), 2)
            instrumentation.log.log(
                level,
                "call",
                code=code.name,
                duration_ms=duration_ms,
                request_id=self.request_id,
                **log_fields,
            )
