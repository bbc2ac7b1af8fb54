"""Builds a city's photo index from a directory of reference photos."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.errors import InputError
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmark
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.landmarks.text_normalisation import split_words
from beatenpath.photos.album import SkippedPhoto
from beatenpath.photos.dinov2 import load_dinov2
from beatenpath.photos.encoder import DEFAULT_MODEL, Encoder, EncoderKind, Vectors
from beatenpath.photos.handcrafted_encoder import HandcraftedEncoder
from beatenpath.photos.image_decoding import RgbImage, UnusableImageError, decode_image
from beatenpath.photos.image_directory import (
    ProgressCallback,
    ignore_progress,
    list_images,
    map_images,
    read_image_metadata,
)
from beatenpath.photos.index import PhotoIndex, build_index, match_landmarks

# Image count that yields enough descriptors for a few hundred visual words.
VOCABULARY_SAMPLE_SIZE = 300
# A directory name is ignored if the GPS position is further than this from its landmark.
MAX_LABEL_DISTANCE_M = 1000.0


@dataclass(frozen=True)
class ReferenceLocation:
    point: FloatArray
    label: str | None


@dataclass(frozen=True)
class IndexingResult:
    index: PhotoIndex
    skipped: list[SkippedPhoto]


class ReferenceResolver:
    """Locates a reference photo by the name of a parent directory, else by its GPS position."""

    def __init__(self, lookup: LandmarkLookup) -> None:
        self._lookup, landmarks = lookup, lookup.landmarks
        names = [
            (tuple(split_words(landmark.name)), index) for index, landmark in enumerate(landmarks)
        ]
        ids = [
            (tuple(split_words(landmark_id)), index)
            for landmark_id, index in landmarks.index_by_id.items()
        ]
        landmark_counts = Counter(words for words, _ in {*names, *ids})
        self._index_by_words = {
            words: index for words, index in names + ids if words and landmark_counts[words] == 1
        }

    def resolve_location(self, name: str, path: Path) -> ReferenceLocation:
        """Return the position and label of the image at `path`, whose relative path is `name`.

        Raises `UnusableImageError` if neither a directory name nor GPS identifies a landmark.
        """
        parent_names = reversed(Path(name).parent.parts)
        landmark = next(filter(None, map(self._find_landmark_by_name, parent_names)), None)
        gps_location = read_image_metadata(path).location
        if landmark and not (
            gps_location
            and compute_distance_m(gps_location.point, landmark.location.point)
            > MAX_LABEL_DISTANCE_M
        ):
            return ReferenceLocation(landmark.location.point, landmark.id)
        if gps_location is None:
            raise UnusableImageError("no GPS position, and no directory name matches a landmark")
        if match_landmarks(self._lookup, gps_location.point[np.newaxis])[0] == NO_LANDMARK:
            raise UnusableImageError("GPS position matches no landmark")
        return ReferenceLocation(gps_location.point, None)

    def _find_landmark_by_name(self, text: str) -> Landmark | None:
        landmarks = self._lookup.landmarks
        index = landmarks.index_by_id.get(text, self._index_by_words.get(tuple(split_words(text))))
        return None if index is None else landmarks[index]


def index_directory(
    directory: Path,
    lookup: LandmarkLookup,
    kind: EncoderKind = EncoderKind.DINOV2,
    model: str = DEFAULT_MODEL,
    on_progress: ProgressCallback = ignore_progress,
) -> IndexingResult:
    """Encode the reference photos under `directory` and build their index.

    Args:
        directory: Images with GPS, or in subdirectories named by landmark id or name.
        lookup: The city's landmarks.
        kind: The encoder type.
        model: The DINOv2 Hugging Face id or directory.
        on_progress: Called with the completed and total image counts.

    Raises:
        InputError: If no image is usable.
        EncoderError: If `model` cannot be loaded.
    """
    image_paths, resolver = list_images(directory), ReferenceResolver(lookup)
    skipped: list[SkippedPhoto] = []
    references = dict(
        map_images(
            image_paths, lambda name, path: (name, resolver.resolve_location(name, path)), skipped
        )
    )
    located_paths = {name: image_paths[name] for name in references}
    if not located_paths:
        raise _make_no_usable_images_error(directory, skipped)
    encoder = create_encoder(kind, model, located_paths)

    def encode_reference(name: str, path: Path) -> tuple[Vectors, ReferenceLocation]:
        return encoder.encode(decode_image(path)), references[name]

    encoded = list(map_images(located_paths, encode_reference, skipped, on_progress))
    if not encoded:
        raise _make_no_usable_images_error(directory, skipped)
    vectors = np.array([vector for vector, _ in encoded])
    points = np.array([reference.point for _, reference in encoded])
    labels = [reference.label for _, reference in encoded]
    return IndexingResult(build_index(encoder.spec, vectors, points, labels), skipped)


def create_encoder(kind: EncoderKind, model: str, image_paths: dict[str, Path]) -> Encoder:
    """Load DINOv2 from `model`, or fit the handcrafted encoder, depending on `kind`.

    The vocabulary is fitted on an evenly spaced sample of `image_paths`. Raises `InputError` if no
    sampled image can be decoded.
    """
    if kind is EncoderKind.DINOV2:
        return load_dinov2(model)

    def decode_sample(name: str, path: Path) -> RgbImage:
        return decode_image(path)

    sample = dict(list(image_paths.items())[:: -(-len(image_paths) // VOCABULARY_SAMPLE_SIZE)])
    skipped: list[SkippedPhoto] = []
    images = list(map_images(sample, decode_sample, skipped))
    if not images:
        raise _make_no_usable_images_error(Path(skipped[0].name), skipped)
    return HandcraftedEncoder.fit(images)


def _make_no_usable_images_error(directory: Path, skipped: list[SkippedPhoto]) -> InputError:
    reason_counts = Counter(photo.reason for photo in skipped).most_common()
    summary = "; ".join(f"{reason} ({count:,})" for reason, count in reason_counts)
    return InputError(f"{directory}: no image can be indexed: {summary}.")
