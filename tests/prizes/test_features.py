"""Prize feature kernels, against the same formulas on dense arrays."""

import numpy as np
import pytest

from beatenpath.geo import compute_distance_m
from beatenpath.prizes import features
from beatenpath.prizes.features import (
    DISTANCE_OFFSET_M,
    PRIOR_PEOPLE,
    PrizeFeatureExtractor,
    PrizeWeights,
)
from beatenpath.prizes.history_features import HistoryFeatures
from tests.cities import train_simulated_rome


def compute_reference_features(city, ends, history, candidates):
    points, counts = city.landmarks.points, city.prizes.counts
    pairs = np.array(
        [counts.together.get_dense_row(row, len(points)) for row in range(len(points))]
    )
    totals, popularity = pairs.sum(axis=1), counts.visitors + 0.5
    distances_m = compute_distance_m(ends[:, None], points)
    anchors = np.exp(-distances_m / features.ANCHOR_DECAY_M) * (
        distances_m <= 6 * features.ANCHOR_DECAY_M
    )
    prior = (popularity / (distances_m + DISTANCE_OFFSET_M))[:, candidates]
    smoothed_counts = (anchors @ pairs + anchors * pairs.max(axis=1))[:, candidates]
    smoothed_counts += PRIOR_PEOPLE * prior / prior.sum(axis=1, keepdims=True)
    cooccurrence = (smoothed_counts / (PRIOR_PEOPLE + anchors @ totals)[:, None]).sum(axis=0)
    second_hop = pairs[np.ix_(candidates, candidates)] + PRIOR_PEOPLE * np.identity(len(candidates))
    log_popularity, total_m = np.log(popularity), distances_m.sum(axis=0)[candidates]
    excess_log_popularity = (
        log_popularity[history.visited] - np.average(log_popularity, weights=popularity)
    ).sum()
    completed_distances_m = compute_distance_m(
        points[history.completed, None], points[candidates]
    ).min(axis=0, initial=np.inf)
    return {
        "visitors": log_popularity[candidates],
        "detour": np.log(total_m - compute_distance_m(ends[0], ends[-1]) + DISTANCE_OFFSET_M),
        "cooccurrence": np.log(cooccurrence),
        "two_hop_cooccurrence": np.log(
            cooccurrence / (totals[candidates] + PRIOR_PEOPLE) @ second_hop
        ),
        "on_trips": np.log((counts.on_trips + 2) / (counts.visitors + 4))[candidates],
        "mid_trip": np.log((counts.mid_trip + 2) / (counts.on_trips + 4))[candidates],
        "nearest_end": np.log(distances_m.min(axis=0)[candidates] + DISTANCE_OFFSET_M),
        "both_ends": np.log(total_m + DISTANCE_OFFSET_M),
        "visited": np.isin(candidates, history.visited) * 1.0,
        "completed_proximity": np.exp(-completed_distances_m / features.COMPLETED_DECAY_M),
        "completed_cooccurrence": (pairs[history.completed].sum(axis=0) / (totals + PRIOR_PEOPLE))[
            candidates
        ],
        "popularity_affinity": log_popularity[candidates]
        * excess_log_popularity
        / (len(history.visited) + features.PRIOR_VISITS),
    }


@pytest.mark.parametrize(
    ("ends", "visited", "completed"), [([0], [], []), ([3, 9], [1, 20, 1, 3, 40], [1, 20])]
)
def test_feature_columns_match_reference_in_weight_order(ends, visited, completed):
    city = train_simulated_rome()
    history = HistoryFeatures(
        np.array(visited, dtype=np.int64), np.array(completed, dtype=np.int64)
    )
    affinity, points = np.ones(len(city.landmarks)), city.landmarks.points[ends]
    affinity[ends] = 0
    candidates, table = PrizeFeatureExtractor(city.landmarks, city.prizes.counts).extract_features(
        points, history, affinity
    )
    expected = compute_reference_features(city, points, history, candidates)
    assert tuple(expected) == PrizeWeights._fields[: features.BASE_FEATURE_COUNT]
    assert table == pytest.approx(np.column_stack(list(expected.values())))
