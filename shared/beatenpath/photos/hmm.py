"""Forward-backward inference in a hidden Markov model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import FloatArray


@dataclass(frozen=True, slots=True)
class BoostedTransitionMatrix:
    """The matrix `base + multipliers * column_boost`, too slow to materialise per step."""

    base: FloatArray
    multipliers: FloatArray
    # Shape (state_count,).
    column_boost: FloatArray
    # Makes NumPy defer `vector @ self` to __rmatmul__.
    __array_ufunc__ = None

    def __rmatmul__(self, row_vector: FloatArray) -> FloatArray:
        return row_vector @ self.base + (row_vector @ self.multipliers) * self.column_boost

    def __matmul__(self, column_vector: FloatArray) -> FloatArray:
        return self.base @ column_vector + self.multipliers @ (self.column_boost * column_vector)


def run_forward_backward(
    initial: FloatArray,
    transitions: Sequence[FloatArray | BoostedTransitionMatrix],
    likelihoods: FloatArray,
) -> FloatArray:
    """Return the state posteriors of every step, shape (step_count, state_count).

    Messages are rescaled at each step to prevent underflow. At least one state sequence must have
    non-zero probability.

    Args:
        initial: Initial state probabilities, shape (state_count,).
        transitions: step_count - 1 square matrices; entry t maps step t to step t + 1.
        likelihoods: Emission likelihoods, shape (step_count, state_count).
    """
    posteriors = np.empty_like(likelihoods)
    for step, likelihood in enumerate(likelihoods):
        forward = (posteriors[step - 1] @ transitions[step - 1] if step else initial) * likelihood
        posteriors[step] = forward / forward.sum()
    backward = np.ones(len(initial))
    for step in reversed(range(len(likelihoods) - 1)):
        backward = transitions[step] @ (likelihoods[step + 1] * backward)
        backward /= backward.sum()
        posteriors[step] *= backward
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors
