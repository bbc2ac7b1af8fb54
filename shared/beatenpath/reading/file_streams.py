"""File streams with transparent decompression, and conversion of I/O errors."""

import bz2
import codecs
import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.parsers.expat import ExpatError

import ijson
import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.limits import (
    MAX_COMPRESSION_RATIO,
    MAX_LINE_CHARACTERS,
    MAX_UNCHECKED_BYTES,
)

# Large enough for full polars throughput, and small relative to process memory.
_BLOCK_CHARACTERS = 8 << 20


class CorruptFileError(InputError):
    """A file is truncated or malformed. Among several files, it is skipped with a note."""


CORRUPTION_ERRORS = (
    CorruptFileError,
    EOFError,
    ExpatError,
    csv.Error,
    ijson.JSONError,
    pl.exceptions.PanicException,
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
)


def _replace_truncated_character(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError) and error.reason in _TRUNCATION_REASONS:
        return "\ufffd", error.end
    raise error


_TRUNCATION_REASONS = ("unexpected end of data", "truncated data")
_ALLOW_TRUNCATION = "beatenpath.allow_truncation"
codecs.register_error(_ALLOW_TRUNCATION, _replace_truncated_character)


def check_compression_ratio(compressed_bytes: int, decompressed_bytes: int) -> None:
    """Raise `InputError` if `decompressed_bytes` / `compressed_bytes` exceeds the limit.

    The limit is `MAX_COMPRESSION_RATIO`, and applies above `MAX_UNCHECKED_BYTES`.
    """
    if decompressed_bytes > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes):
        raise InputError(f"compression ratio exceeds the limit of {MAX_COMPRESSION_RATIO}:1")


class _DecompressingReader(io.RawIOBase):
    """Reports EOF at the first decompression error, so that preceding data stays readable."""

    def __init__(self, compressed: IO[bytes], decompressed: io.BufferedIOBase) -> None:
        self._compressed = compressed
        self._decompressed = decompressed
        self.error: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.error:
            return 0
        try:
            byte_count = self._decompressed.readinto1(buffer)
        except (EOFError, OSError, zlib.error) as error:
            self.error = error
            return 0
        check_compression_ratio(self._compressed.tell(), self._decompressed.tell())
        return byte_count


def _get_decompression_error(file: IO[Any]) -> Exception | None:
    raw = getattr(getattr(file, "buffer", file), "raw", None)
    return raw.error if isinstance(raw, _DecompressingReader) else None


def check_decompression(file: IO[Any]) -> None:
    """Raise `CorruptFileError` if `file`, from `open_bytes` or `open_text`, ended at an error."""
    if error := _get_decompression_error(file):
        raise CorruptFileError(describe_corruption(error))


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for binary reading, decompressing gzip and bzip2 content."""
    with path.open("rb") as file:
        magic = file.peek(3)
        if magic.startswith(b"\x1f\x8b"):
            yield io.BufferedReader(_DecompressingReader(file, gzip.GzipFile(fileobj=file)))
        elif magic.startswith(b"BZh"):
            yield io.BufferedReader(_DecompressingReader(file, bz2.BZ2File(file)))
        else:
            yield file


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open `path` like `open_bytes` and decode it with `encoding`.

    A truncated final character is replaced with U+FFFD.
    """
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding, _ALLOW_TRUNCATION) as text:
        yield text


def read_line(text: IO[str]) -> str:
    """Read a line from `text`; raise `InputError` if it exceeds `MAX_LINE_CHARACTERS`."""
    line = text.readline(MAX_LINE_CHARACTERS + 1)
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(f"line length exceeds the limit of {MAX_LINE_CHARACTERS:,} characters")
    return line


def iter_line_blocks(text: IO[str]) -> Iterator[str]:
    """Yield `text` in blocks of complete lines, then raise any decompression error."""
    while block := text.read(_BLOCK_CHARACTERS):
        block += read_line(text)
        if _get_decompression_error(text):
            # A truncated number would be misparsed.
            block = block[: block.rfind("\n") + 1]
        yield block
    check_decompression(text)


def describe_corruption(error: BaseException) -> str:
    """Return the message for one of `CORRUPTION_ERRORS`, without any of the file's content."""
    if isinstance(error, CorruptFileError):
        return str(error)
    if isinstance(error, ijson.JSONError):
        return (
            f"is not valid JSON, or is truncated: {_get_first_line(error)}"
            " (JSON allows no comments or trailing commas)"
        )
    return f"file is corrupt or truncated: {_get_first_line(error)}"


@contextmanager
def translate_read_errors(source: object) -> Iterator[None]:
    """Convert read errors in the context to an `InputError` prefixed with `source`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "such").upper()
        raise CorruptFileError(
            f"{source}: is not {encoding} text. Specify the encoding, such as --encoding cp1252 or"
            " --encoding utf-16, or save it as UTF-8"
        ) from None
    except OSError as error:
        raise InputError(f"{source}: cannot read file: {error.strerror or error}") from None
    except CORRUPTION_ERRORS as error:
        raise CorruptFileError(f"{source}: {describe_corruption(error)}") from None


def _get_first_line(error: BaseException) -> str:
    # Later lines quote file content, which may include a person's coordinates.
    return str(error).partition("\n")[0].partition("\\n")[0]
