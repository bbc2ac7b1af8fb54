"""Converts visits, preferences and the internal `Traveller` message."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from beatenpath.errors import InvalidRequestError
from beatenpath.guide import Guide
from beatenpath.traveller import NO_PREFERENCES, Preferences, Traveller, Visit
from beatenpath_services.stubs.internal.v1 import traveller_pb2
from beatenpath_services.stubs.v1 import history_pb2, interests_pb2

# The valid range of a protobuf Timestamp: years 1 to 9999.
TIMESTAMP_RANGE_S = range(-62_135_596_800, 253_402_300_800)


class PartitionedVisits(NamedTuple):
    """Client visits, partitioned into known landmarks, unknown IDs and other cities."""

    # In chronological order.
    known_visits: tuple[Visit, ...]
    unknown_ids: list[str]
    other_city_visits: list[history_pb2.Visit]


def read_visits(messages: Sequence[history_pb2.Visit], guide: Guide) -> PartitionedVisits:
    """Partition `messages` for the city of `guide`.

    Known visits are sorted by time if all have one, and otherwise keep their order.

    Raises:
        InvalidRequestError: If a visit in this city has no `landmark_id` or invalid times.
    """
    city_id, index_by_id = guide.city.id, guide.city.landmarks.index_by_id
    known_visits, unknown_ids, other_city_visits = [], [], []
    all_have_times = True
    for index, message in enumerate(messages):
        if (visit_city := message.city) and visit_city.strip().lower() not in (city_id, ""):
            other_city_visits.append(message)
        elif (visit := _read_visit(message, index)).landmark_id in index_by_id:
            known_visits.append(visit)
            all_have_times = all_have_times and (
                visit.arrive_s is not None or visit.leave_s is not None
            )
        else:
            unknown_ids.append(visit.landmark_id)
    if all_have_times:
        known_visits.sort(key=lambda visit: visit.arrive_s or visit.leave_s or 0)
    return PartitionedVisits(
        tuple(known_visits), list(dict.fromkeys(unknown_ids)), other_city_visits
    )


def _read_visit(message: history_pb2.Visit, index: int) -> Visit:
    landmark_id = message.landmark_id
    arrive_s = message.arrive_time.seconds if message.HasField("arrive_time") else None
    leave_s = message.leave_time.seconds if message.HasField("leave_time") else None
    if not landmark_id:
        field, error_message = "landmark_id", "is required"
    elif arrive_s and arrive_s not in TIMESTAMP_RANGE_S:
        field, error_message = "arrive_time", "must be in the years 1 to 9999"
    elif leave_s and leave_s not in TIMESTAMP_RANGE_S:
        field, error_message = "leave_time", "must be in the years 1 to 9999"
    elif arrive_s is not None and leave_s is not None and leave_s < arrive_s:
        field, error_message = "leave_time", "must not be earlier than arrive_time"
    else:
        return Visit(landmark_id, arrive_s, leave_s, message.open)
    raise InvalidRequestError(f"history.visits[{index}].{field}", error_message)


def write_visits(visits: Iterable[Visit], city: str = "") -> list[history_pb2.Visit]:
    """Convert `visits` to messages whose `city` field is set to `city`."""
    messages = []
    for visit in visits:
        message = history_pb2.Visit(landmark_id=visit.landmark_id, city=city, open=visit.open)
        if visit.arrive_s is not None:
            message.arrive_time.seconds = visit.arrive_s
        if visit.leave_s is not None:
            message.leave_time.seconds = visit.leave_s
        messages.append(message)
    return messages


def read_traveller(message: traveller_pb2.Traveller, guide: Guide) -> tuple[Traveller, list[str]]:
    """Convert `message`; return the traveller and the landmark IDs unknown to `guide`.

    Raises:
        InvalidRequestError: If a visit or preference is invalid.
    """
    known_visits, unknown_ids, _ = read_visits(message.visits, guide)
    preferences = NO_PREFERENCES
    if message.HasField("preferences"):
        preferences, unknown_preference_ids = _read_preferences(message.preferences, guide)
        unknown_ids = list(dict.fromkeys(unknown_ids + unknown_preference_ids))
    mixture = message.mixture[:]
    return Traveller(known_visits, preferences, np.array(mixture) if mixture else None), unknown_ids


def _read_preferences(
    message: interests_pb2.Preferences, guide: Guide
) -> tuple[Preferences, list[str]]:
    index_by_id = guide.city.landmarks.index_by_id
    liked, disliked = tuple(message.liked), tuple(message.disliked)
    preferences = Preferences(
        keywords=tuple(message.keywords),
        liked=tuple(landmark_id for landmark_id in liked if landmark_id in index_by_id),
        disliked=tuple(landmark_id for landmark_id in disliked if landmark_id in index_by_id),
        # Map iteration order differs between processes, and floating-point sums depend on order.
        carried=dict(sorted(message.carried.items())),
        children=message.children,
        indoors=message.indoors,
        wheelchair=message.wheelchair,
    )
    return preferences, [
        landmark_id for landmark_id in liked + disliked if landmark_id not in index_by_id
    ]
