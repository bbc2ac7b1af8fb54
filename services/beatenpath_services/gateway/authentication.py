"""Authentication by JWT, API key or trusted proxy header."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jwt

from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.gateway.jwks import JwksCache
from beatenpath_services.settings import Settings

SERVICE_KEY_HEADER = "x-api-key"
# Tolerated clock skew between the gateway and the identity provider.
CLOCK_SKEW_LEEWAY_S = 5
# Signature verification costs as much as the rest of a light call, so results are cached.
MAX_CACHED_TOKENS = 50_000


@dataclass(frozen=True, slots=True)
class Principal:
    """A client's identity and rate limit."""

    id: str
    # None disables the rate limit. The global concurrency limits still apply.
    calls_per_minute: int | None


@dataclass(frozen=True, slots=True)
class _VerifiedToken:
    principal: Principal
    expiry_time_s: float
    key: jwt.PyJWK


class Authenticator:
    """Resolves request headers to a `Principal`, and caches verified tokens."""

    def __init__(
        self, settings: Settings, jwks: JwksCache | None, clock: Callable[[], float] = time.time
    ) -> None:
        self._settings, self._jwks, self._clock = settings, jwks, clock
        self._principals_by_key_digest = {
            bytes.fromhex(key.sha256): Principal(f"backend:{name}", key.calls_per_minute)
            for name, key in settings.service_keys.items()
        }
        self._token_cache: dict[bytes, _VerifiedToken] = {}

    async def authenticate_request(
        self, headers: Mapping[str, str], peer_address: str
    ) -> Principal:
        """Return the principal for `headers`. An anonymous client is identified by `peer_address`.

        Args:
            headers: Request headers, with lower-case names.
            peer_address: The client's address, without the port.

        Raises:
            ApiError: If credentials are missing, invalid or expired, or the JWKS is unavailable.
        """
        settings = self._settings
        # Ignore an empty key: hashing an unset shell variable would configure its digest by
        # accident.
        if self._principals_by_key_digest and (service_key := headers.get(SERVICE_KEY_HEADER)):
            if principal := self._principals_by_key_digest.get(_hash_secret(service_key)):
                return principal
            raise ApiError(ErrorReason.CREDENTIALS_INVALID)
        if self._jwks:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":
                raise ApiError(ErrorReason.CREDENTIALS_MISSING)
            return await self._authenticate_token(token.strip(), self._jwks)
        if settings.caller_header:
            if proxy_user := headers.get(settings.caller_header):
                return Principal(
                    f"user:{_hash_secret(proxy_user).hex()}", settings.calls_per_minute
                )
            raise ApiError(
                ErrorReason.CREDENTIALS_MISSING,
                f"The proxy did not set the '{settings.caller_header}' header.",
            )
        if self._principals_by_key_digest and not settings.auth_handled_elsewhere:
            raise ApiError(
                ErrorReason.CREDENTIALS_MISSING, f"Missing '{SERVICE_KEY_HEADER}' header."
            )
        return Principal(f"address:{peer_address}", settings.anonymous_calls_per_minute)

    async def _authenticate_token(self, token: str, jwks: JwksCache) -> Principal:
        digest = _hash_secret(token)
        verified_token = self._token_cache.get(digest)
        # Each JWKS fetch creates new key objects, which invalidates the cached results.
        if (
            verified_token is None
            or jwks.keys_by_id.get(verified_token.key.key_id) is not verified_token.key
        ):
            verified_token = await self._verify_token(token, jwks)
            if len(self._token_cache) >= MAX_CACHED_TOKENS:
                self._token_cache.clear()
            self._token_cache[digest] = verified_token
        if self._clock() >= verified_token.expiry_time_s + CLOCK_SKEW_LEEWAY_S:
            raise ApiError(ErrorReason.TOKEN_EXPIRED)
        return verified_token.principal

    async def _verify_token(self, token: str, jwks: JwksCache) -> _VerifiedToken:
        try:
            key = await jwks.get_key(jwt.get_unverified_header(token).get("kid"))
            if key is None:
                raise ApiError(
                    ErrorReason.CREDENTIALS_INVALID
                    if jwks.keys_by_id
                    else ErrorReason.KEYS_UNAVAILABLE
                )
            claims = jwt.decode(
                token,
                key,
                # Use the key's algorithm, never the one in the token header.
                algorithms=[key.algorithm_name],
                issuer=self._settings.token_issuer,
                leeway=CLOCK_SKEW_LEEWAY_S,
                options={"require": ["exp", "iss", "sub"], "verify_aud": False},
            )
            expiry_time_s = float(claims["exp"])
        except jwt.ExpiredSignatureError:
            raise ApiError(ErrorReason.TOKEN_EXPIRED) from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError):
            raise ApiError(ErrorReason.CREDENTIALS_INVALID) from None
        if not claims["sub"] or self._settings.token_audience not in _get_audiences(claims):
            raise ApiError(ErrorReason.CREDENTIALS_INVALID)
        principal = Principal(f"user:{claims['sub']}", self._settings.calls_per_minute)
        return _VerifiedToken(principal, expiry_time_s, key)


def _get_audiences(claims: dict[str, Any]) -> list[object]:
    """Return the audiences in `claims`, or `client_id` for a Cognito access token without `aud`."""
    if "aud" not in claims and claims.get("token_use") == "access":
        return [claims.get("client_id")]
    audience = claims.get("aud")
    return audience if isinstance(audience, list) else [audience]


def _hash_secret(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
