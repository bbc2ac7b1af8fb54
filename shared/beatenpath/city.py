"""The trained city model. It contains only aggregates, and no per-person data.

A city is a tree of frozen dataclasses whose leaves are arrays and scalars, so the store can
serialise it generically.
"""

from dataclasses import dataclass

from beatenpath.behaviour.parameters import Behaviour
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.prizes.model import PrizeModel
from beatenpath.timing.parameters import TimingParameters

# Below this many moves per landmark, distance and popularity outweigh observed transitions.
MIN_MOVES_PER_LANDMARK = 5


@dataclass(frozen=True)
class TrainingSummary:
    """Training data counts, and notes for the operator."""

    rows_used: int
    rows_dropped: dict[str, int]
    people: int
    trips: int
    visits: int
    notes: tuple[str, ...] = ()
    moves: int = 0


@dataclass(frozen=True)
class City:
    id: str
    time_zone: str
    landmarks: Landmarks
    behaviour: Behaviour
    prizes: PrizeModel
    times: TimingParameters
    summary: TrainingSummary
    # Attribution text required by the data licences.
    credits: tuple[str, ...] = ()
