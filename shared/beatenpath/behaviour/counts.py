"""Count statistics of the default model, in distinct people with locals down-weighted."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from beatenpath.arrays import FloatArray, IntArray, normalise_weights
from beatenpath.behaviour.gravity import compute_gravity_sums
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.durations import DAY_S
from beatenpath.jit import jit_helper
from beatenpath.person_counts import (
    count_pairs,
    count_people,
    count_visitors,
    find_pair_rows,
    suppress_small_counts,
)
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.sparse import CsrMatrix

# Visits further apart are not paired, which avoids quadratic cost on long histories.
HISTORY_WINDOW = 12
# Only a landmark's largest co-visit counts are stored; popularity approximates the rest.
MAX_COVISITS = 128
# Pseudo-counts, in people, that shrink a landmark's statistics toward the city's.
UNVISITED_PRIOR = 0.5
RATIO_PRIOR = 5.0
HOUR_PRIOR = 15.0

TimeType = TypeVar("TimeType", float, FloatArray)


@dataclass(frozen=True)
class BehaviourCounts:
    people: FloatArray
    # Log ratio of the landmark's non-local share of people to the city's.
    visitor_lean: FloatArray
    # Ratio of observed arrivals to those expected under the gravity model.
    attraction: FloatArray
    # `compute_gravity_sums` at each landmark, using `masses`.
    reach: FloatArray
    # Mean arrival time of day as (cosine, sine), minus the city's; shape (2, landmarks).
    hours: FloatArray
    # Transitions between consecutive visits within a trip.
    moves: CsrMatrix
    # Symmetric co-visit counts within a history.
    history_pairs: CsrMatrix
    # Transition keys `from * landmarks + to`, and one row of next-landmark counts per key.
    continued_moves: IntArray
    continuations: CsrMatrix

    @property
    def popularity(self) -> FloatArray:
        return _compute_popularity(self.people)

    @property
    def masses(self) -> FloatArray:
        return self.popularity * self.attraction


def compute_behaviour_counts(
    weighted_log: WeightedVisitLog, points: FloatArray, min_people: int = 1
) -> BehaviourCounts:
    """Count `weighted_log` over the landmarks at `points`, shape (landmarks, 3).

    Counts of fewer than `min_people` people are suppressed; for timings and triples the threshold
    is always `MIN_PEOPLE`.
    """
    log, landmark_count, weight = weighted_log.log, len(points), weighted_log.weight

    def count_keys(rows: IntArray, keys: IntArray, threshold: int) -> tuple[IntArray, FloatArray]:
        return count_people(keys, weighted_log.person[rows], weight[rows], threshold)

    first_visit_rows = weighted_log.find_first_visit_rows()
    person_counts = count_visitors(log.landmark, weighted_log.person, landmark_count)
    first_visit_rows = first_visit_rows[person_counts[log.landmark[first_visit_rows]] >= min_people]
    people = np.bincount(
        log.landmark[first_visit_rows], weight[first_visit_rows], landmark_count
    ).astype(np.float64)

    rows = log.find_transition_rows()
    move_keys = log.landmark[rows] * landmark_count + log.landmark[rows + 1]
    moves = CsrMatrix.from_keys(
        *count_keys(rows, move_keys, min_people), landmark_count, landmark_count
    )
    continued_indices = np.flatnonzero(np.diff(rows) == 1)
    # Dense move indices keep the triple keys within the range that `count_people` accepts.
    distinct_moves, move_indices = np.unique(move_keys[continued_indices], return_inverse=True)
    triple_keys = move_indices * landmark_count + log.landmark[rows[continued_indices] + 2]
    triples, triple_counts = count_keys(rows[continued_indices], triple_keys, MIN_PEOPLE)
    continued_move_indices, row = np.unique(triples // landmark_count, return_inverse=True)

    earlier, later = (
        first_visit_rows[pair_rows]
        for pair_rows in find_pair_rows(weighted_log.person[first_visit_rows], HISTORY_WINDOW)
    )
    pairs = count_pairs(
        log.landmark[earlier],
        log.landmark[later],
        weighted_log.person[earlier],
        weight[earlier],
        landmark_count,
        min_people,
    )

    popularity = _compute_popularity(people)
    attraction = _compute_arrival_ratio(moves, points, popularity)
    return BehaviourCounts(
        people=people,
        visitor_lean=_compute_log_visitor_ratio(
            weighted_log, first_visit_rows, landmark_count, min_people
        ),
        attraction=attraction,
        reach=_compute_gravity_normaliser(points, popularity * attraction),
        hours=_compute_arrival_phase(
            log.landmark,
            log.arrive_s,
            first_visit_rows[log.timed[first_visit_rows]],
            landmark_count,
        ),
        moves=moves,
        history_pairs=_keep_largest_entries(pairs),
        continued_moves=distinct_moves[continued_move_indices],
        continuations=CsrMatrix.from_keys(
            row * landmark_count + triples % landmark_count,
            triple_counts,
            len(continued_move_indices),
            landmark_count,
        ),
    )


@jit_helper
def encode_time_of_day(time_s: TimeType) -> tuple[TimeType, TimeType]:
    """Return the cosine and sine of the UTC time of day of `time_s`.

    Training and serving both use UTC, so the city's time zone has no effect.
    """
    angle = time_s % DAY_S * (2 * np.pi / DAY_S)
    return np.cos(angle), np.sin(angle)


def _compute_popularity(people: FloatArray) -> FloatArray:
    return normalise_weights(people + UNVISITED_PRIOR)


def _keep_largest_entries(matrix: CsrMatrix) -> CsrMatrix:
    rows, landmark_count = matrix.row_indices, len(matrix)
    ranked = np.lexsort((-matrix.values, rows))
    kept_entries = np.sort(ranked[np.arange(len(rows)) - matrix.starts[rows] < MAX_COVISITS])
    keys = rows[kept_entries] * landmark_count + matrix.columns[kept_entries]
    return CsrMatrix.from_keys(keys, matrix.values[kept_entries], landmark_count, landmark_count)


def _compute_gravity_normaliser(points: FloatArray, masses: FloatArray) -> FloatArray:
    """Return gravity sums, floored above 0 for a city with one landmark."""
    return np.maximum(compute_gravity_sums(points, np.arange(len(points)), points, masses), 1e-30)


def _compute_arrival_ratio(
    moves: CsrMatrix, points: FloatArray, popularity: FloatArray
) -> FloatArray:
    expected = popularity * _compute_gravity_normaliser(
        points, moves.sum_rows() / _compute_gravity_normaliser(points, popularity)
    )
    arrivals = np.bincount(moves.columns, moves.values, len(points))
    return (arrivals + RATIO_PRIOR) / (expected + RATIO_PRIOR)


def _compute_log_visitor_ratio(
    weighted_log: WeightedVisitLog, first_visit_rows: IntArray, landmark_count: int, min_people: int
) -> FloatArray:
    landmark, local = (
        weighted_log.log.landmark[first_visit_rows],
        weighted_log.local[first_visit_rows],
    )
    group_counts = np.array(
        [np.bincount(landmark[rows], minlength=landmark_count) for rows in (~local, local)]
    )
    visitors, locals_ = suppress_small_counts(group_counts, min_people)
    baseline_share = (visitors.sum() + 1) / (visitors.sum() + locals_.sum() + 1)
    share = (visitors + RATIO_PRIOR * baseline_share) / (visitors + locals_ + RATIO_PRIOR)
    log_ratio: FloatArray = np.log(share / baseline_share)
    return log_ratio


def _compute_arrival_phase(
    landmark: IntArray, arrive_s: IntArray, rows: IntArray, landmark_count: int
) -> FloatArray:
    people = np.bincount(landmark[rows], minlength=landmark_count)
    rows = rows[people[landmark[rows]] >= MIN_PEOPLE]
    directions = np.array(encode_time_of_day(arrive_s[rows].astype(np.float64)))
    directions -= directions.sum(axis=1, keepdims=True) / max(len(rows), 1)
    sums = np.array([np.bincount(landmark[rows], axis, landmark_count) for axis in directions])
    return sums / (people + HOUR_PRIOR)
