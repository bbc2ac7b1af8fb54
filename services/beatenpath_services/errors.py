"""Transport-independent API errors: a status code, a reason and structured details."""

import math
from collections.abc import Sequence
from datetime import timedelta
from enum import Enum
from typing import Self

from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from beatenpath.errors import BeatenPathError, InvalidRequestError, NotFoundError
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath_services.stubs.v1.obstacle_pb2 import NoRoute, Obstacle

ERROR_DOMAIN = "beatenpath"
STATUS_KEY = "grpc-status-details-bin"
# Trailer with the delay that gRPC clients apply before a retry.
PUSHBACK_KEY = "grpc-retry-pushback-ms"
# Clients may reject metadata above 8 kB, and the message is sent in two trailers.
MAX_DETAILS = 8
MAX_ERROR_MESSAGE_BYTES = 600
MAX_DETAIL_BYTES = 200
# Approximate time to drain a full queue of typical calls.
OVERLOAD_RETRY_DELAY_S = 0.5


class ErrorReason(Enum):
    """An error's status code and default message. Member names are sent as `ErrorInfo.reason`."""

    INVALID_FIELD = StatusCode.INVALID_ARGUMENT, "A request field is invalid."
    MALFORMED_REQUEST = StatusCode.INVALID_ARGUMENT, "The request message cannot be parsed."
    NO_SUCH_CITY = StatusCode.NOT_FOUND, "The requested city was not found."
    NO_ROUTE = StatusCode.FAILED_PRECONDITION, "No route satisfies the request's constraints."
    NO_PHOTO_INDEX = StatusCode.FAILED_PRECONDITION, "The city has no photo index."
    NO_PHOTO_ENCODER = StatusCode.UNAVAILABLE, "The thumbnail encoder is unavailable."
    CREDENTIALS_MISSING = StatusCode.UNAUTHENTICATED, "Missing 'authorization: Bearer' header."
    CREDENTIALS_INVALID = StatusCode.UNAUTHENTICATED, "The token or API key is not valid."
    TOKEN_EXPIRED = StatusCode.UNAUTHENTICATED, "The token has expired."
    RATE_LIMITED = StatusCode.RESOURCE_EXHAUSTED, "The per-minute rate limit was exceeded."
    OVERLOADED = StatusCode.RESOURCE_EXHAUSTED, "The service is overloaded. Retry with backoff."
    TOO_LARGE = StatusCode.RESOURCE_EXHAUSTED, "Request exceeds 5 MiB decompressed (JSON: 25 MiB)."
    TOO_SLOW = StatusCode.DEADLINE_EXCEEDED, "Timed out while receiving the request body."
    DEADLINE_PASSED = StatusCode.DEADLINE_EXCEEDED, "The call deadline was exceeded."
    CANCELLED = StatusCode.CANCELLED, "The client cancelled the call."
    SERVICE_UNAVAILABLE = StatusCode.UNAVAILABLE, "A backend is unavailable. Retry the call."
    MODEL_UNAVAILABLE = StatusCode.UNAVAILABLE, "The city's model cannot be loaded."
    KEYS_UNAVAILABLE = StatusCode.UNAVAILABLE, "The JWKS for token verification is unavailable."
    INTERNAL = StatusCode.INTERNAL, "Internal error. Search the server log for the request id."

    def __init__(self, code: StatusCode, default_message: str) -> None:
        self.code = code
        self.default_message = default_message


