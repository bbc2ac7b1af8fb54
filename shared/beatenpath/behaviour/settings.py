"""Training settings of the behaviour model."""

from dataclasses import dataclass

from beatenpath.errors import InputError
from beatenpath.privacy import MIN_PEOPLE

# Above this, topics degenerate to single landmarks and only slow training.
MAX_TOPICS = 200


@dataclass(frozen=True)
class BehaviourSettings:
    # None selects the count on held-out people.
    topic_count: int | None = None
    # False skips the search for the smoothing, and for the topic count if none is given.
    search: bool = True
    # True suppresses counts below `privacy.MIN_PEOPLE` and makes `train` remove homes. False
    # disables both, and is only for data that is already published.
    private: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.topic_count is not None and not 1 <= self.topic_count <= MAX_TOPICS:
            raise InputError(f"topic_count must be from 1 to {MAX_TOPICS}, got {self.topic_count}.")

    @property
    def min_people(self) -> int:
        return MIN_PEOPLE if self.private else 1


DEFAULT_SETTINGS = BehaviourSettings()
