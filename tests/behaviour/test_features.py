"""Feature kernels, against the same formulas on dense matrices."""

import gc
import weakref
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.behaviour import gravity
from beatenpath.behaviour.feature_schema import ContextFeature, Feature
from beatenpath.behaviour.visit_sequences import VisitSequences
from beatenpath.geo import Location, compute_distance_m
from beatenpath.landmarks.landmark import NO_LANDMARK, Category
from beatenpath.traveller import Position, Visit
from tests.behaviour.visit_logs import (
    DAY_S,
    START_TIME_S,
    create_collinear_landmarks,
    create_traveller,
    create_visit_log,
    fit_predictor,
    get_position,
)

LANDMARK_COUNT = 8
CATEGORIES = [(Category.PARK,), (Category.PARK, Category.WATER), (), (Category.ART,)] * 2


@cache
def get_predictor():
    rng = np.random.default_rng(0)
    trips = [[rng.permutation(LANDMARK_COUNT)[:4].tolist(), [0, 1, 3]] for _ in range(30)]
    return fit_predictor(
        create_collinear_landmarks(LANDMARK_COUNT, categories=CATEGORIES),
        create_visit_log(trips),
        topic_count=2,
    )


def to_dense(matrix):
    return np.array([matrix.get_dense_row(row, LANDMARK_COUNT) for row in range(len(matrix))])


def compute_log_lift(counts, prior_shares, prior):
    return np.log((counts / prior_shares + prior) / (counts.sum() + prior))


