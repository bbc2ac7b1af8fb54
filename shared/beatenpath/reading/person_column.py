"""Verifies that a column with an ambiguous name (`uid`, `device`) contains person ids."""

from dataclasses import replace

import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.column_detection import normalise_column_name
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.value_parsing import to_ids

# Photo ids repeat for RAW files and edits, but on average less often than this.
_MIN_RECORDS_PER_PERSON = 1.5
_RECORD_FIELDS = ("time", "arrive", "latitude", "position", "place")


def resolve_person_column(batch: MappedBatch, is_history: bool) -> MappedBatch:
    """Return `batch` without the `person` columns that identify a row or the only device.

    Device columns are not checked if `is_history` is true. Raises `InputError` if the column's
    values are ambiguous.
    """
    column = batch.get_column_name("person")
    if column is None or "person" in batch.resolver.overrides:
        return batch
    is_uid = normalise_column_name(column.rpartition(".")[2]) == "uid"
    is_device = "device" in normalise_column_name(column) and not is_history
    if not (is_uid or is_device):
        return batch
    ids = to_ids(batch["person"])
    id_count = ids.drop_nulls().n_unique()
    if is_uid:
        names = {name for field in _RECORD_FIELDS for name in batch.list_candidates(field)}
        records = pl.DataFrame([ids, *map(batch.frame.get_column, names)]).drop_nulls(column)
        if records.n_unique() >= _MIN_RECORDS_PER_PERSON * id_count > 0:
            return batch
        is_ambiguous = records.n_unique() > id_count
    else:
        is_ambiguous = id_count > 1
    if is_ambiguous:
        raise InputError(
            f"column {column!r} may contain person ids or {'row' if is_uid else 'device'} ids."
            f" Pass --column {f'person={column}'!r} if each value is a different person,"
            " or --column person= if all rows belong to one person"
        )
    resolver = batch.resolver.exclude_columns("person", [column])
    return resolve_person_column(replace(batch, resolver=resolver), is_history)
