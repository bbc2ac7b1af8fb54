"""A city's fitted visit durations and walking time factors."""

from dataclasses import dataclass

from beatenpath.arrays import IntArray
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.sparse import CsrMatrix
from beatenpath.timing.straight_line import fit_walk_time_factors
from beatenpath.timing.visit_durations import fit_visit_durations_s


@dataclass(frozen=True)
class TimingParameters:
    """The visit duration of each landmark, and the walking time factors of landmark pairs."""

    stays_s: IntArray
    # Multipliers of the estimated walking time, shape (landmarks, landmarks).
    walks: CsrMatrix


def fit_timing_parameters(landmarks: Landmarks, log: VisitLog) -> TimingParameters:
    """Fit the visit durations and walking time factors of `landmarks` from `log`."""
    return TimingParameters(
        fit_visit_durations_s(landmarks, log), fit_walk_time_factors(landmarks, log)
    )
