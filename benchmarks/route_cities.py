"""Cities and start landmarks shared by the route benchmarks."""

from pathlib import Path

import numpy as np

from beatenpath.guide import Guide
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.training.pipeline import train
from benchmarks.cities import read_city


def make_rome_guide(data_directory: Path) -> Guide:
    return Guide(train("rome", *read_city(data_directory / "rome")))


def make_simulated_guide(landmark_count: int = 1500) -> Guide:
    town = generate_city(landmark_count)
    return Guide(train("town", simulate_visits(town, person_count=10_000), town.places))


def sample_starts(guide: Guide, count: int, seed: int = 0) -> list[str]:
    """Sample `count` distinct landmark ids with probability proportional to visitor count."""
    landmarks = guide.city.landmarks
    probabilities = landmarks.visitors / landmarks.visitors.sum()
    indices = np.random.default_rng(seed).choice(
        len(landmarks), count, replace=False, p=probabilities
    )
    return [landmarks[index].id for index in indices]
