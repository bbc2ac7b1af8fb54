"""gRPC server credentials that reload a renewed certificate from disk."""

import ssl
from pathlib import Path

import grpc
import structlog

from beatenpath.errors import InputError

log = structlog.get_logger()


def create_reloading_credentials(certificate_path: Path, key_path: Path) -> grpc.ServerCredentials:
    """Create credentials that reread `certificate_path` and `key_path` for each new connection.

    If a renewed pair is invalid, the last valid pair stays in use.

    Raises:
        InputError: If the initial files are not a PEM certificate and its unencrypted private key.
    """

    pem_pair: tuple[bytes, bytes]

    def read_pem_pair() -> tuple[bytes, bytes]:
        return key_path.read_bytes(), certificate_path.read_bytes()

    def validate_pem_pair() -> None:
        # gRPC would report an invalid pair as a bind failure.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
            certificate_path, key_path, password=""
        )

    def reload_configuration() -> grpc.ServerCertificateConfiguration | None:
        nonlocal pem_pair
        try:
            if (new_pem_pair := read_pem_pair()) == pem_pair:
                return None
            validate_pem_pair()
        except OSError as error:
            log.warning("certificate not renewed", cause=type(error).__name__)
            return None
        pem_pair = new_pem_pair
        return grpc.ssl_server_certificate_configuration([pem_pair])

    try:
        pem_pair = read_pem_pair()
        validate_pem_pair()
    except ssl.SSLError:
        raise InputError(
            f"{certificate_path} and {key_path} must be a PEM certificate "
            "and its own unencrypted private key."
        ) from None
    initial_configuration = grpc.ssl_server_certificate_configuration([pem_pair])
    # The type stubs omit that None means no change.
    return grpc.dynamic_ssl_server_credentials(initial_configuration, reload_configuration)  # type: ignore[arg-type]