class ApiError(BeatenPathError):
    """An error that is safe to send to clients, with its `google.rpc` details."""

    def __init__(
        self,
        reason: ErrorReason,
        message: str = "",
        details: Sequence[Message] = (),
        retry_after_s: float | None = None,
    ) -> None:
        """Create an error for `reason`.

        Args:
            message: Replaces the default message of `reason`. Truncated to
                `MAX_ERROR_MESSAGE_BYTES`.
            details: Detail messages, appended after the `ErrorInfo`.
            retry_after_s: If set, the delay that is sent as `RetryInfo`.
        """
        super().__init__(_truncate_utf8(message or reason.default_message, MAX_ERROR_MESSAGE_BYTES))
        self.reason = reason
        self.retry_after_s = retry_after_s
        self.details = [
            error_details_pb2.ErrorInfo(reason=reason.name, domain=ERROR_DOMAIN),
            *details,
        ]
        if retry_after_s is not None:
            delay = timedelta(seconds=retry_after_s)
            self.details.append(error_details_pb2.RetryInfo(retry_delay=delay))

    @classmethod
    def from_violations(cls, *violations: tuple[str, str]) -> Self:
        """Create an `INVALID_FIELD` error from `violations`, pairs of field path and description.

        Only the first `MAX_DETAILS` pairs are kept.
        """
        bad_request = error_details_pb2.BadRequest()
        for field, description in violations[:MAX_DETAILS]:
            bad_request.field_violations.add(
                field=_truncate_utf8(field, MAX_DETAIL_BYTES),
                description=_truncate_utf8(description, MAX_DETAIL_BYTES),
            )
        message = "; ".join(
            f"{violation.field}: {violation.description}"
            for violation in bad_request.field_violations
        )
        return cls(ErrorReason.INVALID_FIELD, message, [bad_request])

    @classmethod
    def from_obstacles(cls, obstacles: Sequence[Obstacle]) -> Self:
        """Create a `NO_ROUTE` error from the first `MAX_DETAILS` of `obstacles`."""
        detail = NoRoute(obstacles=obstacles[:MAX_DETAILS])
        return cls(
            ErrorReason.NO_ROUTE, " ".join(obstacle.text for obstacle in detail.obstacles), [detail]
        )

    @classmethod
    def create_overloaded(cls) -> Self:
        """Create an `OVERLOADED` error with a retry delay of `OVERLOAD_RETRY_DELAY_S`."""
        return cls(ErrorReason.OVERLOADED, retry_after_s=OVERLOAD_RETRY_DELAY_S)

    @classmethod
    def from_status(cls, status: status_pb2.Status) -> Self:
        """Deserialise an error from `status`. An unknown reason becomes `INTERNAL`."""
        error_info, retry_info = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
        details: list[Message] = []
        for any_detail in status.details:
            if not (any_detail.Unpack(error_info) or any_detail.Unpack(retry_info)):
                candidates = (error_details_pb2.BadRequest(), NoRoute())
                details += [detail for detail in candidates if any_detail.Unpack(detail)]
        retry_after_s = retry_info.retry_delay.ToMilliseconds() / 1000 or None
        reason = ErrorReason.__members__.get(error_info.reason, ErrorReason.INTERNAL)
        return cls(reason, status.message, details, retry_after_s)

    @property
    def code(self) -> StatusCode:
        return self.reason.code

    @property
    def status(self) -> status_pb2.Status:
        status = status_pb2.Status(code=self.code.value[0], message=str(self))
        for detail in self.details:
            status.details.add().Pack(detail)
        return status

    @property
    def trailers(self) -> tuple[tuple[str, str | bytes], ...]:
        status = (STATUS_KEY, self.status.SerializeToString())
        if self.retry_after_s is None:
            return (status,)
        return status, (PUSHBACK_KEY, str(math.ceil(self.retry_after_s * 1000)))


def to_api_error(error: BaseException) -> ApiError:
    """Convert `error` to an `ApiError`, keeping only messages that are intended for clients.

    Store errors contain internal paths, so they get the default message of their reason.
    """
    match error:
        case ApiError():
            return error
        case InvalidRequestError():
            return ApiError.from_violations((error.field, error.description))
        case NotFoundError():
            return ApiError(ErrorReason.NO_SUCH_CITY, str(error))
        case StoreError() | UnreadableModelError():
            return ApiError(ErrorReason.MODEL_UNAVAILABLE)
        case _:
            return ApiError(ErrorReason.INTERNAL)


def _truncate_utf8(text: str, max_bytes: int) -> str:
    return text.encode()[:max_bytes].decode(errors="ignore")
