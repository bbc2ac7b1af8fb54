"""Detects homes and hotels among candidate landmarks, by the same rules for every `RecordKind`.

A GPS log can be read as photos, and photos are taken at home, so no rule depends on the kind.
"""

import numpy as np
import polars as pl

from beatenpath.arrays import BoolArray, FloatArray
from beatenpath.durations import DAY_S, HOUR_S
from beatenpath.geo import frame_to_points
from beatenpath.histories.home_detection import EARLY_DEPARTURE_S, LATE_RETURN_S
from beatenpath.histories.segmentation import MAX_GAP_S, MIN_NIGHT_S, NIGHT_END_S
from beatenpath.histories.visit_extraction import to_solar_day_s
from beatenpath.landmarks.landmark import NO_LANDMARK
from beatenpath.landmarks.lodging import is_lodging
from beatenpath.landmarks.person_batches import partition_by_person
from beatenpath.landmarks.spatial_index import FootprintIndex
from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.records import UNKNOWN_TIME_S, Place

# A building, and the error of a position indoors.
_BUILDING_RADIUS_M = 50.0
# This total duration at one location indicates a resident or worker, even without a night.
_MIN_RESIDENT_DURATION_S = 12 * HOUR_S
# A landmark next to housing has far more visitors per resident than a home has guests.
_VISITORS_PER_RESIDENT = 20
# From an early dinner to a late breakfast.
_MAX_OVERNIGHT_GAP_S = 16 * HOUR_S
# Exceeds the duration of almost every landmark visit.
_LONG_SPAN_S = 4 * HOUR_S
# A larger group of returning people is treated as visitors, not as a household.
_MAX_HOUSEHOLD_SIZE = 6
# With fewer dates in the input, unrelated people also share dates.
_MIN_INPUT_DATES = 7
# Labels for dwellings in check-in services and location histories.
_HOME_LABELS = frozenset(
    {"home", "homeprivate", "residentialbuilding", "residentialbuildingapartmentcondo"}
)


def is_labelled_home(place: Place) -> bool:
    """Return whether the name or a category of `place` indicates a home or a hotel."""
    labels = map(make_match_key, (place.name, *place.categories))
    return not _HOME_LABELS.isdisjoint(labels) or is_lodging(place.name, place.categories)


def detect_homes_at_points(
    observations: pl.DataFrame, centres: FloatArray, bandwidth_m: float
) -> BoolArray:
    """Return whether each discovered landmark is a home, as an array of shape (n,).

    `observations` are photos or stay points, with the columns that `detect_homes` takes and with
    `latitude` in place of `landmark`. `centres` has shape (n, 3), and was found with `bandwidth_m`.
    """
    footprint_index = FootprintIndex(
        centres, np.full(len(centres), max(_BUILDING_RADIUS_M, 2 * bandwidth_m))
    )
    located = observations.with_columns(
        landmark=footprint_index.find_containing(frame_to_points(observations))
    )
    return detect_homes(located, len(centres), has_places_file=False)


def detect_homes(
    observations: pl.DataFrame, landmark_count: int, *, has_places_file: bool
) -> BoolArray:
    """Return whether each landmark is a home, as an array of shape (landmark_count,).

    `observations` has the columns `person` (an integer), `landmark` (an index or `NO_LANDMARK`),
    `longitude`, `arrive_s`, `leave_s`, `timed` and `at_home`. With `has_places_file`, the landmarks
    are the operator's POIs, and only the overnight and round-trip rules apply.
    """
    columns = ("person", "landmark", "longitude", "arrive_s", "leave_s", "timed", "at_home")
    days = pl.concat(map(_aggregate_days, partition_by_person(observations.select(columns))))
    # One night is two days, of which the first is a base day.
    is_hotel = 2 * pl.col("base_days") >= pl.col("day_count")
    is_home = is_hotel | _is_household("base_person_count", MIN_PEOPLE)
    if not has_places_file:
        people, multi_night_count = pl.col("person_count"), pl.col("multi_night_count")
        is_home |= (
            _exceeds_share("resident_count", _VISITORS_PER_RESIDENT)
            | (
                (multi_night_count >= MIN_PEOPLE)
                & _exceeds_share("multi_night_count", _VISITORS_PER_RESIDENT)
            )
            | _is_household("joint_revisitor_count", MIN_PEOPLE)
            | _is_household("possible_resident_count", 1)
            | (
                _is_household("possible_resident_count", MIN_PEOPLE)
                & (people - pl.col("possible_resident_count") < MIN_PEOPLE)
            )
        )
        if days["date"].n_unique() >= _MIN_INPUT_DATES:
            is_one_group = pl.col("date_count").is_between(1, MIN_PEOPLE - 1)
            is_home |= is_one_group & (people <= _MAX_HOUSEHOLD_SIZE)
    homes = _aggregate_landmarks(days).filter(is_home)["landmark"]
    return np.isin(np.arange(landmark_count), homes.to_numpy())


