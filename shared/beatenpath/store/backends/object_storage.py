"""Storage backend for S3, Google Cloud Storage and Azure, using conditional writes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import AzureStore, GCSStore, S3Store, from_url

from beatenpath.store.backends.interface import StoredFile
from beatenpath.store.errors import StoreError

if TYPE_CHECKING:
    from obstore import PutMode
    from obstore.store import ClientConfig, ObjectStore, RetryConfig

# Obstore retries for 3 minutes by default, which is too long for a blocked request.
RETRY_CONFIG: "RetryConfig" = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}

# Maximum time without receiving a response byte.
READ_TIMEOUT_S = 30.0
# Bounds the total duration of a slow response that never triggers the read timeout.
REQUEST_TIMEOUT_S = 3600.0
# Obstore reports no upload progress, and its read timeout runs while the body is sent. So an upload
# larger than SMALL_UPLOAD_BYTES gets the additional time that it takes at this rate, 256 kbit/s.
MIN_UPLOAD_BYTES_PER_S = 32_000
SMALL_UPLOAD_BYTES = 2**18
ENVIRONMENT_PREFIXES: dict[type, str] = {S3Store: "AWS_", GCSStore: "GOOGLE_", AzureStore: "AZURE_"}
# The keys of obstore's ClientConfig that a variable such as AWS_ALLOW_HTTP can set.
CLIENT_OPTION_NAMES = (
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "default_content_type",
    "http1_only",
    "http2_keep_alive_interval",
    "http2_keep_alive_timeout",
    "http2_keep_alive_while_idle",
    "http2_only",
    "pool_idle_timeout",
    "pool_max_idle_per_host",
    "proxy_ca_certificate",
    "proxy_excludes",
    "proxy_url",
    "randomize_addresses",
    "read_timeout",
    "timeout",
    "user_agent",
)


class ObjectStorageBackend:
    """`StorageBackend` implemented with an obstore client."""

    def __init__(self, create_client: Callable[[float], "ObjectStore"]) -> None:
        """`create_client` takes the upload time in seconds to add to the client's timeouts."""
        self._create_client = create_client
        self._client = create_client(0)

    @classmethod
    def from_url(cls, url: str, **settings: Any) -> "ObjectStorageBackend":
        """Open `url`, raising `StoreError` if it or `settings` is invalid.

        Options missing from `settings` come from the provider's standard environment variables.
        """
        with _translate_errors("open"):
            default_client = from_url(url, **settings)
            prefix = ENVIRONMENT_PREFIXES.get(type(default_client))
            if prefix is None:
                return cls(lambda _: default_client)
            # Passing any client option makes obstore discard all those from the environment.
            overrides = {
                name: value
                for name in CLIENT_OPTION_NAMES
                if (value := os.environ.get(prefix + name.upper()))
            } | settings.pop("client_options", {})

            def create_client(upload_s: float) -> "ObjectStore":
                timeouts = {
                    "read_timeout": timedelta(seconds=READ_TIMEOUT_S + upload_s),
                    "timeout": timedelta(seconds=REQUEST_TIMEOUT_S + upload_s),
                }
                options = cast("ClientConfig", timeouts | overrides)
                return from_url(url, retry_config=RETRY_CONFIG, client_options=options, **settings)

            return cls(create_client)

    def read_file(self, path: str) -> StoredFile | None:
        """Return the object at `path` with its ETag and version, or None if it is absent."""
        with _translate_errors("read"):
            try:
                response = obstore.get(self._client, path)
            except FileNotFoundError:
                return None
            # S3 and Azure compare the ETag; Google Cloud Storage compares the version.
            precondition = {"e_tag": response.meta["e_tag"], "version": response.meta["version"]}
            return StoredFile(
                bytes(response.bytes()),
                {key: value for key, value in precondition.items() if value},
            )

    def read_prefix(self, path: str, byte_count: int) -> bytes | None:
        """Return the first `byte_count` bytes of the object at `path`, or None if it is absent."""
        with _translate_errors("read"):
            try:
                response = obstore.get(self._client, path)
            except FileNotFoundError:
                return None
            # Streamed, because a range request fails for an empty object.
            return bytes(next(iter(response.stream(min_chunk_size=byte_count)), b""))[:byte_count]

    def write_file(self, path: str, content: bytes) -> None:
        """Write `content` to `path` unconditionally, in a single request."""
        with _translate_errors("write to"):
            # An interrupted multipart upload would leave unlisted parts in the bucket.
            obstore.put(self._get_upload_client(content), path, content, use_multipart=False)

    def compare_and_swap(self, path: str, content: bytes, expected: StoredFile | None) -> bool:
        """Write `content` to `path` if it still matches `expected`, and return whether it did.

        A failed precondition counts as success if the object already equals `content`.
        """
        mode = cast("PutMode", "create" if expected is None else expected.precondition)
        with _translate_errors("write to"):
            try:
                obstore.put(self._get_upload_client(content), path, content, mode=mode)
            except (AlreadyExistsError, PreconditionError):
                # If the response to a successful write is lost, the retry fails its own
                # precondition.
                current = self.read_file(path)
                return current is not None and current.content == content
        return True

    def delete_file(self, path: str) -> None:
        """Delete the object at `path`, if it exists."""
        with _translate_errors("delete from"):
            try:
                obstore.delete(self._client, path)
            except FileNotFoundError:
                return

    def list_etags(self, directory: str) -> dict[str, str]:
        """Map each object name under the prefix `directory` to its ETag and modification time."""
        with _translate_errors("list"):
            objects = obstore.list_with_delimiter(self._client, directory)["objects"]
        return {
            metadata["path"].rpartition("/")[2]: f"{metadata['e_tag']}-{metadata['last_modified']}"
            for metadata in objects
        }

    def _get_upload_client(self, content: bytes) -> "ObjectStore":
        if len(content) <= SMALL_UPLOAD_BYTES:
            return self._client
        return self._create_client(len(content) / MIN_UPLOAD_BYTES_PER_S)


@contextmanager
def _translate_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError, NotImplementedError) as error:
        cause = str(error).partition("\n")[0]  # Strip the Rust backtrace.
        raise StoreError(f"Cannot {action} the object store: {cause}") from error
