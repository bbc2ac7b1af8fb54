"""Type conversion and value ranges for the fields of the library's request objects.

Each function raises `InvalidRequestError` with `field` when the type is invalid. The message names
the type and never the value, which may be a coordinate.
"""

import math
from collections.abc import Iterable
from enum import StrEnum
from numbers import Real
from typing import NamedTuple, TypeVar
from uuid import UUID

import numpy as np

from beatenpath.errors import InvalidRequestError

EnumType = TypeVar("EnumType", bound=StrEnum)

UNIX_SECONDS = "a number of Unix seconds, as from datetime.timestamp()"
SECONDS = "a number of seconds"


class Range(NamedTuple):
    """The inclusive range of a number, or of a list's length, and its error message."""

    minimum: float
    maximum: float = math.inf
    unit: str = ""
    # Replaces the bounds in the message.
    description: str = ""
    # Whether the message omits the value: clients and proxies may log a coordinate.
    is_private: bool = False

    def __str__(self) -> str:
        if self.description:
            return self.description
        if self.maximum == math.inf:
            return f"at least {self.minimum:,} {self.unit}".rstrip()
        return f"{self.minimum:,} to {self.maximum:,} {self.unit}".rstrip()

    def find_violation(self, value: float) -> str | None:
        """Return the error message for `value`, or None if it is in range. NaN never is."""
        if self.minimum <= value <= self.maximum:
            return None
        return f"must be {self}" + ("" if self.is_private else f", got {value:,}")


def make_type_error(field: str, expected: str, value: object) -> InvalidRequestError:
    """Build the error for `field`, naming the `expected` type and the type of `value`."""
    return InvalidRequestError(field, f"must be {expected}, got {type(value).__name__}")


def require_type(field: str, value: object, expected_type: type) -> None:
    """Raise `InvalidRequestError` for `field` unless `value` is an `expected_type`."""
    if not isinstance(value, expected_type):
        raise make_type_error(field, f"a {expected_type.__name__}", value)


def convert_number(field: str, value: object, expected: str = "a number") -> float:
    """Convert `value` to `int` or `float`; `expected` describes it in the error message."""
    # bool and timedelta64 are registered as integer types.
    if not isinstance(value, Real) or isinstance(value, bool | np.timedelta64):
        raise make_type_error(field, expected, value)
    return int(value) if isinstance(value, int | np.integer) else float(value)


def convert_seconds(field: str, value: object, expected: str) -> float:
    """Floor `value` to the `int` that kernels require. NaN and infinity are unchanged."""
    seconds = convert_number(field, value, expected)
    return (
        seconds if isinstance(seconds, int) or not math.isfinite(seconds) else math.floor(seconds)
    )


def convert_integer(field: str, value: object) -> int:
    """Convert `value` to `int`, accepting an integral float from a data frame column."""
    number = convert_number(field, value, "an integer")
    if number % 1:
        raise make_type_error(field, "an integer", value)
    return int(number)


def convert_flag(field: str, value: object) -> bool:
    """Convert `value` to `bool`, accepting only booleans, 0, 1 and None (False)."""
    if value is not None and not (isinstance(value, Real | np.bool_) and value in (0, 1)):
        raise make_type_error(field, "True or False", value)
    return bool(value)


def convert_choice(field: str, value: str, choices: type[EnumType]) -> EnumType:
    """Convert `value` to a member of the enum `choices`."""
    try:
        return choices(value)
    except ValueError:
        raise InvalidRequestError(field, f"must be one of {', '.join(choices)}") from None


def convert_text(field: str, value: object) -> str:
    """Convert `value` to `str`, accepting numeric and UUID ids from a data frame."""
    if not isinstance(value, str | Real | UUID) or isinstance(value, bool):
        raise make_type_error(field, "a string", value)
    return str(value)


def convert_texts(field: str, value: object) -> tuple[str, ...]:
    """Convert `value` (a string, an iterable of strings or None) to a tuple of strings."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return tuple(convert_text(field, item) for item in value)
    return (convert_text(field, value),)
