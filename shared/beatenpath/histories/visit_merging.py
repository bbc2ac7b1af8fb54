"""Merging of newly matched visits with the client's existing visits."""

from collections.abc import Iterable
from dataclasses import replace

from beatenpath.landmarks.landmark import Landmarks
from beatenpath.traveller import Visit


def resolve_aliases(visits: Iterable[Visit], landmarks: Landmarks) -> list[Visit]:
    """Return `visits` with aliases replaced by ids in `landmarks`. Unknown ids are kept."""
    resolved = []
    for visit in visits:
        index = landmarks.index_by_id.get(visit.landmark_id)
        current_id = visit.landmark_id if index is None else landmarks[index].id
        is_unchanged = current_id == visit.landmark_id
        resolved.append(visit if is_unchanged else replace(visit, landmark_id=current_id))
    return resolved


def merge_visits(visits: Iterable[Visit]) -> tuple[Visit, ...]:
    """Sort `visits` by time, and merge overlapping visits to the same landmark.

    An untimed visit keeps its position after its predecessor. Only the last visit can remain open.
    """
    timeline: list[tuple[float, Visit]] = []
    for visit in visits:
        span = _get_time_span_s(visit)
        timeline.append(
            (span[0] if span else timeline[-1][0] if timeline else -float("inf"), visit)
        )
    timeline.sort(key=lambda entry: entry[0])

    merged: list[Visit] = []
    latest_row_by_id: dict[str, int] = {}
    for _, visit in timeline:
        span, row = _get_time_span_s(visit), latest_row_by_id.get(visit.landmark_id)
        earlier_span = None if row is None else _get_time_span_s(merged[row])
        if row is not None and span and earlier_span and span[0] <= earlier_span[1]:
            is_open = (visit if span[1] >= earlier_span[1] else merged[row]).open
            merged[row] = Visit(
                visit.landmark_id, earlier_span[0], max(span[1], earlier_span[1]), is_open
            )
        else:
            if span:
                latest_row_by_id[visit.landmark_id] = len(merged)
            merged.append(visit)
    return (*map(close_visit, merged[:-1]), *merged[-1:])


def close_visit(visit: Visit) -> Visit:
    """Return `visit` with `open` set to False."""
    return replace(visit, open=False) if visit.open else visit


def _get_time_span_s(visit: Visit) -> tuple[int, int] | None:
    times_s = [time_s for time_s in (visit.arrive_s, visit.leave_s) if time_s is not None]
    return (min(times_s), max(times_s)) if times_s else None
