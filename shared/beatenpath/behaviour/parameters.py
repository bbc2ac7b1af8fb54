"""The fitted parameters of a city's behaviour models."""

from dataclasses import dataclass

from beatenpath.behaviour.baselines import BaselineCounts
from beatenpath.behaviour.counts import BehaviourCounts
from beatenpath.behaviour.topics import TopicModel


@dataclass(frozen=True)
class HeldOutScore:
    """The default model's log-likelihood gain over popularity, on held-out people."""

    # In nats per move.
    gain: float
    standard_error: float
    moves: int


@dataclass(frozen=True)
class Behaviour:
    counts: BehaviourCounts
    topics: TopicModel
    # Pseudo-visits of the population mixture added to a history during fold-in.
    prior_visits: float
    # Pseudo-count of the gravity prior in the first-order model, in moves.
    pseudo_counts: float
    # Weights of the terms in `prior_weights`, keyed by feature, then by context feature.
    new_weights: dict[str, dict[str, float]]
    return_weights: dict[str, dict[str, float]]
    paper: BaselineCounts
    held_out: HeldOutScore | None