def _exceeds_share(column: str, visitor_ratio: int) -> pl.Expr:
    """Test for fewer than `visitor_ratio` other people per person counted in `column`."""
    return pl.col(column) * visitor_ratio > pl.col("person_count") - pl.col(column)


def _is_household(column: str, visitor_ratio: int) -> pl.Expr:
    return (pl.col(column) <= _MAX_HOUSEHOLD_SIZE) & _exceeds_share(column, visitor_ratio)


def _aggregate_landmarks(days: pl.DataFrame) -> pl.DataFrame:
    """Return one row per landmark, with the number of people for each residence indicator."""
    date, base_days, is_revisit = pl.col("date"), pl.col("base_days"), pl.col("is_revisit")
    people = (
        days.with_columns(
            is_revisit=date.is_not_null() & (date.count().over("landmark", "person") > 1)
        )
        .with_columns(is_joint_revisit=is_revisit & (is_revisit.sum().over("landmark", "date") > 1))
        .group_by("landmark", "person")
        .agg(
            day_count=pl.len(),
            base_days=pl.col("is_base").sum(),
            joint_days=pl.col("is_joint_revisit").sum(),
            is_possible_resident=(pl.col("is_base") | pl.col("is_atypical") | is_revisit).any(),
            is_resident=pl.col("at_home").any()
            | (pl.col("duration_s").sum() >= _MIN_RESIDENT_DURATION_S),
        )
    )
    return (
        people.group_by("landmark")
        .agg(
            pl.col("day_count", "base_days").sum(),
            person_count=pl.len(),
            base_person_count=(base_days > 0).sum(),
            multi_night_count=(base_days > 1).sum(),
            joint_revisitor_count=(pl.col("joint_days") > 1).sum(),
            possible_resident_count=pl.col("is_possible_resident").sum(),
            resident_count=pl.col("is_resident").sum(),
        )
        .join(days.group_by("landmark").agg(date_count=date.drop_nulls().n_unique()), on="landmark")
    )


def _aggregate_days(observations: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each landmark, person and date. A date begins at `NIGHT_END_S`.

    `is_base` marks a day on which the person stayed overnight there, or made a round trip from it.
    """
    landmark, timed, date = pl.col("landmark"), pl.col("timed"), pl.col("date")
    start_s, end_s, index = pl.col("start_s"), pl.col("end_s"), pl.col("index")
    continues = timed & pl.all_horizontal(
        pl.col(name) == pl.col(name).shift(-1) for name in ("person", "timed")
    )
    next_start_s = start_s.shift(-1)
    remains = (
        continues
        & (landmark == landmark.shift(-1))
        & (next_start_s - end_s <= _MAX_OVERNIGHT_GAP_S)
    )
    until_s = pl.when(remains).then(pl.max_horizontal(next_start_s, end_s)).otherwise(end_s)
    # A log that was read as photos has no durations, only short gaps between its rows.
    dwell_s = pl.when(until_s - end_s <= MAX_GAP_S).then(until_s).otherwise(end_s) - start_s
    # A dense log crosses into the next date between two fixes, so the whole run is measured.
    run = (~remains).shift(fill_value=True).cum_sum()
    run_s = end_s.max().over("run") - start_s.min().over("run")
    ends_day = ~continues | (date != date.shift(-1))
    is_outside_visiting_hours = ~((start_s + NIGHT_END_S) % DAY_S).is_between(
        EARLY_DEPARTURE_S, LATE_RETURN_S
    )
    is_long = end_s.max() - start_s.min() >= _LONG_SPAN_S
    was_elsewhere = index.max() - index.min() >= pl.len()
    is_round_trip = pl.col("starts_day").any() & pl.col("ends_day").any() & was_elsewhere & is_long
    return (
        observations.lazy()
        .sort("person", "timed", "arrive_s", "leave_s", "landmark")
        .with_row_index()
        .with_columns(start_s=to_solar_day_s("arrive_s"), end_s=to_solar_day_s("leave_s"))
        .with_columns(date=pl.when(pl.col("arrive_s") != UNKNOWN_TIME_S).then(start_s // DAY_S))
        .with_columns(
            run=run,
            duration_s=dwell_s,
            crosses_night=timed & (until_s // DAY_S > date),
            ends_day=timed & ends_day,
            starts_day=timed & ends_day.shift(fill_value=True),
        )
        .filter(landmark != NO_LANDMARK)
        .with_columns(is_overnight=pl.col("crosses_night") & (run_s >= MIN_NIGHT_S))
        .group_by("landmark", "person", "date")
        .agg(
            pl.col("at_home").any(),
            pl.col("duration_s").sum(),
            is_base=(pl.col("is_overnight").any() | is_round_trip).fill_null(False),
            is_atypical=timed.all() & (is_long | is_outside_visiting_hours.any()),
        )
        .collect()
    )
