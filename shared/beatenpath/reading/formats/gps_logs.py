"""Parsers for headerless GPS logs: OwnTracks Recorder .rec and GeoLife .plt files."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from beatenpath.durations import DAY_S
from beatenpath.reading.file_streams import iter_line_blocks, open_text
from beatenpath.reading.formats.google_timeline import Fix, iter_fix_frames, parse_number
from beatenpath.reading.formats.json_stream import get_nested, parse_json_line
from beatenpath.reading.raw_table import RawTable
from beatenpath.reading.record_kind import RecordKind

_OWNTRACKS_START = re.compile(r"\s*\d{4}-\d\d-\d\dT[\d:]+Z\t[^\t\n]*\t\{")
_PLT_START = re.compile(r".*\nWGS 84\s*\nAltitude is in")
_PLT_HEADER_LINES = 6
# PLT counts days from 1899-12-30, in UTC.
_PLT_UNIX_EPOCH_DAYS = 25_569


def read_gps_log(path: Path, head: str, encoding: str) -> RawTable | None:
    """Return the fixes at `path`, decoded with `encoding`.

    Returns None if `head`, the first characters of the file, matches neither format.
    """
    if _OWNTRACKS_START.match(head):
        parse_lines = _parse_owntracks_lines
    elif _PLT_START.match(head):
        parse_lines = _parse_plt_lines
    else:
        return None

    def read_frames() -> Iterator[pl.DataFrame]:
        header_lines = _PLT_HEADER_LINES if parse_lines is _parse_plt_lines else 0
        with open_text(path, encoding) as text:
            for block in iter_line_blocks(text):
                lines = islice(block.split("\n"), header_lines, None)
                yield from iter_fix_frames(parse_lines(filter(str.strip, lines)))
                header_lines = 0

    return RawTable(read_frames, kind=RecordKind.TRACKS, has_fixed_schema=True)


def _parse_owntracks_lines(lines: Iterable[str]) -> Iterator[Fix]:
    for line in lines:
        message = parse_json_line(line.split("\t", 2)[-1])
        # A malformed line becomes an empty fix, which is counted as dropped.
        if message is None or get_nested(message, "_type") in ("location", "transition"):
            yield Fix(
                *(parse_number(get_nested(message, key)) for key in ("lat", "lon", "tst", "acc"))
            )


def _parse_plt_lines(lines: Iterable[str]) -> Iterator[Fix]:
    for line in lines:
        cells = line.split(",")
        # The day count may be truncated unless another cell follows it.
        days = parse_number(cells[4]) if cells[5:] else None
        time_s = round((days - _PLT_UNIX_EPOCH_DAYS) * DAY_S) if days else None
        yield Fix(parse_number(cells[0]), parse_number(cells[1]) if cells[2:] else None, time_s)
