"""The output type of every format parser: batches of unparsed rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.record_kind import RecordKind

Item = TypeVar("Item")

# Column in which a format parser reports the drop reason of an invalid row.
PROBLEM_COLUMN = "\0problem"
# Column with the JSON pair [geometry, properties] of a feature in a places file.
FEATURE_COLUMN = "\0feature"
# Bounds memory: rows as Python objects are several times larger than in a frame.
BATCH_ROWS = 50_000


class NoRecordsError(InputError):
    """The file is valid but contains no records. It is skipped if discovered in a directory."""


@dataclass(frozen=True)
class RawTable:
    """A re-iterable source of unparsed row batches, with the properties of its format."""

    # Each call returns a new iterator from the first row.
    read_frames: Callable[[], Iterable[pl.DataFrame]]
    # Column name by field, for the fields that the format defines.
    columns: Mapping[str, str] = field(default_factory=dict)
    # `kind` is fixed by the format; `default_kind` applies unless the columns indicate another.
    kind: RecordKind | None = None
    default_kind: RecordKind | None = None
    # Machine-generated columns: --column overrides and the axis order check do not apply.
    has_fixed_schema: bool = False


def iter_batches(items: Iterable[Item], batch_size: int = BATCH_ROWS) -> Iterator[list[Item]]:
    """Yield `items` in lists of at most `batch_size`."""
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch


def create_string_frame(
    rows: Sequence[Sequence[str | None]], column_names: Sequence[str]
) -> pl.DataFrame:
    """Return `rows` as a frame of string columns named `column_names`."""
    return pl.DataFrame(rows, schema=dict.fromkeys(column_names, pl.String), orient="row")
