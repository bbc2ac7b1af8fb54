"""Prize model inputs derived from a traveller's history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beatenpath.arrays import IntArray
from beatenpath.histories.recent_visits import find_recently_visited_ids
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.traveller import Position, Visit

# Only the most recent visits count as completed.
MAX_COMPLETED_VISITS = 60


class HistoryFeatures(NamedTuple):
    # The landmark index of each visit.
    visited: IntArray
    # Unique landmark indices of the completed trips in this city stay.
    completed: IntArray


def extract_history_features(
    landmarks: Landmarks, visits: Sequence[Visit], start: Position
) -> HistoryFeatures:
    """Return the visited and completed indices into `landmarks` for `visits`.

    If `start` is the last visited landmark, that trip is in progress and not completed.
    """
    index_by_id = landmarks.index_by_id
    visited = [index_by_id[visit.landmark_id] for visit in visits]
    city_stay_landmarks = {
        index_by_id[landmark_id] for landmark_id in find_recently_visited_ids(visits)
    }
    completed_count = len(visits)
    if visited and visited[-1] == start.landmark:
        completed_count -= 1
        while completed_count and _is_same_trip(
            visits[completed_count - 1], visits[completed_count]
        ):
            completed_count -= 1
    completed = [
        landmark for landmark in visited[:completed_count] if landmark in city_stay_landmarks
    ][-MAX_COMPLETED_VISITS:]
    return HistoryFeatures(
        np.array(visited, dtype=np.int64), np.array(sorted(set(completed)), dtype=np.int64)
    )


def _is_same_trip(earlier: Visit, later: Visit) -> bool:
    if earlier.leave_s is None or later.arrive_s is None:
        return True
    return later.arrive_s - earlier.leave_s <= MAX_TRIP_GAP_S
