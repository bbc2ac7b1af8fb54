"""Exterior stops: short stops outside landmarks that cannot be entered during a trip.

Whether a stop is exterior depends on the request and the landmark, not on the other stops. So each
landmark is one node in the search, and a route's landmark ids reproduce its schedule.
"""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.durations import MINUTE_S
from beatenpath.landmarks.landmark import Landmark
from beatenpath.routes.problem import INFEASIBLE
from beatenpath.timing.visit_types import get_visit_type
from beatenpath.traveller import Traveller

EXTERIOR_STAY_S = 10 * MINUTE_S
# The fraction of a landmark's prize that an exterior stop collects.
EXTERIOR_PRIZE_FACTOR = 0.25


class CandidateVisits(NamedTuple):
    """The `RoutingProblem` fields of the same names, for n candidates."""

    stay_s: IntArray
    windows: IntArray
    exterior_only: BoolArray


def has_exterior(landmark: Landmark) -> bool:
    """Return whether `landmark` can be a stop while it is closed."""
    return (
        landmark.place_type is not None
        and landmark.place_type.properties.has_exterior
        and get_visit_type(landmark) is not None
    )


def substitute_exterior_stops(
    visits: CandidateVisits,
    is_allowed: BoolArray,
    arrive_s: FloatArray | IntArray,
    budget_s: int | None,
) -> CandidateVisits:
    """Replace each of `visits` that has no entry time during the trip with an exterior stop.

    Args:
        is_allowed: Whether each candidate may be an exterior stop, shape (n,).
        arrive_s: The travel time from the start to each candidate, shape (n,).
        budget_s: A window that opens at or after this time is not during the trip.
    """
    end_s = INFEASIBLE if budget_s is None else max(budget_s, 1)
    opens_s, last_entry_s = visits.windows[..., 0], visits.windows[..., 1]
    can_enter = ((opens_s < end_s) & (arrive_s[:, np.newaxis] <= last_entry_s)).any(axis=1)
    exterior_only = is_allowed & ~can_enter
    return CandidateVisits(
        np.where(exterior_only, np.minimum(visits.stay_s, EXTERIOR_STAY_S), visits.stay_s),
        np.where(exterior_only[:, np.newaxis, np.newaxis], (0, INFEASIBLE - 1), visits.windows),
        exterior_only,
    )


def discount_exterior_prizes(
    prizes: FloatArray, exterior_only: BoolArray, traveller: Traveller
) -> FloatArray:
    """Scale `prizes` where `exterior_only`, both shape (n,); by 0 for an indoors `traveller`."""
    factor = 0.0 if traveller.preferences.indoors else EXTERIOR_PRIZE_FACTOR
    return np.where(exterior_only, factor * prizes, prizes)
