"""Benchmark locating 500 simulated embeddings against an index of 60,000 references."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.guide import Guide
from beatenpath.photos.album import Photo
from beatenpath.photos.dinov2 import load_dinov2
from beatenpath.photos.encoder import DEFAULT_MODEL, EncoderKind, EncoderSpec, normalise_vectors
from beatenpath.photos.image_decoding import decode_image
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from beatenpath.photos.settings import SETTINGS, LocateMethod
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.training.pipeline import TrainingSettings, train
from benchmarks.timing import measure_time, parse_data_directory, report_result

PHOTO_COUNT, REFERENCE_COUNT, LANDMARK_COUNT, DIMENSIONS = 500, 60_000, 400, 384
TARGET_S = 0.5
REPEATS = 5


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    town, random = generate_city(LANDMARK_COUNT), np.random.default_rng(0)
    settings = TrainingSettings(behaviour=BehaviourSettings(topic_count=5, search=False))
    guide = Guide(train("town", simulate_visits(town, 3000), town.places, settings))
    landmarks = guide.city.landmarks
    centroids = random.normal(size=(len(landmarks), DIMENSIONS))

    def sample_embeddings(landmark_indices):
        return normalise_vectors(
            centroids[landmark_indices]
            + 0.5 * random.normal(size=(len(landmark_indices), DIMENSIONS))
        )

    landmark_indices = random.integers(len(landmarks), size=REFERENCE_COUNT)
    references, spec = (
        sample_embeddings(landmark_indices),
        EncoderSpec(EncoderKind.DINOV2, "simulated"),
    )
    index = build_index(
        spec, references, landmarks.points[landmark_indices], [None] * REFERENCE_COUNT
    )
    locator = PhotoLocator(guide, index)

    # Worst case: few bursts, widely varying intervals, and uniformly sampled landmarks.
    queries = sample_embeddings(random.integers(len(landmarks), size=PHOTO_COUNT))
    times_s = np.cumsum(random.lognormal(np.log(1200), 1.5, PHOTO_COUNT))
    photos = [Photo("", vector, time_s) for vector, time_s in zip(queries, times_s, strict=True)]
    locator.locate_photos(photos)
    _, elapsed_s = measure_time(lambda: locator.locate_photos(photos), REPEATS)

    neighbour_count = SETTINGS[spec.kind][LocateMethod.DEFAULT].neighbours
    baseline = NearestNeighbors(n_neighbors=neighbour_count, algorithm="brute").fit(references)
    _, baseline_s = measure_time(lambda: baseline.kneighbors(queries), REPEATS)
    report_result(
        f"{PHOTO_COUNT} photos against {REFERENCE_COUNT:,} references",
        f"{elapsed_s:.2f} s; scikit-learn takes {baseline_s / elapsed_s:.1f} times that for the "
        "search alone",
        f"under {TARGET_S} s",
        elapsed_s < TARGET_S,
    )

    encoder, paths = (
        load_dinov2(DEFAULT_MODEL),
        sorted(data_directory.glob("images/albums/*/0?.jpg")),
    )
    if paths:
        _, total_s = measure_time(lambda: [encoder.encode(decode_image(path)) for path in paths])
        print(
            f"Decoding and encoding a thumbnail on one core: {1000 * total_s / len(paths):.0f} ms"
        )


if __name__ == "__main__":
    main()
