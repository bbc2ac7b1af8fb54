"""Port binding and connection options for gRPC servers."""

import grpc

from beatenpath.errors import InputError
from beatenpath_services.settings import join_address

# With SO_REUSEPORT, a second server would bind the same port and receive half of the calls.
EXCLUSIVE_PORT_OPTION = ("grpc.so_reuseport", 0)
# Interval and timeout of the gateway's keepalive pings to a backend replica.
KEEPALIVE_MS = 2000


def bind_port(
    server: grpc.Server | grpc.aio.Server,
    address: str,
    credentials: grpc.ServerCredentials | None = None,
) -> str:
    """Bind `server` to `address`, with TLS if `credentials` is set, and return the bound address.

    Raises:
        InputError: If the port is in use or the host is not a local address.
    """
    try:
        if credentials:
            port = server.add_secure_port(address, credentials)
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(
            f"Cannot bind {address}: the port is in use, or the host is not a local address."
        ) from None
    return join_address(address.rpartition(":")[0], port)
