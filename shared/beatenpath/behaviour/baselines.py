"""The four baseline models of Kurashima et al. (2010), section 4.3.

They count visits rather than people, over whole histories rather than trips. There are two
deviations from the paper: one person's repeats are capped, and a small popularity prior breaks ties
and removes zeros.
"""

from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import FloatArray, normalise_weights
from beatenpath.behaviour.interface import BehaviourModel, ModelName
from beatenpath.behaviour.markov import MarkovModel
from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.behaviour.topics import LANDMARK_FLOOR, FoldIn, TopicModel, fit_topics
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.person_counts import count_people
from beatenpath.sparse import CsrMatrix
from beatenpath.traveller import Traveller

# The optimum in the paper's figure 4.
BASELINE_TOPIC_COUNT = 9
MAX_REPEATS = 3
# Below 1, so that an observed transition always outranks an unobserved one.
PSEUDO_COUNTS = 0.5


@dataclass(frozen=True)
class BaselineCounts:
    visits: FloatArray
    moves: CsrMatrix
    topics: TopicModel


def compute_baseline_counts(
    weighted_log: WeightedVisitLog, landmark_count: int, settings: BehaviourSettings
) -> BaselineCounts:
    """Count visits and transitions in `weighted_log`, and fit PLSA topics with `settings`."""
    landmark, min_people = weighted_log.log.landmark, settings.min_people
    # Counting repeats would let one person reach the privacy threshold in the topics.
    max_repeats = 1 if settings.private else MAX_REPEATS
    histories = weighted_log.build_histories(landmark_count, min_people, max_repeats)
    rows = weighted_log.find_history_move_rows()
    keys = landmark[rows] * landmark_count + landmark[rows + 1]
    moves = count_people(
        keys, weighted_log.person[rows], np.ones(len(rows)), min_people, max_repeats
    )
    topic_count = weighted_log.limit_topic_count(settings.topic_count or BASELINE_TOPIC_COUNT)
    topics = fit_topics(histories, landmark_count, topic_count, settings.seed)
    return BaselineCounts(
        np.bincount(histories.columns, histories.values, landmark_count).astype(np.float64),
        CsrMatrix.from_keys(*moves, landmark_count, landmark_count),
        topics.suppress_small_counts(min_people) if settings.private else topics,
    )


def build_baseline_models(
    landmarks: Landmarks, counts: BaselineCounts
) -> dict[ModelName, BehaviourModel]:
    """Build the four baseline models over `landmarks` from `counts`, keyed by name."""
    landmark_count, index_by_id = len(landmarks), landmarks.index_by_id
    popularity = normalise_weights(counts.visits + LANDMARK_FLOOR)
    no_moves = CsrMatrix.from_keys(
        np.empty(0, np.int64), np.empty(0), landmark_count, landmark_count
    )
    fold_in = FoldIn(counts.topics)

    def get_uniform_lift(traveller: Traveller) -> FloatArray:
        return np.ones(landmark_count)

    def compute_topic_lift(traveller: Traveller) -> FloatArray:
        visited = np.array([index_by_id[visit.landmark_id] for visit in traveller.visits], np.int64)
        visited, visits = np.unique(visited, return_counts=True)
        return (
            fold_in.infer_mixture(visited, np.minimum(visits, float(MAX_REPEATS))) @ fold_in.lifts
        )

    return {
        name: MarkovModel(landmarks, moves, PSEUDO_COUNTS, popularity, None, lift)
        for name, moves, lift in (
            (ModelName.MULTINOMIAL, no_moves, get_uniform_lift),
            (ModelName.MARKOV, counts.moves, get_uniform_lift),
            (ModelName.PLSA, no_moves, compute_topic_lift),
            (ModelName.MARKOV_TOPIC, counts.moves, compute_topic_lift),
        )
    }
