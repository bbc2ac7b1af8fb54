from dataclasses import replace

import pytest

from beatenpath.behaviour.parameters import HeldOutScore
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.store.publishing import publish
from beatenpath.training.pipeline import train
from tests.cities import train_synthetic_city
from tests.store.samples import make_city, map_landmarks, use_newer_format


def make_city_with_score(gain, standard_error):
    city = make_city()
    score = None if gain is None else HeldOutScore(gain, standard_error, moves=1000)
    return replace(city, behaviour=replace(city.behaviour, held_out=score))


def make_city_with_changed_ids(ids, keep_alias=False):
    def replace_id(landmark):
        aliases = (landmark.id,) if keep_alias else ()
        return (
            replace(landmark, id=f"new-{landmark.id}", aliases=aliases)
            if landmark.id in ids
            else landmark
        )

    return map_landmarks(make_city(), replace_id)


@pytest.mark.parametrize(("people", "expected_live"), [(5000, True), (700, True), (699, False)])
def test_gate_holds_back_version_below_min_people_ratio(store, people, expected_live):
    first = publish(store, make_city(people=1000))
    second = publish(store, make_city(people=people))
    assert second.live is expected_live
    assert store.load("town").version == (second if expected_live else first).version
    assert store.read_manifest("town").resolve_version(second.version).held_back == second.reasons


def test_gate_holds_back_removed_ids_unless_kept_as_aliases(store):
    publish(store, make_city())
    unpopular_ids = [landmark.id for landmark in make_city().landmarks][-4:]
    assert publish(store, make_city_with_changed_ids(unpopular_ids)).reasons == (
        "it retains only 8 of the live version's 12 landmark ids",
    )
    assert publish(store, make_city_with_changed_ids(unpopular_ids, keep_alias=True)).live


def test_gate_holds_back_version_without_dominant_landmark_id(store):
    skewed_city = map_landmarks(
        make_city(), lambda landmark: replace(landmark, visitors=89 if landmark.id == "p0" else 1)
    )
    publish(store, skewed_city)
    assert publish(store, make_city_with_changed_ids(["p0"])).reasons == (
        "the retained landmark ids account for only 11% of the live version's visitors",
    )


@pytest.mark.parametrize(
    ("old", "new", "expected_live"),
    [
        ((1.0, 0.02), (0.5, 0.02), False),
        ((1.0, 0.2), (0.5, 0.2), True),  # Not statistically significant.
        ((1.0, 0.001), (0.95, 0.001), True),  # Significant, but below the threshold.
        ((0.5, 0.02), (1.0, 0.02), True),
        ((1.0, 0.02), (None, None), False),  # As with date-only input.
        ((0.2, 0.2), (None, None), True),
        ((None, None), (0.1, 0.2), True),
    ],
)
def test_gate_holds_back_only_significant_score_decrease(store, old, new, expected_live):
    publish(store, make_city_with_score(*old))
    assert publish(store, make_city_with_score(*new)).live is expected_live


def test_ids_are_inherited_and_checked_across_format_versions(store):
    publish(store, make_city())
    with use_newer_format():
        assert store.previous("town").landmarks == make_city().landmarks
        assert not publish(
            store, make_city_with_changed_ids(make_city().landmarks.index_by_id)
        ).live


def test_publish_skips_gate_when_forced(store):
    publish(store, make_city(people=1000))
    assert not publish(store, make_city(people=10)).live
    assert publish(store, make_city(people=10), force=True).live


def test_gate_holds_back_model_trained_on_shuffled_visits(store):
    simulated_city = generate_city(40, 0)
    records = simulate_visits(simulated_city, 800)
    publish(store, train("town", records, simulated_city.places))
    rows = records.rows.with_columns(records.rows["place"].shuffle(seed=0))
    (reason,) = publish(
        store, train("town", replace(records, rows=rows), simulated_city.places)
    ).reasons
    assert "held-out score" in reason


def test_gate_passes_model_retrained_on_different_people(store):
    publish(store, train_synthetic_city())
    simulated_city = generate_city(12, 0)
    records = simulate_visits(simulated_city, 220, seed=5)
    retrained = train(
        "town", records, simulated_city.places, previous=store.previous("town").landmarks
    )
    assert publish(store, retrained).reasons == ()
