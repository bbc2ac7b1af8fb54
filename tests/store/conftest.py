import os

import pytest

from beatenpath.store.model_store import ModelStore
from tests.store.s3_server import FakeS3Server
from tests.store.samples import FakeClock


@pytest.fixture
def s3_server(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with FakeS3Server() as server:
        yield server
        server.shutdown()


@pytest.fixture
def store():
    return ModelStore("memory:///", now=FakeClock())


@pytest.fixture(params=["local", "memory", "s3"])
def store_per_backend(request, tmp_path):
    if request.param == "s3":
        return ModelStore(request.getfixturevalue("s3_server").create_backend(), now=FakeClock())
    return ModelStore(tmp_path / "store" if request.param == "local" else "memory:///", FakeClock())
