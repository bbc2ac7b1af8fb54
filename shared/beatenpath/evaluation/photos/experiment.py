"""The method comparison and bandwidth sweep of Chen and Grauman (2011)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from beatenpath.errors import InputError
from beatenpath.evaluation.photos.image_dataset import EmbeddingCache, ImageDataset
from beatenpath.evaluation.photos.metrics import PhotoPredictions, predict_albums
from beatenpath.evaluation.photos.real_albums import (
    PositionErrors,
    build_album_locator,
    evaluate_partial_gps,
    read_albums,
    withhold_gps,
)
from beatenpath.evaluation.photos.simulated_albums import (
    PACKED_RADIUS_M,
    LocatorTrial,
    TrainedPoiLayout,
    add_synthetic_pois,
    build_trials,
    compact_layout,
)
from beatenpath.evaluation.photos.tuning import tune_settings
from beatenpath.evaluation.statistics import Estimate, estimate_mean
from beatenpath.photos.settings import SETTINGS, LocateMethod, LocateSettings
from beatenpath.reading.records import Place

BANDWIDTHS_S = (0, 15, 30, 60, 120, 240, 480, 960, 1920, 3840, 7680)
# Album counts per trial; a trial is one layout with one index.
TEST_ALBUM_COUNT, TUNING_ALBUM_COUNT = 100, 25
TEST_SEED, TUNING_SEEDS = 1000, (100, 200)


@dataclass(frozen=True)
class AccuracyResult:
    per_sequence: float
    overall: float
    # Paired difference in overall accuracy: Burst-HMM minus this method.
    lead_of_burst_hmm: Estimate
    by_trial: dict[str, float]


@dataclass(frozen=True)
class AbstentionResult:
    """Photo counts and calibration error of the default method, which may abstain."""

    at_landmark: int
    named_rightly: int
    named_wrongly: int
    elsewhere: int
    rightly_unknown: int
    calibration_error: float


@dataclass(frozen=True)
class MethodComparison:
    sequences: int
    # Empty if no photo was taken at a landmark.
    accuracy: dict[LocateMethod, AccuracyResult]
    # Burst-HMM's overall accuracy at each bandwidth in seconds.
    sweep: dict[int, float]
    abstention: AbstentionResult


@dataclass(frozen=True)
class ExperimentResult:
    encoder: str
    settings: dict[LocateMethod, LocateSettings]
    share_showing_no_landmark: float
    simulated: MethodComparison
    # Results for the packed layout's albums, keyed by the city's landmark count.
    by_city_size: dict[int, AbstentionResult]
    albums: dict[str, MethodComparison]
    half_hidden: dict[str, dict[str, PositionErrors]]


def run_experiment(
    places: Sequence[Place],
    dataset: ImageDataset,
    embeddings: EmbeddingCache,
    albums_directory: Path | None = None,
    retune: bool = False,
    on_progress: Callable[[str], object] = lambda message: None,
) -> ExperimentResult:
    """Compare all methods on simulated albums, and on those in `albums_directory` if given.

    One half of `dataset` provides the index and, if `retune` is set, the tuning data; the other
    half provides the simulated queries. `on_progress` receives status messages. Raises `InputError`
    for fewer than 3 `places`.
    """
    if len(places) < 3:
        raise InputError(f"--places must contain at least 3 places, got {len(places)}.")
    layouts = (
        TrainedPoiLayout("spread", places),
        TrainedPoiLayout("packed", compact_layout(places), PACKED_RADIUS_M),
    )
    index_images, query_images = dataset.split_in_half()
    settings = SETTINGS[embeddings.spec.kind]
    if retune:
        on_progress("Tuning settings")
        first_half, second_half = index_images.split_in_half()
        tuning_trials = build_trials(
            layouts, first_half, second_half, embeddings, TUNING_ALBUM_COUNT, TUNING_SEEDS[0]
        )
        tuning_trials += build_trials(
            layouts, second_half, first_half, embeddings, TUNING_ALBUM_COUNT, TUNING_SEEDS[1]
        )
        settings = {method: tune_settings(method, tuning_trials) for method in LocateMethod}

    test_trials = build_trials(
        layouts, index_images, query_images, embeddings, TEST_ALBUM_COUNT, TEST_SEED
    )
    on_progress("Locating photos of simulated albums")
    simulated = compare_methods(test_trials, settings)
    is_background = [
        not photo.name
        for test_trial in test_trials
        for album in test_trial.albums
        for photo in album.photos
    ]

    large_layout = TrainedPoiLayout("large", add_synthetic_pois(compact_layout(places)))
    by_size = {}
    simulated_albums = layouts[1].simulate_albums(
        query_images, embeddings, TEST_ALBUM_COUNT, TEST_SEED
    )
    for layout in (layouts[1], large_layout):
        trial = LocatorTrial(
            "", layout.build_locator(index_images, embeddings, cluttered=False), simulated_albums
        )
        by_size[len(layout.simulated_city.places)] = _count_abstentions(
            predict_albums([trial], settings[LocateMethod.DEFAULT])
        )

    tables, errors = {}, {}
    if albums_directory:
        samples_by_album = read_albums(albums_directory, embeddings)
        locator = layouts[0].build_locator(dataset, embeddings, cluttered=False)
        on_progress("Locating photos of real albums")
        for name, samples in samples_by_album.items():
            album = withhold_gps(samples, locator.guide.city.landmarks)
            tables[name] = compare_methods([LocatorTrial(name, locator, [album])], settings)
            errors[name] = evaluate_partial_gps(
                [samples], partial(build_album_locator, embeddings.spec)
            )
    background_fraction = float(np.mean(is_background))
    return ExperimentResult(
        embeddings.spec.version, settings, background_fraction, simulated, by_size, tables, errors
    )


def compare_methods(
    test_trials: Sequence[LocatorTrial], settings: dict[LocateMethod, LocateSettings]
) -> MethodComparison:
    """Evaluate each method's `settings` on `test_trials`, and sweep Burst-HMM's bandwidth."""
    predictions = {method: predict_albums(test_trials, settings[method]) for method in LocateMethod}
    album_count = sum(len(trial.albums) for trial in test_trials)
    abstention = _count_abstentions(predictions[LocateMethod.DEFAULT])
    if not abstention.at_landmark:
        return MethodComparison(album_count, {}, {}, abstention)
    burst_hmm_settings = settings[LocateMethod.BURST_HMM]
    sweep = {
        bandwidth_s: predict_albums(
            test_trials, replace(burst_hmm_settings, bandwidth_s=bandwidth_s)
        ).overall_accuracy
        for bandwidth_s in BANDWIDTHS_S
    }
    accuracy = {
        method: _compute_accuracy(
            predictions[method], predictions[LocateMethod.BURST_HMM], test_trials
        )
        for method in LocateMethod
    }
    return MethodComparison(album_count, accuracy, sweep, abstention)


def _compute_accuracy(
    predictions: PhotoPredictions, burst_hmm: PhotoPredictions, test_trials: Sequence[LocatorTrial]
) -> AccuracyResult:
    scored = predictions.at_landmark
    names = np.array([test_trial.name for test_trial in test_trials for _ in test_trial.albums])[
        predictions.album_indices
    ]
    return AccuracyResult(
        float(predictions.accuracy_by_album.mean()),
        predictions.overall_accuracy,
        estimate_mean(
            (1.0 * burst_hmm.correct - predictions.correct)[scored],
            predictions.album_indices[scored],
        ),
        {
            trial.name: float(predictions.correct[scored & (names == trial.name)].mean())
            for trial in test_trials
        },
    )


def _count_abstentions(predictions: PhotoPredictions) -> AbstentionResult:
    at_landmark, is_assigned = predictions.at_landmark, predictions.is_assigned
    return AbstentionResult(
        at_landmark=int(at_landmark.sum()),
        named_rightly=int((is_assigned & predictions.correct).sum()),
        named_wrongly=int((at_landmark & is_assigned & ~predictions.correct).sum()),
        elsewhere=int((~at_landmark).sum()),
        rightly_unknown=int((~at_landmark & ~is_assigned).sum()),
        calibration_error=predictions.calibration_error,
    )
