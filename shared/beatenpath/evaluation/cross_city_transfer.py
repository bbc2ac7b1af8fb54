"""Evaluates whether preference weights from one city improve predictions in another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beatenpath.errors import InputError
from beatenpath.evaluation.next_landmark import (
    RankingScores,
    compare_metrics,
    extract_prediction_steps,
    summarise_metrics,
)
from beatenpath.evaluation.ranking_metrics import RankingMetrics, compute_ranking_metrics
from beatenpath.evaluation.splits import (
    Partition,
    extract_histories,
    filter_by_people,
    generate_person_folds,
    list_people,
)
from beatenpath.guide import Guide
from beatenpath.histories.visit_conversion import convert_log_to_visits
from beatenpath.histories.visit_log import VisitLog
from beatenpath.reading.records import Place, Records
from beatenpath.training.pipeline import DEFAULT_SETTINGS, TrainingSettings, train
from beatenpath.traveller import Preferences


@dataclass(frozen=True)
class TransferResult:
    people: int
    cases: int
    without: RankingScores
    carried: RankingScores
    # Paired comparison: differences for precision, ratios for the other metrics.
    carried_against_without: RankingScores


def evaluate_transfer(
    source: Records,
    source_places: Sequence[Place],
    target: Records,
    target_places: Sequence[Place],
    part: Partition = Partition.ALL,
    settings: TrainingSettings = DEFAULT_SETTINGS,
) -> dict[str, TransferResult]:
    """Compare predictions in `target` with and without weights transferred from `source`.

    People are matched by id and held out of both cities; `part` selects those tested. Returns a
    result per task, "anywhere" and "next". Raises `InputError` if no person has visits in both
    cities.
    """
    source = part.filter_records(source)
    source_people = set(list_people(source))
    cases: dict[str, list[tuple[str, RankingMetrics, RankingMetrics]]] = {
        "anywhere": [],
        "next": [],
    }
    for training, test in generate_person_folds(target, part):
        people = sorted(source_people.intersection(list_people(test)))
        if not people:
            continue
        source_guide = Guide(
            train("source", filter_by_people(source, people, keep=False), source_places, settings)
        )
        target_guide = Guide(train("target", training, target_places, settings))
        source_histories = extract_histories(
            filter_by_people(source, people), source_guide.city.landmarks
        )
        for person, history in extract_histories(
            filter_by_people(test, list(source_histories)), target_guide.city.landmarks
        ).items():
            source_traveller = source_guide.traveller(
                convert_log_to_visits(source_histories[person], source_guide.city.landmarks)
            )
            transferred = Preferences(
                carried=source_guide.predictor.describe(source_traveller).carried
            )
            baseline_metrics, transfer_metrics = (
                _compute_task_metrics(target_guide, history, Preferences()),
                _compute_task_metrics(target_guide, history, transferred),
            )
            for task, rows in cases.items():
                rows += [
                    (person, *pair)
                    for pair in zip(baseline_metrics[task], transfer_metrics[task], strict=True)
                ]
    if not cases["anywhere"]:
        raise InputError("No person id has landmark visits in both the source and target records.")
    return {task: _summarise_transfer(rows) for task, rows in cases.items() if rows}


def _compute_task_metrics(
    guide: Guide, history: VisitLog, preferences: Preferences
) -> dict[str, list[RankingMetrics]]:
    """Score `history` given only `preferences`: per landmark without a position, and per step."""
    landmarks, traveller = guide.city.landmarks, guide.traveller(preferences=preferences)
    initial_probabilities = guide.compute_next_probabilities(traveller)
    visited = np.unique(history.landmark[~landmarks.barred[history.landmark]])
    return {
        "anywhere": [compute_ranking_metrics(initial_probabilities, target) for target in visited],
        "next": [
            compute_ranking_metrics(
                guide.compute_next_probabilities(traveller, landmarks[step.current_landmark].id)
                * step.candidate_mask,
                step.target,
            )
            for step in extract_prediction_steps(history, landmarks)
        ],
    }


def _summarise_transfer(rows: list[tuple[str, RankingMetrics, RankingMetrics]]) -> TransferResult:
    person_ids, baseline, transferred = (np.array(column).T for column in zip(*rows, strict=True))
    unique_ids, person_indices = np.unique(person_ids, return_inverse=True)
    return TransferResult(
        len(unique_ids),
        len(rows),
        summarise_metrics(baseline, person_indices),
        summarise_metrics(transferred, person_indices),
        compare_metrics(transferred, baseline, person_indices),
    )
