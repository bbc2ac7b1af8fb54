"""OpenTelemetry tracing. When it is disabled the tracer is None and adds no per-call overhead."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from beatenpath.optional_dependencies import require_extra
from beatenpath_services.settings import Settings

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

# The only W3C trace header that cannot contain arbitrary client text.
TRACEPARENT_HEADER = "traceparent"


class Tracer:
    """Creates spans that are passed explicitly, so threads and tasks need no ambient context."""

    def __init__(self, provider: "TracerProvider") -> None:
        from opentelemetry import trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._trace = trace
        self._tracer = provider.get_tracer("beatenpath")
        self._propagator = TraceContextTextMapPropagator()

    def start_span(self, name: str, headers: Mapping[str, str]) -> "Span":
        """Start a server span called `name`, with the `traceparent` in `headers` as its parent."""
        parent = self._propagator.extract({TRACEPARENT_HEADER: headers.get(TRACEPARENT_HEADER, "")})
        return self._tracer.start_span(name, parent, self._trace.SpanKind.SERVER)

    def build_trace_headers(self, span: "Span") -> dict[str, str]:
        """Return the W3C headers that propagate `span` to a downstream call."""
        headers: dict[str, str] = {}
        self._propagator.inject(headers, self._trace.set_span_in_context(span))
        return headers

    def end_span(self, span: "Span", attributes: Mapping[str, str | int], failed: bool) -> None:
        """Set `attributes` on `span` and end it, with status ERROR if `failed`."""
        span.set_attributes(attributes)
        if failed:
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()


@contextmanager
def open_tracer(settings: Settings, process_name: str) -> Iterator[Tracer | None]:
    """Yield a tracer that exports to `settings.otlp_endpoint`, or None if that is unset.

    `process_name` is the OpenTelemetry service name. Pending spans are flushed on exit.
    """
    if settings.otlp_endpoint is None:
        yield None
        return
    with require_extra("tracing"):
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: process_name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(str(settings.otlp_endpoint))))
    try:
        yield Tracer(provider)
    finally:
        provider.shutdown()
