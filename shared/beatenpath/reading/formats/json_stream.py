"""Streaming JSON parser with a depth limit, and conversion of objects to frames."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

import ijson
import numpy as np
import polars as pl
from pydantic_core import from_json

from beatenpath.errors import InputError
from beatenpath.reading.column_detection import ColumnResolver
from beatenpath.reading.file_streams import (
    CorruptFileError,
    check_decompression,
    open_text,
    read_line,
)
from beatenpath.reading.limits import MAX_COLUMNS, MAX_NESTING_DEPTH
from beatenpath.reading.raw_table import PROBLEM_COLUMN, iter_batches

_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
# Python's json module writes these for missing numbers. Strings match first, and are kept.
_STRING_OR_NON_FINITE = re.compile(rb'("(?:[^"\\]|\\.?)*+"?)|NaN|-?Infinity', re.DOTALL)
_NON_OBJECT_ROW = {PROBLEM_COLUMN: "not a JSON object"}
# Unrecognised keys are kept up to this count so that error messages can list them.
_MAX_UNKNOWN_KEYS = 30
# Sufficient for "landmark.location.latitude".
_MAX_FLATTEN_DEPTH = 2


class _DepthLimitedReader:
    """Byte reader for ijson that raises `InputError` if nesting exceeds `MAX_NESTING_DEPTH`."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._depth = 0
        self._quote_count = 0
        self._pending_escape = b""

    def read(self, size: int) -> bytes:
        block = self._text.read(size).encode()
        for _ in "-Infinity":  # Do not split a literal between two blocks.
            if block[-1:].isalpha() or block.endswith(b"-"):
                block += self._text.read(1).encode()
        if b"NaN" in block or b"Infinity" in block:
            prefix = b'"' * (self._quote_count % 2) + self._pending_escape
            block = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or b"null", prefix + block)
            block = block[len(prefix) :]
        unescaped = (self._pending_escape + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._pending_escape = b"\\" if unescaped.endswith(b"\\") else b""
        tokens = np.frombuffer(unescaped.translate(None, _NON_STRUCTURAL_BYTES), np.uint8)
        if len(tokens):
            quote_counts = self._quote_count + np.cumsum(tokens == ord('"'))
            is_opening = (tokens == ord("[")) | (tokens == ord("{"))
            is_closing = (tokens == ord("]")) | (tokens == ord("}"))
            depths = self._depth + np.cumsum(
                (is_opening.astype(int) - is_closing) * (quote_counts % 2 == 0)
            )
            if depths.max() > MAX_NESTING_DEPTH:
                raise InputError(f"JSON depth exceeds the limit of {MAX_NESTING_DEPTH} levels")
            self._quote_count, self._depth = int(quote_counts[-1]), int(depths[-1])
        return block


@dataclass(frozen=True)
class JsonFile:
    """A JSON or JSON Lines file that can be streamed repeatedly."""

    path: Path
    encoding: str
    # Syntax and truncation errors that ended a stream; `raise_first_error` raises them later.
    errors: list[Exception] = field(default_factory=list)

    @contextmanager
    def _open_stream(self) -> Iterator[IO[str]]:
        with open_text(self.path, self.encoding) as text:
            try:
                yield text
                check_decompression(text)
            except (ijson.JSONError, CorruptFileError) as error:
                self.errors.append(error)

    def raise_first_error(self) -> None:
        """Raise the first error in `errors`, if there is one."""
        if self.errors:
            raise self.errors[0]

    def iter_events(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the (prefix, event, value) tuples of `ijson.parse`."""
        with self._open_stream() as text:
            yield from ijson.parse(_DepthLimitedReader(text), use_float=True, multiple_values=True)

    def iter_items(self, prefix: str) -> Iterator[Any]:
        """Yield the values at the ijson path `prefix`, where "item" matches each array element."""
        with self._open_stream() as text:
            yield from ijson.items(
                _DepthLimitedReader(text), prefix, use_float=True, multiple_values=True
            )

    def iter_line_values(self) -> Iterator[Any]:
        """Yield the value of each non-blank line, or None for a line that is not valid JSON."""
        with self._open_stream() as text:
            while line := read_line(text):
                if not line.isspace():
                    yield parse_json_line(line)


def parse_json_line(line: str) -> Any:
    """Return the value, or None if `line` is not JSON. Deep nesting raises `InputError`."""
    if line.count("[") + line.count("{") > MAX_NESTING_DEPTH:
        _DepthLimitedReader(io.StringIO(line)).read(len(line))
    try:
        return from_json(line)
    except ValueError:
        return None


def get_nested(value: Any, *keys: str) -> Any:
    """Return `value[keys[0]][keys[1]]...`, or None if a level is missing or not a dict."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_list(value: Any) -> list[Any]:
    """Return `value` if it is a list, otherwise an empty list."""
    return value if isinstance(value, list) else []


def iter_object_frames(values: Iterable[Any], resolver: ColumnResolver) -> Iterator[pl.DataFrame]:
    """Yield frames with one row per item of `values`; nested keys become "outer.inner".

    Keys that `resolver` does not recognise are kept only among the first `_MAX_UNKNOWN_KEYS`.
    Raises `InputError` for over `MAX_COLUMNS` recognised keys.
    """
    for batch in iter_batches(values):
        objects = [value if type(value) is dict else _NON_OBJECT_ROW for value in batch]
        columns = dict(_flatten_objects(objects, resolver, "", _MAX_FLATTEN_DEPTH))
        yield pl.DataFrame(columns or {PROBLEM_COLUMN: ["an empty JSON object"] * len(objects)})


def _flatten_objects(
    objects: list[dict[str, Any]], resolver: ColumnResolver, prefix: str, remaining_depth: int
) -> Iterator[tuple[str, pl.Series]]:
    keys = dict.fromkeys(chain.from_iterable(objects))
    known_keys = {key for key in keys if resolver.is_known_column(prefix + key)}
    if len(known_keys) > MAX_COLUMNS:
        raise InputError(
            f"key count {len(known_keys):,} exceeds the limit of {MAX_COLUMNS:,} columns"
        )
    for index, key in enumerate(keys):
        if index >= _MAX_UNKNOWN_KEYS and key not in known_keys:
            continue
        values = [item.get(key) for item in objects]
        types = set(map(type, values)) - {type(None)}
        if dict not in types:
            yield prefix + key, _to_series(values, types)
        elif remaining_depth:
            nested_objects = [value if type(value) is dict else {} for value in values]
            yield from _flatten_objects(
                nested_objects, resolver, f"{prefix}{key}.", remaining_depth - 1
            )


def _to_series(values: list[Any], types: set[type]) -> pl.Series:
    if types == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    return pl.Series([_format_value(value) for value in values], dtype=pl.String)


def _format_value(value: Any) -> str | None:
    if type(value) is list:
        # Brackets mark the value as a list, so items are not split on spaces.
        return f"[{','.join(str(item) for item in value if item is not None)}]"
    return None if value is None else str(value)
