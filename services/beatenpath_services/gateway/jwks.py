"""A cache of the identity provider's JSON Web Key Set (JWKS) that follows key rotation."""

import asyncio
import time
from collections.abc import Callable

import httpx
import jwt
import structlog

from beatenpath_services.runtime.metrics import JWKS_FETCH_TIME_GAUGE

# Asymmetric algorithms only: the JWKS is public, so anyone could sign with a symmetric key in it.
ALLOWED_ALGORITHMS = {
    f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)
} | {"EdDSA"}
# Maximum time for which a revoked key is still accepted.
REFRESH_INTERVAL_S = 300.0
# Throttles the fetches triggered by unknown key ids, which any client can send.
MIN_FETCH_INTERVAL_S = 5.0
FETCH_TIMEOUT_S = 3.0

log = structlog.get_logger()


class JwksCache:
    """Public signing keys by id. The cached keys stay in use while the provider is unreachable."""

    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._url, self._clock = url, clock
        self._client = httpx.AsyncClient(follow_redirects=False)
        self.keys_by_id: dict[str | None, jwt.PyJWK] = {}
        self._last_attempt_time_s = -MIN_FETCH_INTERVAL_S
        self._fetch_task: asyncio.Task[None] | None = None

    async def get_key(self, key_id: str | None) -> jwt.PyJWK | None:
        """Return the key for `key_id`, refreshing on a cache miss, or None if it is still
        unknown.
        """
        if key_id not in self.keys_by_id:
            await self.refresh_keys()
        return self.keys_by_id.get(key_id)

    async def refresh_keys(self) -> None:
        """Fetch the JWKS at most once per `MIN_FETCH_INTERVAL_S`. Concurrent callers share a
        fetch.
        """
        if (
            self._fetch_task is None
            or self._clock() - self._last_attempt_time_s >= MIN_FETCH_INTERVAL_S
        ):
            self._last_attempt_time_s = self._clock()
            self._fetch_task = asyncio.create_task(self._fetch_keys())
        await asyncio.shield(self._fetch_task)

    async def run_refresh_loop(self) -> None:
        """Refresh every `REFRESH_INTERVAL_S`, or every `MIN_FETCH_INTERVAL_S` while the cache is
        empty.
        """
        while True:
            await asyncio.sleep(REFRESH_INTERVAL_S if self.keys_by_id else MIN_FETCH_INTERVAL_S)
            await self.refresh_keys()

    async def close(self) -> None:
        """Cancel any pending fetch and close the HTTP client."""
        if self._fetch_task:
            self._fetch_task.cancel()
        await self._client.aclose()

    async def _fetch_keys(self) -> None:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT_S):
                response = await self._client.get(self._url)
            keys = jwt.PyJWKSet.from_dict(response.raise_for_status().json()).keys
        except Exception as error:
            # Keep the cached keys after any network or parse error.
            log.warning("signing keys not fetched", cause=type(error).__name__)
            return
        self.keys_by_id = {
            key.key_id: key
            for key in keys
            if key.algorithm_name in ALLOWED_ALGORITHMS and key.public_key_use in (None, "sig")
        }
        JWKS_FETCH_TIME_GAUGE.set_to_current_time()
