"""Build sampled choice sets from the transitions of held-out people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import BoolArray, Float32Array, FloatArray, IntArray
from beatenpath.behaviour.conditional_logit import PADDING_OFFSET, ChoiceSets
from beatenpath.behaviour.feature_schema import Feature, FeatureBatch
from beatenpath.behaviour.prior_weights import FIRST_VISIT_TERMS, REVISIT_TERMS, TermWeights
from beatenpath.behaviour.visit_sequences import VisitSequences
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.sparse import CsrMatrix

# A choice set contains the chosen option and a weighted sample of the others.
FIRST_VISIT_OPTION_COUNT = 32
REVISIT_OPTION_COUNT = 12
# Caps the total weight of one person's steps.
MAX_STEPS_PER_PERSON = 30
# Cases times landmarks per batch, sized to fit the CPU cache.
BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class TrainingSteps:
    """Weighted transitions from each of `rows` to the following row of the log."""

    weighted_log: WeightedVisitLog
    rows: IntArray
    weight: FloatArray

    @classmethod
    def from_rows(cls, weighted_log: WeightedVisitLog, rows: IntArray) -> "TrainingSteps":
        """Build steps from `rows` of `weighted_log`, capping each person's total weight."""
        step_counts = np.bincount(weighted_log.person[rows])[weighted_log.person[rows]]
        return cls(weighted_log, rows, np.minimum(1, MAX_STEPS_PER_PERSON / step_counts))

    def iterate_batches(
        self, points: FloatArray
    ) -> Iterator[tuple["TrainingSteps", VisitSequences]]:
        """Yield batches of steps with their visit sequences; `points` is (landmarks, 3)."""
        batch_size = max(BATCH_CELLS // len(points), 16)
        for start in range(0, len(self.rows), batch_size):
            rows, weight = (
                self.rows[start : start + batch_size],
                self.weight[start : start + batch_size],
            )
            yield (
                TrainingSteps(self.weighted_log, rows, weight),
                VisitSequences.from_log(self.weighted_log, rows, points),
            )

    @property
    def chosen(self) -> IntArray:
        return self.weighted_log.log.landmark[self.rows + 1]

    @property
    def within_trip(self) -> BoolArray:
        trip = self.weighted_log.log.trip
        return np.equal(trip[self.rows], trip[self.rows + 1])


def build_history_matrix(sequences: VisitSequences, landmark_count: int) -> CsrMatrix:
    """Return the binary (cases, `landmark_count`) matrix of the visits in `sequences`."""
    case_count = len(sequences.landmark)
    cells = np.arange(case_count)[:, None] * landmark_count + sequences.landmark
    keys = np.unique(cells[sequences.landmark >= 0])
    return CsrMatrix.from_keys(keys, np.ones(len(keys)), case_count, landmark_count)


def sample_first_visit_choices(
    steps: TrainingSteps, feature_batch: FeatureBatch, rng: np.random.Generator
) -> tuple[ChoiceSets, IntArray]:
    """Sample choice sets for the within-trip `steps` to an unvisited landmark.

    Return them with their indices into `steps`. `feature_batch` has one case per step.
    """
    chosen = steps.chosen
    cases = np.flatnonzero(
        steps.within_trip & ~feature_batch.visited[np.arange(len(chosen)), chosen]
    )
    odds = (
        np.exp(0.75 * feature_batch.features[cases, Feature.MARKOV_PROBABILITY])
        * ~feature_batch.visited[cases]
    )
    options, offsets = sample_options(odds, chosen[cases], FIRST_VISIT_OPTION_COUNT, rng)
    return ChoiceSets(
        _compute_terms(feature_batch, FIRST_VISIT_TERMS, cases, options),
        offsets,
        steps.weight[cases],
    ), cases


def sample_revisit_choices(
    steps: TrainingSteps, feature_batch: FeatureBatch, rng: np.random.Generator
) -> ChoiceSets:
    """Sample choice sets between visited landmarks and an outside option, for `steps`.

    The outside option is any unvisited landmark, and its terms are all 0.
    """
    origin = steps.weighted_log.log.landmark[steps.rows]
    odds = feature_batch.visited.astype(np.float32)
    odds[np.arange(len(origin)), origin] = 0
    cases = np.flatnonzero(odds.any(axis=1))
    odds, origin, chosen = odds[cases], origin[cases], steps.chosen[cases]
    # Self-transitions do not occur, so the origin's column represents any unvisited landmark.
    chosen = np.where(feature_batch.visited[cases, chosen], chosen, origin)
    odds[np.arange(len(cases)), origin] = 1e6
    options, offsets = sample_options(odds, chosen, REVISIT_OPTION_COUNT, rng)
    values = (
        _compute_terms(feature_batch, REVISIT_TERMS, cases, options)
        * (options != origin[:, None])[..., None]
    )
    return ChoiceSets(values, offsets, steps.weight[cases])


def concatenate_choices(parts: Sequence[ChoiceSets]) -> ChoiceSets:
    """Concatenate `parts` along the case axis."""
    return ChoiceSets(
        np.concatenate([part.terms for part in parts]),
        np.concatenate([part.offsets for part in parts]),
        np.concatenate([part.weight for part in parts]),
    )


def sample_options(
    odds: Float32Array, chosen: IntArray, count: int, rng: np.random.Generator
) -> tuple[IntArray, Float32Array]:
    """Draw up to `count` options per case by priority sampling, with `chosen` first.

    `odds` has shape (cases, landmarks). Return option indices and score offsets, both of shape
    (cases, options); the offsets correct for the unsampled options.
    """
    cases = np.arange(len(odds))[:, None]
    priority = odds / (1 - rng.random(odds.shape, np.float32))
    priority[cases, chosen[:, None]] = np.inf
    top_options = np.argpartition(-priority, min(count, odds.shape[1] - 1), axis=1)[:, : count + 1]
    top_options = top_options[cases, np.argsort(-priority[cases, top_options], axis=1)]
    options = top_options[:, :count]
    threshold = priority[cases, top_options[:, count:]].max(axis=1, initial=0, keepdims=True)
    option_odds = odds[cases, options]
    offsets = np.where(
        option_odds > 0, np.log(np.maximum(threshold / (option_odds + 1e-30), 1)), PADDING_OFFSET
    )
    offsets[:, 0] = 0
    return options, offsets


def _compute_terms(
    feature_batch: FeatureBatch, terms: TermWeights, cases: IntArray, options: IntArray
) -> Float32Array:
    features, context_features = map(list, zip(*terms, strict=True))
    values: Float32Array = feature_batch.features[cases[:, None], :, options]
    values = values.take(features, axis=-1)
    values *= feature_batch.context[cases[:, None, None], context_features].astype(np.float32)
    return values
