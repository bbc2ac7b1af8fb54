"""Seeded generators of simulated cities, images and track files of any size."""

import io
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from beatenpath.city import City
from beatenpath.fixes import Fixes
from beatenpath.geo import Location
from beatenpath.photos.dinov2 import load_dinov2
from beatenpath.photos.encoder import DEFAULT_MODEL, EncoderSpec, normalise_vectors
from beatenpath.photos.index import build_index
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.store.artifact_commands import replace_artifact
from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath.training.pipeline import train
from testkit.simulated_tracks import TrackSettings, simulate_track

REFERENCE_COUNT, DIMENSIONS = 5000, 384
# Photos are sampled from this many top landmarks by visitor count.
PHOTOGRAPHED_LANDMARK_COUNT = 200
MORNING_S = 1_777_626_000


@cache
def simulate_city(landmark_count: int, seed: int) -> City:
    town, people = (
        generate_city(landmark_count, seed, Location(40.0, 12.0)),
        max(1000, 5 * landmark_count),
    )
    return train(f"town-{landmark_count}", simulate_visits(town, people, seed=seed), town.places)


def create_store(directory: Path, *cities: City, indexed: bool = False) -> Path:
    store = ModelStore(directory)
    for city in cities:
        publish(store, city)
        if indexed:
            landmark_indices, vectors = sample_embeddings(
                city, REFERENCE_COUNT, np.random.default_rng(0)
            )
            points = city.landmarks.points[landmark_indices]
            replace_artifact(
                store,
                city.id,
                PHOTO_INDEX,
                build_index(get_encoder_spec(), vectors, points, [None] * REFERENCE_COUNT),
            )
    return directory


def simulate_fixes(city: City, fix_count: int, seed: int) -> Fixes:
    """Return `fix_count` fixes, at most one per second. Long tracks span several days."""
    settings = TrackSettings(max(6, fix_count // 1500), interval_s=1)
    all_fixes = simulate_track(city.landmarks, settings, seed).fixes
    return all_fixes.select_rows(np.linspace(0, len(all_fixes) - 1, fix_count).astype(np.int64))


def write_track(directory: Path, city: City, count: int, seed: int) -> Path:
    fixes, path = simulate_fixes(city, count, seed), directory / f"track-{city.id}-{count}.csv"
    columns = {"latitude": fixes.latitude, "longitude": fixes.longitude}
    pl.DataFrame(columns | {"time": fixes.time_s.astype(int)}).write_csv(path)
    return path


@cache
def get_encoder_spec() -> EncoderSpec:
    return load_dinov2(DEFAULT_MODEL).spec


def sample_embeddings(
    city: City, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` random landmark indices, and an embedding near each one's centroid."""
    centroids = np.random.default_rng(0).normal(size=(PHOTOGRAPHED_LANDMARK_COUNT, DIMENSIONS))
    landmark_indices = random.integers(
        min(PHOTOGRAPHED_LANDMARK_COUNT, len(city.landmarks)), size=count
    )
    return landmark_indices, normalise_vectors(
        centroids[landmark_indices] + 0.5 * random.normal(size=(count, DIMENSIONS))
    )


def sample_photo_times_s(count: int, random: np.random.Generator) -> list[int]:
    return (MORNING_S + np.cumsum(1 + random.lognormal(5, 1.5, count))).astype(int).tolist()


def make_thumbnail(random: np.random.Generator) -> bytes:
    """Return a JPEG of upscaled noise. Encoding time does not depend on the image content."""
    pixels, buffer = random.integers(256, size=(24, 32, 3), dtype=np.uint8), io.BytesIO()
    Image.fromarray(pixels).resize((341, 256)).save(buffer, "JPEG")
    return buffer.getvalue()


def write_images(directory: Path, city: City, count: int, seed: int) -> Path:
    """Write `count` timestamp-named JPEGs, in one subdirectory per landmark.

    The returned directory is valid both as a reference set and as an album.
    """
    random, album = np.random.default_rng(seed), directory / f"pictures-{count}"
    for index, time_s in enumerate(sample_photo_times_s(count, random)):
        name = f"IMG_{datetime.fromtimestamp(time_s, UTC):%Y%m%d_%H%M%S}.jpg"
        path = album / city.landmarks[index // 10].id / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make_thumbnail(random))
    return album
