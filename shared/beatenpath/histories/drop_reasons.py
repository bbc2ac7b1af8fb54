"""Reasons for dropping a fix."""

from enum import StrEnum


class DropReason(StrEnum):
    NO_POSITION = "no valid position"
    ZERO_POSITION = "at 0,0"
    NO_TIME = "no valid time"
    WEEK_ROLLOVER = "dated 19 years back by a GPS week rollover"
    FUTURE = "dated in the future"
    INACCURATE = "too inaccurate"
    DUPLICATE = "at the same time as another"
    ALREADY_READ = "not after the fixes already read"
    JUMP = "a wild jump"
