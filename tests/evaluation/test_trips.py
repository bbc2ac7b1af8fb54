import math
from dataclasses import replace

import polars as pl
import pytest

from beatenpath.errors import InputError
from beatenpath.evaluation import trip_recommendation
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_photos, simulate_visits

CITY = generate_city(15)


def test_f1_and_pairs_f1_match_worked_example():
    # Three of four POIs match, as do three of six ordered pairs: a-b, a-d and b-d.
    assert trip_recommendation.compute_f1_and_pairs_f1("abcd", "axbd") == (0.75, 0.5)
    # All POIs match; only the pair b-c is reversed.
    assert trip_recommendation.compute_f1_and_pairs_f1("abcd", "acbd") == (1, pytest.approx(5 / 6))
    assert math.isnan(trip_recommendation.compute_f1_and_pairs_f1("b", "b")[1])


def test_evaluate_trips_excludes_each_test_trip_from_training(training_calls):
    records = simulate_visits(CITY, person_count=4)
    results = trip_recommendation.evaluate_trips(records, CITY.places)
    lengths = dict(records.rows["trip"].value_counts().iter_rows())
    missing = [
        set(lengths) - set(training_records.rows["trip"]) for training_records, _ in training_calls
    ]
    assert sorted(map(list, missing)) == sorted([trip] for trip in lengths if lengths[trip] >= 3)
    assert results.trips == results.trainings == len(missing)


def test_evaluate_trips_scores_perfect_pairs_f1_on_identical_trips():
    records = simulate_visits(CITY, person_count=1)
    longest = pl.col("trip") == records.rows["trip"].mode().min()
    rows = pl.concat(
        records.rows.filter(longest).with_columns(person=pl.lit(str(person)))
        for person in range(20)
    )
    assert len(rows) >= 20 * 4
    results = trip_recommendation.evaluate_trips(
        replace(records, rows=rows), CITY.places, fold_count=2
    )
    assert results.measures["pairs_f1"].value == 1


def test_evaluate_trips_rejects_photo_records():
    with pytest.raises(InputError, match="trip column"):
        trip_recommendation.evaluate_trips(simulate_photos(CITY, 100, 10), CITY.places)
