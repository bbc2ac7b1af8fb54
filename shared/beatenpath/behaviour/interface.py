"""The behaviour model protocol and its result types."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.traveller import Position, Traveller


class ModelName(StrEnum):
    DEFAULT = "default"
    # The four baselines of Kurashima et al. (2010), section 4.3.
    MULTINOMIAL = "multinomial"
    MARKOV = "markov"
    PLSA = "plsa"
    MARKOV_TOPIC = "markov-topic"


class ReasonKind(StrEnum):
    POPULAR = "popular"
    NEARBY = "nearby"
    OFTEN_NEXT = "often-next"
    INTERESTS = "interests"
    REQUESTED = "requested"
    QUIET = "quiet"
    IMPORTANT = "important"


class BehaviourModel(Protocol):
    def compute_next_probabilities(
        self, traveller: Traveller, position: Position | None
    ) -> FloatArray:
        """Return next-landmark probabilities for `traveller`, shape (landmarks,).

        They sum to 1, and are 0 at the landmark of `position`.
        """
        ...

    def compute_step_probabilities(
        self, traveller: Traveller, start: Position, candidates: IntArray
    ) -> FloatArray:
        """Return first-order probabilities of `candidates`, from `start` and each candidate.

        The shape is (1 + candidates, candidates). Rows are normalised over all landmarks, so a
        step's probability is independent of the other candidates.
        """
        ...


class Interest(NamedTuple):
    label: str
    weight: float


@dataclass(frozen=True, slots=True)
class InterestProfile:
    """A traveller's topic mixture, transferable weights and unmatched keywords."""

    # All topics in descending order of weight. The weights sum to 1. Empty in a map-only city.
    topics: tuple[Interest, ...]
    # Category and tag weights in [-1, 1], for `Preferences.carried` in another city.
    carried: dict[str, float]
    # Stated keywords that match no category, tag or name in this city.
    unknown_keywords: tuple[str, ...]
