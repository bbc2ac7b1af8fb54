"""Builders for synthetic landmarks, visit logs and travellers."""

import numpy as np

from beatenpath.behaviour.fitting import fit_behaviour
from beatenpath.behaviour.predictor import Predictor
from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.geo import Location
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.traveller import Position, Preferences, Traveller, Visit

START_TIME_S = 1_700_000_000
DAY_S = 86_400


def create_collinear_landmarks(count, **columns):
    """Create `count` landmarks with ids "0", "1", ..., 220 m apart from south to north."""
    return Landmarks(
        tuple(
            Landmark(
                str(index),
                f"Sight {index}",
                Location(45 + index * 0.002, 9),
                **{name: values[index] for name, values in columns.items()},
            )
            for index in range(count)
        )
    )


def create_visit_log(histories, timed=True, days_apart=1):
    """Build a log from `histories`, nested as person, trip, landmark index."""
    trips = [
        (person_index, day, trip)
        for person_index, history in enumerate(histories)
        for day, trip in enumerate(history)
    ]
    rows = [
        (person_index, trip_index, landmark, START_TIME_S + day * days_apart * DAY_S + step * 60)
        for trip_index, (person_index, day, trip) in enumerate(trips)
        for step, landmark in enumerate(trip)
    ]
    person, trip, landmark, time_s = np.array(rows, np.int64).T.copy()
    return VisitLog(person, trip, landmark, time_s, time_s, np.full(len(rows), timed))


def fit_predictor(landmarks, log, **settings):
    return Predictor(landmarks, fit_behaviour(landmarks, log, BehaviourSettings(**settings)))


def create_traveller(predictor, path=(), **preferences):
    visits = tuple(
        Visit(predictor.landmarks[index].id, START_TIME_S + step * 60, START_TIME_S + step * 60)
        for step, index in enumerate(path)
    )
    stated_preferences = Preferences(**preferences)
    return Traveller(
        visits, stated_preferences, predictor.infer_interests(visits, stated_preferences)
    )


def get_position(predictor, index):
    return Position(predictor.landmarks[index].location, index)


def predict_after_path(predictor, path, **preferences):
    """Return the default model's probabilities at the last landmark of `path`."""
    user = create_traveller(predictor, path, **preferences)
    return predictor.get_model().compute_next_probabilities(user, get_position(predictor, path[-1]))
