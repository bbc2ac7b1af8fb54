"""Simulated albums: synthetic trips with real images and empirical capture intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import polars as pl

from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.durations import DAY_S
from beatenpath.evaluation.photos.capture_intervals import load_capture_intervals
from beatenpath.evaluation.photos.image_dataset import EmbeddingCache, ImageDataset
from beatenpath.geo import Location, compute_distance_m, offset_coordinates, to_location
from beatenpath.guide import Guide
from beatenpath.photos.album import Photo
from beatenpath.photos.encoder import Vectors
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from beatenpath.reading.records import Place
from beatenpath.simulation.cities import SPACING_M, SimulatedCity
from beatenpath.simulation.people import simulate_visits
from beatenpath.timing.straight_line import estimate_walk_duration_s
from beatenpath.training.pipeline import TrainingSettings, train

TRAINING_PERSON_COUNT = 300
SYNTHETIC_POI_COUNT = 200
# Chen and Grauman (2011) report that under half of tourist photos show a landmark.
LANDMARK_IMAGE_PROBABILITY = 0.45
# Ground-truth radius of a landmark, comparable to the Rome locations of Chen and Grauman (2011).
LANDMARK_RADIUS_M = 400
PACKED_RADIUS_M = round(SPACING_M / 2)
# Long enough that consecutive trips never overlap.
TRIP_INTERVAL_S = 7 * DAY_S


@dataclass(frozen=True)
class LabelledAlbum:
    photos: list[Photo]
    # Ground-truth landmark id per photo, or None.
    labels: list[str | None]


@dataclass(frozen=True)
class LocatorTrial:
    name: str
    locator: PhotoLocator
    albums: list[LabelledAlbum]


class TrainedPoiLayout:
    """A POI layout and a city model trained on simulated trips through it."""

    def __init__(
        self, name: str, places: Sequence[Place], radius_m: int = LANDMARK_RADIUS_M
    ) -> None:
        self._radius_m, self._capture_intervals = radius_m, load_capture_intervals(radius_m)
        self._points = {poi.id: poi.location.point for poi in places}
        self.simulated_city = SimulatedCity(
            name, tuple(places), np.ones(len(places)), ("all",) * len(places)
        )
        settings = TrainingSettings(behaviour=BehaviourSettings(topic_count=1, search=False))
        self.guide = Guide(
            train(
                "photos",
                simulate_visits(self.simulated_city, TRAINING_PERSON_COUNT),
                places,
                settings,
            )
        )

    def build_locator(
        self, dataset: ImageDataset, embeddings: EmbeddingCache, cluttered: bool
    ) -> PhotoLocator:
        """Build a locator that indexes the landmark images of `dataset`.

        If `cluttered`, background images are also indexed under landmarks, as in an index built
        from geotags.
        """
        labelled_paths = [
            (label, path) for label, paths in dataset.landmark_images.items() for path in paths
        ]
        if cluttered:
            labelled_paths += zip(cycle(dataset.landmark_images), dataset.background_images)
        index = build_index(
            embeddings.spec,
            np.array([embeddings.get_embedding(path) for _, path in labelled_paths]),
            np.array([self._points[label] for label, _ in labelled_paths]),
            [label for label, _ in labelled_paths],
        )
        return PhotoLocator(self.guide, index)

    def simulate_albums(
        self, dataset: ImageDataset, embeddings: EmbeddingCache, album_count: int, seed: int
    ) -> list[LabelledAlbum]:
        """Simulate `album_count` two-day albums from `dataset`; half the landmark views are
        crops.
        """
        pools: dict[str | None, list[Vectors]] = {
            label: [
                embeddings.get_embedding(path, cropped)
                for path in paths
                for cropped in (False, True)
            ]
            for label, paths in dataset.landmark_images.items()
        }
        pools[None] = [embeddings.get_embedding(path) for path in dataset.background_images]
        rng = np.random.default_rng(seed)
        visits = simulate_visits(self.simulated_city, album_count, seed=seed).rows
        return [
            self._simulate_album(person_visits, pools, rng)
            for person_visits in visits.partition_by("person")
        ]

    def _simulate_album(
        self,
        person_visits: pl.DataFrame,
        pools: dict[str | None, list[Vectors]],
        rng: np.random.Generator,
    ) -> LabelledAlbum:
        """Simulate one album. A photo's name is the depicted POI id, or empty for background."""
        embedding_cycles = {
            label: cycle(rng.permutation(np.array(pool))) for label, pool in pools.items()
        }
        album = LabelledAlbum([], [])
        for trip_index, trip in enumerate(person_visits.partition_by("trip")):
            stops = trip["place"].to_list()
            points = np.array([self._points[stop] for stop in stops])
            walks_s = estimate_walk_duration_s(
                np.maximum(compute_distance_m(points[1:], points[:-1]) - 2 * self._radius_m, 0)
            )
            for poi_id, offset_s in self._capture_intervals.sample_captures(stops, walks_s, rng):
                depicted_id = poi_id if rng.random() < LANDMARK_IMAGE_PROBABILITY else None
                time_s = trip_index * TRIP_INTERVAL_S + offset_s
                album.photos.append(
                    Photo(depicted_id or "", next(embedding_cycles[depicted_id]), time_s)
                )
                album.labels.append(poi_id)
        return album


def compact_layout(places: Sequence[Place]) -> list[Place]:
    """Scale `places` about their centroid to a median nearest-neighbour `SPACING_M`."""
    points = np.array([poi.location.point for poi in places])
    spacing_m = np.median(np.sort(compute_distance_m(points[:, np.newaxis], points))[:, 1])
    points = points.mean(axis=0) + (points - points.mean(axis=0)) * SPACING_M / spacing_m
    return [
        replace(poi, location=to_location(point)) for poi, point in zip(places, points, strict=True)
    ]


def add_synthetic_pois(places: Sequence[Place]) -> list[Place]:
    """Return `places` plus `SYNTHETIC_POI_COUNT` random POIs, for a realistic city size."""
    centre = to_location(np.mean([poi.location.point for poi in places], axis=0))
    half_side_m = SPACING_M * np.sqrt(SYNTHETIC_POI_COUNT) / 2
    offsets_m = np.random.default_rng(0).uniform(
        -half_side_m, half_side_m, (2, SYNTHETIC_POI_COUNT)
    )
    coordinates = np.transpose(offset_coordinates(*centre, *offsets_m)).tolist()
    synthetic_pois = (
        Place(f"invented-{poi_index}", f"Invented {poi_index}", Location(*coordinate))
        for poi_index, coordinate in enumerate(coordinates)
    )
    return [*places, *synthetic_pois]


def build_trials(
    layouts: Sequence[TrainedPoiLayout],
    index_images: ImageDataset,
    query_images: ImageDataset,
    embeddings: EmbeddingCache,
    album_count: int,
    seed: int,
) -> list[LocatorTrial]:
    """Build a clean-index and a cluttered-index trial for each of `layouts`.

    Each indexes `index_images` and has `album_count` albums drawn from `query_images`. Avoid `seed`
    0, which generates the training trips.
    """
    trials: list[LocatorTrial] = []
    for layout in layouts:
        for cluttered in (False, True):
            trials.append(
                LocatorTrial(
                    f"{layout.simulated_city.name}, {'cluttered' if cluttered else 'clean'} index",
                    layout.build_locator(index_images, embeddings, cluttered),
                    layout.simulate_albums(
                        query_images, embeddings, album_count, seed + len(trials)
                    ),
                )
            )
    return trials
