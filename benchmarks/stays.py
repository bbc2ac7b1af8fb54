"""Benchmark stay-point detection against trackintel, and matching speed and accuracy.

All tracks are simulated, so the data directory is not read.
"""

import warnings

import geopandas as gpd
import pandas as pd
import trackintel

from beatenpath.fixes import Fixes
from beatenpath.histories.matching import match_history
from beatenpath.histories.stays import find_stays
from beatenpath.landmarks.lookup import LandmarkLookup
from benchmarks.timing import measure_time, parse_data_directory, report_result
from testkit.simulated_tracks import (
    MORNING_S,
    TrackSettings,
    count_true_positives,
    make_grid_landmarks,
    simulate_track,
)

FIX_COUNT = 200_000
DAY_FIX_COUNT = 10_000
TARGET_SPEEDUP = 50
TARGET_ACCURACY = 0.9
SPACINGS_M = (70, 150, 500)
INTERVALS_S = (1, 10, 30, 60, 120, 300)
# At longer sampling intervals, the shortest visits contain at most one fix.
MAX_TARGET_INTERVAL_S = 120
# Disjoint from the seeds used to tune the thresholds.
SEEDS = range(5000, 5100)


def compare_with_trackintel() -> None:
    landmarks = make_grid_landmarks(400, 250)
    days = (TrackSettings(interval_s=5, start_s=MORNING_S + day * 86_400) for day in range(70))
    walks = [simulate_track(landmarks, settings, seed) for seed, settings in enumerate(days)]
    fixes = Fixes.from_parts([walk.fixes for walk in walks]).select_rows(slice(FIX_COUNT))
    table = trackintel.Positionfixes(
        gpd.GeoDataFrame(
            {"user_id": 0, "tracked_at": pd.to_datetime(fixes.time_s, unit="s", utc=True)},
            geometry=gpd.points_from_xy(fixes.longitude, fixes.latitude, crs="EPSG:4326"),
        )
    )
    find_stays(fixes)
    stay_points, elapsed_s = measure_time(lambda: find_stays(fixes), repeats=9)
    with warnings.catch_warnings(action="ignore"):
        (_, baseline_stay_points), baseline_s = measure_time(
            lambda: table.generate_staypoints(include_last=True)
        )
    report_result(
        f"Stay points in {len(fixes):,} fixes",
        f"{1000 * elapsed_s:.1f} ms for {len(stay_points)} stay points, "
        f"trackintel {baseline_s:.2f} s for {len(baseline_stay_points)}: "
        f"{baseline_s / elapsed_s:.0f} times faster",
        f"{TARGET_SPEEDUP} times",
        baseline_s / elapsed_s >= TARGET_SPEEDUP,
    )


def benchmark_matching() -> None:
    for count in (100, 20_000):
        lookup = LandmarkLookup(make_grid_landmarks(count, 250))
        walk = simulate_track(lookup.landmarks, TrackSettings(visit_count=20, interval_s=3))
        fixes = walk.fixes.select_rows(slice(DAY_FIX_COUNT))
        match_history(lookup, fixes)
        _, seconds = measure_time(lambda: match_history(lookup, fixes), repeats=99)  # noqa: B023
        print(f"Matching {len(fixes):,} fixes among {count:,} landmarks: {1000 * seconds:.2f} ms")


def measure_accuracy() -> None:
    print("Precision / recall, by seconds between fixes:", *INTERVALS_S)
    min_score = 1.0
    for spacing_m in SPACINGS_M:
        lookup = LandmarkLookup(make_grid_landmarks(100, spacing_m, seed=2))
        scores = {
            interval_s: compute_precision_recall(lookup, interval_s) for interval_s in INTERVALS_S
        }
        cells = (f"{precision:.2f} / {recall:.2f}" for precision, recall in scores.values())
        print(f"  landmarks {spacing_m:3} m apart", *cells, sep=" | ")
        min_score = min(
            min_score,
            *(
                min(pair)
                for interval_s, pair in scores.items()
                if interval_s <= MAX_TARGET_INTERVAL_S
            ),
        )
    label = f"Lowest precision or recall with a fix every {MAX_TARGET_INTERVAL_S} s or less"
    report_result(label, f"{min_score:.3f}", str(TARGET_ACCURACY), min_score >= TARGET_ACCURACY)


def compute_precision_recall(lookup: LandmarkLookup, interval_s: float) -> tuple[float, float]:
    hit_count = detected_count = true_count = 0
    for seed in SEEDS:
        walk = simulate_track(lookup.landmarks, TrackSettings(interval_s=interval_s), seed)
        visits = match_history(lookup, walk.fixes).visits
        hit_count += count_true_positives(visits, walk.visits)
        detected_count, true_count = detected_count + len(visits), true_count + len(walk.visits)
    return hit_count / detected_count, hit_count / true_count


if __name__ == "__main__":
    parse_data_directory(__doc__)
    compare_with_trackintel()
    benchmark_matching()
    measure_accuracy()
