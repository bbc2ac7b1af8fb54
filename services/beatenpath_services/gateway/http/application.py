"""The ASGI application of the HTTP port: API, health check, page settings and static files."""

import re
from collections.abc import Callable
from pathlib import Path

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from xstatic.pkg import leaflet

from beatenpath_services.gateway.http.connect_api import API_PATH, ConnectApi
from beatenpath_services.gateway.http.security_middleware import SecurityMiddleware
from beatenpath_services.runtime.instrumentation import REQUEST_ID_HEADER
from beatenpath_services.settings import Settings

STATIC_DIRECTORY = Path(__file__).with_name("static")
CORS_EXPOSED_HEADERS = (
    REQUEST_ID_HEADER,
    "retry-after",
    "grpc-status",
    "grpc-message",
    "grpc-status-details-bin",
)
# The maximum time for which Chromium caches a preflight response.
PREFLIGHT_MAX_AGE_S = 7200
GZIP_DISALLOWED_PATTERN = re.compile(r"gzip\s*;\s*q=0(?:\.0*)?\s*(?:,|$)", re.IGNORECASE)


class NegotiatingGzipMiddleware:
    """Honours `Accept-Encoding: gzip;q=0`, which Starlette treats as accepting gzip."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._gzip_app = app, GZipMiddleware(app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        accept_encoding = Headers(scope=scope).get("accept-encoding", "")
        app = self._app if GZIP_DISALLOWED_PATTERN.search(accept_encoding) else self._gzip_app
        await app(scope, receive, send)


def create_application(
    settings: Settings, api: ConnectApi, is_serving: Callable[[], bool]
) -> ASGIApp:
    """Create the ASGI application, with the CORS and security middleware that `settings` configure.

    `api` handles the RPC paths, and `is_serving` determines the status of `/healthz`.
    """

    async def get_health(_: Request) -> Response:
        if is_serving():
            return JSONResponse({"status": "SERVING"})
        return JSONResponse({"status": "NOT_SERVING"}, 503)

    async def get_page_settings(_: Request) -> Response:
        credential = "token" if settings.jwks_url else "key" if settings.service_keys else None
        tiles = {"url": settings.tile_url, "credit": settings.tile_credit}
        return JSONResponse({"credential": credential, "tiles": settings.tile_url and tiles})

    routes = [
        Route(API_PATH + "/{method}", api),
        Route("/healthz", get_health),
        Route("/settings.json", get_page_settings),
        Mount("/leaflet", NegotiatingGzipMiddleware(StaticFiles(directory=leaflet.BASE_DIR))),
        Route(
            "/{path:path}",
            NegotiatingGzipMiddleware(StaticFiles(directory=STATIC_DIRECTORY, html=True)),
            methods=["GET"],
        ),
    ]
    app = CORSMiddleware(
        ExceptionMiddleware(Router(routes, redirect_slashes=False)),
        allow_origins=settings.web_origins,
        allow_methods=["POST"],
        allow_headers=["*"],
        expose_headers=CORS_EXPOSED_HEADERS,
        max_age=PREFLIGHT_MAX_AGE_S,
    )
    return SecurityMiddleware(app, settings)
