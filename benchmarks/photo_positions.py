"""Evaluate position estimation on real trips with half of the GPS withheld and no images."""

from pathlib import Path

import numpy as np

from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.evaluation.photos.real_albums import (
    GeotaggedSample,
    PositionErrors,
    evaluate_partial_gps,
)
from beatenpath.geo import to_location
from beatenpath.guide import Guide
from beatenpath.photos.album import Photo
from beatenpath.photos.encoder import EncoderKind, EncoderSpec
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from beatenpath.training.pipeline import TrainingSettings, train
from benchmarks.cities import read_city
from benchmarks.photographers import CITIES, read_city_trips
from benchmarks.timing import parse_data_directory


def make_imageless_locator(data_directory: Path, city: str) -> PhotoLocator:
    """Return a locator for `city` with a placeholder index that is never queried."""
    settings = TrainingSettings(behaviour=BehaviourSettings(topic_count=1, search=False))
    guide = Guide(train(city, *read_city(data_directory / city), settings))
    spec, vectors = EncoderSpec(EncoderKind.DINOV2, "none"), np.ones((1, 1), np.float32)
    return PhotoLocator(guide, build_index(spec, vectors, guide.city.landmarks.points[:1], [None]))


def compute_position_errors(data_directory: Path, city: str) -> dict[str, PositionErrors]:
    albums = [
        [
            GeotaggedSample(Photo("", None, time_s), to_location(point))
            for time_s, point in zip(trip.times_s, trip.points, strict=True)
        ]
        for trip in read_city_trips(data_directory, city)
    ]
    locator = make_imageless_locator(data_directory, city)
    return evaluate_partial_gps(albums, lambda visible_photos: locator)


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    for city in CITIES:
        for method, errors in compute_position_errors(data_directory, city).items():
            print(
                f"{city}, {method}: {errors.share:.0%} coverage, "
                f"median {errors.median_m:.0f} m, mean {errors.mean_m:.0f} m"
            )


if __name__ == "__main__":
    main()
