from dataclasses import replace

import polars as pl
import pytest

from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.errors import InputError
from beatenpath.guide import Guide
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.routes.request import RouteRequest
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_photos, simulate_visits
from beatenpath.store.serialisation import encode_model
from beatenpath.training.pipeline import TrainingSettings, train

TOWN = generate_city(12)


def test_model_is_independent_of_row_order_and_omits_person_ids():
    records = simulate_photos(TOWN, photo_count=2000, person_count=200)
    rows = records.rows.with_columns(person="someone-" + pl.col("person"))
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    first, second = (
        encode_model(train("town", replace(records, rows=frame))) for frame in (rows, shuffled)
    )
    assert first == second
    assert b"someone" not in first


def test_date_only_visits_yield_routes_and_warning():
    records = simulate_visits(TOWN, person_count=50)
    city = train("town", replace(records, rows=records.rows.with_columns(timed=False)), TOWN.places)
    guide = Guide(city)
    recommendation = guide.recommend_routes(
        guide.traveller(), RouteRequest(start="p0", budget_s=10_800)
    )
    assert len(recommendation.routes[0].stops) >= 2
    assert any("Only 0 moves" in note for note in city.summary.notes)


def test_summary_counts_each_row_as_used_or_dropped():
    records = simulate_visits(TOWN, person_count=50)
    summary = train("town", records, TOWN.places[1:]).summary
    unmatched_count = (records.rows["place"] == "p0").sum()
    assert (summary.rows_used, sum(summary.rows_dropped.values())) == (
        len(records.rows) - unmatched_count,
        unmatched_count,
    )


def test_train_raises_when_no_row_matches_landmark():
    records = simulate_visits(TOWN, person_count=5)
    unmatched_places = [replace(place, id=f"other-{place.id}") for place in TOWN.places]
    with pytest.raises(InputError):
        train("town", records, unmatched_places)


def test_private_setting_suppresses_small_counts_for_visit_records():
    town = generate_city(30, seed=1)
    records = simulate_visits(town, 40, seed=1)

    def compute_min_transition_count(private):
        settings = TrainingSettings(behaviour=BehaviourSettings(private=private))
        return train("town", records, town.places, settings).behaviour.paper.moves.values.min()

    assert compute_min_transition_count(False) < MIN_PEOPLE <= compute_min_transition_count(True)
