import logging

import pytest
import structlog


@pytest.fixture(autouse=True)
def _restore_logging():
    """Restore the logging configuration: a command logs to a stderr that closes when it exits."""
    config, handlers = structlog.get_config(), logging.root.handlers[:]
    yield
    structlog.configure(**config)
    logging.root.handlers[:] = handlers
