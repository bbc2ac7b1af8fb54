"""Benchmark PLSA on Rome against the equivalent model, scikit-learn's NMF with KL loss."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import NMF

from beatenpath.behaviour.baselines import BASELINE_TOPIC_COUNT, MAX_REPEATS
from beatenpath.behaviour.topics import iterate_em
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.training.discovery import find_landmarks
from benchmarks.cities import read_city
from benchmarks.timing import measure_time, parse_data_directory, report_result

TARGET_SPEEDUP = 5
SEEDS = range(5)
MAX_ITERATIONS = 2000


def fit_nmf(counts, seed):
    model = NMF(BASELINE_TOPIC_COUNT, solver="mu", beta_loss="kullback-leibler", random_state=seed)
    return model.fit_transform(counts), model.components_


def compute_log_likelihood(histories, by_person, by_landmark):
    """Return the mean log-probability of a visit, conditional on the person."""
    rows = histories.rows
    rates = np.einsum("ij,ji->i", by_person[rows], by_landmark[:, histories.columns])
    totals = by_person @ by_landmark.sum(axis=1)
    return np.average(np.log(rates / totals[rows]), weights=histories.values)


def fit_until_target(histories, landmark_count, seed, target_likelihood):
    """Return whether EM reaches `target_likelihood` within `MAX_ITERATIONS`.

    The EM objective is slightly lower than the log-likelihood.
    """
    iterations = zip(
        range(MAX_ITERATIONS),
        iterate_em(histories, landmark_count, BASELINE_TOPIC_COUNT, seed),
        strict=False,
    )
    return any(objective >= target_likelihood for _, (_, objective) in iterations)


def main() -> None:
    records, places = read_city(parse_data_directory(__doc__) / "rome")
    landmarks = find_landmarks(records, places).landmarks
    landmark_count = len(landmarks)
    histories = WeightedVisitLog.from_log(build_visit_log(records, landmarks)[0]).build_histories(
        landmark_count, 1, MAX_REPEATS
    )
    counts = csr_array(
        (histories.values, histories.columns, histories.starts), (len(histories), landmark_count)
    )
    fit_until_target(histories, landmark_count, 0, -np.inf)
    ratios = []
    for seed in SEEDS:
        factors, baseline_s = measure_time(partial(fit_nmf, counts, seed))
        target_likelihood = compute_log_likelihood(histories, *factors)
        reached, elapsed_s = measure_time(
            partial(fit_until_target, histories, landmark_count, seed, target_likelihood)
        )
        ratios.append(baseline_s / elapsed_s if reached else 0.0)
        outcome = (
            f"Beaten Path {elapsed_s * 1000:.0f} ms"
            if reached
            else "Beaten Path did not reach that likelihood"
        )
        print(
            f"Seed {seed}: {target_likelihood:.4f} nats per visit; scikit-learn "
            f"{baseline_s * 1000:.0f} ms, {outcome}"
        )
    ratio = float(np.median(ratios))
    report_result(
        "PLSA on Rome, median of seeds",
        f"{ratio:.1f} times faster",
        f"{TARGET_SPEEDUP}",
        ratio >= TARGET_SPEEDUP,
    )


if __name__ == "__main__":
    main()
