"""Evaluates prediction of the next unvisited landmark within a trip.

Folds are split by person. Each test history prefix is folded in, as in a request.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.behaviour.interface import ModelName
from beatenpath.evaluation import statistics
from beatenpath.evaluation.ranking_metrics import RankingMetrics, compute_ranking_metrics
from beatenpath.evaluation.smoothed_markov import SmoothedMarkovBaseline
from beatenpath.evaluation.splits import (
    Partition,
    extract_histories,
    generate_person_folds,
)
from beatenpath.evaluation.statistics import Estimate
from beatenpath.guide import Guide
from beatenpath.histories.visit_conversion import convert_log_to_visits
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import FOLD_COUNT
from beatenpath.reading.records import Place, Records
from beatenpath.training.pipeline import DEFAULT_SETTINGS, TrainingSettings, train
from beatenpath.traveller import Traveller, Visit

BASELINE = "smoothed markov"
POSITION_ONLY = "default, position only"
TOPICS_ONLY = "default, position and topics"
WITHOUT_TOPICS = "default, without topics"


@dataclass(frozen=True)
class RankingScores:
    reciprocal_rank: Estimate
    precision_at_1: Estimate
    precision_at_5: Estimate
    perplexity: Estimate


@dataclass(frozen=True)
class NextLandmarkResult:
    people: int
    steps: int
    scores: dict[str, RankingScores]
    # Default model against each other model, paired: differences for precision, otherwise ratios.
    default_against: dict[str, RankingScores]


@dataclass(frozen=True)
class PredictionStep:
    visits: Sequence[Visit]
    current_landmark: int
    candidate_mask: BoolArray
    target: int


def evaluate_next_landmarks(
    records: Records,
    places: Sequence[Place] = (),
    part: Partition = Partition.ALL,
    max_people: int | None = None,
    on_progress: Callable[[str], object] = lambda message: None,
    settings: TrainingSettings = DEFAULT_SETTINGS,
) -> NextLandmarkResult | None:
    """Cross-validate all models, the baseline and the ablations on `records`.

    Tests about `max_people` people of `part`, or all if None. `on_progress` receives status
    messages. Returns None if no held-out person moves to an unvisited landmark.
    """
    metrics: dict[str, list[RankingMetrics]] = defaultdict(list)
    people = []
    for fold, (training, test) in enumerate(generate_person_folds(records, part, max_people), 1):
        on_progress(f"New landmarks: fold {fold} of {FOLD_COUNT}")
        guide = Guide(train("held-out", training, places, settings))
        landmarks = guide.city.landmarks
        baseline = SmoothedMarkovBaseline(landmarks, build_visit_log(training, landmarks)[0])
        for person, history in extract_histories(test, landmarks).items():
            for step in extract_prediction_steps(history, landmarks):
                people.append(person)
                for name, probabilities in _predict_with_each_model(guide, baseline, step):
                    metrics[name].append(
                        compute_ranking_metrics(probabilities * step.candidate_mask, step.target)
                    )
    if not people:
        return None
    person_indices = np.unique(people, return_inverse=True)[1]
    tables = {name: np.array(rows).T for name, rows in metrics.items()}
    default_metrics = tables[ModelName.DEFAULT]
    return NextLandmarkResult(
        people=len(set(people)),
        steps=len(people),
        scores={name: summarise_metrics(table, person_indices) for name, table in tables.items()},
        default_against={
            name: compare_metrics(default_metrics, table, person_indices)
            for name, table in tables.items()
            if table is not default_metrics
        },
    )


def extract_prediction_steps(history: VisitLog, landmarks: Landmarks) -> Iterator[PredictionStep]:
    """Yield the within-trip moves in `history` to unvisited landmarks that are not barred."""
    visits, move_rows = (
        convert_log_to_visits(history, landmarks),
        set(history.find_transition_rows().tolist()),
    )
    path, candidate_mask = history.landmark.tolist(), ~landmarks.barred
    for row, current_landmark in enumerate(path):
        candidate_mask[current_landmark] = False
        if row in move_rows and candidate_mask[path[row + 1]]:
            yield PredictionStep(
                visits[: row + 1], current_landmark, candidate_mask.copy(), path[row + 1]
            )


def summarise_metrics(metrics: FloatArray, people: IntArray) -> RankingScores:
    """Average `metrics`, with confidence intervals clustered by `people`.

    `metrics` has shape (4, case_count), one row per `RankingMetrics` field; `people` has shape
    (case_count,).
    """
    *ranking, log_probabilities = metrics
    reciprocal_rank, precision_at_1, precision_at_5 = (
        statistics.estimate_mean(values, people) for values in ranking
    )
    return RankingScores(
        reciprocal_rank,
        precision_at_1,
        precision_at_5,
        statistics.estimate_mean(-log_probabilities, people).exp(),
    )


def compare_metrics(
    metrics: FloatArray, baseline_metrics: FloatArray, people: IntArray
) -> RankingScores:
    """Compare `metrics` with `baseline_metrics`, both of shape (4, case_count), pairwise.

    Precision is reported as a difference; reciprocal rank and perplexity as ratios.
    """
    rank_ratio = statistics.estimate_ratio(metrics[0], baseline_metrics[0], people)
    return replace(
        summarise_metrics(metrics - baseline_metrics, people), reciprocal_rank=rank_ratio
    )


def _predict_with_each_model(
    guide: Guide, baseline: SmoothedMarkovBaseline, step: PredictionStep
) -> Iterator[tuple[str, FloatArray]]:
    traveller, start = guide.traveller(step.visits), step.visits[-1].landmark_id
    for model in ModelName:
        yield (
            model.value,
            guide.compute_next_probabilities(traveller, start, model, include_seen=True),
        )
    yield BASELINE, baseline.compute_next_probabilities(step.current_landmark)
    for name, ablated_traveller in (
        (POSITION_ONLY, Traveller()),
        (TOPICS_ONLY, Traveller(interests=traveller.interests)),
        (WITHOUT_TOPICS, replace(traveller, interests=None)),
    ):
        yield name, guide.compute_next_probabilities(ablated_traveller, start, include_seen=True)
