"""The wrapper that is applied to each RPC handler of a backend."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

import grpc
from google.protobuf.message import Message

from beatenpath_services.errors import ApiError
from beatenpath_services.runtime.instrumentation import CallRecorder, MethodInstrumentation
from beatenpath_services.runtime.tracing import Tracer
from beatenpath_services.settings import Service

Handler = Callable[[Any, grpc.ServicerContext], Message]


def wrap_handler(
    service: Service, method: str, handler: Handler, max_calls: int, tracer: Tracer | None = None
) -> Handler:
    """Wrap `handler` with instrumentation, a concurrency limit and error-to-status conversion.

    Calls beyond `max_calls` fail with `OVERLOADED`. The limit is per method, so that route searches
    cannot starve other methods. `service` and `method` label the logs, metrics and spans.
    """
    instrumentation = MethodInstrumentation(service, method, tracer)
    # Used as a semaphore: threading.Semaphore is pure Python and much slower.
    permits: SimpleQueue[None] = SimpleQueue()
    for _ in range(max_calls):
        permits.put(None)

    def call_with_permit(request: Any, context: grpc.ServicerContext) -> Message:
        try:
            permits.get_nowait()
        except Empty:
            raise ApiError.create_overloaded() from None
        try:
            return handler(request, context)
        finally:
            permits.put(None)

    def handle_call(request: Any, context: grpc.ServicerContext) -> Message:
        headers: dict[str, Any] = dict(context.invocation_metadata())
        recorder = CallRecorder(instrumentation, headers)
        try:
            response = call_with_permit(request, context)
        except Exception as error:
            api_error = recorder.record_failure(error)
            context.set_trailing_metadata(api_error.trailers)
            context.abort(api_error.code, str(api_error))
        recorder.record_success()
        return response

    return handle_call
