"""CSV and TSV parser with header row and separator detection."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from beatenpath.reading.column_detection import (
    HEADER_SEARCH_ROWS,
    ColumnResolver,
    make_unique_column_names,
    score_header_row,
)
from beatenpath.reading.file_streams import iter_line_blocks, open_text, read_line
from beatenpath.reading.raw_table import PROBLEM_COLUMN, RawTable, create_string_frame, iter_batches

_SEPARATORS = ",;\t|"
# A quote that is unclosed after this many lines is treated as a literal character.
_MAX_LINES_IN_ROW = 200
# Short rows are padded to the header width, so the frame size limit is a cell count.
_MAX_FRAME_CELLS = 8_000_000


def read_delimited_table(path: Path, encoding: str, resolver: ColumnResolver) -> RawTable:
    """Return the table at `path`; `resolver` selects the header row and the separator."""
    with open_text(path, encoding) as text:
        lines = list(islice(iter(lambda: read_line(text), ""), HEADER_SEARCH_ROWS))
    header_candidates = (
        (line_index, separator, _split_line(line, separator))
        for line_index, line in enumerate(lines)
        for separator in _SEPARATORS
    )
    line_index, separator, header = max(
        header_candidates, key=lambda candidate: score_header_row(candidate[2], resolver)
    )
    names = make_unique_column_names(header)

    def read_frames() -> Iterator[pl.DataFrame]:
        with open_text(path, encoding) as text:
            for _ in range(line_index + 1):
                read_line(text)
            for block in iter_line_blocks(text):
                frame = _parse_block_with_polars(block, separator, names)
                if frame is not None:
                    yield frame
                    continue
                rows = _parse_block_with_csv(block, text, separator)
                for batch in iter_batches(rows, _MAX_FRAME_CELLS // (len(names) + 50)):
                    yield create_string_frame(
                        [_normalise_row_width(row, len(names)) for row in batch],
                        [*names, PROBLEM_COLUMN],
                    )

    return RawTable(read_frames)


def _parse_block_with_polars(block: str, separator: str, names: list[str]) -> pl.DataFrame | None:
    """Parse `block` on the fast path, or return None if it needs the `csv` module.

    Polars is much faster, but misparses unbalanced quotes and rejects rows with extra cells.
    """
    if block.count("\n") * len(names) > _MAX_FRAME_CELLS:
        return None
    if '"' in block:
        terminators = f"{re.escape(separator)}\n"
        cell_pattern = f'(?:"(?:[^"]|"")*"|[^"{terminators}]*)'
        if (
            not pl.Series([block])
            .str.contains(rf"\A(?:{cell_pattern}[{terminators}])*{cell_pattern}\z")
            .item()
        ):
            return None
    header = separator.join(f"c{index}" for index in range(len(names)))
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
        frame.columns = names
        return frame
    return None


def _parse_block_with_csv(block: str, stream: IO[str], separator: str) -> Iterator[list[str]]:
    """Yield the rows of `block`. The last row may continue into `stream`."""
    lines = io.StringIO(block).readlines()
    row_start = 0

    def iter_remaining_lines() -> Iterator[str]:
        index = row_start
        while index - row_start < _MAX_LINES_IN_ROW:
            if index == len(lines):
                if index == row_start or not (line := read_line(stream)):
                    return
                lines.append(line)
            yield lines[index]
            index += 1

    while row_start < len(lines):
        first_line_index = row_start
        rows = csv.reader(
            iter_remaining_lines(), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            for row in rows:
                row_start = first_line_index + rows.line_num
                if row:
                    yield row
        except csv.Error:
            yield _split_line(lines[row_start], separator)
            row_start += 1


def _split_line(line: str, separator: str) -> list[str]:
    line = line.rstrip("\n")
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _normalise_row_width(row: list[str], column_count: int) -> list[str | None]:
    # An unquoted separator shifted the cells, and the affected column cannot be determined.
    problem = "more cells than the header has" if "".join(row[column_count:]).strip() else None
    return [*row[:column_count], *[None] * (column_count - len(row)), problem]
