"""Hash partitioning of rows by person."""

import polars as pl

# A group-by of this many rows fits in the CPU cache, which keeps total time linear.
BATCH_ROWS = 100_000


def partition_by_person(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Partition `rows` by the integer `person` column into batches of about `BATCH_ROWS`.

    Each person is in one batch, so distinct-person counts can be summed across batches.
    """
    batch_count = len(rows) // BATCH_ROWS + 1
    if batch_count == 1:
        return [rows]
    numbered = rows.with_columns(batch=pl.col("person") % batch_count)
    batches = numbered.partition_by("batch", include_key=False, as_dict=True)
    return [batches[key] for key in sorted(batches)]
