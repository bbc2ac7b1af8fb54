"""Benchmark landmark discovery against scikit-learn's mean shift on Pisa and Lyon."""

from functools import partial

import numpy as np
import polars as pl
from sklearn.cluster import MeanShift

from beatenpath.geo import EARTH_RADIUS_M
from beatenpath.landmarks.settings import LandmarkSettings
from beatenpath.reading.files import read_records
from beatenpath.reading.records import Records
from beatenpath.training.discovery import find_landmarks
from benchmarks.timing import measure_time, parse_data_directory, report_result

TARGET_SPEEDUP = 50


def project_to_plane(records: Records) -> np.ndarray:
    north, east = np.radians(records.rows.select("latitude", "longitude").to_numpy()).T
    return EARTH_RADIUS_M * np.column_stack([east * np.cos(north.mean()), north])


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    for city in ("pisa", "lyon"):
        records = read_records([data_directory / city / "photos.csv"])
        # scikit-learn does not name clusters, so naming is timed separately.
        no_tags = pl.lit([], dtype=pl.List(pl.String))
        untagged = Records(records.kind, records.rows.with_columns(tags=no_tags))
        find_landmarks(records)
        for bandwidth_m in (50, 10):
            settings = LandmarkSettings(bandwidth_m)
            discovery, elapsed_s = measure_time(
                partial(find_landmarks, untagged, (), settings), repeats=9
            )
            _, named_s = measure_time(partial(find_landmarks, records, (), settings), repeats=3)
            baseline = MeanShift(bandwidth=bandwidth_m, bin_seeding=True)
            _, baseline_s = measure_time(partial(baseline.fit, project_to_plane(records)))
            report_result(
                f"{city.title()}, {len(records.rows):,} photos, {bandwidth_m} m",
                f"{len(discovery.landmarks)} landmarks in {elapsed_s * 1000:.0f} ms "
                f"({named_s * 1000:.0f} ms with names), scikit-learn {baseline_s:.1f} s: "
                f"{baseline_s / elapsed_s:.0f} times faster",
                f"{TARGET_SPEEDUP} times",
                baseline_s >= TARGET_SPEEDUP * elapsed_s,
            )


if __name__ == "__main__":
    main()
