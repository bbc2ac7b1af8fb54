"""`GuideService` over Connect and gRPC-Web. Every call passes through the request pipeline."""

import asyncio
import math
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any

from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from beatenpath_services.errors import ApiError
from beatenpath_services.gateway.admission import ConcurrencyLimiter
from beatenpath_services.gateway.http.connect_errors import from_connect_error, to_connect_error
from beatenpath_services.gateway.http.protojson import from_json, to_json
from beatenpath_services.gateway.http.request_body import (
    DeferredRequestBody,
    PassthroughCodec,
    SingleMemberGzip,
)
from beatenpath_services.gateway.request_pipeline import (
    IncomingRequest,
    RequestPipeline,
)
from beatenpath_services.limits import MAX_JSON_BYTES, MAX_MESSAGE_BYTES
from beatenpath_services.runtime.instrumentation import REQUEST_ID_HEADER
from beatenpath_services.runtime.rpc_methods import GUIDE_SERVICE, RPC_METHODS, RpcMethod
from beatenpath_services.settings import Settings

API_PATH = f"/{GUIDE_SERVICE.full_name}"
# The body is one message. For an upload, it is the only chunk.
UNARY_CONTENT_TYPES = ("application/json", "application/proto")
# The body is a sequence of length-prefixed messages. A unary call is a stream of one message.
STREAMING_CONTENT_TYPES = (
    "application/grpc-web",
    "application/grpc-web+proto",
    "application/grpc-web+json",
    "application/connect+proto",
    "application/connect+json",
)
# JSON up to this size parses within a few milliseconds. Larger bodies would block the event loop.
MAX_INLINE_JSON_BYTES = 2**15

Context = RequestContext[bytes, bytes]
_current_body: ContextVar[DeferredRequestBody] = ContextVar("body")


class _ConnectApplication(ConnectASGIApplication[None]):
    def __init__(self, endpoints: list[Any]) -> None:
        super().__init__(
            service=None,
            endpoints=lambda _: {
                f"{API_PATH}/{endpoint.method.name}": endpoint for endpoint in endpoints
            },
            read_max_bytes=MAX_MESSAGE_BYTES,
            compressions=[SingleMemberGzip()],
            codecs=[PassthroughCodec("proto"), PassthroughCodec("json")],
        )

    @property
    def path(self) -> str:
        return API_PATH


class ConnectApi:
    """An ASGI application that dispatches Connect and gRPC-Web calls by content type."""

    def __init__(self, pipeline: RequestPipeline, settings: Settings) -> None:
        self._pipeline, self._gzip_enabled = pipeline, settings.gzip
        json_capacity_bytes = settings.max_large_mb * 2**20 * MAX_JSON_BYTES / MAX_MESSAGE_BYTES
        self._json_receive_limiter = ConcurrencyLimiter("json_arriving", json_capacity_bytes)
        self._json_parse_limiter = ConcurrencyLimiter("json", json_capacity_bytes)
        # Parsing holds the GIL, so additional threads would only contend with the event loop.
        self._parser_executor = ThreadPoolExecutor(1, "json")
        methods = RPC_METHODS.values()
        self._unary_app: Any = _ConnectApplication(
            [
                Endpoint.unary(
                    _build_method_info(method, StreamType.UNARY),
                    partial(self._handle_unary_call, method),
                )
                for method in methods
            ]
        )
        self._streaming_app: Any = _ConnectApplication(
            [
                Endpoint.client_stream(
                    _build_method_info(method, StreamType.CLIENT_STREAM),
                    partial(self._handle_call, method),
                )
                for method in methods
            ]
        )

    def close(self) -> None:
        """Shut down the JSON parser thread, cancelling its queued tasks."""
        self._parser_executor.shutdown(wait=False, cancel_futures=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        media_type = _parse_media_type(Headers(scope=scope).get("content-type", ""))
        # connectrpc decodes headers as UTF-8, which HTTP does not guarantee.
        headers = [(name, value) for name, value in scope["headers"] if value.isascii()]
        headers = [(name, value) for name, value in headers if name != b"content-type"]
        if not self._gzip_enabled:
            headers = [header for header in headers if not header[0].endswith(b"accept-encoding")]
        scope = {**scope, "headers": [*headers, (b"content-type", media_type.encode())]}
        if media_type in STREAMING_CONTENT_TYPES:
            await self._streaming_app(scope, receive, send)
        elif media_type in UNARY_CONTENT_TYPES:
            max_bytes = MAX_JSON_BYTES if media_type.endswith("json") else MAX_MESSAGE_BYTES
            body = DeferredRequestBody(scope, receive, max_bytes, self._json_receive_limiter)
            token = _current_body.set(body)
            try:
                await self._unary_app(scope, body.receive_event, send)
            finally:
                _current_body.reset(token)
        else:
            message = "Unsupported content-type. Use application/json or binary gRPC-Web."
            response_headers = {
                "accept-post": ", ".join(UNARY_CONTENT_TYPES + STREAMING_CONTENT_TYPES)
            }
            error_response = JSONResponse(
                {"code": "invalid_argument", "message": message}, 415, response_headers
            )
            await error_response(scope, receive, send)

    async def _handle_unary_call(self, method: RpcMethod, _: bytes, context: Context) -> bytes:
        return await self._handle_call(method, _current_body.get().read_messages(), context)

    async def _handle_call(
        self, method: RpcMethod, messages: AsyncIterator[bytes], context: Context
    ) -> bytes:
        headers = dict(context.request_headers.items())
        is_json = headers["content-type"].endswith("json")

        async def read_message() -> bytes | None:
            try:
                message = await anext(messages, None)
                # connectrpc detects a client disconnect only after the body has been consumed.
                if not method.is_streaming and await anext(messages, None) is not None:
                    raise ApiError.from_violations(
                        ("request", "must be exactly one message in a unary call")
                    )
            except ConnectError as error:
                raise from_connect_error(error) from None
            if message is None or not is_json:
                return message
            return await self._parse_json(method, message)

        # Use gRPC's peer format, so that a client has one rate limit across both ports.
        host = (context.client_address or "").rpartition(":")[0]
        peer_address = f"ipv6:%5B{host}%5D" if ":" in host else f"ipv4:{host}"
        timeout_s = None if context.timeout_ms is None else context.timeout_ms / 1000
        request = IncomingRequest(method, headers, peer_address, timeout_s, read_message)
        result = await self._pipeline.handle_request(request)
        context.response_headers[REQUEST_ID_HEADER] = result.request_id
        response = result.response
        if isinstance(response, ApiError):
            if response.retry_after_s is not None:
                context.response_headers["retry-after"] = str(math.ceil(response.retry_after_s))
            raise to_connect_error(response)
        return to_json(method.descriptor.output_type, response) if is_json else response

    async def _parse_json(self, method: RpcMethod, text: bytes) -> bytes:
        if len(text) <= MAX_INLINE_JSON_BYTES:
            return from_json(method.descriptor.input_type, text)
        with self._json_parse_limiter.reserve_capacity(len(text)):
            future = self._parser_executor.submit(from_json, method.descriptor.input_type, text)
            return await asyncio.wrap_future(future)


def _build_method_info(method: RpcMethod, stream_type: StreamType) -> MethodInfo[bytes, bytes]:
    # NO_SIDE_EFFECTS would allow GET, and coordinates in a URL would be written to proxy logs.
    return MethodInfo(
        name=method.name,
        service_name=GUIDE_SERVICE.full_name,
        input=bytes,
        output=bytes,
        idempotency_level=IdempotencyLevel.IDEMPOTENT,
        stream_type=stream_type,
    )


def _parse_media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
