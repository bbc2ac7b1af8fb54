"""Access to the columns of a row batch by logical field name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from beatenpath.reading.column_detection import ColumnResolver
from beatenpath.reading.column_resolution import resolve_columns
from beatenpath.reading.raw_table import PROBLEM_COLUMN, RawTable


@dataclass(frozen=True)
class MappedBatch:
    """A batch of rows from `table`, whose columns `resolver` maps to logical fields."""

    frame: pl.DataFrame
    table: RawTable
    resolver: ColumnResolver

    def __len__(self) -> int:
        return len(self.frame)

    def has_field(self, field: str) -> bool:
        """Return whether the format defines `field` or any column matches it."""
        return field in self.table.columns or bool(self.list_candidates(field))

    def list_candidates(self, field: str) -> list[str]:
        """Return the names of the columns with the best rank for `field`."""
        return self.resolver.list_candidates(field, self.frame.columns)

    def get_first_candidate(self, field: str) -> pl.Series:
        """Return the first candidate column for `field`, or nulls. Ambiguity is not an error."""
        return self._get_column_or_nulls(next(iter(self.list_candidates(field)), None))

    def get_column_name(self, field: str) -> str | None:
        """Return the column name for `field`, or None.

        Raises `InputError` if several columns match, so ambiguity only affects fields that are
        read.
        """
        if field in self.table.columns and field not in self.resolver.overrides:
            return self.table.columns[field]
        return self.resolver.find_column(field, self.frame.columns)

    def __getitem__(self, field: str) -> pl.Series:
        """Return the column for `field`, or an all-null column if there is none."""
        return self._get_column_or_nulls(self.get_column_name(field))

    def require_field(self, field: str, hint_suffix: str = "") -> pl.Series:
        """Return the column for `field`, or raise `NoRecordsError` with `hint_suffix` appended."""
        if self.get_column_name(field) is None:
            raise self.resolver.create_missing_column_error(field, self.frame.columns, hint_suffix)
        return self[field]

    @property
    def problems(self) -> pl.Series:
        return self._get_column_or_nulls(PROBLEM_COLUMN)

    def _get_column_or_nulls(self, column: str | None) -> pl.Series:
        if column is not None and column in self.frame.columns:
            return self.frame[column]
        return pl.repeat(None, len(self), dtype=pl.String, eager=True)


def iter_mapped_batches(table: RawTable, resolver: ColumnResolver) -> Iterator[MappedBatch]:
    """Yield the non-empty batches of `table`, mapped by `resolver`, without blank rows.

    A known column from an earlier batch is null-filled in JSON batches that lack its key.
    """
    if table.has_fixed_schema:
        resolver = replace(resolver, overrides={})
    known_columns: dict[str, None] = {}
    is_resolved = table.has_fixed_schema
    for frame in table.read_frames():
        missing_columns = [name for name in known_columns if name not in frame.columns]
        known_columns |= dict.fromkeys(filter(resolver.is_known_column, frame.columns))
        if missing_columns:
            frame = frame.with_columns(
                pl.lit(None, pl.String).alias(name) for name in missing_columns
            )
        if not table.has_fixed_schema:
            frame = _drop_blank_rows(frame)
        if not frame.is_empty():
            if not is_resolved:
                resolver, is_resolved = resolve_columns(frame, resolver), True
            yield MappedBatch(frame, table, resolver)


def _drop_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank_indices = pl.int_range(len(frame), eager=True)
    for column in frame:
        if blank_indices.is_empty():
            return frame
        cells = column.gather(blank_indices)
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars().replace("", None)
        blank_indices = blank_indices.filter(cells.is_null())
    return frame.filter(~pl.int_range(pl.len()).is_in(blank_indices.implode()))
