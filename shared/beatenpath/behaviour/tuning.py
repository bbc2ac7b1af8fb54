"""Select the topic count and smoothing hyperparameters on held-out people."""

from dataclasses import dataclass, replace

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.behaviour import gravity
from beatenpath.behaviour.counts import BehaviourCounts
from beatenpath.behaviour.cvb0 import fit_cvb0
from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.behaviour.topics import FoldIn, TopicModel
from beatenpath.behaviour.training_examples import TrainingSteps, build_history_matrix
from beatenpath.behaviour.transition_features import REVERSE_WEIGHT
from beatenpath.behaviour.visit_sequences import VisitSequences
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.geo import compute_distance_m
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.sparse import CsrMatrix

TOPIC_COUNTS = (3, 5, 8, 12, 18, 27)
PRIOR_VISITS = (1.0, 3.0, 10.0)
PSEUDO_COUNTS = (5.0, 15.0, 40.0, 100.0, 250.0, 600.0)
# A larger topic count must gain this many nats per visit; stop after `MAX_STALL_COUNT` that do not.
MIN_GAIN = 0.005
MAX_STALL_COUNT = 2
# Fewer held-out cases would overfit the search; more would only slow it.
MIN_CASES = 50
MAX_CASES = 4000
MAX_SEARCH_VISITS = 80_000
# Bounds memory: fitting stores one float per visit and topic.
MAX_TOPIC_VISITS = 250_000


@dataclass(frozen=True)
class TopicHyperparameters:
    count: int = 5
    # Pseudo-visits of the population mixture added to a history during fold-in.
    prior_visits: float = 3.0


DEFAULT_PSEUDO_COUNTS = 100.0


def fit_smoothed_topics(
    weighted_log: WeightedVisitLog,
    landmark_count: int,
    topic_count: int,
    settings: BehaviourSettings,
) -> TopicModel:
    """Fit up to `topic_count` CVB0 topics to a sample of `weighted_log`.

    Small counts are suppressed if `settings.private` is set.
    """
    sample = weighted_log.sample_people(MAX_TOPIC_VISITS)
    histories = sample.build_histories(landmark_count, settings.min_people)
    topics = TopicModel(
        fit_cvb0(histories, landmark_count, sample.limit_topic_count(topic_count), settings.seed)
    )
    return topics.suppress_small_counts(settings.min_people) if settings.private else topics


def tune_topics(
    training_log: WeightedVisitLog,
    held_out: WeightedVisitLog,
    points: FloatArray,
    settings: BehaviourSettings,
) -> TopicHyperparameters:
    """Return the hyperparameters that best predict first visits in `held_out`.

    Topics are fitted to `training_log`. Defaults are returned if `settings.search` is False or
    there are too few cases.
    """
    hyperparameters = TopicHyperparameters(settings.topic_count or TopicHyperparameters.count)
    first_visit_rows = held_out.find_first_visit_rows()
    rows = first_visit_rows[first_visit_rows > held_out.first_row[first_visit_rows]]
    if not settings.search or not _has_enough_cases(held_out, rows):
        return hyperparameters
    rows = rows[:: -(-len(rows) // MAX_CASES)]
    histories = build_history_matrix(
        VisitSequences.from_log(held_out, rows - 1, points), len(points)
    )
    chosen, weight = held_out.log.landmark[rows], TrainingSteps.from_rows(held_out, rows - 1).weight
    sample = training_log.sample_people(MAX_SEARCH_VISITS)
    # These topics are not stored, and suppressing their small cells would add noise to the scores.
    unsuppressed = replace(settings, private=False)

    best_score, stall_count = -np.inf, 0
    for count in (settings.topic_count,) if settings.topic_count else TOPIC_COUNTS:
        topics = fit_smoothed_topics(sample, len(points), count, unsuppressed)
        score, prior = max(
            (
                np.average(
                    _compute_log_likelihoods(FoldIn(topics, prior), histories, chosen),
                    weights=weight,
                ),
                prior,
            )
            for prior in PRIOR_VISITS
        )
        if score > best_score + MIN_GAIN:
            hyperparameters, best_score, stall_count = TopicHyperparameters(count, prior), score, 0
        elif (stall_count := stall_count + 1) == MAX_STALL_COUNT:
            break
    return hyperparameters


def tune_pseudo_counts(counts: BehaviourCounts, steps: TrainingSteps, points: FloatArray) -> float:
    """Return the pseudo-count that maximises the first-order likelihood of `steps`.

    `counts` must exclude the people in `steps`. With too few cases, return the default.
    """
    rows, landmark = steps.rows[steps.within_trip], steps.weighted_log.log.landmark
    transitions = counts.moves.add_transpose(REVERSE_WEIGHT)
    if not _has_enough_cases(steps.weighted_log, rows) or not len(transitions.values):
        return DEFAULT_PSEUDO_COUNTS
    origin, chosen = landmark[rows], landmark[rows + 1]
    keys, step_keys = transitions.compute_keys(len(points)), origin * len(points) + chosen
    entry = np.minimum(np.searchsorted(keys, step_keys), len(keys) - 1)
    observed, totals = (
        transitions.values[entry] * (keys[entry] == step_keys),
        transitions.sum_rows()[origin],
    )
    decay = gravity.compute_distance_decay(
        compute_distance_m(points[origin], points[chosen]).astype(np.float32)
    )
    prior = decay * counts.masses[chosen] / counts.reach[origin]
    weight = steps.weight[steps.within_trip]
    return max(
        PSEUDO_COUNTS,
        key=lambda pseudo_count: (
            weight @ np.log((observed + pseudo_count * prior) / (totals + pseudo_count))
        ),
    )


def _has_enough_cases(weighted_log: WeightedVisitLog, rows: IntArray) -> bool:
    return len(rows) >= MIN_CASES and len(np.unique(weighted_log.person[rows])) >= MIN_PEOPLE


def _compute_log_likelihoods(fold_in: FoldIn, histories: CsrMatrix, chosen: IntArray) -> FloatArray:
    """Return the log-probability of each of `chosen` among its unvisited landmarks."""
    mixtures, rows = fold_in.infer_mixtures(histories), histories.row_indices
    visited_mass = np.einsum(
        "ij,ij->i", mixtures[rows], fold_in.landmark_probabilities[histories.columns]
    )
    chosen_mass = np.einsum("ij,ij->i", mixtures, fold_in.landmark_probabilities[chosen])
    log_likelihoods: FloatArray = np.log(
        chosen_mass / (1 - np.bincount(rows, visited_mass, len(chosen)))
    )
    return log_likelihoods
