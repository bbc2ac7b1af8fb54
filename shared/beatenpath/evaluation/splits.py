"""Training and test splits of records."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from hashlib import blake2b
from itertools import compress

import numpy as np
import polars as pl

from beatenpath.errors import InputError
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import FOLD_COUNT, assign_folds
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Records


class Partition(StrEnum):
    """The people to test on. A hash of the person id fixes their half across all cities."""

    ALL = "all"
    # For feature selection and tuning: the test half is never read.
    DEVELOPMENT = "development"
    # For reporting: trains on both halves and tests only on the half not used for tuning.
    TEST = "test"

    def includes_person(self, person: str) -> bool:
        """Return whether the id `person` is tested in this partition."""
        return self is Partition.ALL or (_hash_person_id(person)[0] % 2 == 0) == (
            self is Partition.DEVELOPMENT
        )

    def filter_records(self, records: Records) -> Records:
        """Return the `records` that may be read; DEVELOPMENT excludes the test half."""
        if self is not Partition.DEVELOPMENT:
            return records
        return filter_by_people(
            records, [person for person in list_people(records) if self.includes_person(person)]
        )


def list_people(records: Records) -> list[str]:
    """Return the sorted person ids of `records`, matching the visit log's person indices."""
    return records.rows["person"].unique().sort().to_list()


def filter_by_people(records: Records, people: list[str], keep: bool = True) -> Records:
    """Return the `records` of `people`, or those of everyone else if `keep` is False."""
    is_listed = pl.col("person").is_in(pl.Series(people, dtype=pl.String).implode())
    return replace(records, rows=records.rows.filter(is_listed == keep))


def shuffle_people(people: list[str]) -> list[str]:
    """Return `people` in a deterministic pseudo-random order, by hash of the id."""
    return sorted(people, key=lambda person: _hash_person_id(person)[1:])


def generate_person_folds(
    records: Records, part: Partition = Partition.ALL, max_people: int | None = None
) -> Iterator[tuple[Records, Records]]:
    """Yield the training and test records of each fold, split by person.

    Each fold tests people of `part`, at most ceil(`max_people` / FOLD_COUNT). Raises `InputError`
    if `records` has fewer than `FOLD_COUNT` people.
    """
    records = part.filter_records(records)
    all_people = shuffle_people(list_people(records))
    if len(all_people) < FOLD_COUNT:
        raise InputError(
            f"Cross-validation requires at least {FOLD_COUNT} people, got {len(all_people)}."
        )
    folds = assign_folds(np.arange(len(all_people)))
    for fold in range(FOLD_COUNT):
        held_out = list(compress(all_people, folds == fold))
        test_people = [person for person in held_out if part.includes_person(person)]
        if test_people := test_people[: max_people and -(-max_people // FOLD_COUNT)]:
            yield (
                filter_by_people(records, held_out, keep=False),
                filter_by_people(records, test_people),
            )


def split_by_time(records: Records, cutoffs_s: Mapping[str, int]) -> tuple[Records, Records]:
    """Split `records` into the rows before each person's time in `cutoffs_s` and the rest.

    All rows of a person without a cutoff go to the first result.
    """
    time_s = pl.col("arrive_s" if records.kind is RecordKind.VISITS else "time_s")
    cutoff_s = pl.col("person").replace_strict(dict(cutoffs_s), default=None, return_dtype=pl.Int64)
    after = (time_s >= cutoff_s).fill_null(False)
    rows = records.rows
    return replace(records, rows=rows.filter(~after)), replace(records, rows=rows.filter(after))


def extract_histories(records: Records, landmarks: Landmarks) -> dict[str, VisitLog]:
    """Return a visit log per person id in `records`, omitting people without visits."""
    if records.rows.is_empty():
        return {}
    log, _ = build_visit_log(records, landmarks)
    people = list_people(records)
    person_indices, start_rows, lengths = np.unique(
        log.person, return_index=True, return_counts=True
    )
    return {
        people[person_index]: log.select_rows(slice(start_row, start_row + length))
        for person_index, start_row, length in zip(person_indices, start_rows, lengths, strict=True)
    }


def _hash_person_id(person: str) -> bytes:
    return blake2b(person.encode(), digest_size=8).digest()
