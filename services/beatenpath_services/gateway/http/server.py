"""The gateway's HTTP server, on the same event loop as its gRPC server."""

import asyncio
import math
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import structlog
import uvicorn

from beatenpath.errors import InputError
from beatenpath_services.gateway.http.application import create_application
from beatenpath_services.gateway.http.connect_api import ConnectApi
from beatenpath_services.gateway.http.connection_limits import run_accept_loop
from beatenpath_services.gateway.request_pipeline import RequestPipeline
from beatenpath_services.settings import DEFAULT_PORTS, Service, Settings, join_address

DEFAULT_HTTP_PORT = 8080
# Exceeds the idle timeout of load balancers, so that they never reuse a closing connection.
KEEP_ALIVE_TIMEOUT_S = 75
# Python's default of 128 would drop connections during a burst.
LISTEN_BACKLOG = 2048

log = structlog.get_logger()


class _EmbeddedUvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers: the CLI drains all listeners together."""
        yield


@asynccontextmanager
async def run_http_server(
    settings: Settings, pipeline: RequestPipeline, is_serving: Callable[[], bool]
) -> AsyncIterator[str]:
    """Serve `pipeline` over HTTP and yield the base URL. On exit, wait for in-flight calls.

    `is_serving` determines the status of `/healthz`. Raise `InputError` if the port in `settings`
    cannot be bound.
    """
    certificate_path, key_path = settings.tls_certificate, settings.tls_key
    get_ssl_context = (
        _create_ssl_context_provider(certificate_path, key_path)
        if certificate_path and key_path
        else None
    )
    with closing(ConnectApi(pipeline, settings)) as api, _create_listener(settings) as listener:
        config = uvicorn.Config(
            create_application(settings, api, is_serving),
            ws="none",
            lifespan="off",
            log_config=None,
            # A URL may contain coordinates.
            access_log=False,
            server_header=False,
            # Clients could spoof X-Forwarded-For to bypass the per-address rate limit.
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_TIMEOUT_S,
            limit_connection_max_age=math.ceil(settings.connection_age_s),
            timeout_graceful_shutdown=math.ceil(settings.grace_s),
        )
        server = _EmbeddedUvicornServer(config)
        address = join_address(settings.host, listener.getsockname()[1])
        # uvicorn is given no socket, because its accept loop has no connection limit.
        serve_task = asyncio.create_task(server.serve(sockets=[]))
        # The socket is already listening, so early connections wait in the backlog.
        accept_task = asyncio.create_task(
            run_accept_loop(listener, server, get_ssl_context, settings)
        )
        log.info("listening", service="web", address=address)
        try:
            yield f"{'https' if get_ssl_context else 'http'}://{address}/"
        finally:
            accept_task.cancel()
            await asyncio.wait([accept_task])
            listener.close()
            server.should_exit = True
            await serve_task


def _create_listener(settings: Settings) -> socket.socket:
    host, port = settings.host.strip("[]"), settings.web_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET

    def bind_socket(port: int) -> socket.socket:
        # As in gRPC, "::" also accepts IPv4.
        return socket.create_server(
            (host, port), family=family, backlog=LISTEN_BACKLOG, dualstack_ipv6=host == "::"
        )

    if port is None and settings.port in (None, DEFAULT_PORTS[Service.GATEWAY]):
        with suppress(OSError):
            return bind_socket(DEFAULT_HTTP_PORT)
    try:
        return bind_socket(port or 0)
    except OSError as error:
        address = join_address(host, port or 0)
        raise InputError(f"Cannot bind the HTTP server to {address}: {error.strerror}.") from None


def _create_ssl_context_provider(
    certificate_path: Path, key_path: Path
) -> Callable[[], ssl.SSLContext]:
    """Return a function that reloads a changed certificate, and keeps the last valid one on
    error.
    """

    def load_context() -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate_path, key_path, password="")
        return context

    pem, current_context = certificate_path.read_bytes(), load_context()

    def get_current_context() -> ssl.SSLContext:
        nonlocal current_context, pem
        # The gRPC listener logs an invalid certificate or key on its next connection.
        with suppress(OSError):
            if (new_pem := certificate_path.read_bytes()) != pem:
                current_context, pem = load_context(), new_pem
        return current_context

    return get_current_context
