"""The default model's terms and their prior mean weights.

A term is a landmark feature times a context feature. The means are rounded from a pooled fit over
several cities, by `python -m benchmarks.default_weights`. Training updates them with each city's
data.
"""

from collections.abc import Mapping

from beatenpath.behaviour.feature_schema import ContextFeature, Feature

Term = tuple[Feature, ContextFeature]
TermWeights = Mapping[Term, float]

# Choice among unvisited landmarks.
FIRST_VISIT_TERMS: TermWeights = {
    (Feature.POPULARITY, ContextFeature.CONSTANT): 1.19,
    (Feature.POPULARITY, ContextFeature.MEAN_POPULARITY): 0.15,
    (Feature.POPULARITY, ContextFeature.HISTORY_LENGTH): -0.06,
    (Feature.POPULARITY, ContextFeature.IS_MID_TRIP): 0.04,
    (Feature.POPULARITY, ContextFeature.IS_LOCAL): -0.02,
    (Feature.POPULARITY_SQUARED, ContextFeature.CONSTANT): 0.33,
    (Feature.ATTRACTION, ContextFeature.CONSTANT): 0.28,
    (Feature.CENTRALITY, ContextFeature.CONSTANT): -0.28,
    (Feature.NON_LOCAL_SHARE, ContextFeature.CONSTANT): 0.18,
    (Feature.NON_LOCAL_SHARE, ContextFeature.IS_LOCAL): -0.3,
    (Feature.DISTANCE, ContextFeature.CONSTANT): -1.08,
    (Feature.DISTANCE, ContextFeature.MEAN_LEG_LENGTH): 0.4,
    (Feature.DISTANCE, ContextFeature.HISTORY_LENGTH): -0.19,
    (Feature.DISTANCE, ContextFeature.DEPARTURE_COUNT): 0.19,
    (Feature.DISTANCE, ContextFeature.IS_LOCAL): -0.09,
    (Feature.SHORT_RANGE_DISTANCE, ContextFeature.CONSTANT): 0.22,
    (Feature.LONG_RANGE_DISTANCE, ContextFeature.CONSTANT): -0.15,
    (Feature.LONG_RANGE_DISTANCE, ContextFeature.DEPARTURE_COUNT): -0.4,
    (Feature.LONG_RANGE_DISTANCE, ContextFeature.MEAN_POPULARITY): 0.3,
    (Feature.INTERVENING_OPPORTUNITIES, ContextFeature.CONSTANT): -0.2,
    (Feature.TURN_COSINE, ContextFeature.HISTORY_LENGTH): 0.14,
    (Feature.TURN_COSINE_BY_DISTANCE, ContextFeature.CONSTANT): -0.15,
    (Feature.DIRECTED_LIFT, ContextFeature.CONSTANT): 0.02,
    (Feature.SYMMETRIC_LIFT, ContextFeature.CONSTANT): 1.04,
    (Feature.WEAK_PRIOR_LIFT, ContextFeature.CONSTANT): 0.04,
    (Feature.WEAK_PRIOR_LIFT, ContextFeature.DEPARTURE_COUNT): -0.07,
    (Feature.ORIGIN_NEIGHBOUR_LIFT, ContextFeature.CONSTANT): 0.1,
    (Feature.DESTINATION_NEIGHBOUR_LIFT, ContextFeature.CONSTANT): 0.25,
    (Feature.EARLIER_STOP_LIFT, ContextFeature.CONSTANT): 0.07,
    (Feature.SECOND_ORDER_LIFT, ContextFeature.CONSTANT): 0.14,
    (Feature.CURRENT_TRIP_PROXIMITY, ContextFeature.CONSTANT): -0.45,
    (Feature.EARLIER_TRIP_PROXIMITY, ContextFeature.CONSTANT): -0.51,
    (Feature.TIME_OF_DAY, ContextFeature.CONSTANT): 0.29,
    (Feature.TOPICS, ContextFeature.CONSTANT): 0.11,
    (Feature.CO_VISITS, ContextFeature.CONSTANT): 0.28,
    (Feature.CATEGORIES, ContextFeature.CONSTANT): 0.05,
    # Only one pooled city has tags, too few to fit, so this copies the category weight.
    (Feature.TAGS, ContextFeature.CONSTANT): 0.05,
}

# Revisit of each visited landmark, against any unvisited landmark.
REVISIT_TERMS: TermWeights = {
    (Feature.INTERCEPT, ContextFeature.CONSTANT): -0.54,
    (Feature.INTERCEPT, ContextFeature.IS_MID_TRIP): 0.25,
    (Feature.INTERCEPT, ContextFeature.HISTORY_LENGTH): -0.43,
    (Feature.INTERCEPT, ContextFeature.TRIP_COUNT): -0.05,
    (Feature.INTERCEPT, ContextFeature.IS_LOCAL): 0.08,
    (Feature.VISIT_COUNT, ContextFeature.CONSTANT): 0.59,
    (Feature.VISITED_IN_TRIP, ContextFeature.CONSTANT): -0.66,
    (Feature.RECENCY, ContextFeature.CONSTANT): 0.39,
    (Feature.IS_PREVIOUS, ContextFeature.CONSTANT): 0.03,
    (Feature.OWN_TRANSITIONS, ContextFeature.CONSTANT): 0.38,
    (Feature.POPULARITY, ContextFeature.CONSTANT): 0.0,
    (Feature.DISTANCE, ContextFeature.CONSTANT): -0.05,
    (Feature.DISTANCE, ContextFeature.IS_MID_TRIP): -0.38,
    (Feature.MARKOV_PROBABILITY, ContextFeature.CONSTANT): 0.45,
    (Feature.MARKOV_PROBABILITY, ContextFeature.TRIP_COUNT): -0.1,
    (Feature.TIME_OF_DAY, ContextFeature.CONSTANT): 0.09,
}

# The precision of the prior around these weights.
FIRST_VISIT_PRECISION = 150.0
REVISIT_PRECISION = 20.0
