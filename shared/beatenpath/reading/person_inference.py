"""Infers the person id of a file without a person column.

Counting one person as three would defeat the privacy threshold, so ambiguous files are merged or
rejected.
"""

import re
from collections.abc import Iterable
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from beatenpath.errors import InputError
from beatenpath.geo import compute_distance_m, frame_to_points

if TYPE_CHECKING:
    import polars as pl

_DATE_PATTERN = (
    r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d"
    r"([-_ T]?\d\d[-_.:]?\d\d([-_.:]?\d\d)?Z?)?(?!\d)([-_ ](mon|tue|wed|thu|fri|sat|sun)\b)?"
    r"|(?<!\d)\d\d?[-_.]\d\d?[-_.](19|20)\d\d(?!\d)"
)
_MONTH_PATTERN = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
    "|0[1-9]|1[0-2]"
)
# Generic words in the names of recordings, exports and image directories.
_GENERIC_WORD_PATTERN = (
    "ride|walk|run|hike|bike|cycling|walking|running|hiking|drive|commute|workout|activity"
    "|activities|track|route|trip|morning|lunch|afternoon|evening|night|weekend|copy"
    "|(mon|tues|wednes|thurs|fri|satur|sun)day|takeout|records|timeline|edits|semantic|location"
    r"|history|google|photos( from)?|pictures|camera|dcim|\d{3}(apple|andro|canon|nikon|msdcf)"
)
_NON_NAME_PATTERN = re.compile(
    rf"(?i){_DATE_PATTERN}|\(\d+\)|(?<=copy) \d+$"
    rf"|(?<![^\W_])((19|20)\d\d[-_ ]({_MONTH_PATTERN})|{_GENERIC_WORD_PATTERN})(?![^\W_])"
)
# A remainder that is a year, or a Strava or Garmin activity id, is not a person id.
_YEAR_OR_SERIAL = re.compile(r"(19|20)\d\d|\d{9,}")
# Numbered person ids such as user07. Names such as lake2 or 12 could be trip numbers.
_NUMBERED_PERSON = re.compile(
    "(?i)(user|person|participant|subject|volunteer|member|guest|tourist|visitor|travell?er"
    r"|walker|hiker|runner|rider|id|u|p)[-_ ]?\d+"
)
# Maximum distance between track endpoints that count as the same origin.
_MAX_ORIGIN_DISTANCE_M = 200.0


class AmbiguousPeopleError(InputError):
    """Person ids cannot be inferred from the paths, so `--person-from` is required."""


def extract_person_id(name: str) -> str:
    """Return the file or directory `name` without dates and generic words; may be empty."""
    remainder = _NON_NAME_PATTERN.sub("", name).strip("-_ .")
    return "" if _YEAR_OR_SERIAL.fullmatch(remainder) else remainder


def is_numbered_person(name: str) -> bool:
    """Return whether `name` is a numbered person id such as "user07"."""
    return _NUMBERED_PERSON.fullmatch(name) is not None


class _PersonIntervals(NamedTuple):
    person: str
    intervals_s: list[tuple[int, int]]


class _TrackTimeSpan(NamedTuple):
    file: str
    person: str
    start_s: int
    end_s: int


class AmbiguousTrackMerger:
    """Assigns person ids to track files whose names could identify trips or people."""

    def __init__(self) -> None:
        self._people: list[_PersonIntervals] = []
        self._origins = np.empty((0, 3))
        self._person_by_name: dict[str, str] = {}
        self._time_spans: dict[str, _TrackTimeSpan] = {}

    def assign_person(self, file: str, name: str, fixes: "pl.DataFrame") -> str:
        """Return the person id for the `fixes` of `file`, whose path-derived id is `name`.

        Round trips with the same origin and disjoint time ranges get the same id. The first `fixes`
        passed for a `name` determine its id.
        """
        endpoints = fixes.sort("time_s")[[0, -1]]
        if name not in self._person_by_name:
            self._person_by_name[name] = self._match_person_by_origin(name, endpoints)
        current = _TrackTimeSpan(file, self._person_by_name[name], *endpoints["time_s"])
        previous = self._time_spans.get(file, current)
        self._time_spans[file] = current._replace(
            start_s=min(previous.start_s, current.start_s), end_s=max(previous.end_s, current.end_s)
        )
        return current.person

    def check_people(self) -> None:
        """Raise `AmbiguousPeopleError` if three ids have disjoint time spans, as one person can."""
        time_spans = self._time_spans.values()
        earliest = _select_first_three_people(
            sorted(time_spans, key=lambda time_span: time_span.end_s)
        )
        latest = _select_first_three_people(
            sorted(time_spans, key=lambda time_span: -time_span.start_s)
        )
        for triple in product(earliest, time_spans, latest):
            first, middle, last = triple
            is_sequential = first.end_s < middle.start_s and middle.end_s < last.start_s
            if is_sequential and len({time_span.person for time_span in triple}) == len(triple):
                raise AmbiguousPeopleError(
                    f"ambiguous person ids: {first.file}, {middle.file} and {last.file} may belong "
                    "to one person, whose locations must stay private. Pass --person-from name if "
                    "file names are person ids, or --person-from single if all files belong to "
                    "one person"
                )

    def _match_person_by_origin(self, name: str, endpoints: "pl.DataFrame") -> str:
        start, end = frame_to_points(endpoints)
        if compute_distance_m(start, end) > _MAX_ORIGIN_DISTANCE_M:
            return name
        start_s, end_s = endpoints["time_s"]
        for index in np.flatnonzero(
            compute_distance_m(self._origins, start) <= _MAX_ORIGIN_DISTANCE_M
        ):
            candidate = self._people[index]
            if all(
                end_s < first_s or last_s < start_s for first_s, last_s in candidate.intervals_s
            ):
                candidate.intervals_s.append((start_s, end_s))
                return candidate.person
        self._people.append(_PersonIntervals(name, [(start_s, end_s)]))
        self._origins = np.vstack([self._origins, start])
        return name


def _select_first_three_people(time_spans: Iterable[_TrackTimeSpan]) -> list[_TrackTimeSpan]:
    """Return the first of `time_spans` for each of the first three person ids.

    Three suffice: for any two ids, at least one of them is different from both.
    """
    first_by_person: dict[str, _TrackTimeSpan] = {}
    for time_span in time_spans:
        first_by_person.setdefault(time_span.person, time_span)
    return list(islice(first_by_person.values(), 3))
