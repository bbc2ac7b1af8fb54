"""Sequential HTTP client with throttling, retries and response caching."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from beatenpath.download.response_cache import ResponseCache
from beatenpath.durations import HOUR_S
from beatenpath.errors import BeatenPathError

MAX_ATTEMPTS = 6
# A longer retry delay aborts the download; the operator can resume it later.
MAX_RETRY_DELAY_S = HOUR_S
# Limit on the decompressed body; far above the size of a capital city's POIs.
MAX_RESPONSE_BYTES = 256 * 2**20
RETRYABLE_STATUSES = {408, 429, 500, 502, 503, 504}
# A slower response indicates a query that was expensive for the server.
SLOW_RESPONSE_S = 1.0
RESUME_HINT = "Run the same command later to resume the download."
_MAX_ERROR_CHARACTERS = 200


class DownloadError(BeatenPathError):
    """A service rejected a request or is unavailable. Cached responses are retained."""


class NonRetryableError(DownloadError):
    """A permanent failure: the service responded, and a retry would fail identically."""


class RetryableError(Exception):
    """A transient failure: a retry may succeed."""


class ApiResponse(BaseModel):
    """Base class of parsed JSON response bodies."""

    def raise_for_error(self) -> None:
        """Raise `RetryableError` or `NonRetryableError` if an HTTP 200 body reports an error."""


ResponseT = TypeVar("ResponseT", bound=ApiResponse)
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class ThrottlePolicy:
    """Request delays, retry backoff and timeout for one service."""

    # Minimum delay between the end of a request and the start of the next: in general, and after a
    # response slower than `SLOW_RESPONSE_S`.
    delay_s: float
    slow_response_delay_s: float = 0.0
    # Doubles after each failed attempt.
    initial_backoff_s: float = 5.0
    timeout_s: float = 60.0


@dataclass
class ApiClient:
    """A throttled, retrying and caching client for the API at `url`."""

    name: str
    url: str
    throttle: ThrottlePolicy
    http: httpx.Client
    cache: ResponseCache
    on_progress: Callable[[str], None]
    # Sent in a POST body, because URLs are logged. Never cached or printed.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    _next_request_s: float = 0.0

    def request_json(
        self,
        response_type: type[ResponseT],
        parameters: Mapping[str, object],
        use_post: bool = False,
    ) -> ResponseT:
        """Send `parameters` to the API and return the body parsed as `response_type`.

        A cached response is returned without a request. The method is POST if `use_post` is true or
        the client has secrets, else GET.

        Raises:
            NonRetryableError: If the service rejects the request.
            DownloadError: If the retries are exhausted or the delay exceeds `MAX_RETRY_DELAY_S`.
        """
        form = {name: str(value) for name, value in parameters.items()}
        cache_key = self._make_cache_key(parameters)
        if (cached_body := self.cache.get_response(cache_key)) is not None:
            return response_type.model_validate_json(cached_body)

        def parse_response(body: bytes) -> ResponseT:
            try:
                response = response_type.model_validate_json(body)
            except ValidationError:
                raise RetryableError("the response does not match the API schema") from None
            response.raise_for_error()
            return response

        if use_post or self.secrets:
            response = self._send_with_retries(parse_response, self.url, {**form, **self.secrets})
        else:
            response = self._send_with_retries(
                parse_response, httpx.URL(self.url).copy_merge_params(form)
            )
        self.cache.put_response(cache_key, response.model_dump_json(by_alias=True).encode())
        return response

    def evict_response(self, parameters: Mapping[str, object]) -> None:
        """Remove the cached response for `parameters`, so that the next run repeats the request."""
        self.cache.delete_response(self._make_cache_key(parameters))

    def download_bytes(self, url: str, max_bytes: int) -> bytes:
        """Return the body at `url`, with retries and without caching.

        Raises:
            NonRetryableError: If the request is rejected or the body exceeds `max_bytes`.
            DownloadError: If the service remains unavailable.
        """
        return self._send_with_retries(bytes, url, max_bytes=max_bytes)

    def _make_cache_key(self, parameters: Mapping[str, object]) -> str:
        return json.dumps([self.url, dict(parameters)], sort_keys=True)

    def _send_with_retries(
        self,
        parse_body: Callable[[bytes], ResultT],
        url: httpx.URL | str,
        form: Mapping[str, str] | None = None,
        max_bytes: int = MAX_RESPONSE_BYTES,
    ) -> ResultT:
        for attempt in range(MAX_ATTEMPTS):
            time.sleep(max(self._next_request_s - time.monotonic(), 0))
            started_s, retry_after_s = time.monotonic(), 0.0
            try:
                method, timeout_s = "POST" if form else "GET", self.throttle.timeout_s
                with self.http.stream(method, url, data=form, timeout=timeout_s) as response:
                    retry_after_s = _parse_retry_after_s(response)
                    return parse_body(_read_body(response, max_bytes))
            except NonRetryableError as error:
                raise NonRetryableError(
                    f"{self.name} request failed: {self._sanitise_error(error)}."
                ) from None
            except (RetryableError, httpx.RequestError) as error:
                error_text = self._sanitise_error(error)
            finally:
                is_slow = time.monotonic() - started_s > SLOW_RESPONSE_S
                delay_s = max(self.throttle.delay_s, is_slow * self.throttle.slow_response_delay_s)
                self._next_request_s = time.monotonic() + delay_s
            retry_delay_s = max(
                retry_after_s, self.throttle.initial_backoff_s * 2**attempt, delay_s
            )
            if retry_delay_s > MAX_RETRY_DELAY_S:
                error_text += f", with Retry-After of {retry_delay_s / HOUR_S:.1f} hours"
                break
            if attempt + 1 < MAX_ATTEMPTS:
                self.on_progress(f"{self.name}: {error_text}; retrying in {retry_delay_s:.0f} s")
            self._next_request_s = time.monotonic() + retry_delay_s
        raise DownloadError(f"{self.name} is unavailable: {error_text}. {RESUME_HINT}")

    def _sanitise_error(self, error: Exception) -> str:
        """Return the message of `error`, truncated, without secrets or control characters."""
        text = str(error) or type(error).__name__
        for secret in self.secrets.values():
            text = text.replace(secret, "[key]")
        return "".join(filter(str.isprintable, text))[:_MAX_ERROR_CHARACTERS].rstrip(".")


def _read_body(response: httpx.Response, max_bytes: int) -> bytes:
    if response.status_code != httpx.codes.OK:
        error_type = (
            RetryableError if response.status_code in RETRYABLE_STATUSES else NonRetryableError
        )
        raise error_type(f"HTTP {response.status_code} {response.reason_phrase}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise NonRetryableError(f"the response body exceeds {max_bytes // 2**20} MB")
    return bytes(body)


def _parse_retry_after_s(response: httpx.Response) -> float:
    """Parse the Retry-After header (seconds or an HTTP date); return 0 if absent or invalid."""
    value = response.headers.get("Retry-After", "0")
    try:
        if value.isdecimal():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
