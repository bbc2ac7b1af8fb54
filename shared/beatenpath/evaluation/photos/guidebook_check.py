"""Compares guidebook-style itineraries with random walks, as in Chen and Grauman (2011)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beatenpath.errors import InputError
from beatenpath.guide import Guide
from beatenpath.landmarks.nearest_neighbours import find_nearest_landmarks
from beatenpath.routes.request import Ranking, RouteRequest
from beatenpath.simulation.cities import load_rome
from beatenpath.traveller import Traveller

# Typical day routes in Rome. They are model-written and copy no guidebook.
ITINERARIES = {
    "Ancient Rome": "colosseum arch-of-constantine palatine roman-forum capitoline-museums "
    "vittoriano",
    "Fountains": "campo-de-fiori piazza-navona pantheon trevi-fountain spanish-steps",
    "Vatican": "vatican-museums st-peters st-peters-square castel-sant-angelo piazza-navona",
    "Borghese": "galleria-borghese villa-borghese pincio piazza-del-popolo spanish-steps",
    "Basilicas": "santa-maria-maggiore san-pietro-in-vincoli colosseum san-clemente lateran",
    "Trastevere": "circus-maximus mouth-of-truth tiber-island santa-maria-in-trastevere janiculum",
    "Rome in a day": "colosseum roman-forum vittoriano trevi-fountain pantheon piazza-navona "
    "castel-sant-angelo st-peters",
}
# A POI with no landmark within this distance is omitted from its itinerary.
MAX_MATCH_DISTANCE_M = 150.0
MIN_STOPS = 3
# The number of Rome locations in Chen and Grauman (2011).
TOP_LANDMARK_COUNT = 26
DEFAULT_WALK_COUNT = 200


@dataclass(frozen=True)
class ItineraryResult:
    """An itinerary's scores, as per-step geometric mean probabilities independent of length."""

    stops: list[str]
    probability: float
    # Per kind of random walk: its probability, and the fraction of walks scoring below the
    # itinerary.
    walks: dict[str, tuple[float, float]]


def check_guidebook(
    guide: Guide, walk_count: int = DEFAULT_WALK_COUNT
) -> dict[str, ItineraryResult]:
    """Score each of `ITINERARIES` against `walk_count` random walks of each kind.

    Each POI maps to the most visited nearby landmark of `guide`, so any model of Rome works. Raises
    `InputError` if no itinerary matches `MIN_STOPS` landmarks.
    """
    landmarks, rng = guide.city.landmarks, np.random.default_rng(0)
    poi_locations = {poi.id: poi.location for poi in load_rome().places}
    landmark_ids = [landmark.id for landmark in landmarks]
    indices, results = np.arange(len(landmarks)), {}
    for name, itinerary in ITINERARIES.items():
        nearby_indices = [
            find_nearest_landmarks(
                landmarks, indices, poi_locations[poi_id], len(indices), MAX_MATCH_DISTANCE_M
            )[0]
            for poi_id in itinerary.split()
        ]
        stops = list(
            dict.fromkeys(landmarks[matches.min()].id for matches in nearby_indices if len(matches))
        )
        if len(stops) < MIN_STOPS:
            continue
        itinerary_score, baselines = _compute_mean_log_probability(guide, stops), {}
        for kind, pool in (
            ("any landmarks", landmark_ids),
            ("tourist spots", landmark_ids[:TOP_LANDMARK_COUNT]),
            ("its stops shuffled", stops),
        ):
            random_walks = (
                rng.choice(pool, len(stops), replace=False).tolist() for _ in range(walk_count)
            )
            scores = np.array([_compute_mean_log_probability(guide, walk) for walk in random_walks])
            baselines[kind] = float(np.exp(scores.mean())), float((itinerary_score > scores).mean())
        results[name] = ItineraryResult(
            [landmarks[landmarks.index_by_id[landmark_id]].name for landmark_id in stops],
            float(np.exp(itinerary_score)),
            baselines,
        )
    if not results:
        raise InputError(f"The guidebook check requires a model of Rome, got {guide.city.id}.")
    return results


def _compute_mean_log_probability(guide: Guide, stops: Sequence[str]) -> float:
    request = RouteRequest(start=stops[0], ranking=Ranking.LIKELIHOOD)
    return guide.score_route(Traveller(), request, stops[1:]).route.log_probability / (
        len(stops) - 1
    )
