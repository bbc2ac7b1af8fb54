from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.histories.visit_log import VisitLog
from beatenpath.prizes.cooccurrence import MAX_PAIR_STEPS, count_trips

LANDMARK_COUNT = 5
histories_strategy = st.lists(
    st.lists(st.lists(st.integers(0, LANDMARK_COUNT - 1), min_size=1, max_size=13), max_size=3),
    min_size=1,
    max_size=5,
)


def create_visit_log(histories):
    trips = [(person, trip) for person, history in enumerate(histories) for trip in history]
    rows = [
        (person, trip_index, landmark_index)
        for trip_index, (person, trip) in enumerate(trips)
        for landmark_index in trip
    ]
    person, trip, landmark = np.array(rows, dtype=np.int64).reshape(-1, 3).T
    times = np.arange(len(rows))
    return VisitLog(person, trip, landmark, times, times, np.ones(len(rows), dtype=bool))


def to_dense(counts):
    return np.array(
        [counts.together.get_dense_row(row, LANDMARK_COUNT) for row in range(LANDMARK_COUNT)]
    )


@given(histories_strategy)
def test_trip_counts_match_brute_force_reference(histories):
    expected_pairs, mid_trip = np.zeros((LANDMARK_COUNT, LANDMARK_COUNT)), Counter()
    for trips in histories:
        person_pairs = np.zeros((LANDMARK_COUNT, LANDMARK_COUNT))
        for trip in trips:
            for (first, a), (second, b) in combinations(enumerate(trip), 2):
                if a != b and second - first <= MAX_PAIR_STEPS:
                    person_pairs[a, b] = person_pairs[b, a] = max(
                        person_pairs[a, b], 1 / (second - first)
                    )
        expected_pairs += person_pairs
        mid_trip.update({landmark_index for trip in trips for landmark_index in trip[1:-1]})
    counts = count_trips(create_visit_log(histories), LANDMARK_COUNT)
    assert to_dense(counts) == pytest.approx(expected_pairs)
    assert counts.mid_trip.tolist() == [
        mid_trip[landmark_index] for landmark_index in range(LANDMARK_COUNT)
    ]


@given(histories_strategy)
def test_subtract_counts_equals_recount_without_person(histories):
    log = create_visit_log(histories)
    first, expected = (
        count_trips(log.select_rows((log.person == 0) == is_selected), LANDMARK_COUNT)
        for is_selected in (1, 0)
    )
    difference = count_trips(log, LANDMARK_COUNT).subtract_counts(first)
    assert to_dense(difference) == pytest.approx(to_dense(expected))
    assert difference.visitors.tolist() == expected.visitors.tolist()


def test_counts_below_three_people_are_suppressed():
    histories = [[[0, 1]]] * 3 + [[[2, 3]] * 20] * 2
    counts = count_trips(create_visit_log(histories), LANDMARK_COUNT).suppress_small_counts()
    assert counts.visitors.tolist() == [3, 3, 0, 0, 0]
    assert np.argwhere(to_dense(counts)).tolist() == [[0, 1], [1, 0]]
