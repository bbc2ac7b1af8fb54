"""Variants of one small trained city, and helpers for store tests."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from beatenpath.landmarks.landmark import Landmarks
from beatenpath.store.identifiers import Blob, Version
from beatenpath.store.serialisation import MODEL_MIGRATIONS
from tests.cities import train_synthetic_city


def make_city(variant=0, city_id="town", **summary_fields):
    """Return a city with a distinct digest per `variant`, and landmark ids "p0" to "p11"."""
    city = train_synthetic_city()
    return replace(
        city, id=city_id, summary=replace(city.summary, rows_used=variant, **summary_fields)
    )


def map_landmarks(city, transform):
    return replace(city, landmarks=Landmarks(tuple(map(transform, city.landmarks))))


def get_landmark(city, landmark_id):
    return city.landmarks[city.landmarks.index_by_id[landmark_id]]


def get_model_path(version, city_id="town"):
    return Blob.from_model_digest(city_id, Version.from_string(version).model_digest).path


def corrupt_model(store, version):
    """Flip one bit in the model file of `version`, such that the file still parses."""
    content = bytearray(store.backend.read_file(get_model_path(version)).content)
    content[content.rindex(b'"rows_used":') + len('"rows_used":')] ^= 1
    store.backend.write_file(get_model_path(version), bytes(content))


@contextmanager
def use_newer_format(migration=lambda document, tensors: None):
    """Simulate a later release, whose model format `migration` produces."""
    MODEL_MIGRATIONS.append(migration)
    try:
        yield
    finally:
        MODEL_MIGRATIONS.pop()


class FakeClock:
    """Advances by 1 ms per call, so that all timestamps are distinct."""

    def __init__(self):
        self._now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self):
        self.advance_time(milliseconds=1)
        return self._now

    def advance_time(self, **duration):
        self._now += timedelta(**duration)
