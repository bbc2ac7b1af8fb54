"""Host and Origin validation, and security headers such as the Content Security Policy."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beatenpath_services.settings import Settings, get_env_name


class SecurityMiddleware:
    """Rejects a disallowed Host or Origin with 403, and adds security headers to all responses."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._allowed_origins = app, settings.web_origins
        has_authentication = bool(settings.jwks_url or settings.service_keys)
        # DNS rebinding lets any site resolve its name to 127.0.0.1 and become same-origin. The
        # check also applies to non-loopback hosts, because a container must bind one to be
        # reachable.
        self._validates_host = settings.auth_handled_elsewhere or not has_authentication
        self._allowed_hosts = {urlsplit(origin).netloc for origin in self._allowed_origins}
        self._security_headers = {
            "content-security-policy": _build_content_security_policy(settings.tile_url),
            "cross-origin-opener-policy": "same-origin",
            "permissions-policy": "geolocation=(self)",
            "referrer-policy": "no-referrer",
            "x-content-type-options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._security_headers)
                # Static files are revalidated by ETag. API responses are never cached.
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        app = self._app
        if rejection_reason := self._get_rejection_reason(Headers(scope=scope)):
            message = (
                f"{rejection_reason} To allow it, add its origin to {get_env_name('web_origins')}."
            )
            app = JSONResponse({"code": "permission_denied", "message": message}, 403)
        await app(scope, receive, send_with_security_headers)

    def _get_rejection_reason(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        hostname = host.partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._validates_host and not (
            _is_ip_or_localhost(hostname) or host in self._allowed_hosts
        ):
            return "The value of the Host header is not allowed."
        if origin not in (None, f"http://{host}", f"https://{host}", *self._allowed_origins):
            return "The value of the Origin header is not allowed."
        return None


def _is_ip_or_localhost(hostname: str) -> bool:
    """Return whether `hostname` is immune to DNS rebinding. Probes and load balancers use IPs."""
    try:
        ipaddress.ip_address(hostname.removeprefix("["))
    except ValueError:
        return hostname == "localhost"
    return True


def _build_content_security_policy(tile_url: str | None) -> str:
    # Landmark images may be on any host. Leaflet cancels a tile request by setting a data: URL.
    image_sources = ["'self'", "https:", "data:"]
    if tile_url and tile_url.startswith("http:"):
        image_sources.append("http://" + urlsplit(tile_url).netloc.replace("{s}", "*"))
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        f"img-src {' '.join(image_sources)}; base-uri 'none'; form-action 'none'; frame-ancestors "
        "'none'"
    )
