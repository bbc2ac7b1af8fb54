"""Fit a city's behaviour models to its visit log.

In-sample counts overfit, so weights are fitted out of fold: each person's steps are scored against
counts and topics from other people.
"""

from dataclasses import dataclass, field

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.behaviour import prior_weights, tuning
from beatenpath.behaviour.baselines import compute_baseline_counts
from beatenpath.behaviour.conditional_logit import ChoiceSets, fit_conditional_logit
from beatenpath.behaviour.counts import compute_behaviour_counts
from beatenpath.behaviour.features import FeatureExtractor
from beatenpath.behaviour.parameters import Behaviour, HeldOutScore
from beatenpath.behaviour.settings import DEFAULT_SETTINGS, BehaviourSettings
from beatenpath.behaviour.training_examples import (
    TrainingSteps,
    build_history_matrix,
    concatenate_choices,
    sample_first_visit_choices,
    sample_revisit_choices,
)
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import FOLD_COUNT, assign_folds

# Sufficient for a few dozen weights; each step costs one pass over all landmarks.
MAX_STEPS = 20_000
MAX_CELLS = 12_000_000
MIN_STEPS = 1500
# Below this, the prior weights are kept and there is no held-out score.
MIN_PEOPLE_WITH_MOVES = 20


@dataclass
class OutOfFoldExamples:
    """Hyperparameters and choice sets derived from held-out people's steps."""

    topics: tuning.TopicHyperparameters
    pseudo_counts: float = tuning.DEFAULT_PSEUDO_COUNTS
    first_visits: list[ChoiceSets] = field(default_factory=list)
    revisits: list[ChoiceSets] = field(default_factory=list)
    # Per `first_visits` choice: the person index, and the log-probability under popularity alone.
    person: list[IntArray] = field(default_factory=list)
    baseline_log_probabilities: list[FloatArray] = field(default_factory=list)


def fit_behaviour(
    landmarks: Landmarks, log: VisitLog, settings: BehaviourSettings = DEFAULT_SETTINGS
) -> Behaviour:
    """Fit the default model and the baselines to `log` over `landmarks`, with `settings`."""
    weighted_log, landmark_count = WeightedVisitLog.from_log(log), len(landmarks)
    examples = build_out_of_fold_examples(landmarks, weighted_log, settings)
    first_visit_weights, revisit_weights, held_out = (
        _get_prior_means(prior_weights.FIRST_VISIT_TERMS),
        _get_prior_means(prior_weights.REVISIT_TERMS),
        None,
    )
    if examples.person and len(np.unique(np.concatenate(examples.person))) >= MIN_PEOPLE_WITH_MOVES:
        choices = concatenate_choices(examples.first_visits)
        held_out = _compute_held_out_score(choices, examples)
        first_visit_weights = fit_conditional_logit(
            choices, first_visit_weights, prior_weights.FIRST_VISIT_PRECISION
        )
        revisit_weights = fit_conditional_logit(
            concatenate_choices(examples.revisits), revisit_weights, prior_weights.REVISIT_PRECISION
        )
    return Behaviour(
        counts=compute_behaviour_counts(weighted_log, landmarks.points, settings.min_people),
        topics=tuning.fit_smoothed_topics(
            weighted_log, landmark_count, examples.topics.count, settings
        ),
        prior_visits=examples.topics.prior_visits,
        pseudo_counts=examples.pseudo_counts,
        new_weights=_nest_weights(prior_weights.FIRST_VISIT_TERMS, first_visit_weights),
        return_weights=_nest_weights(prior_weights.REVISIT_TERMS, revisit_weights),
        paper=compute_baseline_counts(weighted_log, landmark_count, settings),
        held_out=held_out,
    )


