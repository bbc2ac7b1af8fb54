"""Fit the prize model's weights to observed trips."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.behaviour.conditional_logit import PADDING_OFFSET, ChoiceSets, fit_conditional_logit
from beatenpath.histories.visit_conversion import convert_log_to_visits
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import assign_folds
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.prizes.cooccurrence import TripCounts, count_trips
from beatenpath.prizes.features import PrizeFeatureExtractor, PrizeWeights, append_size_interactions
from beatenpath.prizes.history_features import extract_history_features
from beatenpath.prizes.model import PrizeModel, compute_log_size
from beatenpath.traveller import Position

# Prior means: rounded weights that were consistent across Rome, Pisa and Lyon.
OPEN_ENDED_PRIOR = PrizeWeights(
    visitors=0.5,
    detour=-0.6,
    cooccurrence=0.25,
    two_hop_cooccurrence=0.35,
    on_trips=0,
    mid_trip=0.2,
    nearest_end=0,
    both_ends=0,
    visited=0.5,
    completed_proximity=-0.8,
    completed_cooccurrence=-1,
    popularity_affinity=0.2,
    visitors_by_size=0.1,
    detour_by_size=0.2,
    cooccurrence_by_size=-0.15,
    two_hop_cooccurrence_by_size=0.1,
)
FIXED_END_PRIOR = OPEN_ENDED_PRIOR._replace(
    visitors=0.3,
    detour=-0.4,
    cooccurrence=0.5,
    two_hop_cooccurrence=0.25,
    both_ends=-0.4,
    cooccurrence_by_size=-0.35,
    two_hop_cooccurrence_by_size=0.2,
)
PRIOR_PRECISION = 10.0

# The weights converge within this many trips.
MAX_TRIPS = 1500
# Longer trips are exhaustive surveys or have invalid timestamps.
MAX_TRIP_STOPS = 20
MAX_HISTORY_VISITS = 100


@dataclass(frozen=True)
class TripExample:
    features: FloatArray
    chosen: IntArray
    stop_count: int
    duration_s: int
    person: int


def fit_prizes(landmarks: Landmarks, log: VisitLog, private: bool) -> PrizeModel:
    """Fit the prize model to the trips in `log` over `landmarks`.

    If `private` is set, counts below `MIN_PEOPLE` are suppressed.
    """
    counts = count_trips(log, len(landmarks))
    open_ended: list[TripExample] = []
    with_end: list[TripExample] = []
    for extractor, trip in _iterate_out_of_fold_trips(landmarks, log, counts, private):
        for has_end, example in _generate_examples(landmarks, log, extractor, trip):
            (with_end if has_end else open_ended).append(example)
    weights = np.array(
        [_fit_weights(open_ended, OPEN_ENDED_PRIOR), _fit_weights(with_end, FIXED_END_PRIOR)]
    )
    return PrizeModel(counts.suppress_small_counts() if private else counts, weights)


def _iterate_out_of_fold_trips(
    landmarks: Landmarks, log: VisitLog, counts: TripCounts, private: bool
) -> Iterator[tuple[PrizeFeatureExtractor, range]]:
    """Yield each trip's rows with an extractor that excludes its person, as in serving."""
    trip_starts = np.flatnonzero(np.diff(log.trip, prepend=-1))
    lengths = np.diff(trip_starts, append=len(log))
    usable = (lengths >= 3) & np.logical_and.reduceat(log.timed, trip_starts)
    sampled_trips = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:MAX_TRIPS]
    trip_people = log.person[trip_starts[sampled_trips]]
    trip_folds = assign_folds(trip_people)
    for fold in np.unique(trip_folds):
        fold_log = log.select_rows(np.isin(log.person, trip_people[trip_folds == fold]))
        training_counts = counts.subtract_counts(count_trips(fold_log, len(landmarks)))
        extractor = PrizeFeatureExtractor(
            landmarks, training_counts.suppress_small_counts() if private else training_counts
        )
        for trip in sampled_trips[trip_folds == fold]:
            yield extractor, range(trip_starts[trip], trip_starts[trip] + lengths[trip])


def _generate_examples(
    landmarks: Landmarks, log: VisitLog, extractor: PrizeFeatureExtractor, trip: range
) -> Iterator[tuple[bool, TripExample]]:
    """Yield `trip` as an open-ended example, then with its last visit as the end."""
    first, last = trip[0], trip[-1]
    person, origin = int(log.person[first]), int(log.landmark[first])
    history_start = max(int(np.searchsorted(log.person, person)), first - MAX_HISTORY_VISITS)
    history = convert_log_to_visits(log.select_rows(slice(history_start, first + 1)), landmarks)
    history_features = extract_history_features(
        landmarks, history, Position(landmarks[origin].location, origin)
    )
    duration_s = int(log.leave_s[last] - log.arrive_s[first])
    visited = np.zeros(len(landmarks), dtype=np.bool_)
    visited[log.landmark[first : last + 1]] = True
    affinity = (~landmarks.barred).astype(np.float64)
    for endpoints in ([origin], [origin, int(log.landmark[last])]):
        affinity[endpoints] = visited[endpoints] = False
        candidates, features = extractor.extract_features(
            landmarks.points[endpoints], history_features, affinity
        )
        chosen = visited[candidates].nonzero()[0]
        if 0 < len(chosen) <= MAX_TRIP_STOPS:
            yield (
                len(endpoints) > 1,
                TripExample(features, chosen, int(visited.sum()), duration_s, person),
            )


def _fit_weights(examples: list[TripExample], prior_weights: PrizeWeights) -> FloatArray:
    """Return weights of shape (2, features): sized by stop count, then by budget."""
    prior = np.array(prior_weights, dtype=np.float64)
    if len({example.person for example in examples}) < MIN_PEOPLE:
        return np.array([prior, prior])
    # Choosing several stops equals choosing their mean features in a logit. The mean is option 0,
    # with a padding offset so that it takes no probability from the real options.
    shape = len(examples), 1 + max(len(example.features) for example in examples)
    features = np.zeros((*shape, examples[0].features.shape[1]))
    offsets = np.full(shape, PADDING_OFFSET, dtype=np.float32)
    for case, example in enumerate(examples):
        options = slice(1, 1 + len(example.features))
        features[case, 0] = example.features[example.chosen].mean(axis=0)
        features[case, options], offsets[case, options] = example.features, 0
    stop_counts, people = np.array([(example.stop_count, example.person) for example in examples]).T
    _, person, trip_counts = np.unique(people, return_inverse=True, return_counts=True)
    # Weight grows sublinearly with a trip's stop count and a person's trip count.
    weight = np.sqrt(stop_counts / trip_counts[person])

    def fit_variant(by_budget: bool) -> FloatArray:
        sizes = [
            compute_log_size(example.stop_count, example.duration_s if by_budget else None)
            for example in examples
        ]
        terms = append_size_interactions(features, np.array(sizes)[:, None, None]).astype(
            np.float32
        )
        return fit_conditional_logit(ChoiceSets(terms, offsets, weight), prior, PRIOR_PRECISION)

    return np.array([fit_variant(by_budget=False), fit_variant(by_budget=True)])
