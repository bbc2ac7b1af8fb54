"""SQLite response cache that lets an interrupted download resume without repeating requests."""

import hashlib
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from beatenpath.durations import DAY_S
from beatenpath.errors import InputError

CACHE_FILE_NAME = ".fetch-journal.sqlite"
# Lifetime of a completed run's responses, so that adding thumbnails does not repeat the download.
CACHE_TTL_S = DAY_S

_SCHEMA_SQL = """
create table if not exists answers (question text primary key, answer blob);
create table if not exists facts (name text primary key, value);
"""


class ResponseCache:
    """Cached API responses and output file digests for one output directory."""

    def __init__(self, output_directory: Path, database: sqlite3.Connection) -> None:
        self._output_directory = output_directory
        self._database = database
        database.executescript(_SCHEMA_SQL)
        finished_s = self._get_metadata("finished_s")
        if finished_s is not None and time.time() - float(finished_s) > CACHE_TTL_S:
            database.executescript(
                "delete from answers; delete from facts where name in ('started_s', 'finished_s');"
            )
        # Upper time bound of all searches; persisted so that a resumed run has the same cache keys.
        self.started_s = int(self._get_metadata("started_s") or time.time())
        self._set_metadata("started_s", str(self.started_s))

    def get_response(self, key: str) -> bytes | None:
        """Return the response body cached under `key`, or None."""
        query = "select answer from answers where question = ?"
        row = self._database.execute(query, [key]).fetchone()
        return None if row is None else zlib.decompress(row[0])

    def put_response(self, key: str, body: bytes) -> None:
        """Cache `body` under `key` and mark the run as incomplete."""
        self._database.execute("replace into answers values (?, ?)", [key, zlib.compress(body)])
        self._database.execute("delete from facts where name = 'finished_s'")

    def delete_response(self, key: str) -> None:
        """Delete the response cached under `key`, if any."""
        self._database.execute("delete from answers where question = ?", [key])

    def mark_finished(self) -> None:
        """Record the completion time, unless already set; `CACHE_TTL_S` counts from it."""
        self._set_metadata("finished_s", self._get_metadata("finished_s") or str(time.time()))

    def check_replaceable(self, name: str) -> None:
        """Raise `InputError` if the output file `name` exists and its digest is not recorded."""
        path = self._output_directory / name
        if path.exists() and self._get_metadata(f"wrote {name} {_compute_sha256(path)}") is None:
            raise InputError(
                f"Cannot overwrite {path}: it was not written by fetch, or has been modified. "
                "Move the file, or use a different --output directory."
            )

    @contextmanager
    def use_temporary_file(self, name: str) -> Iterator[Path]:
        """Yield a temporary path that atomically replaces the output file `name` on success.

        Raises `InputError` if the existing file was modified externally.
        """
        temporary_path = self._output_directory / f".{name}.part"
        try:
            yield temporary_path
            self.check_replaceable(name)
            self._set_metadata(f"wrote {name} {_compute_sha256(temporary_path)}", "yes")
            temporary_path.replace(self._output_directory / name)
        finally:
            temporary_path.unlink(missing_ok=True)

    def _get_metadata(self, name: str) -> str | None:
        row = self._database.execute("select value from facts where name = ?", [name]).fetchone()
        return None if row is None else str(row[0])

    def _set_metadata(self, name: str, value: str) -> None:
        self._database.execute("replace into facts values (?, ?)", [name, value])


@contextmanager
def open_response_cache(output_directory: Path) -> Iterator[ResponseCache]:
    """Create `output_directory` if needed and yield its exclusively locked response cache.

    Raises `InputError` if another process holds the lock or SQLite fails.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / CACHE_FILE_NAME
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            # The lock is held until the connection closes, which excludes a concurrent download.
            database.execute("pragma locking_mode = exclusive")
            yield ResponseCache(output_directory, database)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"Directory {output_directory} is locked by another fetch.") from error
        raise InputError(f"Cannot use the response cache {path}: {error}.") from error


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
