"""Display labels for topics."""

import numpy as np

from beatenpath.arrays import argsort_smallest
from beatenpath.behaviour.logit_model import LogitModel
from beatenpath.behaviour.reasons import CATEGORY_LABELS
from beatenpath.landmarks.landmark import Category

# Minimum share of a topic, and lift over its baseline, for a category to be the heading.
MIN_HEADING_SHARE = 0.25
MIN_HEADING_LIFT = 1.3
LANDMARKS_PER_LABEL = 2
FALLBACK_FACTOR = 1e-3


def build_topic_labels(model: LogitModel) -> tuple[str, ...]:
    """Return one label per topic of `model`, as "Ancient sites: Colosseum, Roman Forum"."""
    fold_in, categories, landmarks = (
        model.extractor.fold_in,
        model.extractor.categories,
        model.landmarks,
    )
    by_topic = np.ascontiguousarray(fold_in.landmark_probabilities.T, np.float32)
    scores = by_topic * fold_in.lifts * ~landmarks.barred
    # A landmark labels its highest-scoring topic, and other topics only as a fallback.
    scores *= np.where(scores == scores.max(axis=0), 1, FALLBACK_FACTOR)
    labels = []
    for topic_scores, shares in zip(
        scores, map(categories.sum_by_attribute, by_topic), strict=True
    ):
        is_eligible, heading = (
            (shares >= MIN_HEADING_SHARE)
            & (shares >= MIN_HEADING_LIFT * categories.table.baseline_shares),
            "",
        )
        if is_eligible.any():
            category = Category(categories.names[np.argmax(shares * is_eligible)])
            heading = f"{CATEGORY_LABELS[category].capitalize()}: "
            topic_scores *= np.where(
                landmarks.in_category[:, list(Category).index(category)], 1, FALLBACK_FACTOR
            )
        top_indices = argsort_smallest(-topic_scores, LANDMARKS_PER_LABEL)
        labels.append(heading + ", ".join(landmarks[index].name for index in top_indices))
    return tuple(labels)
