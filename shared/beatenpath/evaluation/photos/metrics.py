"""Accuracy and calibration of photo predictions against ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.evaluation.photos.simulated_albums import LocatorTrial
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.photos.burst_sequence import BurstSequence
from beatenpath.photos.locator import MIN_CONFIDENCE
from beatenpath.photos.settings import LocateSettings

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class PhotoPredictions:
    """Prediction outcomes; every array has shape (photo_count,)."""

    album_indices: IntArray
    at_landmark: BoolArray
    # Whether the most probable landmark equals the ground truth.
    correct: BoolArray
    confidence: FloatArray

    @property
    def is_assigned(self) -> BoolArray:
        return self.confidence >= MIN_CONFIDENCE

    @property
    def overall_accuracy(self) -> float:
        """Forced-choice accuracy on photos taken at a landmark, as in Chen and Grauman (2011)."""
        return float(self.correct[self.at_landmark].mean())

    @property
    def accuracy_by_album(self) -> FloatArray:
        counts = np.bincount(self.album_indices, self.at_landmark)
        return np.bincount(self.album_indices, self.correct)[counts > 0] / counts[counts > 0]

    @property
    def open_set_accuracy(self) -> float:
        """The fraction of all photos assigned the correct landmark or correctly left unknown."""
        return float(np.where(self.is_assigned, self.correct, ~self.at_landmark).mean())

    @property
    def calibration_error(self) -> float:
        """The expected calibration error over `CALIBRATION_BIN_COUNT` confidence bins."""
        bins = np.minimum(
            self.confidence * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1
        ).astype(np.int64)
        return float(np.abs(np.bincount(bins, self.confidence - self.correct)).sum() / len(bins))


def predict_albums(trials: Sequence[LocatorTrial], settings: LocateSettings) -> PhotoPredictions:
    """Locate every album of `trials` with `settings` and compare with the ground truth."""
    albums = [(trial.locator, album) for trial in trials for album in trial.albums]
    parts = []
    for album_index, (locator, album) in enumerate(albums):
        sequence = BurstSequence(album.photos, settings.bandwidth_s)
        predictions, confidence = locator.predict_landmarks(sequence, settings)
        index_by_id = locator.guide.city.landmarks.index_by_id
        truth = np.array(
            [
                index_by_id[landmark_id] if landmark_id else NO_LANDMARK
                for landmark_id in album.labels
            ]
        )[sequence.order]
        at_landmark = truth != NO_LANDMARK
        parts.append(
            (
                np.full(len(truth), album_index),
                at_landmark,
                at_landmark & (predictions == truth),
                confidence,
            )
        )
    return PhotoPredictions(*map(np.concatenate, zip(*parts, strict=True)))
