"""Landmark co-occurrence within trips, counted in distinct people."""

from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.histories.visit_log import VisitLog
from beatenpath.person_counts import (
    count_pairs,
    count_visitors,
    find_pair_rows,
    suppress_small_counts,
)
from beatenpath.sparse import CsrMatrix

# Visits more steps apart than this within a trip are not paired.
MAX_PAIR_STEPS = 10


@dataclass(frozen=True)
class TripCounts:
    # Shape (landmarks,): people with any visit; with one on a multi-stop trip; with an intermediate
    # one.
    visitors: FloatArray
    on_trips: FloatArray
    mid_trip: FloatArray
    # Symmetric. Each person adds 1 / (minimum number of steps between the two landmarks).
    together: CsrMatrix

    def subtract_counts(self, subset: "TripCounts") -> "TripCounts":
        """Return these counts minus `subset`, the counts of a subset of the same people."""
        width, pairs, subset_pairs = len(self.visitors), self.together, subset.together
        values = pairs.values.copy()
        values[np.searchsorted(pairs.compute_keys(width), subset_pairs.compute_keys(width))] -= (
            subset_pairs.values
        )
        return TripCounts(
            self.visitors - subset.visitors,
            self.on_trips - subset.on_trips,
            self.mid_trip - subset.mid_trip,
            CsrMatrix(pairs.starts, pairs.columns, np.maximum(values, 0)),
        )

    def suppress_small_counts(self) -> "TripCounts":
        """Return a copy without counts below `MIN_PEOPLE`. A person adds at most 1 to each."""
        width, pairs = len(self.visitors), self.together
        entries = np.flatnonzero(suppress_small_counts(pairs.values))
        return TripCounts(
            suppress_small_counts(self.visitors),
            suppress_small_counts(self.on_trips),
            suppress_small_counts(self.mid_trip),
            CsrMatrix.from_keys(
                pairs.compute_keys(width)[entries], pairs.values[entries], width, width
            ),
        )


def count_trips(log: VisitLog, landmark_count: int) -> TripCounts:
    """Count visitors and co-occurring pairs in `log`, for `landmark_count` landmarks."""

    def count_rows(rows: IntArray | slice) -> FloatArray:
        counts = count_visitors(log.landmark[rows], log.person[rows], landmark_count)
        return counts.astype(np.float64)

    moves = log.find_transition_rows()
    # Rows that are joined by transitions form one run.
    starts_run = np.ones(len(log), np.bool_)
    starts_run[moves + 1] = False
    earlier, later = find_pair_rows(starts_run.cumsum(), MAX_PAIR_STEPS)
    return TripCounts(
        visitors=count_rows(slice(None)),
        on_trips=count_rows(np.concatenate([moves, moves + 1])),
        mid_trip=count_rows(moves[1:][np.diff(moves) == 1]),
        together=count_pairs(
            log.landmark[earlier],
            log.landmark[later],
            log.person[earlier],
            1 / (later - earlier),
            landmark_count,
        ),
    )
