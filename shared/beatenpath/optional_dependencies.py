"""Convert a missing optional dependency into an error with the install command."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from beatenpath.errors import BeatenPathError


class MissingExtraError(BeatenPathError):
    """An optional extra is not installed."""


@contextmanager
def require_extra(extra: Literal["cluster", "photos", "plots", "tracing"]) -> Iterator[None]:
    """Wrap imports of `extra`, converting `ModuleNotFoundError` to `MissingExtraError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Package {error.name} is not installed; it requires the optional extra {extra!r}. "
            f'Install it from the project directory with: pip install ".[{extra}]"'
        ) from error
