"""Means, paired comparisons and significance tests.

Cases of one person are correlated, so standard errors are clustered by person.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from beatenpath.arrays import FloatArray

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """A point estimate. The interval and standard error are None for a single person."""

    value: float
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None

    def exp(self) -> "Estimate":
        """Return the exponentiated estimate, with a delta-method standard error."""
        value = math.exp(self.value)
        if self.low is None or self.high is None or self.standard_error is None:
            return Estimate(value)
        return Estimate(value, math.exp(self.low), math.exp(self.high), value * self.standard_error)

    def __format__(self, spec: str) -> str:
        interval = "" if self.low is None else f" ({self.low:{spec}} to {self.high:{spec}})"
        return f"{self.value:{spec}}{interval}"


def estimate_mean(values: FloatArray, people: ArrayLike) -> Estimate:
    """Estimate the mean of `values`, clustered by `people`; both have shape (case_count,).

    For a paired comparison, pass the differences as `values`.
    """
    return _build_clustered_estimate(float(values.mean()), values - values.mean(), people)


def estimate_ratio(values: FloatArray, baseline_values: FloatArray, people: ArrayLike) -> Estimate:
    """Estimate mean(`values`) / mean(`baseline_values`), paired and clustered by `people`.

    All arguments have shape (case_count,). Both means must be positive.
    """
    residuals = values / values.mean() - baseline_values / baseline_values.mean()
    return _build_clustered_estimate(
        math.log(values.mean() / baseline_values.mean()), residuals, people
    ).exp()


def run_sign_test(differences: FloatArray) -> float:
    """Return the two-sided sign-test p-value of paired `differences`, excluding zeros."""
    positive_count, nonzero_count = int((differences > 0).sum()), int((differences != 0).sum())
    return float(stats.binomtest(positive_count, nonzero_count).pvalue) if nonzero_count else 1.0


def run_wilcoxon_test(differences: FloatArray) -> float:
    """Return the two-sided signed-rank p-value of paired `differences`, excluding zeros."""
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def _build_clustered_estimate(value: float, residuals: FloatArray, people: ArrayLike) -> Estimate:
    cluster_sums = np.bincount(np.unique(people, return_inverse=True)[1], residuals)
    if len(cluster_sums) < 2:
        return Estimate(value)
    standard_error = math.sqrt(
        cluster_sums @ cluster_sums * len(cluster_sums) / (len(cluster_sums) - 1)
    ) / len(residuals)
    margin = standard_error * float(stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(cluster_sums) - 1))
    return Estimate(value, value - margin, value + margin, standard_error)