def compute_reference_features(path, trips, point, leave_s, interests):
    """Compute features densely. `path` and `trips` start at the current position."""
    counts, points = get_predictor().behaviour.counts, get_predictor().landmarks.points
    popularity, moves = counts.popularity, to_dense(counts.moves)
    symmetric_transitions, neighbour_weights = (
        moves + 0.7 * moves.T,
        to_dense(gravity.compute_neighbour_weights(points)),
    )
    visits = np.equal.outer(path, np.arange(LANDMARK_COUNT)) * 1.0
    lags, visited, distances_m = (
        np.arange(len(path)),
        visits.max(axis=0),
        compute_distance_m(points, point),
    )
    is_earlier_stop = (trips == 0) & (lags > 0)
    trip_weights, is_mid_trip = (is_earlier_stop * 0.8**lags) @ visits, is_earlier_stop[1:2].any()

    anchors = visits[0]
    if path[0] == NO_LANDMARK:
        anchors = np.exp(-distances_m / 150) * (distances_m <= np.sort(distances_m)[2])
        anchors /= max(anchors.sum(), 1)
    decay = (distances_m + 80) ** -1.5 * (1 - anchors) + 1e-20
    prior_shares = decay * counts.masses / (decay @ counts.masses)
    outward = anchors @ moves.sum(axis=1) * prior_shares
    expected = outward + 0.7 * (anchors @ counts.masses) * decay * moves.sum(axis=1) / counts.reach
    observed = anchors @ symmetric_transitions * (1 - anchors)
    chain = (observed + 15 * prior_shares) / (observed.sum() + 15)
    move = path[1] * LANDMARK_COUNT + path[0] if is_mid_trip and path[0] != NO_LANDMARK else -1
    continuation_counts = (counts.continued_moves == move) @ to_dense(counts.continuations)
    previous_point = points[path[1]] if is_mid_trip else point
    turn = (
        (points - point)
        @ (point - previous_point)
        / (compute_distance_m(point, previous_point) + 20)
        / (distances_m + 20)
    )
    pairs = to_dense(counts.history_pairs)
    covisits = visited / (pairs.sum(axis=1) + 20) @ pairs
    category_matrix = np.array(
        [[category in categories for category in Category] for categories in CATEGORIES]
    )
    category_matrix = category_matrix / np.maximum(category_matrix.sum(axis=1, keepdims=True), 1)
    category_lifts = np.log(
        (visited @ category_matrix / (popularity @ category_matrix + 1e-9) + 5)
        / (visited.sum() + 5)
    )
    angle, order = leave_s % DAY_S / DAY_S * 2 * np.pi, np.argsort(distances_m)
    followed = np.append(path[1:] == path[0], False) & (path[0] != NO_LANDMARK)
    log_popularity = np.log(popularity) - popularity @ np.log(popularity)
    features = {
        Feature.POPULARITY: log_popularity,
        Feature.TOPICS: np.log(interests @ get_predictor().get_model().extractor.fold_in.lifts),
        Feature.CO_VISITS: compute_log_lift(
            covisits, popularity, 1 + visited.sum() - covisits.sum()
        ),
        Feature.CATEGORIES: category_matrix @ category_lifts,
        Feature.VISITED_IN_TRIP: np.sign(trip_weights),
        Feature.RECENCY: 0.8**lags @ visits,
        Feature.IS_PREVIOUS: (is_earlier_stop & (lags == 1)) @ visits,
        Feature.TIME_OF_DAY: 3 * np.nan_to_num([np.cos(angle), np.sin(angle)]) @ counts.hours,
        Feature.TURN_COSINE: turn,
        Feature.TURN_COSINE_BY_DISTANCE: turn * np.log((distances_m + 50) / 500),
        Feature.VISIT_COUNT: np.log(np.maximum(visits.sum(axis=0), 1)),
        Feature.OWN_TRANSITIONS: np.log1p(followed @ visits),
        Feature.CURRENT_TRIP_PROXIMITY: np.log1p(trip_weights @ neighbour_weights),
        Feature.EARLIER_TRIP_PROXIMITY: np.log1p(
            np.minimum((trips > 0) @ visits, 1) @ neighbour_weights
        ),
        Feature.DISTANCE: np.log((distances_m + 50) / 500),
        Feature.SHORT_RANGE_DISTANCE: np.log((distances_m + 10) / (distances_m + 100)),
        Feature.LONG_RANGE_DISTANCE: np.log1p(distances_m / 2000),
        Feature.DIRECTED_LIFT: np.log((anchors @ moves * (1 - anchors) + 2) / (outward + 2)),
        Feature.SYMMETRIC_LIFT: np.log((observed + 8) / (expected + 8)),
        Feature.WEAK_PRIOR_LIFT: np.log((observed + 1) / (expected + 1)),
        Feature.ORIGIN_NEIGHBOUR_LIFT: compute_log_lift(
            anchors @ neighbour_weights @ symmetric_transitions * (1 - anchors), prior_shares, 20
        ),
        Feature.DESTINATION_NEIGHBOUR_LIFT: np.log(
            (observed @ neighbour_weights + 2) / (expected @ neighbour_weights + 2)
        ),
        Feature.EARLIER_STOP_LIFT: compute_log_lift(
            trip_weights / (moves.sum(axis=1) + 10) @ symmetric_transitions, popularity, 1
        ),
        Feature.SECOND_ORDER_LIFT: compute_log_lift(continuation_counts, chain, 10),
        Feature.MARKOV_PROBABILITY: np.log(chain + 1e-6),
    }
    if path[0] == NO_LANDMARK:
        # At a landmark, the two neighbours are equidistant, so their order is undefined.
        nearer = (popularity * (1 - visited))[order].cumsum()[order.argsort()]
        features[Feature.INTERVENING_OPPORTUNITIES] = np.log(nearer + 1e-3)
    stops = np.vstack([point, points[path[1:]]])
    log_legs = np.log((compute_distance_m(stops[1:], stops[:-1]) + 50) / 500) + 0.5
    leg_weights = (np.diff(trips) == 0) * 0.9 ** lags[:-1]
    context = {
        ContextFeature.IS_MID_TRIP: is_mid_trip * 1.0,
        ContextFeature.HISTORY_LENGTH: np.log(max(visited.sum(), 1)),
        ContextFeature.TRIP_COUNT: np.log1p(trips[-1]),
        ContextFeature.MEAN_LEG_LENGTH: log_legs @ leg_weights / (leg_weights.sum() + 1),
        ContextFeature.MEAN_POPULARITY: visited @ log_popularity / (visited.sum() + 2),
        ContextFeature.DEPARTURE_COUNT: np.log1p(anchors @ moves.sum(axis=1)) / 2 - 1.5,
    }
    return features, context


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, LANDMARK_COUNT - 1), st.booleans()), max_size=9),
    st.booleans(),
)
def test_features_match_dense_reference(history, between):
    landmarks, interests = get_predictor().landmarks, np.array([0.3, 0.7])
    path = np.array([landmark for landmark, _ in history], np.int64)
    days = np.cumsum([next_day for _, next_day in history], dtype=np.int64)
    times_s = (START_TIME_S + days * DAY_S + 600 * np.arange(len(path))).tolist()
    visits = [
        Visit(landmark, time_s, time_s) for landmark, time_s in zip(path, times_s, strict=True)
    ]
    trips = days.max(initial=0) - days
    if between or not history:
        position, leave_s = Position(Location(45.0047, 9.0003)), np.nan
        path, trips = np.append(path, NO_LANDMARK), np.append(trips, 0)
    else:
        position, leave_s = get_position(get_predictor(), path[-1]), times_s[-1]

    sequences = VisitSequences.from_visits(visits, position, landmarks)
    batch = get_predictor().get_model().extractor.extract_features(sequences, interests[None])
    features, context = compute_reference_features(
        path[::-1], trips[::-1], sequences.point[0], leave_s, interests
    )
    for feature, expected in features.items():
        assert batch.features[0, feature] == pytest.approx(expected, abs=1e-4), feature
    assert {
        context_feature: batch.context[0, context_feature] for context_feature in context
    } == pytest.approx(context, abs=1e-5)


def test_cache_entries_are_freed_when_traveller_is_deleted():
    user = create_traveller(get_predictor(), (0, 1), keywords=("parks",))
    cached_arrays = (
        get_predictor().compute_log_affinity(user),
        get_predictor().get_model().resolve_preferences(user).log_odds,
    )
    assert get_predictor().compute_log_affinity(user) is cached_arrays[0]
    weak_references = list(map(weakref.ref, cached_arrays))
    gc.disable()
    try:
        del user, cached_arrays
        assert [weak_reference() for weak_reference in weak_references] == [None, None]
    finally:
        gc.enable()
