import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from PIL import Image
from structlog.testing import capture_logs

from beatenpath.photos.encoder_loading import load_encoder
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.store.artifact_commands import delete_artifact, replace_artifact
from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services import limits
from beatenpath_services.converters.common import write_location, write_timestamp
from beatenpath_services.launcher import run_services
from beatenpath_services.photos.servicer import PhotosServicer
from beatenpath_services.registry.model_registry import ModelRegistry
from beatenpath_services.settings import Service, Settings
from beatenpath_services.stubs.v1.photo_pb2 import LocatePhotosRequest, Photo
from beatenpath_services.stubs.v1.recommend_routes_pb2 import RecommendRoutesRequest
from tests.cities import train_synthetic_city
from tests.photos.samples import (
    NOON_S,
    build_synthetic_index,
    draw_image,
    get_landmark,
    make_landmark_vector,
    serialise_image,
)

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def client(indexed_store):
    with (
        run_services(Settings(store=str(indexed_store), port=0)) as server,
        server.open_client() as stub,
    ):
        yield stub


def make_photo_message(name, landmark_number, offset_s=0):
    return Photo(
        name=name,
        thumbnail=serialise_image(draw_image(landmark_number)),
        time=write_timestamp(NOON_S + offset_s),
    )


def call_locate_photos(client, first_chunk, *later_chunks, city="town", encoder=""):
    chunks = [LocatePhotosRequest(city=city, photos=first_chunk, encoder=encoder)]
    chunks += [LocatePhotosRequest(photos=photos) for photos in later_chunks]
    return client.LocatePhotos(iter(chunks), timeout=60)


