"""All people's visits to a city: the training input, which is not persisted."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from beatenpath.arrays import BoolArray, IntArray
from beatenpath.durations import HOUR_S

# A longer gap between two visits, such as a night, ends a trip.
MAX_TRIP_GAP_S = 8 * HOUR_S


@dataclass(frozen=True)
class VisitLog:
    """Visits as parallel arrays of shape (visits,), grouped by person and trip, in time order.

    `person` and `trip` are non-decreasing, and need not be dense. Consecutive visits of a trip have
    different landmarks. If `timed` is false, the visit has only a date, so its position in the trip
    and its duration are undefined.
    """

    person: IntArray
    trip: IntArray
    landmark: IntArray
    arrive_s: IntArray
    leave_s: IntArray
    timed: BoolArray

    def __len__(self) -> int:
        return len(self.person)

    def select_rows(self, rows: BoolArray | IntArray | slice) -> "VisitLog":
        """Return the log restricted to `rows`: a boolean mask, an index array or a slice."""
        return VisitLog(**{name: column[rows] for name, column in vars(self).items()})

    def get_trip_slices(self) -> list[slice]:
        """Return one slice of rows per trip."""
        bounds = np.flatnonzero(np.diff(self.trip, prepend=-1, append=-1)).tolist()
        return [slice(start, end) for start, end in pairwise(bounds)]

    def find_transition_rows(self) -> IntArray:
        """Return each row index `i` such that `i` and `i + 1` are timed visits of one trip."""
        is_transition = (self.trip[1:] == self.trip[:-1]) & self.timed[1:] & self.timed[:-1]
        return np.flatnonzero(is_transition)
