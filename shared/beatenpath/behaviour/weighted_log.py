"""Per-person weighting, which bounds one person's influence."""

from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.durations import DAY_S
from beatenpath.histories.visit_log import VisitLog
from beatenpath.person_counts import count_visitors
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.sparse import CsrMatrix

# A person whose history spans longer than this is classified as a local.
MAX_VISITOR_SPAN_S = 30 * DAY_S
# Recommendations target visitors, but locals' transitions are also informative.
LOCAL_WEIGHT = 0.5
# A longer history is scaled down to this many visits, so that it cannot dominate a topic.
MAX_HISTORY_WEIGHT = 50


@dataclass(frozen=True)
class WeightedVisitLog:
    """A visit log with, per row, a dense person index, their first row and a local flag."""

    log: VisitLog
    person: IntArray
    first_row: IntArray
    local: BoolArray

    @classmethod
    def from_log(cls, log: VisitLog) -> "WeightedVisitLog":
        """Index the people in `log`, which is sorted by person, and classify locals."""
        is_first_row = np.diff(log.person, prepend=-1) != 0
        first_rows, person = np.flatnonzero(is_first_row), np.cumsum(is_first_row) - 1
        # Rows with an invalid timestamp have no date and are excluded from the span.
        dated_s = np.where(log.arrive_s > 0, log.arrive_s, np.nan)
        span_s = np.fmax.reduceat(dated_s, first_rows) - np.fmin.reduceat(dated_s, first_rows)
        return cls(log, person, first_rows[person], span_s[person] > MAX_VISITOR_SPAN_S)

    @property
    def person_count(self) -> int:
        return int(self.person[-1]) + 1 if len(self.person) else 0

    @property
    def weight(self) -> FloatArray:
        return np.where(self.local, LOCAL_WEIGHT, 1.0)

    def select_rows(self, rows: BoolArray) -> "WeightedVisitLog":
        """Return the rows where the mask `rows` is True, with people reindexed."""
        return WeightedVisitLog.from_log(self.log.select_rows(rows))

    def sample_people(self, max_visits: int) -> "WeightedVisitLog":
        """Sample complete histories that total about `max_visits` visits."""
        if len(self.log) <= max_visits:
            return self
        draws = np.random.default_rng(0).random(self.person_count)
        return self.select_rows(draws[self.person] < max_visits / len(self.log))

    def limit_topic_count(self, requested_count: int) -> int:
        """Cap `requested_count` at one topic per `MIN_PEOPLE` people, with a minimum of 1."""
        return max(1, min(requested_count, self.person_count // MIN_PEOPLE))

    def build_histories(
        self, landmark_count: int, min_people: int, max_repeats: int = 1
    ) -> CsrMatrix:
        """Return visit counts of shape (people, `landmark_count`), capped at `max_repeats`.

        Landmarks with fewer than `min_people` visitors are omitted.
        """
        landmark = self.log.landmark
        is_kept = count_visitors(landmark, self.person, landmark_count)[landmark] >= min_people
        keys, repeats = np.unique(
            (self.person * landmark_count + landmark)[is_kept], return_counts=True
        )
        visits = np.minimum(repeats, max_repeats)
        scale = MAX_HISTORY_WEIGHT / np.maximum(
            np.bincount(keys // landmark_count, visits), MAX_HISTORY_WEIGHT
        )
        return CsrMatrix.from_keys(
            keys, visits * scale[keys // landmark_count], self.person_count, landmark_count
        )

    def find_first_visit_rows(self) -> IntArray:
        """Return the ascending row indices of each person's first visit to each landmark."""
        keys = self.person * (self.log.landmark.max(initial=0) + 1) + self.log.landmark
        return np.sort(np.unique(keys, return_index=True)[1])

    def find_history_move_rows(self) -> IntArray:
        """Return the origin rows of all timed moves, including those between trips."""
        log = self.log
        in_order = (np.diff(self.person) == 0) & log.timed[1:] & log.timed[:-1]
        return np.flatnonzero(in_order & (np.diff(log.landmark) != 0))
