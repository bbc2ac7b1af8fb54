"""Pluralised counts for messages."""


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 landmark" or "1,200 landmarks". `plural` defaults to `singular` plus "s"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
