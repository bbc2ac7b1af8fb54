"""User-facing exceptions. Messages never contain a traveller's coordinates."""


class BeatenPathError(Exception):
    """Base class of errors whose message is displayed without a traceback."""


class InputError(BeatenPathError):
    """An input file or data set is invalid."""


class InvalidRequestError(BeatenPathError):
    """A request field is invalid; `field` is its snake_case path in the public API."""

    def __init__(self, field: str, description: str) -> None:
        super().__init__(f"{field}: {description}")
        self.field = field
        self.description = description


class NotFoundError(BeatenPathError):
    """The requested city or version does not exist."""
