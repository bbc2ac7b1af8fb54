"""Conversion of a model's per-landmark arrays after landmarks are added, merged or reordered."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beatenpath.arrays import BoolArray, IntArray
from beatenpath.behaviour.baselines import BaselineCounts
from beatenpath.behaviour.counts import BehaviourCounts
from beatenpath.behaviour.gravity import compute_gravity_sums
from beatenpath.behaviour.topics import LANDMARK_FLOOR, TopicModel
from beatenpath.city import City
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.prizes.cooccurrence import TripCounts
from beatenpath.sparse import CsrMatrix
from beatenpath.timing.parameters import TimingParameters, fit_timing_parameters


def reindex_city(
    city: City, landmarks: Landmarks, new_indices: IntArray, is_merged: BoolArray
) -> City:
    """Return `city` with `landmarks`, and with every per-landmark array in their order.

    A count is a number of distinct people, so merged landmarks get the maximum of their counts: a
    sum would count twice whoever visited both. An added landmark is one that nobody visited.

    Args:
        city: The trained model.
        landmarks: The new landmarks. One that is not in `new_indices` is added.
        new_indices: The index in `landmarks` of each landmark of `city`, shape (old landmarks,).
        is_merged: Whether each landmark of `city` was merged into another, in the same shape.
    """
    mapping = _IndexMapping(new_indices, city.landmarks.visitors, len(landmarks))
    behaviour, trip_counts = city.behaviour, city.prizes.counts
    # Durations and walking times describe one position, so those of merged landmarks are dropped.
    timing_mapping = _IndexMapping(
        np.where(is_merged, NO_LANDMARK, new_indices), city.landmarks.visitors, len(landmarks)
    )
    no_rows = np.empty(0, np.int64)
    no_visits = VisitLog(no_rows, no_rows, no_rows, no_rows, no_rows, no_rows.astype(np.bool_))
    default_times = fit_timing_parameters(landmarks, no_visits)
    return replace(
        city,
        landmarks=landmarks,
        behaviour=replace(
            behaviour,
            counts=_reindex_behaviour_counts(behaviour.counts, mapping, landmarks),
            topics=mapping.map_topics(behaviour.topics),
            paper=BaselineCounts(
                visits=mapping.map_rows(behaviour.paper.visits),
                moves=mapping.map_pairs(behaviour.paper.moves),
                topics=mapping.map_topics(behaviour.paper.topics),
            ),
        ),
        prizes=replace(
            city.prizes,
            counts=TripCounts(
                visitors=mapping.map_rows(trip_counts.visitors),
                on_trips=mapping.map_rows(trip_counts.on_trips),
                mid_trip=mapping.map_rows(trip_counts.mid_trip),
                together=mapping.map_pairs(trip_counts.together),
            ),
        ),
        times=TimingParameters(
            stays_s=timing_mapping.map_rows(city.times.stays_s, default_times.stays_s),
            walks=timing_mapping.map_pairs(city.times.walks),
        ),
    )


class _IndexMapping:
    """Maps old landmark indices to `new_indices`, where `NO_LANDMARK` drops a landmark."""

    def __init__(self, new_indices: IntArray, visitors: IntArray, landmark_count: int) -> None:
        self.new_indices, self.landmark_count = new_indices, landmark_count
        order = np.argsort(-visitors, kind="stable")
        order = order[new_indices[order] != NO_LANDMARK]
        self._target_rows, first_positions = np.unique(new_indices[order], return_index=True)
        self._source_rows = order[first_positions]

    def map_rows(self, values: NDArray[Any], default: Any = 0) -> NDArray[Any]:
        """Return for each new landmark the row of its most visited old one, or `default`."""
        mapped = np.full((self.landmark_count, *values.shape[1:]), default, values.dtype)
        mapped[self._target_rows] = values[self._source_rows]
        return mapped

    def map_topics(self, topics: TopicModel) -> TopicModel:
        return TopicModel(self.map_rows(topics.visits, LANDMARK_FLOOR / len(topics)))

    def map_pairs(self, matrix: CsrMatrix) -> CsrMatrix:
        """Map both axes of the square `matrix`, dropping pairs within one new landmark."""
        rows, columns = self.new_indices[matrix.row_indices], self.new_indices[matrix.columns]
        is_collapsed = (rows == columns) & (matrix.row_indices != matrix.columns)
        is_kept = ~is_collapsed & (rows != NO_LANDMARK) & (columns != NO_LANDMARK)
        return self._build_matrix(
            rows[is_kept], columns[is_kept], matrix.values[is_kept], self.landmark_count
        )

    def map_continuations(self, moves: IntArray, matrix: CsrMatrix) -> tuple[IntArray, CsrMatrix]:
        """Map the transition keys `moves`, and `matrix`, which has one row per key."""
        first, second = (
            self.new_indices[indices]
            for indices in np.divmod(moves[matrix.row_indices], len(self.new_indices))
        )
        third = self.new_indices[matrix.columns]
        is_kept = (first != second) & (second != third)
        keys, rows = np.unique((first * self.landmark_count + second)[is_kept], return_inverse=True)
        return keys, self._build_matrix(rows, third[is_kept], matrix.values[is_kept], len(keys))

    def _build_matrix(
        self, rows: IntArray, columns: IntArray, values: NDArray[Any], height: int
    ) -> CsrMatrix:
        keys, entries = np.unique(rows * self.landmark_count + columns, return_inverse=True)
        maxima = np.zeros(len(keys))
        np.maximum.at(maxima, entries, values)
        return CsrMatrix.from_keys(keys, maxima, height, self.landmark_count)


def _reindex_behaviour_counts(
    counts: BehaviourCounts, mapping: _IndexMapping, landmarks: Landmarks
) -> BehaviourCounts:
    continued_moves, continuations = mapping.map_continuations(
        counts.continued_moves, counts.continuations
    )
    mapped = BehaviourCounts(
        people=mapping.map_rows(counts.people),
        visitor_lean=mapping.map_rows(counts.visitor_lean),
        attraction=mapping.map_rows(counts.attraction, default=1),
        reach=counts.reach,
        hours=mapping.map_rows(counts.hours.T).T.copy(),
        moves=mapping.map_pairs(counts.moves),
        history_pairs=mapping.map_pairs(counts.history_pairs),
        continued_moves=continued_moves,
        continuations=continuations,
    )
    points = landmarks.points
    reach = compute_gravity_sums(points, np.arange(len(points)), points, mapped.masses)
    # The sum is empty if only one landmark is left.
    return replace(mapped, reach=np.maximum(reach, 1e-30))
