"""Conversion between `ApiError` and `ConnectError`."""

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.gateway.http.protobuf_py_types import get_protobuf_py_type


def to_connect_error(error: ApiError) -> ConnectError:
    """Convert `error` to a `ConnectError` with the same code, message and details."""
    # connectrpc adds the JSON `debug` field only for details with protobuf-py types.
    details = [
        get_protobuf_py_type(detail.DESCRIPTOR).from_binary(detail.SerializeToString())
        for detail in error.details
    ]
    return ConnectError(Code[error.code.name.replace("CANCELLED", "CANCELED")], str(error), details)


def from_connect_error(error: ConnectError) -> ApiError:
    """Convert an `error` that connectrpc raised while reading a request body to an `ApiError`."""
    if error.code is Code.RESOURCE_EXHAUSTED:
        return ApiError(ErrorReason.TOO_LARGE)
    if error.code is Code.CANCELED:
        return ApiError(ErrorReason.CANCELLED)
    return ApiError(ErrorReason.MALFORMED_REQUEST, error.message)
