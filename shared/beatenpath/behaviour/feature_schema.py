"""The default model's landmark features and context features."""

from enum import IntEnum
from typing import NamedTuple, Self

from beatenpath.arrays import BoolArray, Float32Array, FloatArray


class StoredIndex(IntEnum):
    """An array index, numbered in definition order and defined by its `storage_key`.

    Stored cities key their weights by `storage_key`, so a key must never change.
    """

    storage_key: str

    def __new__(cls, storage_key: str) -> Self:
        index = len(cls.__members__)
        member = int.__new__(cls, index)
        member._value_, member.storage_key = index, storage_key
        return member


class Feature(StoredIndex):
    """Row indices of the feature matrix. Many features are log(observed / expected).

    Pseudo-counts in numerator and denominator make those 0 without data, so that the model falls
    back on popularity and distance.
    """

    # Independent of the traveller.
    INTERCEPT = "one"
    POPULARITY = "popularity"
    POPULARITY_SQUARED = "popularity_squared"
    ATTRACTION = "attraction"
    NON_LOCAL_SHARE = "visitors_choice"
    CENTRALITY = "central"
    # Traveller affinity.
    TOPICS = "topics"
    CO_VISITS = "co_visits"
    CATEGORIES = "categories"
    TAGS = "tags"
    # Visit history and time of day.
    VISITED_IN_TRIP = "on_this_trip"
    RECENCY = "lately"
    IS_PREVIOUS = "came_from"
    TIME_OF_DAY = "hour"
    TURN_COSINE = "ahead"
    TURN_COSINE_BY_DISTANCE = "far_ahead"
    # For the remaining features, kernels write the ratio and NumPy applies its faster log.
    VISIT_COUNT = "times_seen"
    OWN_TRANSITIONS = "own_habit"
    CURRENT_TRIP_PROXIMITY = "passed_on_this_trip"
    EARLIER_TRIP_PROXIMITY = "passed_before"
    DISTANCE = "distance"
    SHORT_RANGE_DISTANCE = "next_door"
    LONG_RANGE_DISTANCE = "beyond_a_walk"
    INTERVENING_OPPORTUNITIES = "nearer_choices"
    # Population transition counts.
    DIRECTED_LIFT = "moves"
    SYMMETRIC_LIFT = "ways"
    WEAK_PRIOR_LIFT = "rare_ways"
    ORIGIN_NEIGHBOUR_LIFT = "ways_from_around"
    DESTINATION_NEIGHBOUR_LIFT = "ways_to_around"
    EARLIER_STOP_LIFT = "ways_from_trail"
    SECOND_ORDER_LIFT = "continuation"
    MARKOV_PROBABILITY = "chain"


STATIC_FEATURES = slice(Feature.INTERCEPT, Feature.TOPICS)
AFFINITY_FEATURES = slice(Feature.TOPICS, Feature.VISITED_IN_TRIP)
LOG_FEATURES = slice(Feature.VISIT_COUNT, None)


class ContextFeature(StoredIndex):
    CONSTANT = "always"
    IS_MID_TRIP = "under_way"
    HISTORY_LENGTH = "history_length"
    TRIP_COUNT = "trips"
    # Mean log length of the traveller's legs.
    MEAN_LEG_LENGTH = "stride"
    # Mean log popularity of the visited landmarks.
    MEAN_POPULARITY = "mainstream"
    # Log departure count of the current position.
    DEPARTURE_COUNT = "well_trodden"
    IS_LOCAL = "local"


class FeatureBatch(NamedTuple):
    # Shapes (cases, features, landmarks) and (cases, context features).
    features: Float32Array
    context: FloatArray
    # Shape (cases, landmarks).
    visited: BoolArray
    anchors: Float32Array
