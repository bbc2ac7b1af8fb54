"""Feature extraction for the default model, shared by training and serving."""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import Float32Array, FloatArray, IntArray
from beatenpath.behaviour import gravity
from beatenpath.behaviour.affinity_features import AffinityTables, fill_affinity_features
from beatenpath.behaviour.counts import BehaviourCounts, encode_time_of_day
from beatenpath.behaviour.feature_schema import (
    LOG_FEATURES,
    STATIC_FEATURES,
    ContextFeature,
    Feature,
    FeatureBatch,
)
from beatenpath.behaviour.landmark_attributes import LandmarkAttributes
from beatenpath.behaviour.topics import FoldIn, TopicModel
from beatenpath.behaviour.transition_features import (
    REVERSE_WEIGHT,
    TransitionTables,
    fill_transition_features,
)
from beatenpath.behaviour.visit_sequences import VisitSequences, compute_trip_offsets
from beatenpath.jit import jit_helper, jit_with_gil
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.sparse import CsrArrays, multiply_vector_csr
from beatenpath.timing.distances import compute_float32_distances_m

# Distances are divided by this, which centres the log features near 0.
REFERENCE_LEG_M = 500.0
# Exponential decay factors per earlier visit and per earlier leg.
VISIT_DECAY = 0.8
LEG_DECAY = 0.9


class FeatureTables(NamedTuple):
    """The per-city arrays that the feature kernels read."""

    # Landmark points, shape (3, landmarks).
    axes: FloatArray
    log_popularity: Float32Array
    arrival_phase: FloatArray
    affinity: AffinityTables
    transitions: TransitionTables


class FeatureExtractor:
    def __init__(
        self, landmarks: Landmarks, counts: BehaviourCounts, topics: TopicModel, prior_visits: float
    ) -> None:
        self.symmetric_transitions = counts.moves.add_transpose(REVERSE_WEIGHT)
        self.popularity = popularity = _to_float32(counts.popularity)
        self.fold_in = FoldIn(topics, prior_visits)
        self.categories = LandmarkAttributes.from_categories(landmarks, counts.popularity)
        self.tags = LandmarkAttributes.from_tags(landmarks, counts.popularity)

        log_popularity, log_normaliser, departures = (
            np.log(popularity),
            np.log(counts.reach),
            counts.moves.sum_rows(),
        )
        log_popularity -= popularity @ log_popularity
        static_features = {
            Feature.INTERCEPT: np.ones(len(landmarks)),
            Feature.POPULARITY: log_popularity,
            Feature.POPULARITY_SQUARED: log_popularity**2 / 4,
            Feature.ATTRACTION: np.log(counts.attraction),
            Feature.NON_LOCAL_SHARE: counts.visitor_lean,
            Feature.CENTRALITY: log_normaliser - log_normaliser @ popularity,
        }
        self._static_features = np.array(
            [static_features[feature] for feature in list(Feature)[STATIC_FEATURES]], np.float32
        )
        affinity_tables = AffinityTables(
            self.fold_in.lifts,
            counts.history_pairs.arrays,
            _to_float32(counts.history_pairs.sum_rows()),
            popularity,
            self.categories.table,
            self.tags.table,
        )
        transition_tables = TransitionTables(
            counts.moves.arrays,
            self.symmetric_transitions.arrays,
            gravity.compute_neighbour_weights(landmarks.points).arrays,
            counts.continuations.arrays,
            counts.continued_moves,
            popularity,
            _to_float32(counts.masses),
            _to_float32(departures),
            _to_float32(departures / counts.reach),
        )
        self.tables = FeatureTables(
            landmarks.points.T.copy(),
            log_popularity,
            counts.hours,
            affinity_tables,
            transition_tables,
        )

    def extract_features(self, sequences: VisitSequences, interests: FloatArray) -> FeatureBatch:
        """Compute the features of `sequences`; `interests` has shape (cases, topics)."""
        distance_m = compute_float32_distances_m(sequences.point, self.tables.axes)
        case_count, landmark_count = distance_m.shape
        features = np.zeros((case_count, len(Feature), landmark_count), np.float32)
        features[:, STATIC_FEATURES] = self._static_features
        batch = FeatureBatch(
            features,
            np.zeros((case_count, len(ContextFeature))),
            np.zeros((case_count, landmark_count), np.bool_),
            np.empty_like(distance_m),
        )
        _fill_features(self.tables, sequences, interests, distance_m, distance_m.argsort(), batch)
        np.log(features[:, LOG_FEATURES], out=features[:, LOG_FEATURES])
        features[:, Feature.TURN_COSINE_BY_DISTANCE] *= features[:, Feature.DISTANCE]
        return batch


