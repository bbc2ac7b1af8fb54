import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.errors import InvalidRequestError, NotFoundError
from beatenpath.geo import Location, compute_distance_m
from beatenpath.store import model_store
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import get_manifest_path
from beatenpath.store.model_store import ModelStore
from beatenpath.store.promotion import roll_back_version
from beatenpath.store.publishing import publish
from beatenpath.store.serialisation import encode_model
from tests.store.samples import corrupt_model, get_model_path, make_city


def test_load_returns_latest_and_older_published_versions(store_per_backend):
    assert store_per_backend.list_city_ids() == []
    assert store_per_backend.previous("town") is None
    first, second = (
        publish(store_per_backend, make_city(1)),
        publish(store_per_backend, make_city(2)),
    )
    assert store_per_backend.list_city_ids() == ["town"]
    assert store_per_backend.load("town").version == second.version != first.version
    assert encode_model(store_per_backend.load("town", first.version).city) == encode_model(
        make_city(1)
    )


def test_republishing_identical_city_updates_only_published_at(store):
    first = publish(store, make_city())
    published_at = store.read_manifest("town").live_version_info.published_at
    assert publish(store, make_city()) == first
    (version_info,) = store.read_manifest("town").trainings
    assert version_info.published_at > published_at


def test_etag_changes_only_for_modified_manifest(store_per_backend):
    publish(store_per_backend, make_city(1))
    publish(store_per_backend, make_city(1, "other"))
    before = store_per_backend.list_etags()
    publish(store_per_backend, make_city(2))
    after = store_per_backend.list_etags()
    assert (after["town"] == before["town"], after["other"] == before["other"]) == (False, True)


def test_compare_and_swap_fails_after_file_changes(store_per_backend):
    backend = store_per_backend.backend
    assert backend.compare_and_swap("a/b", b"1", None)
    assert not backend.compare_and_swap("a/b", b"2", None)
    snapshot = backend.read_file("a/b")
    assert backend.compare_and_swap("a/b", b"3", snapshot)
    assert not backend.compare_and_swap("a/b", b"4", snapshot)
    assert backend.read_file("a/b").content == b"3"
    backend.delete_file("a/b")
    backend.delete_file("a/b")
    assert backend.read_file("a/b") is None


def test_concurrent_publishes_retain_all_versions(store_per_backend, monkeypatch):
    monkeypatch.setattr(model_store, "MAX_RETRY_DELAY_S", 0.005)
    cities = [make_city(variant) for variant in range(6)]
    with ThreadPoolExecutor(len(cities)) as pool:
        versions = {
            result.version
            for result in pool.map(lambda city: publish(store_per_backend, city), cities)
        }
    manifest = store_per_backend.read_manifest("town")
    assert {version_info.digest for version_info in manifest.trainings} == versions
    assert manifest.revision == len(cities)
    assert manifest.live == manifest.trainings[-1].digest


def test_publish_reevaluates_gate_after_write_conflict(store, monkeypatch):
    publish(store, make_city(people=200))
    compare_and_swap = store.backend.compare_and_swap

    def publish_then_swap(*arguments):
        monkeypatch.undo()
        publish(store, make_city(people=1000))
        return compare_and_swap(*arguments)

    monkeypatch.setattr(store.backend, "compare_and_swap", publish_then_swap)
    assert publish(store, make_city(people=210)).reasons == (
        "it was trained on 210 people, and the live version on 1,000",
    )


def test_rollback_applies_once_when_write_response_is_lost(s3_server):
    store = ModelStore(s3_server.create_backend())
    versions = [publish(store, make_city(variant)).version for variant in range(3)]
    s3_server.responses_to_drop = 1
    roll_back_version(store, "town")
    assert (s3_server.responses_to_drop, store.load("town").version) == (0, versions[1])


