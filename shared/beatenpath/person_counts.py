"""Counts in distinct people, their privacy threshold, and cross-validation folds by person.

Each `person` parameter has one non-negative integer id per row, shape (rows,).
"""

from typing import TypeVar

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.sparse import CsrMatrix

FOLD_COUNT = 5

CountArray = TypeVar("CountArray", IntArray, FloatArray)


def suppress_small_counts(counts: CountArray, min_people: int = MIN_PEOPLE) -> CountArray:
    """Return `counts` with 0 in place of each entry below `min_people`.

    One person must add at most 1 to each entry.
    """
    return counts * (counts >= min_people)


def count_visitors(landmark: IntArray, person: IntArray, landmark_count: int) -> IntArray:
    """Return the number of distinct people at each landmark, shape (`landmark_count`,).

    `landmark` has one index per row. Rows with a negative index are ignored.
    """
    visits = np.sort((person.astype(np.int64) * landmark_count + landmark)[landmark >= 0])
    return np.bincount(visits[_find_run_starts(visits)] % landmark_count, minlength=landmark_count)


def count_people(
    keys: IntArray, person: IntArray, weight: FloatArray, min_people: int = 1, max_repeats: int = 1
) -> tuple[IntArray, FloatArray]:
    """Return the sorted unique `keys` with at least `min_people` people, and their weighted counts.

    A person adds their largest `weight` for a key once per row, at most `max_repeats` times. `keys`
    and `weight` have shape (rows,). Keys are non-negative, and their product with the largest
    `person` must fit in 63 bits.
    """
    combined_keys = keys * (person.max(initial=0) + 1) + person
    order = combined_keys.argsort()
    person_starts = _find_run_starts(combined_keys[order])
    repeats = np.minimum(np.diff(person_starts, append=len(order)), max_repeats)
    contributions = np.maximum.reduceat(weight[order], person_starts) * repeats
    keys = keys[order[person_starts]]
    key_starts = _find_run_starts(keys)
    is_kept = np.diff(key_starts, append=len(keys)) >= min_people
    return keys[key_starts[is_kept]], np.add.reduceat(contributions, key_starts)[is_kept]


def find_pair_rows(group: IntArray, max_steps: int) -> tuple[IntArray, IntArray]:
    """Return the earlier and later row of each pair in one group, at most `max_steps` rows apart.

    `group` is non-decreasing, shape (rows,). Both results have shape (pairs,).
    """
    steps = range(1, max_steps + 1)
    earlier = [np.flatnonzero(group[step:] == group[:-step]) for step in steps]
    later = [rows + step for step, rows in zip(steps, earlier, strict=True)]
    return np.concatenate(earlier), np.concatenate(later)


def count_pairs(
    first: IntArray,
    second: IntArray,
    person: IntArray,
    weight: FloatArray,
    landmark_count: int,
    min_people: int = 1,
) -> CsrMatrix:
    """Apply `count_people` to the unordered pairs of landmark indices `first` and `second`.

    The arrays have shape (pairs,). The result is symmetric with an empty diagonal, shape
    (`landmark_count`, `landmark_count`).
    """
    keys = np.minimum(first, second) * landmark_count + np.maximum(first, second)
    is_pair = first != second
    counts = count_people(keys[is_pair], person[is_pair], weight[is_pair], min_people)
    return CsrMatrix.from_keys(*counts, landmark_count, landmark_count).add_transpose(1.0)


def assign_folds(
    person: IntArray, fold_count: int = FOLD_COUNT, rng: np.random.Generator | None = None
) -> IntArray:
    """Return the fold index of each row, below `fold_count`. A person is in one fold.

    People are assigned round-robin: in ascending order of id, or shuffled by `rng` if it is given.
    """
    people, rank = np.unique(person, return_inverse=True)
    return (rank if rng is None else rng.permutation(len(people))[rank]) % fold_count


def _find_run_starts(sorted_keys: IntArray) -> IntArray:
    return np.flatnonzero(np.diff(sorted_keys, prepend=-1))
