"""Storage backend for a local directory.

Obstore's local backend has no conditional update, so writers are serialised by a file lock that is
released when its process exits. Readers need neither the lock nor write access.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from beatenpath.store.backends.interface import StoredFile
from beatenpath.store.errors import StoreError

# The lock covers a single file write, so a longer wait indicates a hung writer.
LOCK_TIMEOUT_S = 60


class LocalBackend:
    """`StorageBackend` for the directory `root`, which the first write creates."""

    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().absolute()

    def read_file(self, path: str) -> StoredFile | None:
        """Return the file at `path` under the root, or None if it does not exist."""
        with self._translate_errors("read"):
            try:
                return StoredFile((self._root / path).read_bytes(), precondition=None)
            except FileNotFoundError:
                return None

    def read_prefix(self, path: str, byte_count: int) -> bytes | None:
        """Return the first `byte_count` bytes of the file at `path`, or None if it is absent."""
        with self._translate_errors("read"):
            try:
                with (self._root / path).open("rb") as file:
                    return file.read(byte_count)
            except FileNotFoundError:
                return None

    def write_file(self, path: str, content: bytes) -> None:
        """Atomically replace the file at `path` with `content`, under the write lock."""
        with self._acquire_write_lock():
            self._replace_file(path, content)

    def compare_and_swap(self, path: str, content: bytes, expected: StoredFile | None) -> bool:
        """Write `content` to `path` if it still equals `expected`, and return whether it did."""
        with self._acquire_write_lock():
            is_unchanged = self.read_file(path) == expected
            if is_unchanged:
                self._replace_file(path, content)
            return is_unchanged

    def delete_file(self, path: str) -> None:
        """Delete the file at `path`, if it exists, under the write lock."""
        with self._acquire_write_lock():
            (self._root / path).unlink(missing_ok=True)

    def list_etags(self, directory: str) -> dict[str, str]:
        """Map each file name in `directory` to an ETag of its inode, mtime and size."""
        with self._translate_errors("list"):
            if not (self._root / directory).exists():
                return {}
            with os.scandir(self._root / directory) as entries:
                stats_by_name = {entry.name: entry.stat() for entry in entries if entry.is_file()}
        return {
            name: f"{stat.st_ino}-{stat.st_mtime_ns}-{stat.st_size}"
            for name, stat in stats_by_name.items()
        }

    def _replace_file(self, path: str, content: bytes) -> None:
        target = self._root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        # The lock makes a fixed temporary name safe, and the next write removes a killed writer's
        # file.
        temporary_path = self._root / ".draft"
        temporary_path.unlink(missing_ok=True)
        try:
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
        for directory in Path(path).parents:
            _fsync_directory(self._root / directory)

    @contextmanager
    def _acquire_write_lock(self) -> Iterator[None]:
        with self._translate_errors("write to"):
            self._root.mkdir(parents=True, exist_ok=True)
            with FileLock(self._root / ".lock", timeout=LOCK_TIMEOUT_S, poll_interval=0.005):
                yield

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise StoreError(f"Cannot {action} the store at {self._root}: {cause}") from error


def _fsync_directory(directory: Path) -> None:
    """Flush `directory` to disk, so that its new entries survive a power failure."""
    if os.name == "posix":  # Windows cannot open a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
