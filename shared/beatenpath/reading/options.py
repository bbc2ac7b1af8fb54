"""Parsing options for properties that cannot be detected from the input."""

import codecs
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from beatenpath.errors import InputError
from beatenpath.reading.record_kind import RecordKind


class DateOrder(StrEnum):
    """The component order of numeric dates."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    YEAR_FIRST = "year-first"


class PersonFrom(StrEnum):
    """The rule that derives a person id from the path of a file without a person column."""

    # Like NAME, but ids may be merged or rejected as ambiguous based on the records.
    AUTO = "auto"
    # The name of each top-level entry in the common parent directory of the input.
    NAME = "name"
    FOLDER = "folder"
    FILE = "file"
    # All files belong to one person.
    SINGLE = "single"


@dataclass(frozen=True)
class ReadOptions:
    """Parsing options. An invalid `encoding` or `time_zone` raises `InputError`."""

    # Column name by field, such as {"latitude": "y"}; "" disables the field. Fields of the places
    # file are prefixed, as in "places.latitude".
    columns: Mapping[str, str] = field(default_factory=dict)
    kind: RecordKind | None = None
    # Time zone for naive times; overrides the zone at the record's position.
    time_zone: str | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    person_from: PersonFrom = PersonFrom.AUTO

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, ValueError):
            raise InputError(f"--encoding: {self.encoding!r} is not a text encoding") from None
        if self.time_zone is not None and self.time_zone not in zoneinfo.available_timezones():
            raise InputError(
                f"--time-zone: expected an IANA name such as Europe/Rome, got {self.time_zone!r}"
            )


DEFAULT_OPTIONS = ReadOptions()