def test_http_403_raises_single_line_store_error(s3_server):
    s3_server.forced_status = 403
    for operation in (lambda store: publish(store, make_city()), ModelStore.list_city_ids):
        with pytest.raises(StoreError, match=r"\A[^\n]*object store[^\n]*\Z"):
            operation(ModelStore(s3_server.create_backend()))


def test_unknown_url_scheme_raises_store_error():
    with pytest.raises(StoreError, match="pigeon"):
        ModelStore("pigeon://loft/models")


def test_file_url_resolves_to_local_directory(tmp_path):
    directory = tmp_path / "my models"
    assert publish(ModelStore(directory.as_uri()), make_city()).live
    assert ModelStore(directory).list_city_ids() == ["town"]


@pytest.mark.parametrize(
    "inject_fault",
    [corrupt_model, lambda store, version: store.backend.delete_file(get_model_path(version))],
)
def test_load_falls_back_from_unreadable_version_until_republished(store, inject_fault):
    valid_version, unreadable_version = (
        publish(store, make_city(1)).version,
        publish(store, make_city(2)).version,
    )
    inject_fault(store, unreadable_version)
    assert store.load("town").version == valid_version
    assert store.previous("town").landmarks == make_city().landmarks
    with pytest.raises(UnreadableModelError, match=f"version {unreadable_version} of town"):
        store.load("town", unreadable_version)
    publish(store, make_city(2))
    assert store.load("town").version == unreadable_version


def test_publish_raises_and_preserves_corrupt_manifest(store):
    store.backend.write_file(get_manifest_path("town"), b"{")
    with pytest.raises(UnreadableModelError, match=r"cities/town\.json"):
        publish(store, make_city())
    assert store.backend.read_file(get_manifest_path("town")).content == b"{"


def test_publish_preserves_unknown_manifest_fields(store):
    publish(store, make_city(1))
    document = json.loads(store.backend.read_file(get_manifest_path("town")).content) | {
        "novelty": 7
    }
    store.backend.write_file(get_manifest_path("town"), json.dumps(document).encode())
    publish(store, make_city(2))
    assert json.loads(store.backend.read_file(get_manifest_path("town")).content)["novelty"] == 7


def test_manifest_contains_city_metadata(store):
    city = make_city(city_id="new-york")
    publish(store, city)
    manifest = store.read_manifest(" New-York")
    version_info = manifest.live_version_info
    assert (manifest.name, version_info.time_zone) == ("New York", city.time_zone)
    assert (version_info.landmarks, version_info.people) == (
        len(city.landmarks),
        city.summary.people,
    )
    assert isinstance(version_info.centre, Location)
    max_distance_m = compute_distance_m(city.landmarks.points, version_info.centre.point).max()
    assert version_info.radius_m == pytest.approx(max_distance_m, abs=1)
    publish(store, city, name="NYC")
    publish(store, make_city(1, "new-york"))
    assert store.read_manifest("new-york").name == "NYC"


@pytest.mark.parametrize(
    "city", ["", "..", "../x", "/x", "a/b", "a\\b", "a\0", "é", "-a", "a" * 64]
)
def test_publish_rejects_invalid_city_id_before_writing(tmp_path, city):
    with pytest.raises(InvalidRequestError) as caught:
        publish(ModelStore(tmp_path / "store"), make_city(city_id=city))
    assert caught.value.field == "city"
    assert not any(tmp_path.iterdir())


@given(st.text("ab./\\%: \n", max_size=6))
def test_manifest_path_prevents_path_traversal(text):
    try:
        path = get_manifest_path(text)
    except InvalidRequestError:
        return
    assert set(path.removeprefix("cities/").removesuffix(".json")) <= {"a", "b"}


@pytest.mark.parametrize(
    ("city", "version"), [("paris", None), ("town", "0" * 16), ("town", "../a")]
)
def test_load_raises_not_found_for_unknown_city_or_version(store, city, version):
    publish(store, make_city())
    with pytest.raises(NotFoundError):
        store.load(city, version)
