"""Deferred, size-limited reading and decompression of HTTP request bodies."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope

from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.gateway.admission import ConcurrencyLimiter
from beatenpath_services.limits import MAX_MESSAGE_BYTES

# Decompressing one chunk of this size takes a few milliseconds.
DECOMPRESSION_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class PassthroughCodec:
    """A connectrpc codec that leaves messages as bytes, so that parsing happens after admission."""

    encoding: str

    def name(self) -> str:
        """Return the codec name that connectrpc matches against the content type."""
        return self.encoding

    def encode(self, message: bytes) -> bytes:
        """Return `message` unchanged."""
        return message

    def decode(self, data: bytes | bytearray, message_class: Any) -> bytes:
        """Return `data` as bytes, ignoring `message_class`."""
        return bytes(data)


class SingleMemberGzip(GzipCompression):
    """Accepts one gzip member. connectrpc's implementation accepts many, in quadratic time."""

    def decompress(
        self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None
    ) -> bytes:
        """Decompress `data`, applying `MAX_MESSAGE_BYTES` instead of `read_max_bytes`.

        Raises:
            ConnectError: If the output exceeds the limit, or `data` is not exactly one gzip member.
        """
        return b"".join(_decompress_chunks(bytes(data), MAX_MESSAGE_BYTES))


class DeferredRequestBody:
    """The body of a unary POST, read only when the request pipeline requests it.

    connectrpc would read the whole body before authentication and admission, so it receives an
    empty one.
    """

    def __init__(
        self, scope: Scope, receive: Receive, max_bytes: int, limiter: ConcurrencyLimiter
    ) -> None:
        """Limit the body to `max_bytes`. Bytes beyond `MAX_MESSAGE_BYTES` count against
        `limiter`.
        """
        self._request, self._max_bytes, self._limiter = Request(scope, receive), max_bytes, limiter
        self._empty_body_sent = False
        self._body_received = asyncio.Event()

    async def receive_event(self) -> Message:
        """Act as connectrpc's ASGI `receive`: return an empty body, then the disconnect event."""
        if not self._empty_body_sent:
            self._empty_body_sent = True
            return {"type": "http.request"}
        await self._body_received.wait()
        return await self._request.receive()

    async def read_messages(self) -> AsyncIterator[bytes]:
        """Read and decompress the body, and yield it as a single message.

        Raises:
            ApiError: If the body is too large, the limiter is at capacity or the client
                disconnects.
            ConnectError: If the gzip data is malformed or decompresses beyond the limit.
        """
        headers = self._request.headers
        is_compressed = headers.get("content-encoding") == "gzip"
        max_wire_bytes = MAX_MESSAGE_BYTES if is_compressed else self._max_bytes
        if int(headers.get("content-length", 0)) > max_wire_bytes:
            raise ApiError(ErrorReason.TOO_LARGE)
        try:
            body = await self._collect_chunks(self._request.stream(), max_wire_bytes)
        except ClientDisconnect:
            raise ApiError(ErrorReason.CANCELLED) from None
        self._body_received.set()
        if is_compressed:
            body = await self._collect_chunks(
                _iterate_cooperatively(_decompress_chunks(body, self._max_bytes)), self._max_bytes
            )
        yield body

    async def _collect_chunks(self, chunks: AsyncIterator[bytes], max_bytes: int) -> bytes:
        body = bytearray()
        with ExitStack() as reservations:
            async for chunk in chunks:
                body += chunk
                if len(body) > max_bytes:
                    raise ApiError(ErrorReason.TOO_LARGE)
                if len(body) > MAX_MESSAGE_BYTES:
                    reservations.enter_context(self._limiter.reserve_capacity(len(chunk)))
        return bytes(body)


def _decompress_chunks(compressed: bytes, max_bytes: int) -> Iterator[bytes]:
    decompressor = zlib.decompressobj(16 + zlib.MAX_WBITS)
    with suppress(zlib.error):
        while not decompressor.eof and (
            chunk := decompressor.decompress(compressed, DECOMPRESSION_CHUNK_BYTES)
        ):
            compressed, max_bytes = decompressor.unconsumed_tail, max_bytes - len(chunk)
            if max_bytes < 0:
                raise ConnectError(Code.RESOURCE_EXHAUSTED, ErrorReason.TOO_LARGE.default_message)
            yield chunk
    if not decompressor.eof or decompressor.unused_data:
        raise ConnectError(
            Code.INVALID_ARGUMENT, "The request body must be exactly one complete gzip member."
        )


async def _iterate_cooperatively(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
        await asyncio.sleep(0)
