"""Excel xlsx workbook parser."""

import io
import re
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.column_detection import (
    HEADER_SEARCH_ROWS,
    ColumnResolver,
    make_unique_column_names,
    score_header_row,
)
from beatenpath.reading.file_streams import CorruptFileError, check_compression_ratio
from beatenpath.reading.limits import MAX_IN_MEMORY_BYTES, MAX_SHEET_CELLS
from beatenpath.reading.raw_table import BATCH_ROWS, NoRecordsError, RawTable

_CELL_ADDRESS = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["']""")
_SCAN_BYTES = 4 << 20


def read_workbook_table(content: bytes, sheet: str | None, resolver: ColumnResolver) -> RawTable:
    """Return `sheet` of the xlsx `content`, or by default the sheet that `resolver` matches.

    Raises `InputError` if `sheet` is missing, several sheets match, or the workbook is corrupt or
    too large.
    """
    try:
        _check_size(content)
        workbook = fastexcel.read_excel(content)
        sheet_names = workbook.sheet_names
        if sheet in sheet_names:
            sheet_names = [sheet]
        elif sheet is not None and not resolver.is_for_places:
            raise InputError(f"--sheet: expected one of {sheet_names}, got {sheet!r}")
        sheets = {name: _load_sheet(workbook, name, resolver) for name in sheet_names}
    # zipfile raises RuntimeError for encryption and NotImplementedError for unsupported
    # compression.
    except (fastexcel.FastExcelError, RuntimeError, NotImplementedError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise CorruptFileError(f"workbook is corrupt or unsupported: {cause}") from None
    if not sheets:
        raise NoRecordsError("workbook has no sheets")
    matching_sheets = [
        name for name, frame in sheets.items() if _has_required_columns(frame, resolver)
    ]
    if len(matching_sheets) > 1:
        raise InputError(
            f"sheets {' and '.join(map(repr, matching_sheets))} all have the required columns."
            f" Select one, for example --sheet {matching_sheets[0]!r}"
        )
    frame = sheets[matching_sheets[0]] if matching_sheets else max(sheets.values(), key=len)
    return RawTable(lambda: frame.iter_slices(2 * BATCH_ROWS))


def _load_sheet(
    workbook: fastexcel.ExcelReader, name: str, resolver: ColumnResolver
) -> pl.DataFrame:
    cells = pl.DataFrame(workbook.load_sheet(name, header_row=None, dtypes="string"))
    if cells.is_empty():
        return cells
    first_rows = cells.head(HEADER_SEARCH_ROWS).rows()
    header = max(first_rows, key=lambda row: score_header_row(row, resolver))
    cells.columns = make_unique_column_names(header)
    return cells.slice(first_rows.index(header) + 1)


def _has_required_columns(frame: pl.DataFrame, resolver: ColumnResolver) -> bool:
    """Return whether `frame` has the columns of `resolver`'s file type: records or places."""
    fields = resolver.detect_fields(frame.columns)
    record_fields = ColumnResolver.create_for_records({}).detect_fields(frame.columns)
    has_times = bool((fields | record_fields) & {"time", "arrive", "year"})
    if resolver.is_for_places:
        return bool(fields & {"latitude", "position"}) and not has_times
    return bool(fields & {"latitude", "position", "place"}) and has_times


def _check_size(content: bytes) -> None:
    """Limit the decompressed size and cell count of `content`; sheets load as dense grids."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise NoRecordsError("zip archive is not an xlsx workbook. Extract it first")
        decompressed_bytes = sum(member.file_size for member in archive.infolist())
        check_compression_ratio(len(content), decompressed_bytes)
        if decompressed_bytes > MAX_IN_MEMORY_BYTES:
            raise InputError(
                "decompressed size exceeds the limit of 1 GB. Save it as CSV or Parquet"
            )
        # Reading each member to EOF also detects an understated size.
        for member in archive.infolist():
            width = height = 0
            for column, row in _scan_max_cell_addresses(archive, member):
                width, height = max(width, column), max(height, row)
                if width * height > MAX_SHEET_CELLS:
                    raise InputError(f"sheet size exceeds the limit of {MAX_SHEET_CELLS:,} cells")


def _scan_max_cell_addresses(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo
) -> Iterator[tuple[int, int]]:
    with archive.open(member) as part:
        block = b""
        while chunk := part.read(_SCAN_BYTES):
            block = block[-64:] + chunk  # An address may straddle two blocks.
            if addresses := _CELL_ADDRESS.findall(block):
                letters, digits = map(set, zip(*addresses, strict=True))
                yield max(map(_parse_column_number, letters)), max(map(int, digits))


def _parse_column_number(letters: bytes) -> int:
    return sum(
        (code - ord("A") + 1) * 26**power for power, code in enumerate(letters.upper()[::-1])
    )
