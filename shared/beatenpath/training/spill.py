"""Spilling of rows to disk, for inputs larger than memory."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from beatenpath.errors import BeatenPathError

# The flush threshold. Buffering limits the chunk count when there are many small cities.
BUFFER_ROWS = 500_000
_PARTITION_COLUMN = "\0pile"


def serialise_rows(rows: pl.DataFrame) -> bytes:
    """Return `rows` as a zstd-compressed Arrow IPC stream."""
    buffer = io.BytesIO()
    rows.rechunk().write_ipc_stream(buffer, compression="zstd")
    return buffer.getvalue()


def deserialise_rows(chunk: bytes) -> pl.DataFrame:
    """Return the rows in `chunk`, an output of `serialise_rows`."""
    return pl.read_ipc_stream(chunk)


class SpillFile:
    """Numbered partitions of rows in one temporary file.

    The rows contain people's positions, so the file is anonymous: it cannot be opened by path, and
    the operating system reclaims it even if the process is killed. Methods that flush the buffer
    raise `BeatenPathError` if the write fails.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="beatenpath-")  # noqa: SIM115
        self._extents: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._buffer: list[pl.DataFrame] = []
        self._buffered_row_count = 0

    def add_rows(self, rows: pl.DataFrame, partitions: pl.Expr | pl.Series | int = 0) -> None:
        """Append `rows` to `partitions`: one partition number for all rows, or one per row."""
        self._buffer.append(rows.with_columns(**{_PARTITION_COLUMN: partitions}))
        self._buffered_row_count += len(rows)
        if self._buffered_row_count >= BUFFER_ROWS:
            self._flush_buffer()

    def read_chunks(self, partition: int = 0) -> Iterator[bytes]:
        """Yield the serialised rows of `partition`, in insertion order."""
        self._flush_buffer()
        for offset, size in self._extents[partition]:
            self._file.seek(offset)
            yield self._file.read(size)

    def read_frames(self, partition: int = 0) -> Iterator[pl.DataFrame]:
        """Return an iterator over the data frames of `partition`, in insertion order."""
        return map(deserialise_rows, self.read_chunks(partition))

    def close(self) -> None:
        """Close and delete the temporary file."""
        with suppress(OSError):  # Unflushed data is discarded if the disk is full.
            self._file.close()

    def _flush_buffer(self) -> None:
        if not self._buffer:
            return
        rows = pl.concat(self._buffer, how="diagonal", rechunk=True)
        self._buffer, self._buffered_row_count = [], 0
        try:
            self._file.seek(0, io.SEEK_END)
            for (partition,), part in rows.partition_by(
                _PARTITION_COLUMN, as_dict=True, include_key=False
            ).items():
                self._extents[partition].append(
                    (self._file.tell(), self._file.write(serialise_rows(part)))
                )
            self._file.flush()
        except OSError as error:
            raise BeatenPathError(
                f"Cannot write rows to the temporary directory {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a directory with more free space."
            ) from error
