"""Selects the parser for a file from its magic bytes, content and extension."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.column_detection import ColumnResolver
from beatenpath.reading.file_streams import (
    CORRUPTION_ERRORS,
    CorruptFileError,
    check_compression_ratio,
    check_decompression,
    describe_corruption,
    open_bytes,
    open_text,
)
from beatenpath.reading.formats.dataframe import read_frame_table
from beatenpath.reading.formats.delimited import read_delimited_table
from beatenpath.reading.formats.exif import read_exif
from beatenpath.reading.formats.gps_logs import read_gps_log
from beatenpath.reading.formats.json_detection import read_json_tables, scan_json_structure
from beatenpath.reading.formats.json_stream import JsonFile
from beatenpath.reading.formats.xlsx import read_workbook_table
from beatenpath.reading.formats.xml_tables import read_xml_table
from beatenpath.reading.formats.yfcc import read_yfcc_table
from beatenpath.reading.limits import MAX_IN_MEMORY_BYTES, MAX_LINE_CHARACTERS
from beatenpath.reading.options import ReadOptions
from beatenpath.reading.raw_table import (
    PROBLEM_COLUMN,
    NoRecordsError,
    RawTable,
    create_string_frame,
    iter_batches,
)
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.unsupported_formats import (
    check_is_text,
    describe_unsupported_format,
    read_magic,
)

_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!\w]|\xff\xfe<\0|\xfe\xff\0<")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|null|$))')
# A complete object on the first line, followed by more content.
_JSON_LINES_START = re.compile(r"\s*\{.*\}[ \t]*\n\s*\S")
# With these extensions, a corrupt start is reported as invalid JSON, or drops only that line.
_JSON_NAME = re.compile(r"(?i)\.(geo)?json(\.gz|\.bz2)?$")
_JSON_LINES_NAME = re.compile(r"(?i)\.(jsonl|ndjson|geojsonl)(\.gz|\.bz2)?$")
# Uncompressed size of two coordinates and a timestamp.
_MIN_ROW_BYTES = 24


def read_tables(
    path: Path, options: ReadOptions, resolver: ColumnResolver, notes: Counter[str] | None = None
) -> list[RawTable]:
    """Return the tables in the file at `path`, parsed with `options` and `resolver`.

    If `notes` is given, a table that is truncated or corrupt after some rows ends there and adds a
    note that names `path`. Other failures raise errors that `translate_read_errors` converts.
    """
    tables = _detect_tables(path, options, resolver)
    return (
        tables if notes is None else [_keep_complete_rows(table, path, notes) for table in tables]
    )


def _keep_complete_rows(table: RawTable, path: Path, notes: Counter[str]) -> RawTable:
    def read_frames() -> Iterator[pl.DataFrame]:
        has_rows = False
        try:
            for frame in table.read_frames():
                has_rows = has_rows or not frame.is_empty()
                yield frame
        except CORRUPTION_ERRORS as error:
            if not has_rows:
                raise
            notes[f"{path}: {describe_corruption(error)}; kept the records before that point"] = 1

    return replace(table, read_frames=read_frames)


def _detect_tables(path: Path, options: ReadOptions, resolver: ColumnResolver) -> list[RawTable]:
    if path.exists() and not path.is_file():
        raise InputError("expected a regular file, got a directory, pipe or device")
    magic = read_magic(path)
    if problem := describe_unsupported_format(magic):
        raise NoRecordsError(problem)
    if magic.startswith(b"PAR1"):
        return [_read_parquet_table(path)]
    if magic.startswith(b"PK\x03\x04"):
        return [read_workbook_table(_read_decompressed_bytes(path), options.sheet, resolver)]
    if _XML_START.match(magic):
        return [read_xml_table(path, resolver)]
    check_is_text(magic, options.encoding)
    with open_text(path, options.encoding) as text:
        head = text.read(MAX_LINE_CHARACTERS)
        if "\n" not in head and not _JSON_START.match(head):
            check_decompression(text)
    if not head.strip():
        raise CorruptFileError("file is empty")
    if "\0" in head[:2]:
        raise CorruptFileError(
            "starts with a NUL byte. For UTF-16, set --encoding utf-16-le or utf-16-be"
        )
    if gps_log := read_gps_log(path, head, options.encoding):
        return [gps_log]
    has_json_lines_suffix = _JSON_LINES_NAME.search(path.name) and not head.startswith("[")
    is_json_lines = bool(has_json_lines_suffix or _JSON_LINES_START.match(head))
    if is_json_lines or _JSON_START.match(head) or _JSON_NAME.search(path.name):
        return read_json_tables(JsonFile(path, options.encoding), resolver, is_json_lines)
    return [read_yfcc_table(path, head) or read_delimited_table(path, options.encoding, resolver)]


def is_match_output(path: Path, options: ReadOptions) -> bool:
    """Return whether `path`, decoded with `options.encoding`, is `match --json` output."""
    if not path.is_file() or path.stat().st_size > MAX_LINE_CHARACTERS:
        return False
    try:
        return "fixesRead" in scan_json_structure(JsonFile(path, options.encoding))[0]
    except UnicodeError:
        return False


def read_image_table(images: Sequence[tuple[Path, str]]) -> RawTable:
    """Return the EXIF fixes of `images`, (path, person) pairs, as private track records."""

    def read_row(path: Path, person: str) -> list[str | None]:
        exif = read_exif(path)
        latitude, longitude = map(str, exif.location) if exif.location else (None, None)
        time = exif.taken.isoformat() if exif.taken else None
        problem = None if exif.location else "picture without a GPS position"
        return [person, latitude, longitude, time, str(exif.accuracy_m), "yes", problem]

    def read_frames() -> Iterator[pl.DataFrame]:
        names = ("person", "latitude", "longitude", "time", "accuracy", "photo", PROBLEM_COLUMN)
        for batch in iter_batches(images):
            yield create_string_frame([read_row(*image) for image in batch], names)

    return RawTable(read_frames, kind=RecordKind.TRACKS, has_fixed_schema=True)


def _read_parquet_table(path: Path) -> RawTable:
    with path.open("rb") as file:
        is_compressed = file.read(4) != b"PAR1"
    rows = pl.scan_parquet(
        io.BytesIO(_read_decompressed_bytes(path)) if is_compressed else path, glob=False
    )
    check_compression_ratio(
        path.stat().st_size, _MIN_ROW_BYTES * rows.select(pl.len()).collect().item()
    )
    return read_frame_table(rows)


def _read_decompressed_bytes(path: Path) -> bytes:
    content = io.BytesIO()
    with open_bytes(path) as file:
        while block := file.read(1 << 20):
            content.write(block)
            if content.tell() > MAX_IN_MEMORY_BYTES:
                raise InputError(
                    "size exceeds the limit of 1 GB for a workbook or compressed Parquet file"
                )
        check_decompression(file)
    return content.getvalue()
