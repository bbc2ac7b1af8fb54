"""Benchmark fold-in, next-landmark scoring and step probabilities in a simulated city."""

import numpy as np

from beatenpath.traveller import Position, Visit
from benchmarks.route_cities import make_simulated_guide
from benchmarks.timing import measure_time, parse_data_directory, report_result

VISIT_COUNT, VISITS_PER_DAY, CANDIDATE_COUNT, REPEATS = 50, 8, 100, 1000
TARGET_MS = 0.5


def main() -> None:
    parse_data_directory(__doc__)
    guide = make_simulated_guide(1500)
    landmarks, model = guide.city.landmarks, guide.predictor.get_model()
    path = np.random.default_rng(0).choice(len(landmarks), VISIT_COUNT, replace=False).tolist()
    days, hours = np.divmod(np.arange(VISIT_COUNT), VISITS_PER_DAY)
    arrivals_s = (1_750_000_000 + days * 86_400 + hours * 3600).tolist()
    visits = [
        Visit(landmarks[index].id, arrive_s, arrive_s + 1800)
        for index, arrive_s in zip(path, arrivals_s, strict=True)
    ]

    def predict_next():
        return guide.compute_next_probabilities(guide.traveller(visits))

    candidates = np.argsort(-predict_next())[:CANDIDATE_COUNT]
    elapsed_ms = 1000 * measure_time(predict_next, REPEATS)[1]
    label = f"Fold-in of {VISIT_COUNT} visits and scores for {len(landmarks):,} landmarks"
    report_result(label, f"{elapsed_ms:.2f} ms", f"{TARGET_MS} ms", elapsed_ms <= TARGET_MS)

    traveller, start = guide.traveller(visits), Position(landmarks[path[-1]].location, path[-1])
    _, steps_s = measure_time(
        lambda: model.compute_step_probabilities(traveller, start, candidates), REPEATS
    )
    print(f"Transition probabilities between {CANDIDATE_COUNT} candidates: {1000 * steps_s:.2f} ms")


if __name__ == "__main__":
    main()
