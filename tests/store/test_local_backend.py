import errno
import os
import resource
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from beatenpath.store.errors import StoreError
from beatenpath.store.model_store import ModelStore
from beatenpath.store.pruning import LEASE_DURATION, prune_versions
from beatenpath.store.publishing import publish
from beatenpath.store.serialisation import encode_model
from tests.store.samples import get_model_path, make_city


def read_directory_contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_store_is_unchanged_when_disk_is_full(tmp_path):
    store = ModelStore(tmp_path)
    publish(store, make_city(1))
    before = read_directory_contents(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(encode_model(make_city(2))) // 2, limits[1]))
    try:
        with pytest.raises(StoreError, match=os.strerror(errno.EFBIG)):
            publish(store, make_city(2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_directory_contents(tmp_path) == before
    assert publish(store, make_city(2)).live


def test_listing_does_not_create_store_directory(tmp_path):
    assert ModelStore(tmp_path / "mistyped").list_city_ids() == []
    assert not any(tmp_path.iterdir())


def test_publish_raises_store_error_when_root_is_regular_file(tmp_path):
    (tmp_path / "photos.csv").touch()
    with pytest.raises(StoreError, match=r"photos\.csv"):
        publish(ModelStore(tmp_path / "photos.csv"), make_city())


def test_list_city_ids_ignores_non_manifest_files(tmp_path):
    publish(ModelStore(tmp_path), make_city())
    for name in (".DS_Store", "town.json~", "town copy.json", "notes"):
        (tmp_path / "cities" / name).touch()
    assert ModelStore(tmp_path).list_city_ids() == ["town"]


@pytest.mark.system
def test_store_remains_consistent_when_writer_is_killed_at_any_line(tmp_path):
    old_version = publish(ModelStore(tmp_path / "start"), make_city(1)).version
    (tmp_path / "new").write_bytes(encode_model(make_city(2)))
    script = Path(__file__).with_name("killed_writer.py")
    subprocess.run([sys.executable, script, tmp_path], check=True)
    served_versions = []
    for directory in sorted(tmp_path.glob("[0-9]*"), key=lambda path: int(path.name)):
        store = ModelStore(directory, now=lambda: datetime.now(UTC) + LEASE_DURATION)
        served_versions.append(store.load("town", store.read_manifest("town").live).version)
        newest = publish(store, make_city(3)).version
        prune_versions(store, "town", erase=True)
        assert read_directory_contents(directory).keys() == {
            "cities/.store-id",
            "cities/town.json",
            get_model_path(newest),
        }
    old_version_count = served_versions.count(old_version)
    assert min(old_version_count, len(served_versions) - old_version_count) > 10
    assert served_versions == [old_version] * old_version_count + [served_versions[-1]] * (
        len(served_versions) - old_version_count
    )
