import shutil

import pytest

from tests.cli.conftest import _restore_logging  # noqa: F401
from tests.compatibility.interfaces import STORE, load_guide


@pytest.fixture(scope="session")
def guide():
    return load_guide()


@pytest.fixture
def store_directory(tmp_path):
    """A writable copy of the released store."""
    return shutil.copytree(STORE, tmp_path / "store")
