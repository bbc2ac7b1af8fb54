"""Conversion of training records to a `VisitLog` of landmark visits and trips."""

from collections import Counter

import numpy as np
import polars as pl

from beatenpath.arrays import IntArray
from beatenpath.durations import DAY_S
from beatenpath.geo import frame_to_points
from beatenpath.histories.segmentation import MIN_NIGHT_S, NIGHT_END_S
from beatenpath.histories.track_stays import extract_track_stays
from beatenpath.histories.visit_log import MAX_TRIP_GAP_S, VisitLog
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.person_counts import count_visitors
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import UNKNOWN_TIME_S, Records, compute_dense_ranks

# A longer duration implies an invalid `arrive_s` or `leave_s`.
MAX_VISIT_DURATION_S = 7 * DAY_S


def build_visit_log(
    records: Records, landmarks: Landmarks, *, keep_homes: bool = False, min_people: int = 1
) -> tuple[VisitLog, Counter[str]]:
    """Match `records` to `landmarks`, and group them into visits and trips.

    Person indices come from the sorted person ids, so the result is independent of row order.

    Args:
        records: Photos, visits or tracks; not necessarily those that `landmarks` were extracted
            from.
        landmarks: The landmarks to match.
        keep_homes: Whether to keep stay points at a person's home.
        min_people: Visits to a landmark with fewer distinct visitors are dropped.

    Returns:
        The visit log, and the number of dropped input rows by reason.
    """
    rows, dropped = extract_observations(records)
    landmark = pl.col("landmark")
    if records.kind is RecordKind.VISITS:
        rows = rows.with_columns(landmark=match_visits(rows, landmarks, keep_homes))
        drop_conditions = {
            "not at a landmark": landmark == NO_LANDMARK,
            "left before arriving": pl.col("leave_s") < pl.col("arrive_s"),
            "a visit of more than a week": pl.col("leave_s") - pl.col("arrive_s")
            > MAX_VISIT_DURATION_S,
        }
    else:
        points = frame_to_points(rows)
        rows = rows.with_columns(
            landmark=LandmarkLookup(landmarks).find_at_points(points), input_trip=0
        )
        drop_conditions = {
            "at a home or hotel": pl.col("at_home") & (not keep_homes),
            "not at a landmark": landmark == NO_LANDMARK,
        }
    rows = rows.select(
        "person", "timed", "input_trip", "arrive_s", "leave_s", "landmark", "at_home", "row_count"
    )

    def drop_rows(rows: pl.DataFrame, reason: str, drop_mask: pl.Series) -> pl.DataFrame:
        dropped[reason] = int(rows["row_count"].filter(drop_mask).sum())
        return rows.filter(~drop_mask)

    for reason, condition in drop_conditions.items():
        rows = drop_rows(rows, reason, rows.select(condition).to_series())
    if min_people > 1:
        indices = rows["landmark"].to_numpy()
        visitors = count_visitors(indices, rows["person"].to_numpy(), len(landmarks))
        reason = f"at a landmark with fewer than {min_people} visitors"
        rows = drop_rows(rows, reason, pl.Series(visitors[indices] < min_people))
    return _group_into_visits(rows.drop("at_home", "row_count")), +dropped


def extract_observations(records: Records) -> tuple[pl.DataFrame, Counter[str]]:
    """Return one row per photo, visit or stay point, and the dropped fix count by reason.

    For every kind of `records`, the frame has the columns `person` (an integer), `arrive_s`,
    `leave_s`, `timed`, `at_home` and `row_count`, the number of input rows that the observation
    represents.
    """
    if records.kind is RecordKind.TRACKS:
        return extract_track_stays(records.rows)
    rows = records.rows.with_columns(
        person=compute_dense_ranks(records.rows["person"]), at_home=False, row_count=1
    )
    if records.kind is RecordKind.VISITS:
        rows = rows.with_columns(input_trip=compute_dense_ranks(rows["trip"].fill_null("")))
        if "latitude" in rows.columns:
            rows = rows.with_columns(at_home=_covers_night())
        return rows, Counter()
    return rows.with_columns(arrive_s="time_s", leave_s="time_s"), Counter()


def match_visits(visits: pl.DataFrame, landmarks: Landmarks, keep_homes: bool = False) -> IntArray:
    """Return the landmark index of each row of `visits`, by `place` or else by position.

    `visits` is from `extract_observations`. Unless `keep_homes` is set, an overnight stay is not
    matched by position. The result has shape (visits,), with `NO_LANDMARK` for unmatched rows.
    """
    indices = (
        visits["place"]
        .replace_strict(landmarks.index_by_id, default=NO_LANDMARK, return_dtype=pl.Int64)
        .fill_null(NO_LANDMARK)
        .to_numpy(writable=True)
    )
    if "latitude" in visits.columns:
        has_position = visits["latitude"].is_not_null() & (~visits["at_home"] | keep_homes)
        rows = np.flatnonzero((indices == NO_LANDMARK) & has_position.to_numpy())
        indices[rows] = LandmarkLookup(landmarks).find_at_points(frame_to_points(visits[rows]))
    return indices


def to_solar_day_s(column: str) -> pl.Expr:
    """Shift the Unix times in `column` by longitude, so nights end at multiples of `DAY_S`."""
    return pl.col(column) + (pl.col("longitude") / 360 * DAY_S - NIGHT_END_S).cast(pl.Int64)


def _covers_night() -> pl.Expr:
    start_s, end_s = to_solar_day_s("arrive_s"), to_solar_day_s("leave_s")
    is_night = (end_s // DAY_S > start_s // DAY_S) & (end_s - start_s >= MIN_NIGHT_S)
    return (pl.col("timed") & is_night).fill_null(False)


def _group_into_visits(observations: pl.DataFrame) -> VisitLog:
    def differs_from_previous(*columns: str) -> pl.Expr:
        return pl.any_horizontal(
            pl.col(column).ne_missing(pl.col(column).shift()) for column in columns
        )

    # Date-only rows form separate trips, so they never interrupt a transition between timed visits.
    history_columns = ("person", "timed", "input_trip")
    rows = observations.sort(*history_columns, "arrive_s", "leave_s", "landmark")
    # Measure the gap from the running maximum of `leave_s`, because visits can be nested.
    gap_s = pl.col("arrive_s") - pl.col("leave_s").cum_max().over("history").shift()
    # Rows without a date cannot be assigned to the same trip.
    is_dateless = ~pl.col("timed") & (pl.col("arrive_s") == UNKNOWN_TIME_S)
    starts_trip = (
        differs_from_previous("history")
        | (gap_s > MAX_TRIP_GAP_S)
        | (is_dateless & differs_from_previous("landmark"))
    )
    rows = rows.with_columns(history=differs_from_previous(*history_columns).cum_sum())
    rows = rows.with_columns(trip=starts_trip.cum_sum())
    first_rows = np.flatnonzero(
        rows.select(differs_from_previous("trip", "landmark")).to_series().to_numpy()
    )
    leave_s = np.maximum.reduceat(rows["leave_s"].to_numpy(), first_rows)
    visits = (
        rows[first_rows]
        .with_columns(leave_s=leave_s, start_s=pl.col("arrive_s").first().over("trip"))
        .sort("person", "start_s", "trip", maintain_order=True)
        .with_columns(trip=differs_from_previous("trip").cum_sum().cast(pl.Int64) - 1)
    )
    integer_columns = ("person", "trip", "landmark", "arrive_s", "leave_s")
    return VisitLog(
        **{name: visits[name].cast(pl.Int64).to_numpy(writable=True) for name in integer_columns},
        timed=visits["timed"].to_numpy(writable=True),
    )
