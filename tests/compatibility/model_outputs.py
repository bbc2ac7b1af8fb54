"""Numeric outputs that depend on the meaning of each stored weight."""

from dataclasses import replace

import numpy as np

import beatenpath as bp
from beatenpath.prizes.features import PrizeFeatureExtractor, append_size_interactions
from beatenpath.prizes.history_features import extract_history_features
from beatenpath.traveller import Position
from tests.compatibility.interfaces import MORNING_S

# The keys of `new_weights` and `return_weights` in a model file.
FEATURE_KEYS = [
    "one",
    "popularity",
    "popularity_squared",
    "attraction",
    "visitors_choice",
    "central",
    "topics",
    "co_visits",
    "categories",
    "tags",
    "on_this_trip",
    "lately",
    "came_from",
    "hour",
    "ahead",
    "far_ahead",
    "times_seen",
    "own_habit",
    "passed_on_this_trip",
    "passed_before",
    "distance",
    "next_door",
    "beyond_a_walk",
    "nearer_choices",
    "moves",
    "ways",
    "rare_ways",
    "ways_from_around",
    "ways_to_around",
    "ways_from_trail",
    "continuation",
    "chain",
]
CONTEXT_KEYS = [
    "always",
    "under_way",
    "history_length",
    "trips",
    "stride",
    "mainstream",
    "well_trodden",
    "local",
]
# Two trips, a day apart.
VISITS = [
    bp.Visit(landmark_id, MORNING_S + hour * 3600, MORNING_S + hour * 3600 + 1200)
    for landmark_id, hour in [("p0", 0), ("p3", 1), ("p5", 2), ("p3", 24), ("p1", 25), ("p4", 26)]
]


def compute_prize_features(city):
    """Return the (landmarks, 16) matrix whose columns the stored prize weights multiply."""
    landmarks = city.landmarks
    start = Position(landmarks[2].location, 2)
    history = extract_history_features(landmarks, VISITS[:4], start)
    _, features = PrizeFeatureExtractor(landmarks, city.prizes.counts).extract_features(
        landmarks.points[[2, 6]], history, np.ones(len(landmarks))
    )
    return append_size_interactions(features, 0.5)


def compute_next_probabilities(city):
    """Return (travellers, landmarks) probabilities, with a distinct weight under every key."""
    weights = iter(0.03 * np.sin(np.arange(1, 1 + 2 * len(FEATURE_KEYS) * len(CONTEXT_KEYS)) ** 2))
    first_visit, revisit = (
        {feature: {context: next(weights) for context in CONTEXT_KEYS} for feature in FEATURE_KEYS}
        for _ in range(2)
    )
    behaviour = replace(city.behaviour, new_weights=first_visit, return_weights=revisit)
    guide = bp.Guide(replace(city, behaviour=behaviour))
    travellers = [guide.traveller(VISITS[:count]) for count in (0, 1, 3, 6)]
    return np.array(
        [guide.compute_next_probabilities(traveller, include_seen=True) for traveller in travellers]
    )
