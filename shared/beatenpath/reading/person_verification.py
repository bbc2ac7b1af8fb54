"""Verifies that person ids derived from paths identify distinct people.

The directories `ann/`, `bob/` and `eve/` are indistinguishable from one person's albums `Rome/`,
`Easter/` and `Xmas/`. Two ids are proven distinct if they have simultaneous records at different
positions.
"""

import polars as pl

from beatenpath.durations import HOUR_S
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.person_inference import AmbiguousPeopleError

# About 200 m of latitude, which exceeds the GPS discrepancy between one person's devices.
_MIN_SEPARATION_DEGREES = 0.002
_AXES = ("latitude", "longitude")


class DistinctPersonVerifier:
    """Accumulates the time range and bounding box of each person id's records per hour."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._extents: list[pl.DataFrame] = []

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Accumulate `rows` of any record kind, ignoring those without a position or time."""
        self._names.update(rows["person"].unique())
        if "latitude" not in rows or "time_s" not in rows:
            return
        values = pl.col("time_s", *_AXES)
        self._extents.append(
            (rows.filter("timed") if "timed" in rows else rows)
            .group_by("person", hour=pl.col("time_s") // HOUR_S)
            .agg(values.min().name.prefix("min_"), values.max().name.prefix("max_"))
        )

    def check_people(self) -> None:
        """Raise `AmbiguousPeopleError` unless most ids are proven distinct.

        Fewer than `MIN_PEOPLE` ids always pass.
        """
        if len(self._names) < MIN_PEOPLE:
            return
        unverified = sorted(self._names - self._find_distinct_names())
        if 2 * len(unverified) >= len(self._names):
            raise AmbiguousPeopleError(
                f"{', '.join(map(repr, unverified[:5]))}{', ...' if unverified[5:] else ''} may be "
                "person ids, or albums or devices of one person, whose home must stay private. "
                "Pass --person-from name if each is a person id, or --person-from single if all "
                "files belong to one person. For person ids at another directory level, pass "
                "--person-from folder (each innermost directory) or --person-from file"
            )

    def _find_distinct_names(self) -> set[str]:
        if not self._extents:
            return set()
        extents = pl.concat(self._extents).sort("min_time_s", "person")
        is_apart = pl.any_horizontal(
            pl.max_horizontal(
                pl.col(f"min_{axis}") - pl.col(f"max_{axis}").shift(),
                pl.col(f"min_{axis}").shift() - pl.col(f"max_{axis}"),
            )
            > _MIN_SEPARATION_DEGREES
            for axis in _AXES
        )
        # Comparing only time-adjacent extents is O(n log n); a missed pair can only cause an error
        # that requests --person-from.
        pairs = extents.with_columns(previous=pl.col("person").shift()).filter(
            is_apart,
            pl.col("min_time_s") <= pl.col("max_time_s").shift(),
            pl.col("person") != pl.col("previous"),
        )
        return {*pairs["person"], *pairs["previous"]}