@jit_with_gil
def _fill_features(
    tables: FeatureTables,
    sequences: VisitSequences,
    interests: FloatArray,
    distances_m: Float32Array,
    nearest_first: IntArray,
    batch: FeatureBatch,
) -> None:
    landmark_count = len(tables.log_popularity)
    for case in range(len(distances_m)):
        out, path, distance_m = batch.features[case], sequences.landmark[case], distances_m[case]
        trip_offsets = compute_trip_offsets(sequences.arrive_s[case], sequences.leave_s[case])
        visited, trip_weights = _fill_history_features(
            tables.transitions.neighbours, path, trip_offsets, out
        )
        anchors = gravity.compute_anchor_weights(path[0], distance_m)
        is_mid_trip = path[1] != NO_LANDMARK and trip_offsets[1] == 0
        previous = path[1] if is_mid_trip else NO_LANDMARK
        transition_key = (
            previous * landmark_count + path[0] if is_mid_trip and path[0] != NO_LANDMARK else -1
        )
        fill_affinity_features(
            tables.affinity, visited, interests[case], out[Feature.TOPICS.value :]
        )
        fill_transition_features(
            tables.transitions, distance_m, anchors, trip_weights, transition_key, out
        )
        _fill_geometry_features(tables.axes, distance_m, previous, out)

        leave_s = sequences.leave_s[case, 0]
        cosine, sine = (0.0, 0.0) if np.isnan(leave_s) else encode_time_of_day(leave_s)
        nearer_popularity, visited_count, log_popularity, departures = 1e-3, 0.0, 0.0, 0.0
        for destination in nearest_first[case]:
            nearer_popularity += tables.transitions.popularity[destination] * (
                1 - visited[destination]
            )
            out[Feature.INTERVENING_OPPORTUNITIES, destination] = nearer_popularity
        for destination in range(landmark_count):
            out[Feature.TIME_OF_DAY, destination] = 3 * (
                cosine * tables.arrival_phase[0, destination]
                + sine * tables.arrival_phase[1, destination]
            )
            batch.visited[case, destination], batch.anchors[case, destination] = (
                visited[destination] > 0,
                anchors[destination],
            )
            visited_count += visited[destination]
            log_popularity += visited[destination] * tables.log_popularity[destination]
            departures += anchors[destination] * tables.transitions.departures[destination]

        context = batch.context[case]
        context[ContextFeature.CONSTANT] = 1
        context[ContextFeature.IS_MID_TRIP] = is_mid_trip
        context[ContextFeature.HISTORY_LENGTH] = np.log(max(visited_count, 1))
        context[ContextFeature.TRIP_COUNT] = np.log1p(trip_offsets[-1])
        context[ContextFeature.MEAN_LEG_LENGTH] = _compute_mean_log_leg(
            tables.axes, path, trip_offsets, distance_m
        )
        context[ContextFeature.MEAN_POPULARITY] = log_popularity / (visited_count + 2)
        context[ContextFeature.DEPARTURE_COUNT] = np.log1p(departures) / 2 - 1.5
        context[ContextFeature.IS_LOCAL] = sequences.local[case]