def capture_rpc_error(client, *chunks, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        call_locate_photos(client, *chunks, **fields)
    return caught.value.code(), caught.value.details()


def get_landmark_ids(response):
    return {photo.name: photo.landmark.id for photo in response.photos}


def test_locate_photos_stream_returns_visits_usable_as_route_history(client, indexed_store, capfd):
    def read_store_files():
        return {path: path.read_bytes() for path in indexed_store.rglob("*") if path.is_file()}

    before = read_store_files()
    geotagged_photo = Photo(name="pin", location=write_location(get_landmark("p9").location))
    geotagged_photo.time.seconds = NOON_S + 7200
    response = call_locate_photos(
        client,
        [make_photo_message("secret-lunch", None, 20)],
        [make_photo_message("a", 0), make_photo_message("b", 2, 3600)],
        [geotagged_photo],
    )
    assert get_landmark_ids(response) == {"secret-lunch": "p0", "a": "p0", "b": "p2", "pin": "p9"}
    assert [visit.landmark_id for visit in response.visits] == ["p0", "p2", "p9"]
    request = RecommendRoutesRequest(
        city="town", budget=timedelta(hours=2), history={"visits": response.visits}
    )
    stops = {stop.landmark.id for stop in client.RecommendRoutes(request).routes[0].stops}
    assert stops
    assert not stops & {"p0", "p2", "p9"}
    assert read_store_files() == before
    assert "secret-lunch" not in "".join(capfd.readouterr())


def test_client_embedding_gives_same_result_as_thumbnail(client, indexed_store):
    encoder = load_encoder(
        ModelStore(indexed_store).load_artifact("town", PHOTO_INDEX).value.encoder
    )
    embedded_photo = Photo(name="a", embedding=7 * encoder.encode(draw_image(3)))
    from_thumbnail = call_locate_photos(
        client, [Photo(name="a", thumbnail=serialise_image(draw_image(3), "PNG"))]
    ).photos[0]
    from_embedding = call_locate_photos(
        client, [], [embedded_photo], encoder=encoder.spec.version
    ).photos[0]
    assert from_embedding.landmark.id == from_thumbnail.landmark.id == "p3"
    assert from_embedding.confidence == pytest.approx(from_thumbnail.confidence, abs=1e-4)
    for invalid_encoder in ("", "another"):
        code, details = capture_rpc_error(client, [embedded_photo], encoder=invalid_encoder)
        assert code is Code.INVALID_ARGUMENT
        assert encoder.spec.version in details


def test_thumbnail_exif_supplies_missing_time_and_location(client):
    content = serialise_image(
        draw_image(None),
        capture_time=datetime(2026, 5, 1, tzinfo=UTC),
        location=get_landmark("p8").location,
    )
    (visit,) = call_locate_photos(client, [Photo(thumbnail=content, location={})]).visits
    assert visit.landmark_id == "p8"
    assert abs(visit.arrive_time.ToDatetime(UTC) - datetime(2026, 5, 1, tzinfo=UTC)).days == 0


def test_locate_photos_skips_only_invalid_photos(client):
    encoder = call_locate_photos(client, []).encoder
    invalid_photos = {
        "not a JPEG": Photo(thumbnail=b"text"),
        "larger than 16 megapixels": Photo(
            thumbnail=serialise_image(Image.new("1", (4100, 4100)), "PNG")
        ),
        "896 values, got 2": Photo(embedding=[1, 2]),
        "must be finite": Photo(embedding=[float("nan")] * 896),
        "latitude in [-90, 90]": Photo(location={"latitude": float("nan")}),
        "years 1970 to 2199": Photo(time={"seconds": 1000 * NOON_S}),
        "thumbnail, embedding or location": Photo(),
    }
    response = call_locate_photos(
        client, [*invalid_photos.values(), make_photo_message("good", 1)], encoder=encoder
    )
    assert get_landmark_ids(response) == {"good": "p1"}
    for reason, skipped in zip(invalid_photos, response.skipped, strict=True):
        assert reason in skipped.reason


def test_locate_photos_rejects_invalid_requests(client, monkeypatch):
    assert capture_rpc_error(client, [], city="") == (Code.INVALID_ARGUMENT, "city: is required")
    assert capture_rpc_error(client, [], city="atlantis")[0] is Code.NOT_FOUND
    assert capture_rpc_error(client, [Photo(name="x" * 201)])[1].startswith("photos[0].name")
    monkeypatch.setattr(limits, "MAX_PHOTOS", 3)
    assert "at most 3 photos" in capture_rpc_error(client, [Photo()] * 2, [Photo()] * 2)[1]
    assert "at most 3 photos" in capture_rpc_error(client, *[[]] * 5)[1]


def test_thumbnails_consume_rate_limit_quota(indexed_store):
    settings = Settings(store=str(indexed_store), port=0, anonymous_calls_per_minute=3)
    with run_services(settings) as server, server.open_client() as client:
        # Twice the limit, in case the rate-limit window rolls over during the call.
        assert (
            capture_rpc_error(client, [Photo(thumbnail=b"x")] * 175)[0] is Code.RESOURCE_EXHAUSTED
        )


def test_service_is_not_ready_but_accepts_embeddings_when_model_is_missing(
    writable_store, tmp_path
):
    replace_artifact(ModelStore(writable_store), "town", PHOTO_INDEX, build_synthetic_index())
    settings = Settings(store=str(writable_store), port=0, photo_model=str(tmp_path / "absent"))
    with run_services(settings) as server, server.open_client() as client:
        assert capture_rpc_error(client, [make_photo_message("a", 0)])[0] is Code.UNAVAILABLE
        photos = [Photo(name="a", embedding=make_landmark_vector(5, 0))]
        assert get_landmark_ids(call_locate_photos(client, photos, encoder="planted")) == {
            "a": "p5"
        }
        address = server.addresses[Service.PHOTOS]
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.NOT_SERVING


def test_locate_photos_follows_index_replacement_and_deletion(writable_store):
    store = ModelStore(writable_store)
    with (
        run_services(Settings(store=str(writable_store), port=0)) as server,
        server.open_client() as client,
    ):
        stored_index = store.load_artifact("town", PHOTO_INDEX)
        assert call_locate_photos(client, [], city="Town").index_version == stored_index.digest

        model_version = publish(store, train_synthetic_city(people=150), force=True).version
        new_index = replace(stored_index.value, chance_distance=0.5)
        digest = replace_artifact(store, "town", PHOTO_INDEX, new_index)
        server.registry.refresh_models()
        response = call_locate_photos(client, [make_photo_message("a", 0)])
        assert (response.model_version, response.index_version) == (model_version, digest)
        assert get_landmark_ids(response) == {"a": "p0"}

        delete_artifact(store, "town", PHOTO_INDEX)
        server.registry.refresh_models()
        assert capture_rpc_error(client, [])[0] is Code.FAILED_PRECONDITION


def test_warm_up_fails_and_logs_runbook_event_when_index_is_corrupt(writable_store):
    (path,) = writable_store.rglob("*.photo_index.artifact")
    path.write_bytes(b"corrupt")
    registry = ModelRegistry(ModelStore(writable_store))
    registry.refresh_models()
    with capture_logs() as logs:
        assert not PhotosServicer(registry, Settings()).warm_up()
    assert [entry["event"] for entry in logs] == ["photo index refused"]


@pytest.mark.system
def test_server_and_cli_modules_do_not_import_photos_extra():
    modules = "beatenpath_services.runtime.server, beatenpath_services.cli.evaluate"
    code = f"import sys, {modules}; print({{'PIL', 'onnx', 'onnxruntime'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
