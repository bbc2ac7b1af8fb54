"""Parser for Google location history: Takeout, and Android and iOS Timeline exports."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from beatenpath.durations import MINUTE_S
from beatenpath.reading.formats.json_stream import as_list, get_nested
from beatenpath.reading.raw_table import iter_batches

# Android writes "41.9°, 12.5°" and iOS "geo:41.9,12.5".
_POINT = re.compile(r"(?:geo:)?(-?\d+(?:\.\d+)?)°?,\s*(-?\d+(?:\.\d+)?)°?")
# Interval of the synthetic fixes in a visit; recording gaps do not count as visit time.
_FILL_STEP_S = 300
# 24 hours of steps. Longer visits (homes, hotels) use a longer interval.
_MAX_FILL_STEPS = 288
# Larger values are not valid times, distances or coordinates, and would overflow.
_MAX_NUMBER = 1e15

Coordinates = tuple[float | None, float | None]


class Fix(NamedTuple):
    """An unvalidated GPS fix: degrees, Unix seconds and accuracy in metres."""

    latitude: float | None
    longitude: float | None
    time: float | None
    accuracy: float | None = None


class _Visit(NamedTuple):
    # Hierarchy level: for example 0 for a shop, 1 for the enclosing shopping centre.
    level: float
    position: Coordinates
    start_s: float | None
    end_s: float | None


def iter_fix_frames(fixes: Iterable[Fix]) -> Iterator[pl.DataFrame]:
    """Yield `fixes` as frames of Float64 columns named after the fields of `Fix`."""
    for batch in iter_batches(fixes):
        yield pl.DataFrame(batch, schema=dict.fromkeys(Fix._fields, pl.Float64), orient="row")


def parse_takeout_fixes(locations: Iterable[Any]) -> Iterator[Fix]:
    """Yield a fix per item of `locations`, the array of that name in Records.json."""
    for record in locations:
        yield Fix(
            *_parse_e7_position(record),
            _read_timestamp_s(record, "timestamp"),
            parse_number(get_nested(record, "accuracy")),
        )


def parse_timeline_fixes(entries: Iterable[Any]) -> Iterator[Fix]:
    """Yield the recorded fixes in `entries`, then synthetic fixes for the gaps in visits."""
    visits: list[_Visit] = []
    covered_steps = set()
    for entry in chain.from_iterable(map(_unwrap_edit, entries)):
        visits.extend(_parse_visits(entry))
        for fix in _parse_recorded_fixes(entry):
            if fix.time is not None and fix.latitude is not None:
                covered_steps.add(fix.time // _FILL_STEP_S)
            yield fix
    for _, position, start_s, end_s in sorted(visits, key=lambda visit: visit.level):
        if start_s is None or end_s is None or position[0] is None:
            yield Fix(*position, start_s)
            continue
        interpolated_s = [start_s + offset_s for offset_s in _compute_fill_offsets(end_s - start_s)]
        times = [time_s for time_s in interpolated_s if time_s // _FILL_STEP_S not in covered_steps]
        yield from (Fix(*position, time_s) for time_s in (start_s, *times, end_s))
        covered_steps.update(time_s // _FILL_STEP_S for time_s in times)


def interpolate_times(start: str, end: str | None) -> list[str]:
    """Return ISO 8601 times between `start` and `end`; empty if either is unparsable."""
    try:
        start_time = datetime.fromisoformat(start.strip())
        duration = datetime.fromisoformat((end or "").strip()) - start_time
    except (TypeError, ValueError):
        return []
    offsets_s = _compute_fill_offsets(duration.total_seconds())
    return [(start_time + timedelta(seconds=int(offset_s))).isoformat() for offset_s in offsets_s]


def _compute_fill_offsets(duration_s: float) -> list[float]:
    step_count = int(min(max(duration_s, 0) // _FILL_STEP_S + 1, _MAX_FILL_STEPS))
    return [duration_s * step / step_count for step in range(1, step_count)]


def _unwrap_edit(entry: Any) -> Iterator[Any]:
    """Yield the signal and segment in a Timeline Edits.json `entry`, preferring user edits."""
    yield get_nested(entry, "rawSignal", "signal") or entry
    edit = get_nested(entry, "userEditedSemanticSegment") or get_nested(
        entry, "inferredSemanticSegment"
    )
    if isinstance(segment := get_nested(edit, "segment"), dict):
        yield edit | segment


def _parse_recorded_fixes(entry: Any) -> Iterator[Fix]:
    start_s = _parse_iso_time_s(get_nested(entry, "startTime"))
    for step in as_list(get_nested(entry, "timelinePath")):
        minutes = parse_number(get_nested(step, "durationMinutesOffsetFromStartTime"))
        offset_time_s = None if minutes is None or start_s is None else start_s + MINUTE_S * minutes
        yield Fix(
            *_parse_point(get_nested(step, "point")),
            _parse_iso_time_s(get_nested(step, "time")) or offset_time_s,
        )
    if activity := get_nested(entry, "activity"):
        yield Fix(*_parse_point(get_nested(activity, "start")), start_s)
        yield Fix(
            *_parse_point(get_nested(activity, "end")),
            _parse_iso_time_s(get_nested(entry, "endTime")),
        )
    if signal := get_nested(entry, "position"):
        accuracy_m = parse_number(get_nested(signal, "accuracyMeters"))
        if accuracy_mm := parse_number(get_nested(signal, "accuracyMm")):
            accuracy_m = accuracy_mm / 1000
        position = _parse_point(get_nested(signal, "point") or signal)
        yield Fix(*position, _parse_iso_time_s(get_nested(signal, "timestamp")), accuracy_m)


def _parse_visits(entry: Any) -> Iterator[_Visit]:
    if visit := get_nested(entry, "visit"):
        yield _Visit(
            parse_number(get_nested(visit, "hierarchyLevel")) or 0,
            _parse_point(get_nested(visit, "topCandidate", "placeLocation")),
            _parse_iso_time_s(get_nested(entry, "startTime")),
            _parse_iso_time_s(get_nested(entry, "endTime")),
        )
    if visit := get_nested(entry, "placeVisit"):  # Takeout's monthly files.
        duration = get_nested(visit, "duration")
        start_s, end_s = (
            _read_timestamp_s(duration, "startTimestamp"),
            _read_timestamp_s(duration, "endTimestamp"),
        )
        yield _Visit(0, _parse_e7_position(get_nested(visit, "location")), start_s, end_s)


def _parse_point(value: Any) -> Coordinates:
    if get_nested(value, "latE7") is not None:
        return _parse_e7_position(value, "latE7", "lngE7")
    text = get_nested(value, "latLng") or get_nested(value, "LatLng") or value
    match = _POINT.match(text) if isinstance(text, str) else None
    return (float(match[1]), float(match[2])) if match else (None, None)


def _parse_e7_position(
    record: Any, latitude_key: str = "latitudeE7", longitude_key: str = "longitudeE7"
) -> Coordinates:
    def parse_degrees(key: str) -> float | None:
        value = parse_number(get_nested(record, key))
        # Some exports wrote negative coordinates as unsigned 32-bit numbers.
        return None if value is None else (value - 2**32 if value > 180e7 else value) / 1e7

    return parse_degrees(latitude_key), parse_degrees(longitude_key)


def _read_timestamp_s(record: Any, key: str) -> float | None:
    """Return `record[key]` in Unix seconds. Older exports store milliseconds in `key + "Ms"`."""
    milliseconds = parse_number(get_nested(record, key + "Ms"))
    return (
        _parse_iso_time_s(get_nested(record, key)) if milliseconds is None else milliseconds / 1000
    )


def _parse_iso_time_s(text: Any) -> float | None:
    try:
        parsed_time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return parsed_time.replace(tzinfo=parsed_time.tzinfo or UTC).timestamp()


def parse_number(value: Any) -> float | None:
    """Return `value` as a float, or None if it is unparsable or exceeds `_MAX_NUMBER`."""
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < _MAX_NUMBER else None
