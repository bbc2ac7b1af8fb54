"""Small simulated cities, trained once per test process."""

from functools import cache

from beatenpath.simulation.cities import generate_city, load_rome
from beatenpath.simulation.people import simulate_visits
from beatenpath.training.pipeline import train


@cache
def train_simulated_rome():
    """Train on 60 real landmarks, with ids such as "pantheon", and five synthetic topics."""
    simulated_city = load_rome()
    return train("rome", simulate_visits(simulated_city, person_count=1500), simulated_city.places)


@cache
def train_synthetic_city(landmarks=12, people=200, seed=0, city_id="town"):
    """Train a synthetic city whose landmark ids are "p0", "p1" and so on."""
    simulated_city = generate_city(landmarks, seed)
    return train(city_id, simulate_visits(simulated_city, people, seed=seed), simulated_city.places)
