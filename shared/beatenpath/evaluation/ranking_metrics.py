"""Metrics for a single prediction. Ties score the expectation over random tie-breaking."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from beatenpath.arrays import FloatArray


class RankingMetrics(NamedTuple):
    reciprocal_rank: float
    precision_at_1: float
    precision_at_5: float
    log_probability: float


def compute_ranking_metrics(weights: FloatArray, target: int) -> RankingMetrics:
    """Return the metrics of landmark index `target` when ranked by `weights`.

    `weights` has shape (landmark_count,), is 0 for masked landmarks, and need not sum to 1.
    """
    target_weight = weights[target]
    higher_count, tie_count = (
        int((weights > target_weight).sum()),
        int((weights == target_weight).sum()),
    )
    return RankingMetrics(
        sum(1 / rank for rank in range(higher_count + 1, higher_count + tie_count + 1)) / tie_count,
        min(max(1 - higher_count, 0) / tie_count, 1),
        min(max(5 - higher_count, 0) / tie_count, 1),
        float(np.log(target_weight / weights.sum())),
    )


def compute_f1(observed: Set[object], planned: Set[object]) -> float:
    """Return the F1 score of `planned` against `observed`, or NaN if `observed` is empty."""
    return (
        2 * len(observed & planned) / (len(observed) + len(planned)) if observed else float("nan")
    )
