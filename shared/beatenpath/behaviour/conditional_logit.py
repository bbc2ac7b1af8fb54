"""Conditional logit model, fitted by Newton's method."""

from dataclasses import dataclass

import numpy as np

from beatenpath.arrays import BoolArray, Float32Array, FloatArray

# Score offset that gives a padding option zero probability.
PADDING_OFFSET = -1e4
MAX_NEWTON_STEPS = 8
MAX_HALVINGS = 12
# Convergence threshold, in nats per choice.
MIN_GAIN = 2e-3


@dataclass(frozen=True)
class ChoiceSets:
    """Weighted choice sets. In each case, option 0 is the chosen one."""

    # Shape (cases, options, terms).
    terms: Float32Array
    # Added to each option's score; shape (cases, options).
    offsets: Float32Array
    weight: FloatArray

    def __len__(self) -> int:
        return len(self.weight)

    def select_cases(self, cases: BoolArray) -> "ChoiceSets":
        """Return the choice sets where the mask `cases` is True."""
        return ChoiceSets(self.terms[cases], self.offsets[cases], self.weight[cases])

    def compute_log_probabilities(self, weights: FloatArray) -> Float32Array:
        """Return log-probabilities of shape (cases, options) for `weights`, shape (terms,)."""
        flat = self.terms.reshape(-1, len(weights)) @ weights.astype(np.float32)
        scores = flat.reshape(self.offsets.shape) + self.offsets
        scores -= scores.max(axis=1, keepdims=True)
        log_probabilities: Float32Array = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return log_probabilities


def fit_conditional_logit(
    choices: ChoiceSets, prior: FloatArray, prior_precision: float | FloatArray
) -> FloatArray:
    """Return the maximum a posteriori weights for `choices`, shape (terms,).

    The Gaussian prior has mean `prior` and precision `prior_precision`, scalar or per term.
    """

    def compute_objective(weights: FloatArray) -> tuple[float, Float32Array]:
        log_probabilities = choices.compute_log_probabilities(weights)
        penalty = (prior_precision * (weights - prior) ** 2).sum() / 2
        return float(choices.weight @ log_probabilities[:, 0] - penalty), log_probabilities

    if not len(choices):
        return prior
    weights, (best_objective, log_probabilities) = prior, compute_objective(prior)
    for _ in range(MAX_NEWTON_STEPS):
        gradient, hessian = _compute_derivatives(choices, np.exp(log_probabilities))
        step = np.linalg.solve(
            hessian + prior_precision * np.eye(len(prior)),
            gradient - prior_precision * (weights - prior),
        )
        for _ in range(MAX_HALVINGS):
            objective, log_probabilities = compute_objective(weights + step)
            if objective >= best_objective:
                break
            step /= 2
        else:
            break
        weights, gain, best_objective = weights + step, objective - best_objective, objective
        if gain < MIN_GAIN * choices.weight.sum():
            break
    return weights


def _compute_derivatives(
    choices: ChoiceSets, probabilities: Float32Array
) -> tuple[FloatArray, FloatArray]:
    centred = choices.terms - probabilities[:, None] @ choices.terms
    gradient = choices.weight @ centred[:, 0]
    # The floor avoids subnormal products, which are about 100 times slower.
    scale = np.sqrt(probabilities * choices.weight[:, None] + 1e-12).astype(np.float32)
    centred *= scale[..., None]
    flat = centred.reshape(-1, len(gradient))
    return gradient, (flat.T @ flat).astype(np.float64)