@jit_helper
def _fill_history_features(
    neighbours: CsrArrays, path: IntArray, trip_offsets: IntArray, out: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Fill `out`, and return the visited mask and decayed weights of this trip's stops."""
    landmark_count = out.shape[1]
    rows = np.zeros((3, landmark_count), np.float32)
    visited, trip_weights, earlier_trip_mask = rows[0], rows[1], rows[2]
    for lag, landmark in enumerate(path):
        if landmark == NO_LANDMARK:
            continue
        visited[landmark] = 1
        out[Feature.VISIT_COUNT, landmark] += 1
        out[Feature.RECENCY, landmark] += VISIT_DECAY**lag
        if trip_offsets[lag]:
            earlier_trip_mask[landmark] = 1
        elif lag:
            trip_weights[landmark] += VISIT_DECAY**lag
            out[Feature.VISITED_IN_TRIP, landmark] = 1
            out[Feature.IS_PREVIOUS, landmark] += lag == 1
        # This visit directly followed an earlier visit to the current landmark.
        if lag + 1 < len(path) and path[lag + 1] == path[0] != NO_LANDMARK:
            out[Feature.OWN_TRANSITIONS, landmark] += 1
    passed, passed_before = (
        multiply_vector_csr(neighbours, trip_weights, landmark_count),
        multiply_vector_csr(neighbours, earlier_trip_mask, landmark_count),
    )
    for landmark in range(landmark_count):
        out[Feature.VISIT_COUNT, landmark] += 1 - visited[landmark]
        out[Feature.OWN_TRANSITIONS, landmark] += 1
        out[Feature.CURRENT_TRIP_PROXIMITY, landmark] = 1 + passed[landmark]
        out[Feature.EARLIER_TRIP_PROXIMITY, landmark] = 1 + passed_before[landmark]
    return visited, trip_weights


@jit_helper
def _fill_geometry_features(
    axes: FloatArray, distance_m: Float32Array, previous: int, out: Float32Array
) -> None:
    for destination, leg_m in enumerate(distance_m):
        out[Feature.DISTANCE, destination] = (leg_m + 50) / REFERENCE_LEG_M
        out[Feature.SHORT_RANGE_DISTANCE, destination] = (leg_m + 10) / (leg_m + 100)
        out[Feature.LONG_RANGE_DISTANCE, destination] = 1 + leg_m / 2000
    if previous != NO_LANDMARK:
        previous_leg_m = distance_m[previous]
        for destination, leg_m in enumerate(distance_m):
            # Cosine of the turn angle, damped when either leg is too short to define a direction.
            numerator = (
                _compute_squared_distance(axes, previous, destination)
                - previous_leg_m**2
                - leg_m**2
            )
            turn_cosine = numerator / (2 * (previous_leg_m + 20) * (leg_m + 20))
            out[Feature.TURN_COSINE, destination] = out[
                Feature.TURN_COSINE_BY_DISTANCE, destination
            ] = turn_cosine


@jit_helper
def _compute_mean_log_leg(
    axes: FloatArray, path: IntArray, trip_offsets: IntArray, distance_m: Float32Array
) -> float:
    """Return the decayed mean log length of within-trip legs, shrunk toward a prior."""
    total, total_weight = 0.0, 1.0
    for lag in range(len(path) - 1):
        origin = path[lag + 1]
        if origin != NO_LANDMARK and trip_offsets[lag + 1] == trip_offsets[lag]:
            leg_m = (
                np.sqrt(_compute_squared_distance(axes, origin, path[lag]))
                if lag
                else distance_m[origin]
            )
            total += LEG_DECAY**lag * (np.log((leg_m + 50) / REFERENCE_LEG_M) + 0.5)
            total_weight += LEG_DECAY**lag
    return total / total_weight


@jit_helper
def _compute_squared_distance(axes: FloatArray, first: int, second: int) -> float:
    total = 0.0
    for axis in range(3):
        total += (axes[axis, first] - axes[axis, second]) ** 2
    return total


def _to_float32(values: FloatArray) -> Float32Array:
    return values.astype(np.float32)
