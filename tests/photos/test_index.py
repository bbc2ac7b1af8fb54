from dataclasses import replace

import numpy as np
import pytest

from beatenpath.errors import InputError, NotFoundError
from beatenpath.geo import Location
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.index import build_index
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.photos.indexing import index_directory
from beatenpath.store.artifact_commands import delete_artifact
from beatenpath.store.errors import UnreadableModelError
from beatenpath.store.model_store import ModelStore
from beatenpath.store.pruning import prune_versions
from beatenpath.store.publishing import publish
from beatenpath.store.serialisation import encode_model
from tests.cities import train_synthetic_city
from tests.photos.samples import (
    ENCODER_SPEC,
    build_synthetic_index,
    draw_image,
    get_guide,
    get_landmark,
    make_landmark_vector,
    serialise_image,
)

DISTANT_LOCATION = Location(10.0, 10.0)


def resolve_landmark_ids(index, landmarks):
    landmark_indices = index.resolve_landmarks(LandmarkLookup(landmarks))
    return {
        None if landmark_index == NO_LANDMARK else landmarks[landmark_index].id
        for landmark_index in landmark_indices
    }


def test_index_directory_labels_by_directory_or_gps_and_reports_skipped(tmp_path):
    files = {
        "p0/a.jpg": serialise_image(draw_image(0)),
        "2019/P1/inside/b.PNG": serialise_image(draw_image(1), "PNG"),
        f"{get_landmark('p2').name.lower()}/c.webp": serialise_image(draw_image(2), "WEBP"),
        "d.jpg": serialise_image(draw_image(3), location=get_landmark("p3").location),
        "p4/taken-far-away.jpg": serialise_image(draw_image(3), location=DISTANT_LOCATION),
        "p5/broken.jpg": b"no picture",
        "p5/.hidden.jpg": b"",
        "loose.jpg": serialise_image(draw_image(None)),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    result = index_directory(tmp_path, get_guide().lookup, EncoderKind.CLASSIC)
    assert resolve_landmark_ids(result.index, get_guide().city.landmarks) == {
        "p0",
        "p1",
        "p2",
        "p3",
    }
    assert {photo.name: photo.reason for photo in result.skipped} == {
        "loose.jpg": "no GPS position, and no directory name matches a landmark",
        "p4/taken-far-away.jpg": "GPS position matches no landmark",
        "p5/broken.jpg": "not a JPEG, PNG, WebP or HEIC image",
    }


def test_index_directory_reports_reasons_when_no_image_is_usable(tmp_path):
    (tmp_path / "loose.jpg").write_bytes(serialise_image(draw_image(0)))
    with pytest.raises(InputError, match=r"no GPS.*\(1\)"):
        index_directory(tmp_path, get_guide().lookup, EncoderKind.CLASSIC)


def test_build_index_is_invariant_to_order_and_duplicates():
    vectors = np.array([make_landmark_vector(number, 0) for number in range(3)])
    points = np.array([get_landmark(f"p{number}").location.point for number in range(3)])

    def serialise_index(rows):
        return encode_model(
            build_index(ENCODER_SPEC, vectors[rows], points[rows], [f"p{row}" for row in rows])
        )

    assert serialise_index([0, 1, 2]) == serialise_index([2, 0, 1, 0])


@pytest.mark.parametrize(
    ("labelled", "change", "expected"),
    [
        (True, {"location": DISTANT_LOCATION}, "p0"),
        (True, {"id": "merged", "aliases": ("p0",), "location": DISTANT_LOCATION}, "merged"),
        (True, {"id": "new"}, "new"),
        (False, {"id": "new"}, "new"),
        (False, {"location": DISTANT_LOCATION}, None),
    ],
)
def test_index_resolves_landmarks_after_retraining(labelled, change, expected):
    retrained = Landmarks((get_landmark("p1"), replace(get_landmark("p0"), **change)))
    assert resolve_landmark_ids(build_synthetic_index([0], labelled), retrained) == {expected}


def test_stored_index_is_unchanged_after_retraining_and_pruning(writable_store):
    store = ModelStore(writable_store)
    before = store.load_artifact("town", PHOTO_INDEX)
    assert publish(store, train_synthetic_city(people=150), force=True).live
    prune_versions(store, "town", erase=True)
    after = store.load_artifact("TOWN", PHOTO_INDEX)
    assert after.digest == before.digest
    assert after.value.encoder.version.startswith("classic-")
    assert resolve_landmark_ids(after.value, store.load("town").city.landmarks) == {
        "p0",
        "p1",
        "p2",
        "p3",
    }


def test_load_artifact_raises_on_corrupt_or_deleted_index(writable_store):
    store = ModelStore(writable_store)
    (path,) = writable_store.rglob("*.photo_index.artifact")
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(UnreadableModelError, match=path.name):
        store.load_artifact("town", PHOTO_INDEX)
    delete_artifact(store, "town", PHOTO_INDEX)
    with pytest.raises(NotFoundError, match="beatenpath photos index"):
        store.load_artifact("town", PHOTO_INDEX)
