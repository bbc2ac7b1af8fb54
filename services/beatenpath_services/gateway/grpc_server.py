"""The gateway's gRPC server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from beatenpath_services.errors import ApiError
from beatenpath_services.gateway.compression import CompressionPolicy
from beatenpath_services.gateway.http.server import run_http_server
from beatenpath_services.gateway.request_pipeline import (
    IncomingRequest,
    RequestPipeline,
    open_request_pipeline,
)
from beatenpath_services.gateway.tls import create_reloading_credentials
from beatenpath_services.limits import MAX_MESSAGE_BYTES
from beatenpath_services.runtime.health import ReadinessTracker
from beatenpath_services.runtime.instrumentation import REQUEST_ID_HEADER
from beatenpath_services.runtime.ports import EXCLUSIVE_PORT_OPTION, bind_port
from beatenpath_services.runtime.rpc_methods import GUIDE_SERVICE, RPC_METHODS, RpcMethod
from beatenpath_services.runtime.tracing import Tracer
from beatenpath_services.settings import Service, Settings, is_loopback, join_address

HEALTH_UPDATE_INTERVAL_S = 0.5
# Calls that gRPC queues until the gateway accepts them. Rejecting this many takes a few seconds.
MAX_PENDING_CALLS = 3000
# Values of gRPC core's grpc_compression_level. The low level prefers gzip to deflate.
COMPRESSION_LEVEL_NONE = 0
COMPRESSION_LEVEL_LOW = 1


log = structlog.get_logger()


class GatewayServer:
    """Owns the gateway's gRPC, health probe and HTTP listeners."""

    def __init__(self, settings: Settings, pipeline: RequestPipeline) -> None:
        self._settings, self.pipeline = settings, pipeline
        self._readiness = ReadinessTracker(Service.GATEWAY, GUIDE_SERVICE.full_name)
        self._health_servicer = health.aio.HealthServicer()
        self._compression_policy = CompressionPolicy()
        self._is_draining = False
        self._servers: list[grpc.aio.Server] = []
        self._is_serving = False
        self._http_exit_stack = AsyncExitStack()
        self.web_url: str | None = None

    async def start(self) -> None:
        """Bind and start the configured listeners. Raise `InputError` if a port cannot be bound."""
        settings = self._settings
        await self._update_health()
        server = grpc.aio.server(options=_build_server_options(settings))
        handlers = {name: self._create_rpc_handler(method) for name, method in RPC_METHODS.items()}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(GUIDE_SERVICE.full_name, handlers)]
        )
        if is_loopback(settings.host) if settings.reflection is None else settings.reflection:
            service_names = [GUIDE_SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
            reflection.enable_server_reflection(service_names, server)
        credentials = None
        if settings.tls_certificate and settings.tls_key:
            credentials = create_reloading_credentials(settings.tls_certificate, settings.tls_key)
        self.address = await self._start_listener(
            server, settings.get_listen_address(Service.GATEWAY), credentials
        )
        if settings.health_port is not None:
            # Kubernetes gRPC probes do not support TLS.
            probe_server = grpc.aio.server(options=[EXCLUSIVE_PORT_OPTION])
            address = join_address(settings.host, settings.health_port)
            await self._start_listener(probe_server, address, None)
        log.info("listening", service=Service.GATEWAY.value, address=self.address)
        # Opt-in on non-loopback hosts: a proxy that protects the gRPC port would not cover this
        # one.
        if settings.web_port is not None or is_loopback(settings.host):
            http_server = run_http_server(settings, self.pipeline, lambda: self._is_serving)
            self.web_url = await self._http_exit_stack.enter_async_context(http_server)

    async def monitor_health(self) -> None:
        """Update the compression policy and the health status periodically, until cancelled."""
        while True:
            await asyncio.sleep(HEALTH_UPDATE_INTERVAL_S)
            self._compression_policy.sample_cpu_load()
            await self._update_health()

    async def start_draining(self) -> None:
        """Report NOT_SERVING while continuing to handle calls."""
        self._is_draining = True
        await self._update_health()

    async def stop(self) -> None:
        """Drain and stop all listeners, waiting up to `grace_s` for in-flight calls."""
        await self.start_draining()
        shutdowns = [server.stop(self._settings.grace_s) for server in self._servers]
        await asyncio.gather(self._http_exit_stack.aclose(), *shutdowns)

    async def _start_listener(
        self, server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None
    ) -> str:
        health_pb2_grpc.add_HealthServicer_to_server(self._health_servicer, server)
        address = bind_port(server, address, credentials)
        await server.start()
        self._servers.append(server)
        return address

    async def _update_health(self) -> None:
        is_ready = not self._is_draining and await self.pipeline.is_ready()
        self._is_serving = is_ready and not self._is_draining
        for name, status in self._readiness.update_readiness(self._is_serving):
            await self._health_servicer.set(name, status)

    def _create_rpc_handler(self, method: RpcMethod) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """Create a client-streaming byte handler for `method`, wire-compatible with unary calls.

        With a unary handler, gRPC would read and parse the request before authentication and
        admission.
        """

        async def handle_call(_: object, context: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
            async def read_message() -> bytes | None:
                message = await context.read()
                return message if isinstance(message, bytes) else None

            headers: dict[str, Any] = dict(context.invocation_metadata() or ())
            peer_address = context.peer().rpartition(":")[0]
            request = IncomingRequest(
                method, headers, peer_address, context.time_remaining(), read_message
            )
            result = await self.pipeline.handle_request(request)
            response, request_id_trailer = result.response, (REQUEST_ID_HEADER, result.request_id)
            # Send no initial metadata: once a client receives it, the call can no longer be
            # retried.
            if isinstance(response, ApiError):
                await context.abort(
                    response.code, str(response), (*response.trailers, request_id_trailer)
                )
            context.set_trailing_metadata((request_id_trailer,))
            if not self._compression_policy.should_compress(response):
                context.disable_next_message_compression()
            return response

        return grpc.stream_unary_rpc_method_handler(handle_call)


def _build_server_options(settings: Settings) -> list[tuple[str, int]]:
    compression_level = COMPRESSION_LEVEL_LOW if settings.gzip else COMPRESSION_LEVEL_NONE
    return [
        EXCLUSIVE_PORT_OPTION,
        # A level is negotiated with grpc-accept-encoding. `compression=` ignores that header.
        ("grpc.default_compression_level", compression_level),
        ("grpc.enable_channelz", 0),
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # At this limit gRPC rejects calls without a retry hint, and a proxy uses few connections.
        ("grpc.max_concurrent_streams", MAX_PENDING_CALLS // 3),
        # By default, gRPC cancels random calls above 1,000 pending, with no reason or retry hint.
        ("grpc.server.max_pending_requests", MAX_PENDING_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MAX_PENDING_CALLS),
        # Reconnection rebalances long-lived clients onto new gateways. In-flight calls complete.
        ("grpc.max_connection_age_ms", round(1000 * settings.connection_age_s)),
        ("grpc.max_connection_age_grace_ms", round(1000 * settings.upload_timeout_s)),
        ("grpc.max_connection_idle_ms", 120_000),
        ("grpc.server_handshake_timeout_ms", 20_000),
        # Detect dead connections, at an interval that lets mobile radios sleep.
        ("grpc.keepalive_time_ms", 60_000),
        ("grpc.keepalive_timeout_ms", 20_000),
        # Allow client pings every 10 s, the minimum interval of the gRPC Java and Go clients.
        ("grpc.http2.min_ping_interval_without_data_ms", 9_000),
        ("grpc.keepalive_permit_without_calls", 1),
    ]


@asynccontextmanager
async def run_gateway(
    settings: Settings, tracer: Tracer | None = None
) -> AsyncIterator[GatewayServer]:
    """Start the gateway with `settings` and `tracer`, yield its server and stop it on exit.

    Raises:
        InputError: If a port cannot be bound, or `settings.host` is exposed without TLS and
            authentication.
    """
    settings.check_exposure(Service.GATEWAY)
    async with AsyncExitStack() as stack:
        pipeline = await stack.enter_async_context(open_request_pipeline(settings, tracer))
        server = GatewayServer(settings, pipeline)
        stack.push_async_callback(server.stop)
        await server.start()
        stack.callback(asyncio.create_task(server.monitor_health()).cancel)
        yield server
