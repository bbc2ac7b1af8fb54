"""Adapter for polars and pandas data frames."""

from typing import Any

import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.column_detection import make_unique_column_names
from beatenpath.reading.raw_table import BATCH_ROWS, RawTable


def read_frame_table(frame: Any) -> RawTable:
    """Wrap `frame` as a table, flattening struct columns to "outer.inner".

    Raises `InputError` if `frame` is not a polars or pandas data frame.
    """
    rows = (
        frame if isinstance(frame, pl.DataFrame | pl.LazyFrame) else _convert_from_pandas(frame)
    ).lazy()
    while structs := [name for name, dtype in rows.collect_schema().items() if dtype == pl.Struct]:
        rows = rows.unnest(structs, separator=".")
    return RawTable(lambda: rows.collect_batches(chunk_size=2 * BATCH_ROWS))


def _convert_from_pandas(frame: Any) -> pl.DataFrame:
    """Convert `frame` via strings: `pl.from_pandas` needs pyarrow and rejects mixed types."""
    if not hasattr(frame, "reset_index"):
        raise InputError(f"expected a polars or pandas data frame, got {type(frame).__name__}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {}
    for name, (_, cells) in zip(
        make_unique_column_names(list(map(str, frame))), frame.items(), strict=True
    ):
        if cells.dtype.kind == "f":
            columns[name] = pl.Series(cells.to_numpy(dtype=float), nan_to_null=True)
        else:
            if cells.dtype == object:
                cells = cells.map(lambda cell: cell.tolist() if hasattr(cell, "tolist") else cell)
            text = cells.astype("string").to_numpy(dtype=object, na_value=None)
            columns[name] = pl.Series(text.tolist(), dtype=pl.String)
    return pl.DataFrame(columns)
