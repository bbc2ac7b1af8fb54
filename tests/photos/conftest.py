import shutil
from dataclasses import replace

import pytest

from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.photos.indexing import index_directory
from beatenpath.photos.settings import SETTINGS, LocateMethod
from beatenpath.store.artifact_commands import replace_artifact
from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from tests.photos.samples import get_guide, write_reference_images


@pytest.fixture(autouse=True)
def identity_calibration(monkeypatch):
    """Disable the classic encoder's calibration, which is fitted to its errors on real images."""
    methods = SETTINGS[EncoderKind.CLASSIC]
    uncalibrated = replace(methods[LocateMethod.DEFAULT], calibration=(1.0, 0.0))
    monkeypatch.setitem(methods, LocateMethod.DEFAULT, uncalibrated)


@pytest.fixture(scope="package")
def reference_directory(tmp_path_factory):
    return write_reference_images(tmp_path_factory.mktemp("references"))


@pytest.fixture(scope="package")
def indexed_store(tmp_path_factory, reference_directory):
    """A shared, read-only store directory with city "town" and a classic index of p0 to p3."""
    directory = tmp_path_factory.mktemp("store")
    store = ModelStore(directory)
    publish(store, get_guide().city)
    replace_artifact(
        store,
        "town",
        PHOTO_INDEX,
        index_directory(reference_directory, get_guide().lookup, EncoderKind.CLASSIC).index,
    )
    return directory


@pytest.fixture
def writable_store(indexed_store, tmp_path):
    return shutil.copytree(indexed_store, tmp_path / "store")
