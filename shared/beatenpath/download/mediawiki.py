"""Rate limits and error handling that the Wikimedia Commons and Wikidata APIs share."""

from pydantic import BaseModel

from beatenpath.download.http_client import NonRetryableError, RetryableError, ThrottlePolicy

# Wikimedia's rate limit is 200 requests per minute with a contact in the User-Agent, else 10.
THROTTLE_POLICY = ThrottlePolicy(delay_s=0.35, slow_response_delay_s=5.0)
ANONYMOUS_THROTTLE_POLICY = ThrottlePolicy(delay_s=6.0)
# `maxlag`: the server rejects requests while replication lag exceeds this value.
MAX_LAG_S = 5
RETRYABLE_CODES = ("maxlag", "ratelimited", "readonly", "internal_api_error", "cirrussearch-")


class ApiError(BaseModel):
    """The `error` member of a response, which has HTTP status 200."""

    code: str
    info: str = ""
    # The rejected entity id, for the code "no-such-entity".
    id: str = ""

    def to_exception(self) -> Exception:
        """Return a `RetryableError` for one of `RETRYABLE_CODES`, else a `NonRetryableError`."""
        error_type = RetryableError if self.code.startswith(RETRYABLE_CODES) else NonRetryableError
        return error_type(f"{self.info} ({self.code})")
