"""Embeddings of a city's reference photos, without images, file names, times or user ids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.photos.encoder import EncoderSpec, Vectors

# Allows for the camera's distance from the landmark and for geotag error.
GEOTAG_TOLERANCE_M = 100.0
# Positions are stored only at the precision that landmark matching requires.
ROUNDING_M = 10
# Photos further apart than this are assumed to show different subjects.
DISTINCT_LOCATION_DISTANCE_M = 500.0
BACKGROUND_SAMPLE_SIZE = 200
NO_LABEL = -1


@dataclass(frozen=True)
class PhotoIndex:
    """Reference embeddings keyed by position and landmark id, so retraining preserves them."""

    encoder: EncoderSpec
    vectors: NDArray[np.float16]
    points: NDArray[np.int32]
    # Index into `landmark_ids` per photo, or NO_LABEL if matched by position.
    labels: IntArray
    landmark_ids: tuple[str, ...]
    # Median embedding distance to the nearest photo of another location. Decreases with index size.
    chance_distance: float

    def resolve_landmarks(self, lookup: LandmarkLookup) -> IntArray:
        """Return each photo's landmark index in `lookup`, or NO_LANDMARK; shape (photo_count,).

        A photo without a label, or with an unknown one, is matched by position.
        """
        index_by_id = lookup.landmarks.index_by_id
        landmark_by_label = np.array(
            [
                *(index_by_id.get(landmark_id, NO_LANDMARK) for landmark_id in self.landmark_ids),
                NO_LANDMARK,
            ]
        )
        by_position = match_landmarks(lookup, self.points.astype(np.float64))
        return np.where(
            landmark_by_label[self.labels] == NO_LANDMARK,
            by_position,
            landmark_by_label[self.labels],
        )


def match_landmarks(lookup: LandmarkLookup, points: FloatArray) -> IntArray:
    """Return the landmark index in `lookup`, or NO_LANDMARK, for `points` of shape (n, 3)."""
    return lookup.find_at_points(points, np.full(len(points), GEOTAG_TOLERANCE_M))


def build_index(
    encoder: EncoderSpec, vectors: Vectors, points: FloatArray, labels: list[str | None]
) -> PhotoIndex:
    """Build a deduplicated index that is independent of the input order.

    Args:
        encoder: The encoder that produced `vectors`.
        vectors: Embeddings, shape (photo_count, dimension_count).
        points: ECEF positions in metres, shape (photo_count, 3).
        labels: Each photo's landmark id, or None to match it by position.
    """
    ids = tuple(sorted({label for label in labels if label is not None}))
    index_by_label = {label: label_index for label_index, label in enumerate(ids)}
    label_indices = np.array(
        [NO_LABEL if label is None else index_by_label[label] for label in labels], np.int64
    )
    float16_vectors = vectors.astype(np.float16)
    rounded_points = (np.round(points / ROUNDING_M) * ROUNDING_M).astype(np.int32)
    row_by_key = {
        (float16_vectors[row].tobytes(), rounded_points[row].tobytes(), label_indices[row]): row
        for row in range(len(float16_vectors))
    }
    rows = [row_by_key[key] for key in sorted(row_by_key)]
    background_distance = _compute_background_distance(
        float16_vectors[rows].astype(np.float32), rounded_points[rows].astype(np.float64)
    )
    return PhotoIndex(
        encoder,
        float16_vectors[rows],
        rounded_points[rows],
        label_indices[rows],
        ids,
        background_distance,
    )


def _compute_background_distance(vectors: Vectors, points: FloatArray) -> float:
    sample_rows = np.random.default_rng(0).permutation(len(vectors))[:BACKGROUND_SAMPLE_SIZE]
    max_similarities = [
        similarities[compute_distance_m(points, points[row]) > DISTINCT_LOCATION_DISTANCE_M].max(
            initial=-np.inf
        )
        for row, similarities in zip(sample_rows, vectors[sample_rows] @ vectors.T, strict=True)
    ]
    # Rounded for reproducibility: dot products differ in the last digits between machines.
    return round(1 - float(np.median(max_similarities)), 3)
