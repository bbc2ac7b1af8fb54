from collections import defaultdict
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.person_counts import (
    assign_folds,
    count_pairs,
    count_people,
    count_visitors,
    find_pair_rows,
    suppress_small_counts,
)

LANDMARK_COUNT = 4
landmarks = st.integers(0, LANDMARK_COUNT - 1)
people = st.sampled_from([0, 1, 2, 7, 2**32 - 1])
weights = st.sampled_from([0.25, 0.5, 1.0])
thresholds = st.integers(1, 3)


def to_columns(rows, *dtypes):
    return [np.array([row[index] for row in rows], dtype) for index, dtype in enumerate(dtypes)]


def count_people_by_brute_force(rows, min_people, max_repeats=1):
    groups = defaultdict(lambda: defaultdict(list))
    for key, person, weight in rows:
        groups[key][person].append(weight)
    return {
        key: sum(max(values) * min(len(values), max_repeats) for values in by_person.values())
        for key, by_person in sorted(groups.items())
        if len(by_person) >= min_people
    }


def test_suppress_small_counts_keeps_counts_of_at_least_three():
    assert suppress_small_counts(np.array([1, 2.5, 3, 4])).tolist() == [0, 0, 3, 4]


@given(st.lists(st.tuples(landmarks | st.just(-1), people)))
def test_count_visitors_ignores_repeats_and_negative_indices(rows):
    counts = count_visitors(*to_columns(rows, np.int64, np.uint32), LANDMARK_COUNT)
    assert counts.tolist() == [
        sum(landmark == index for landmark, _ in set(rows)) for index in range(LANDMARK_COUNT)
    ]


@given(st.lists(st.tuples(landmarks, people, weights)), thresholds, thresholds)
def test_count_people_matches_brute_force(rows, min_people, max_repeats):
    keys, counts = count_people(*to_columns(rows, int, int, float), min_people, max_repeats)
    expected = count_people_by_brute_force(rows, min_people, max_repeats)
    assert list(zip(keys, counts, strict=True)) == list(expected.items())


@given(st.lists(st.tuples(landmarks, landmarks, people, weights)), thresholds)
def test_count_pairs_matches_brute_force_in_both_directions(rows, min_people):
    matrix = count_pairs(*to_columns(rows, int, int, int, float), LANDMARK_COUNT, min_people)
    directed_rows = [
        (pair, person, weight)
        for first, second, person, weight in rows
        for pair in ((first, second), (second, first))
        if first != second
    ]
    actual = {
        (row, column): value
        for row, column, value in zip(
            matrix.row_indices, matrix.columns, matrix.values, strict=True
        )
    }
    assert actual == count_people_by_brute_force(directed_rows, min_people)


@given(st.lists(st.integers(0, 2)).map(sorted), thresholds)
def test_find_pair_rows_matches_brute_force(group, max_steps):
    assert sorted(zip(*find_pair_rows(np.array(group), max_steps), strict=True)) == [
        (earlier, later)
        for earlier, later in combinations(range(len(group)), 2)
        if group[earlier] == group[later] and later - earlier <= max_steps
    ]


@given(st.lists(people), thresholds, st.none() | st.integers(0, 9).map(np.random.default_rng))
def test_assign_folds_gives_each_person_one_fold_of_balanced_size(person, fold_count, rng):
    assignments = set(zip(person, assign_folds(np.array(person), fold_count, rng), strict=True))
    sizes = [sum(fold == index for _, fold in assignments) for index in range(fold_count)]
    assert sum(sizes) == len(set(person))
    assert max(sizes) - min(sizes) <= 1
