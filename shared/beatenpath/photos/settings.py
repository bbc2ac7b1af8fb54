"""Locator parameters for the five methods of Chen and Grauman (2011) and the default."""

from dataclasses import dataclass
from enum import StrEnum

from beatenpath.photos.encoder import EncoderKind


class LocateMethod(StrEnum):
    NN = "NN"
    IMG_HMM = "Img-HMM"
    INT_HMM = "Int-HMM"
    BURST_ONLY = "Burst Only"
    BURST_HMM = "Burst-HMM"
    # Burst-HMM with Int-HMM's transitions and a background (no landmark) state.
    DEFAULT = "default"


class TransitionKind(StrEnum):
    """The transition model between consecutive bursts."""

    NONE = "none"
    MARKOV = "markov"
    BY_GAP = "by-gap"


@dataclass(frozen=True, slots=True)
class LocateSettings:
    # Mean-shift bandwidth on capture times. At 0, each photo is a separate burst.
    bandwidth_s: float = 0.0
    # K, gamma and lambda in Chen and Grauman (2011).
    neighbours: int = 1
    sharpness: float = 10.0
    smoothing: float = 0.01
    paths: TransitionKind = TransitionKind.NONE
    # Self-transition probability; with `BY_GAP`, its value at a time gap of 0.
    stay: float = 0.5
    # With `BY_GAP`, the half-life of `stay`, in multiples of the landmark's typical visit duration.
    patience: float = 1.0
    # Probability that a transition enters the background state.
    elsewhere: float = 0.0
    # Minimum prior of a matched landmark. Without it, the small priors of a large city would
    # outweigh even a close match.
    prior_of_a_match: float = 0.0
    # The no-match distance is the index's background distance minus this margin. None disables the
    # no-match hypothesis.
    margin: float | None = None
    # Upper bound on the background distance, which an index with few images or landmarks
    # overestimates.
    greatest_chance_distance: float = 2.0
    # Probability that a burst at a landmark matches no reference photo.
    miss: float = 0.3
    # Platt scaling slope and intercept, from posterior log-odds to confidence log-odds.
    calibration: tuple[float, float] = (1.0, 0.0)


# Tuned on simulated albums by `beatenpath evaluate photos --tune`. See docs/photos.md.
SETTINGS: dict[EncoderKind, dict[LocateMethod, LocateSettings]] = {
    EncoderKind.DINOV2: {
        LocateMethod.NN: LocateSettings(),
        LocateMethod.IMG_HMM: LocateSettings(
            neighbours=30, sharpness=10, smoothing=0.1, paths=TransitionKind.MARKOV, stay=0.9
        ),
        LocateMethod.INT_HMM: LocateSettings(
            neighbours=30,
            sharpness=10,
            smoothing=0.3,
            paths=TransitionKind.BY_GAP,
            stay=0.6,
            patience=2,
        ),
        LocateMethod.BURST_ONLY: LocateSettings(
            bandwidth_s=960, neighbours=3, sharpness=5, smoothing=0.01
        ),
        LocateMethod.BURST_HMM: LocateSettings(
            bandwidth_s=480,
            neighbours=30,
            sharpness=10,
            smoothing=0.03,
            paths=TransitionKind.MARKOV,
            stay=0.6,
        ),
        LocateMethod.DEFAULT: LocateSettings(
            bandwidth_s=240,
            neighbours=30,
            sharpness=10,
            smoothing=0.001,
            paths=TransitionKind.BY_GAP,
            stay=0.95,
            patience=0.25,
            elsewhere=0.7,
            prior_of_a_match=0.143,
            margin=0.1,
            greatest_chance_distance=0.716,
            miss=0.7,
            calibration=(1.058, -0.162),
        ),
    },
    EncoderKind.CLASSIC: {
        LocateMethod.NN: LocateSettings(),
        LocateMethod.IMG_HMM: LocateSettings(
            neighbours=10, sharpness=25, smoothing=0.1, paths=TransitionKind.MARKOV, stay=0.6
        ),
        LocateMethod.INT_HMM: LocateSettings(
            neighbours=10,
            sharpness=50,
            smoothing=0.03,
            paths=TransitionKind.BY_GAP,
            stay=0.6,
            patience=2,
        ),
        LocateMethod.BURST_ONLY: LocateSettings(
            bandwidth_s=960, neighbours=1, sharpness=5, smoothing=0.01
        ),
        LocateMethod.BURST_HMM: LocateSettings(
            bandwidth_s=960,
            neighbours=1,
            sharpness=3,
            smoothing=0.3,
            paths=TransitionKind.MARKOV,
            stay=0.1,
        ),
        LocateMethod.DEFAULT: LocateSettings(
            bandwidth_s=240,
            neighbours=10,
            sharpness=50,
            smoothing=0.03,
            paths=TransitionKind.BY_GAP,
            stay=0.95,
            patience=0.5,
            elsewhere=0.25,
            prior_of_a_match=0.143,
            margin=0.05,
            greatest_chance_distance=0.249,
            miss=0.2,
            calibration=(0.507, -0.535),
        ),
    },
}
