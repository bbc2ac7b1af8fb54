"""Structured logging to stderr, one JSON object per line."""

import io
import logging
import sys
import traceback
from contextlib import suppress
from typing import TextIO, cast

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


class _StderrWriter(io.TextIOBase):
    """Writes to the current `sys.stderr` and suppresses `OSError`, so logging cannot fail a
    call.
    """

    def write(self, text: str) -> int:
        with suppress(OSError):
            sys.stderr.write(text)
        return len(text)


def configure_logging(level: str) -> None:
    """Configure structlog at `level`, and standard library loggers at WARNING, to write JSON."""
    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
        add_exception_summary,
    ]
    stream = cast(TextIO, _StderrWriter())
    renderer = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=processors)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def add_exception_summary(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """Replace `exc_info` in `event` with the exception's type and frames (a structlog
    processor).
    """
    if exc_info := event.pop("exc_info", None):
        error = exc_info[1] if isinstance(exc_info, tuple) else sys.exception()
        event.update(summarise_exception(error) if error else {})
    return event


def summarise_exception(error: BaseException) -> dict[str, object]:
    """Return the type and stack frames of `error`, omitting its message, which may hold user
    data.
    """
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "frames": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }
