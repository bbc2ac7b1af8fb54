"""Duration constants, parsing and formatting."""

import re

MINUTE_S = 60
HOUR_S = 60 * MINUTE_S
DAY_S = 24 * HOUR_S
# The start of 2200, in Unix seconds. A later time is most likely in milliseconds.
MAX_UNIX_TIME_S = 7_258_118_400

NUMBER_PATTERN = r"\d{1,6}(?:\.\d+)?"
_UNITS_S = (HOUR_S, MINUTE_S, 1)
_DURATION_PATTERN = re.compile(
    rf"(?:pt)?(?:({NUMBER_PATTERN})h(?:ours?|rs?)?)?(?:({NUMBER_PATTERN})(?:m(?:inutes?|ins?)?|(?<=h\d\d)$))?"
    rf"(?:({NUMBER_PATTERN})s(?:econds?|ecs?)?)?"
)
# Spreadsheets store a duration as a time of day on their epoch date.
_TIME_OF_DAY_PATTERN = re.compile(r"(?:1899-12-3[01])?(\d{1,2}):(\d\d)(?::(\d\d))?")


def parse_duration_s(text: str) -> int | None:
    """Parse `text` such as 3h, 1h30, 90 min, 1,5 hours, PT2H or 1:30 into seconds.

    Return None for any other format, including a number without a unit.
    """
    normalised_text = text.lower().replace(" ", "").replace(",", ".")
    match = _DURATION_PATTERN.fullmatch(normalised_text) or _TIME_OF_DAY_PATTERN.fullmatch(
        normalised_text
    )
    if not match or not any(match.groups()):
        return None
    parts = zip(match.groups("0"), _UNITS_S, strict=True)
    return round(sum(float(part) * unit_s for part, unit_s in parts))


def format_duration(duration_s: float) -> str:
    """Format `duration_s` rounded to minutes, as in "45 min" or "2 h 05 min"."""
    hours, minutes = divmod(round(duration_s / 60), 60)
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes:02} min" if minutes else f"{hours} h"
