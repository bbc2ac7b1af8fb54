"""The storage protocol that `ModelStore` requires."""

from typing import NamedTuple, Protocol


class StoredFile(NamedTuple):
    """File content with the precondition for a conditional write."""

    content: bytes
    # Backend-specific token with which `compare_and_swap` detects a change since the read.
    precondition: object


class StorageBackend(Protocol):
    """File storage with atomic writes that are durable on return. Raises `StoreError`."""

    def read_file(self, path: str) -> StoredFile | None:
        """Return the file at `path`, or None if it does not exist."""

    def read_prefix(self, path: str, byte_count: int) -> bytes | None:
        """Return the first `byte_count` bytes of the file at `path`, or None if it is absent."""

    def write_file(self, path: str, content: bytes) -> None:
        """Create or replace the file at `path` with `content`."""

    def compare_and_swap(self, path: str, content: bytes, expected: StoredFile | None) -> bool:
        """Write `content` to `path` if it still matches `expected`, and return whether it did.

        `expected` is a result of `read_file`; None requires that the file does not exist.
        """
        ...

    def delete_file(self, path: str) -> None:
        """Delete the file at `path`, if it exists."""

    def list_etags(self, directory: str) -> dict[str, str]:
        """Map each file name in `directory` to an ETag that changes whenever the file does."""
        ...