def build_out_of_fold_examples(
    landmarks: Landmarks, weighted_log: WeightedVisitLog, settings: BehaviourSettings
) -> OutOfFoldExamples:
    """Tune hyperparameters and sample choice sets on folds of `weighted_log`.

    There are no choice sets if fewer than `MIN_PEOPLE_WITH_MOVES` people have a move.
    """
    points, landmark_count = landmarks.points, len(landmarks)
    rng = np.random.default_rng(settings.seed)
    rows = weighted_log.find_history_move_rows()
    target_count = int(np.clip(MAX_CELLS // landmark_count, MIN_STEPS, MAX_STEPS))
    fold_count = max(FOLD_COUNT, len(rows) // target_count)
    fold = assign_folds(weighted_log.person, fold_count, rng)
    training_log, validation_log = (
        weighted_log.select_rows(fold != 0),
        weighted_log.select_rows(fold == 0),
    )
    examples = OutOfFoldExamples(tuning.tune_topics(training_log, validation_log, points, settings))
    if len(np.unique(weighted_log.person[rows])) < MIN_PEOPLE_WITH_MOVES:
        return examples

    for held_out_fold in range(min(fold_count, round(target_count * fold_count / len(rows)))):
        training_log, fold_rows = (
            weighted_log.select_rows(fold != held_out_fold),
            rows[fold[rows] == held_out_fold],
        )
        steps = TrainingSteps.from_rows(
            weighted_log, fold_rows[:: len(fold_rows) // (2 * target_count) + 1]
        )
        counts = compute_behaviour_counts(training_log, points, settings.min_people)
        if held_out_fold == 0 and settings.search:
            examples.pseudo_counts = tuning.tune_pseudo_counts(counts, steps, points)
        topics = tuning.fit_smoothed_topics(
            training_log, landmark_count, examples.topics.count, settings
        )
        extractor = FeatureExtractor(landmarks, counts, topics, examples.topics.prior_visits)
        for batch, sequences in steps.iterate_batches(points):
            feature_batch = extractor.extract_features(
                sequences,
                extractor.fold_in.infer_mixtures(build_history_matrix(sequences, landmark_count)),
            )
            choices, cases = sample_first_visit_choices(batch, feature_batch, rng)
            examples.first_visits.append(choices)
            examples.revisits.append(sample_revisit_choices(batch, feature_batch, rng))
            examples.person.append(weighted_log.person[batch.rows[cases]])
            unvisited_mass = ~feature_batch.visited[cases] @ extractor.popularity
            examples.baseline_log_probabilities.append(
                np.log(extractor.popularity[batch.chosen[cases]] / unvisited_mass)
            )
    return examples


def _compute_held_out_score(choices: ChoiceSets, examples: OutOfFoldExamples) -> HeldOutScore:
    """Score `choices` by two-fold cross-validation over people."""
    person = np.unique(np.concatenate(examples.person), return_inverse=True)[1]
    gains = -np.concatenate(examples.baseline_log_probabilities).astype(np.float64)
    fold = assign_folds(person, 2)
    for half in (fold == 0, fold == 1):
        weights = fit_conditional_logit(
            choices.select_cases(~half),
            _get_prior_means(prior_weights.FIRST_VISIT_TERMS),
            prior_weights.FIRST_VISIT_PRECISION,
        )
        gains[half] += choices.select_cases(half).compute_log_probabilities(weights)[:, 0]
    gain = float(np.average(gains, weights=choices.weight))
    residuals = np.bincount(person, choices.weight * (gains - gain))
    return HeldOutScore(gain, float(np.linalg.norm(residuals) / choices.weight.sum()), len(gains))


def _get_prior_means(weights: prior_weights.TermWeights) -> FloatArray:
    return np.array(list(weights.values()))


def _nest_weights(
    names: prior_weights.TermWeights, weights: FloatArray
) -> dict[str, dict[str, float]]:
    nested: dict[str, dict[str, float]] = {}
    for (feature, context_feature), weight in zip(names, weights.tolist(), strict=True):
        nested.setdefault(feature.storage_key, {})[context_feature.storage_key] = round(weight, 4)
    return nested
