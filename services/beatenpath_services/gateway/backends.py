"""gRPC clients of the backends, with round-robin balancing and retries on other replicas."""

import asyncio
import json
from contextlib import suppress

import grpc
from google.protobuf.message import Message
from google.rpc import status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc

from beatenpath_services.errors import STATUS_KEY, ApiError, ErrorReason
from beatenpath_services.gateway.call_context import CallContext
from beatenpath_services.limits import MAX_INTERNAL_MESSAGE_BYTES
from beatenpath_services.runtime.ports import KEEPALIVE_MS
from beatenpath_services.runtime.rpc_methods import BACKEND_SERVICES, BackendMethod
from beatenpath_services.settings import Service, Settings

SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": descriptor.full_name} for descriptor in BACKEND_SERVICES.values()],
            "retryPolicy": {
                "maxAttempts": 4,
                "initialBackoff": "0.002s",
                "maxBackoff": "0.05s",
                "backoffMultiplier": 3,
                # A replica that is shutting down cancels the calls that it has not started.
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
CHANNEL_OPTIONS = [
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.max_receive_message_length", MAX_INTERNAL_MESSAGE_BYTES),
    ("grpc.per_rpc_retry_buffer_size", MAX_INTERNAL_MESSAGE_BYTES),
    # Location histories must not pass through an HTTP proxy configured in the environment.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_channelz", 0),
    # Detect unresponsive, new and restarted replicas within seconds.
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Despite its name, this is the timeout of a connection attempt.
    ("grpc.min_reconnect_backoff_ms", KEEPALIVE_MS),
]
# Routes can be served without the interests and photos services.
REQUIRED_SERVICES = (Service.LANDMARKS, Service.ROUTES)
HEALTH_TIMEOUT_S = 2.0
# Round robin may first reach a replica that is draining or not yet warm.
MAX_HEALTH_ATTEMPTS = 4
# How often a channel without a usable replica is checked for replacement.
RECONNECT_INTERVAL_S = 1.0
# Covers a DNS lookup and one connection attempt.
RECONNECT_TIMEOUT_S = 3.0
# Calls on a replaced channel may still be finishing at a draining replica.
REPLACED_CHANNEL_GRACE_S = 30.0


class RemoteBackends:
    """Backends over gRPC, with one channel per service."""

    def __init__(self, settings: Settings) -> None:
        self._addresses = {
            Service.LANDMARKS: settings.landmarks_address,
            Service.INTERESTS: settings.interests_address,
            Service.ROUTES: settings.routes_address,
            Service.PHOTOS: settings.photos_address,
        }
        self._channels: dict[Service, grpc.aio.Channel] = {}
        self._callables: dict[
            tuple[Service, str], grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        ] = {}
        for service in self._addresses:
            self._set_channel(service, self._open_channel(service))
        self._reconnect_tasks = [
            asyncio.create_task(self._run_reconnect_loop(service)) for service in self._addresses
        ]

    async def call_method(
        self, method: BackendMethod, request: Message, call_context: CallContext
    ) -> bytes:
        """Send `request` to `method` and return the serialised response.

        `call_context` supplies the deadline and metadata. A failed RPC raises `ApiError`.
        """
        try:
            return await self._callables[method.service, method.name](
                request.SerializeToString(),
                timeout=call_context.remaining_s,
                metadata=tuple(call_context.headers.items()),
            )
        except grpc.aio.AioRpcError as error:
            raise _convert_rpc_error(error, method.service) from None

    async def is_ready(self) -> bool:
        """Return whether every service in `REQUIRED_SERVICES` reports SERVING."""
        return all(await asyncio.gather(*map(self._is_serving, REQUIRED_SERVICES)))

    async def close(self) -> None:
        """Cancel the reconnection tasks and close all channels."""
        for task in self._reconnect_tasks:
            task.cancel()
        await asyncio.wait(self._reconnect_tasks)
        await asyncio.gather(*(channel.close() for channel in self._channels.values()))

    def _open_channel(self, service: Service) -> grpc.aio.Channel:
        return grpc.aio.insecure_channel(self._addresses[service], CHANNEL_OPTIONS)

    def _set_channel(self, service: Service, channel: grpc.aio.Channel) -> None:
        self._channels[service] = channel
        descriptor = BACKEND_SERVICES[service]
        for method in descriptor.methods:
            self._callables[service, method.name] = channel.unary_unary(
                f"/{descriptor.full_name}/{method.name}"
            )

    async def _run_reconnect_loop(self, service: Service) -> None:
        """Replace the channel of `service` while it fails and a new one can connect.

        After failed DNS lookups, as for a headless Service with no pod, gRPC backs off for up to
        120 s. No option changes that, but a new channel resolves at once. The failing channel stays
        in use until then, so that calls fail immediately instead of waiting for a connection.
        """
        while True:
            await asyncio.sleep(RECONNECT_INTERVAL_S)
            current = self._channels[service]
            if current.get_state() is not grpc.ChannelConnectivity.TRANSIENT_FAILURE:
                continue
            unused = candidate = self._open_channel(service)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(candidate.channel_ready(), RECONNECT_TIMEOUT_S)
                    self._set_channel(service, candidate)
                    unused = current
            finally:
                await unused.close(REPLACED_CHANNEL_GRACE_S)

    async def _is_serving(self, service: Service) -> bool:
        for _ in range(MAX_HEALTH_ATTEMPTS):
            # The channel may be replaced and closed between attempts.
            check = health_pb2_grpc.HealthStub(self._channels[service]).Check  # type: ignore[attr-defined]
            try:
                response = await check(health_pb2.HealthCheckRequest(), timeout=HEALTH_TIMEOUT_S)
            except grpc.aio.AioRpcError:
                continue
            if response.status == health_pb2.HealthCheckResponse.SERVING:
                return True
        return False


def _convert_rpc_error(error: grpc.aio.AioRpcError, service: Service) -> ApiError:
    """Convert `error` to an `ApiError`, dropping gRPC's own messages, which name internal
    addresses.
    """
    status = dict(tuple(error.trailing_metadata() or ())).get(STATUS_KEY)
    if isinstance(status, bytes):
        return ApiError.from_status(status_pb2.Status.FromString(status))
    if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
        return ApiError(ErrorReason.DEADLINE_PASSED)
    return ApiError(ErrorReason.SERVICE_UNAVAILABLE, f"The {service} service is unavailable.")
