"""Evaluation on real albums, with GPS withheld from the locator as ground truth."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product
from pathlib import Path

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.errors import InputError
from beatenpath.evaluation.photos.image_dataset import EmbeddingCache
from beatenpath.evaluation.photos.simulated_albums import (
    LANDMARK_RADIUS_M,
    LabelledAlbum,
    TrainedPoiLayout,
)
from beatenpath.geo import Location, compute_distance_m, to_location
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.landmarks.mean_shift import KernelDensity
from beatenpath.photos.album import Photo
from beatenpath.photos.encoder import EncoderSpec
from beatenpath.photos.image_directory import list_images, read_image_metadata
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from beatenpath.reading.formats.exif import Exif
from beatenpath.reading.records import Place

INDEX_FILE_NAME = "index.csv"
# Mean-shift bandwidth for clustering an album's positions.
BANDWIDTH_M = 100.0
# Minimum landmark count for training a city.
MIN_LOCATIONS = 3
SPLIT_COUNT = 5


@dataclass(frozen=True)
class GeotaggedSample:
    photo: Photo
    location: Location


@dataclass(frozen=True)
class PositionErrors:
    """Error statistics of the withheld photos that were located; `share` is their fraction."""

    share: float
    median_m: float
    mean_m: float

    @classmethod
    def from_distances(cls, errors_m: FloatArray) -> "PositionErrors":
        """Summarise `errors_m`, shape (photo_count,), in which NaN marks an unlocated photo."""
        located_errors_m = errors_m[~np.isnan(errors_m)]
        if not len(located_errors_m):
            return cls(0.0, np.nan, np.nan)
        return cls(
            len(located_errors_m) / len(errors_m),
            float(np.median(located_errors_m)),
            float(located_errors_m.mean()),
        )


def read_albums(directory: Path, embeddings: EmbeddingCache) -> dict[str, list[GeotaggedSample]]:
    """Read one album per subdirectory of `directory`, encoding images with `embeddings`.

    Times and positions come from index.csv, else from EXIF. Raises `InputError` if index.csv is
    malformed or no image has both.
    """
    image_paths, metadata_by_name = (
        list_images(directory),
        _read_index_csv(directory / INDEX_FILE_NAME),
    )
    albums = defaultdict(list)
    for name, path in image_paths.items():
        exif = metadata_by_name.get(name) or read_image_metadata(path)
        if exif.location and exif.taken:
            photo = Photo(name, embeddings.get_embedding(path), exif.get_unix_time_s())
            albums[path.parent.name].append(GeotaggedSample(photo, exif.location))
    if not albums:
        raise InputError(f"{directory}: no image has both a capture time and a GPS position")
    return albums


def withhold_gps(samples: Sequence[GeotaggedSample], landmarks: Landmarks) -> LabelledAlbum:
    """Return `samples` without GPS, labelled by the nearest of `landmarks` within range."""
    distances_m = compute_distance_m(_get_points(samples)[:, np.newaxis], landmarks.points)
    truth = [
        landmarks[row.argmin()].id if row.min() <= LANDMARK_RADIUS_M else None
        for row in distances_m
    ]
    return LabelledAlbum([sample.photo for sample in samples], truth)


def evaluate_partial_gps(
    albums: Sequence[Sequence[GeotaggedSample]],
    create_locator: Callable[[list[GeotaggedSample]], PhotoLocator | None],
) -> dict[str, PositionErrors]:
    """Return each method's position errors with GPS withheld from half of each of `albums`.

    The other half provides the GPS anchors and is passed to `create_locator`. A split is skipped if
    that returns None.
    """
    errors_m = defaultdict(list)
    for seed, samples in product(range(SPLIT_COUNT), albums):
        order = np.random.default_rng(seed).permutation(len(samples))
        hidden, visible = ([samples[row] for row in half] for half in np.array_split(order, 2))
        if visible and (locator := create_locator(visible)):
            for method, points in _estimate_positions(hidden, visible, locator):
                errors_m[method].append(compute_distance_m(points, _get_points(hidden)))
    return {
        method: PositionErrors.from_distances(np.concatenate(parts))
        for method, parts in errors_m.items()
    }


def build_album_locator(
    encoder: EncoderSpec, samples: Sequence[GeotaggedSample]
) -> PhotoLocator | None:
    """Build a locator whose landmarks and index both derive from `samples`.

    Returns None if mean shift finds fewer than `MIN_LOCATIONS` modes.
    """
    points = _get_points(samples)
    modes, _ = KernelDensity(points, np.ones(len(samples)), BANDWIDTH_M).find_modes()
    if len(modes) < MIN_LOCATIONS:
        return None
    places = [
        Place(str(mode_index), f"Location {mode_index}", to_location(mode))
        for mode_index, mode in enumerate(modes)
    ]
    vectors = np.array([sample.photo.vector for sample in samples])
    index = build_index(encoder, vectors, points, [None] * len(samples))
    return PhotoLocator(TrainedPoiLayout("album", places).guide, index)


def _estimate_positions(
    hidden: list[GeotaggedSample], visible: list[GeotaggedSample], locator: PhotoLocator
) -> Iterator[tuple[str, FloatArray]]:
    photos = [sample.photo for sample in hidden]
    anchors = [replace(sample.photo, location=sample.location) for sample in visible]
    located = locator.locate_photos(photos + anchors).photos[: len(hidden)]
    default_points = np.array(
        [Location(*(photo.location or (np.nan, np.nan))).point for photo in located]
    )
    yield "default", default_points

    # Score the baselines only on the photos that the default method locates.
    points, located_mask = _get_points(visible), np.where(np.isnan(default_points), np.nan, 1)
    times_s = np.array([anchor.time_s for anchor in anchors])
    nearest_in_time = [np.abs(times_s - photo.time_s).argmin() for photo in photos]
    yield "nearest in time", points[nearest_in_time] * located_mask
    if photos[0].vector is not None:
        similarities = (
            np.array([photo.vector for photo in photos])
            @ np.array([photo.vector for photo in anchors]).T
        )
        yield "NN", points[similarities.argmax(axis=1)] * located_mask


def _get_points(samples: Sequence[GeotaggedSample]) -> FloatArray:
    return np.array([sample.location.point for sample in samples])


def _read_index_csv(path: Path) -> dict[str, Exif]:
    if not path.is_file():
        return {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {
                row["file"]: Exif(
                    Location(float(row["lat"]), float(row["lon"])),
                    datetime.fromisoformat(row["time"]),
                )
                for row in csv.DictReader(file)
            }
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: rows require file, time (ISO), lat and lon: {error}") from None
