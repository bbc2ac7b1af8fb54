"""Hyperparameter search, using the same procedure for every method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from random import Random
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit

from beatenpath.arrays import FloatArray
from beatenpath.evaluation.photos.metrics import PhotoPredictions, predict_albums
from beatenpath.evaluation.photos.simulated_albums import LocatorTrial
from beatenpath.photos.settings import LocateMethod, LocateSettings, TransitionKind

PARAMETER_GRID: dict[str, tuple[Any, ...]] = {
    "sharpness": (3.0, 5.0, 7.0, 10.0, 15.0, 25.0, 50.0, 100.0, 200.0),
    "neighbours": (1, 3, 10, 30),
    "smoothing": (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0),
    "bandwidth_s": (30.0, 60.0, 120.0, 240.0, 480.0, 960.0, 1920.0, 3840.0),
    "stay": (0.01, 0.1, 0.3, 0.6, 0.9, 0.99),
    "patience": (0.1, 0.25, 0.5, 1.0, 2.0, 4.0),
    "margin": (0.0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4),
    "miss": (0.1, 0.2, 0.4, 0.7),
    "elsewhere": (0.1, 0.25, 0.5, 0.7),
}
_MATCHING_PARAMETERS = ("sharpness", "neighbours", "smoothing")
# Base settings and tunable parameter names per method.
SEARCH_SPACES: dict[LocateMethod, tuple[LocateSettings, tuple[str, ...]]] = {
    LocateMethod.NN: (LocateSettings(), ()),
    LocateMethod.IMG_HMM: (
        LocateSettings(paths=TransitionKind.MARKOV),
        (*_MATCHING_PARAMETERS, "stay"),
    ),
    LocateMethod.INT_HMM: (
        LocateSettings(paths=TransitionKind.BY_GAP),
        (*_MATCHING_PARAMETERS, "stay", "patience"),
    ),
    LocateMethod.BURST_ONLY: (LocateSettings(), (*_MATCHING_PARAMETERS[:2], "bandwidth_s")),
    LocateMethod.BURST_HMM: (
        LocateSettings(paths=TransitionKind.MARKOV),
        (*_MATCHING_PARAMETERS, "bandwidth_s", "stay"),
    ),
    # `stay` is fixed so that a geotagged photo constrains a photo taken just after it.
    LocateMethod.DEFAULT: (
        LocateSettings(paths=TransitionKind.BY_GAP, stay=0.95),
        tuple(name for name in PARAMETER_GRID if name != "stay"),
    ),
}
RANDOM_SAMPLE_COUNT = 40
COORDINATE_ASCENT_ROUNDS = 2


def tune_settings(method: LocateMethod, trials: Sequence[LocatorTrial]) -> LocateSettings:
    """Tune `method` on `trials` by random search followed by coordinate ascent.

    The published methods maximise overall accuracy. The default method adds open-set accuracy,
    measured before calibration: posteriors that depend on rescaling generalise poorly to other
    cities.
    """

    @cache
    def compute_objective(settings: LocateSettings) -> float:
        predictions = predict_albums(trials, settings)
        if method is not LocateMethod.DEFAULT:
            return predictions.overall_accuracy
        return predictions.overall_accuracy + predictions.open_set_accuracy

    base_settings, tunable_names = SEARCH_SPACES[method]
    if method is LocateMethod.DEFAULT:
        # Fix the match prior at 1 / landmark_count, so that the tuned values transfer to larger
        # cities.
        landmark_count = min(len(trial.locator.guide.city.landmarks) for trial in trials)
        base_settings = replace(base_settings, prior_of_a_match=round(1 / landmark_count, 3))
    rng = Random(0)
    samples = (
        {name: rng.choice(PARAMETER_GRID[name]) for name in tunable_names}
        for _ in range(RANDOM_SAMPLE_COUNT)
    )
    best = max((replace(base_settings, **values) for values in samples), key=compute_objective)
    for name in tunable_names * COORDINATE_ASCENT_ROUNDS:
        best = max(
            [best, *(replace(best, **{name: value}) for value in PARAMETER_GRID[name])],
            key=compute_objective,
        )
    if method is LocateMethod.DEFAULT:
        background_distance = max(trial.locator.background_distance for trial in trials)
        calibration = fit_platt_scaling(predict_albums(trials, best))
        best = replace(best, calibration=calibration, greatest_chance_distance=background_distance)
    return best


def fit_platt_scaling(uncalibrated: PhotoPredictions) -> tuple[float, float]:
    """Return the slope and intercept of correctness on `uncalibrated` confidence log-odds."""
    log_odds, signs = logit(uncalibrated.confidence), np.where(uncalibrated.correct, 1, -1)

    def compute_log_loss(coefficients: FloatArray) -> float:
        return float(-log_expit(signs * (coefficients[0] * log_odds + coefficients[1])).mean())

    solution = minimize(compute_log_loss, [1.0, 0.0])
    return round(float(solution.x[0]), 3), round(float(solution.x[1]), 3)
