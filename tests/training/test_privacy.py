"""Tests that a model retains no individual or household data, for each input format."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.behaviour.interface import ModelName
from beatenpath.geo import offset_coordinates
from beatenpath.guide import Guide
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.prizes.fitting import OPEN_ENDED_PRIOR, fit_prizes
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS, Records
from beatenpath.store.serialisation import encode_model
from beatenpath.training.discovery import find_landmarks
from beatenpath.training.pipeline import (
    DEFAULT_SETTINGS,
    extract_training_visits,
    select_settings,
    train,
)
from tests.landmarks.synthetic_records import (
    DAY_S,
    NOON_S,
    make_location,
    make_place,
    measure_distance_m,
)

PUBLIC_IDS = ("s0", "s1", "s2", "s3", "s4")
SENSITIVE_IDS = ("law-office", "clinic", "mosque", "shelter")
HOME = "x"
LOCATIONS = {
    id_: make_location(700 * index) for index, id_ in enumerate((*PUBLIC_IDS, *SENSITIVE_IDS, HOME))
}
HOUSEHOLD = ("ann", "bob", "cy")
# The record kind, and the interval in seconds between a stay's rows (None: one row per stay).
INPUTS = {
    "photos": (RecordKind.PHOTOS, 3 * 3600),
    "dense log as photos": (RecordKind.PHOTOS, 120),
    "sparse log as photos": (RecordKind.PHOTOS, 900),
    "dense tracks": (RecordKind.TRACKS, 120),
    "sparse tracks": (RecordKind.TRACKS, 600),
    "visits by id": (RecordKind.VISITS, None),
    "stay table": (RecordKind.VISITS, None),
    "check-ins": (RecordKind.VISITS, None),
}
# A stay is a person, a place id, a day, and the solar hours of arriving and leaving.
TOURIST_STAYS = [
    (f"tourist{person}", PUBLIC_IDS[index], person, 10 + slot, 10.6 + slot)
    for person in range(30)
    for slot, index in enumerate(np.random.default_rng(person).permutation(len(PUBLIC_IDS))[:4])
]
GUEST_STAYS = [(f"guest{day}", HOME, day, 15, 16) for day in range(5)]
OVERNIGHT = [(person, HOME, 3, 19, 32) for person in HOUSEHOLD]
ROUND_TRIP = [
    (person, place_id, 3, hour, hour + 0.6)
    for person in HOUSEHOLD
    for place_id, hour in ((HOME, 9), ("s0", 12), (HOME, 17))
]
TWO_DAYS = [(person, HOME, day, 14, 15) for person in HOUSEHOLD for day in (3, 9)]
# Only these remove a listed POI; repeat visits do not, because tourists also return.
RESIDENT_HOUSEHOLDS = {
    "one night": OVERNIGHT,
    "one night, with guests": OVERNIGHT + GUEST_STAYS,
    "one round trip": ROUND_TRIP,
    "hotel": [(f"lodger{day}", HOME, day, 20, 32) for day in range(25)],
}
HOUSEHOLDS = RESIDENT_HOUSEHOLDS | {
    "two afternoons": TWO_DAYS,
    "two afternoons, with guests": TWO_DAYS + GUEST_STAYS,
    "one afternoon": TWO_DAYS[::2],
    "one person, three ids": [
        ("rome", HOME, 2, 13, 14),
        ("easter", HOME, 90, 10, 17),
        ("xmas", HOME, 350, 13, 14),
    ],
}


def make_input(name, stays):
    """Return `stays` as records and places in the format `INPUTS[name]`."""
    kind, interval_s = INPUTS[name]
    rows = []
    for person, place_id, day, *hours in stays:
        arrive_s, leave_s = (int(NOON_S + day * DAY_S + (hour - 12.6) * 3600) for hour in hours)
        if interval_s:
            spans = [(time_s,) * 2 for time_s in (*range(arrive_s, leave_s, interval_s), leave_s)]
        else:
            spans = (
                [(arrive_s,) * 2, (leave_s,) * 2] if name == "check-ins" else [(arrive_s, leave_s)]
            )
        rows += [(person, place_id, *span, *LOCATIONS[place_id]) for span in spans]
    columns = ["person", "place", "arrive_s", "leave_s", "latitude", "longitude"]
    frame = pl.DataFrame(rows, columns, orient="row")
    noise_m = np.random.default_rng(0).normal(0, 5, (2, len(frame)))
    position = offset_coordinates(
        frame["latitude"].to_numpy(), frame["longitude"].to_numpy(), *noise_m
    )
    frame = frame.with_columns(
        latitude=position[0],
        longitude=position[1],
        place=pl.lit(None, pl.String) if name == "stay table" else "place",
        time_s="arrive_s",
        timed=True,
        accuracy_m=10.0,
        trip=pl.lit(None, pl.String),
        tags=pl.lit([], pl.List(pl.String)),
        place_name=pl.lit(None, pl.String),
        category=pl.lit(None, pl.String),
    )
    if name == "visits by id":
        places = [
            replace(make_place(id_), location=location) for id_, location in LOCATIONS.items()
        ]
        return Records(kind, frame.select(SCHEMAS[kind].names())), places
    extra = ["latitude", "longitude", "place_name", "category"] if interval_s is None else []
    return Records(kind, frame.select(*SCHEMAS[kind], *extra)), []


def get_households(name):
    return RESIDENT_HOUSEHOLDS if name == "visits by id" else HOUSEHOLDS


def find_place_ids(landmarks):
    """Return the ids in `LOCATIONS` that are within 100 m of one of `landmarks`."""
    return {
        id_
        for id_, location in LOCATIONS.items()
        if any(measure_distance_m(landmark.location, location) < 100 for landmark in landmarks)
    }


def make_personal_stays(order):
    path = ("s0", *order, "s1", "s2")
    return [("maria", id_, 5, 9 + slot, 9.6 + slot) for slot, id_ in enumerate(path)]


@cache
def train_city(name, order, household):
    stays = TOURIST_STAYS + get_households(name)[household] + make_personal_stays(order)
    return train("town", *make_input(name, stays))


def predict_all_transitions(city):
    guide = Guide(city)
    return [
        guide.compute_next_probabilities(guide.traveller(), landmark.id, model)
        for model in ModelName
        for landmark in city.landmarks
    ]


@pytest.mark.parametrize("name", INPUTS)
@settings(max_examples=3, derandomize=True, deadline=None)
@given(data=st.data())
def test_model_omits_home_and_is_invariant_to_order_of_unshared_visits(name, data):
    order = data.draw(
        st.permutations(SENSITIVE_IDS)
        .map(tuple)
        .filter(lambda permutation: permutation != SENSITIVE_IDS)
    )
    household = data.draw(st.sampled_from(list(get_households(name))))
    original, permuted = (
        train_city(name, permutation, household) for permutation in (SENSITIVE_IDS, order)
    )

    np.testing.assert_array_equal(
        predict_all_transitions(original), predict_all_transitions(permuted)
    )
    assert encode_model(original) == encode_model(permuted)
    assert find_place_ids(permuted.landmarks) - set(SENSITIVE_IDS) == set(PUBLIC_IDS)


@pytest.mark.parametrize(
    ("name", "household"), [(name, key) for name in INPUTS for key in get_households(name)]
)
def test_home_is_landmark_only_with_keep_homes(name, household):
    records, places = make_input(name, TOURIST_STAYS + HOUSEHOLDS[household])

    removed, kept = (
        find_place_ids(find_landmarks(records, places, keep_homes=keep).landmarks)
        - set(SENSITIVE_IDS)
        for keep in (False, True)
    )
    assert (removed, kept) == (set(PUBLIC_IDS), {*PUBLIC_IDS, HOME})


@pytest.mark.parametrize("name", INPUTS)
def test_landmark_is_kept_when_three_people_visit_on_separate_days(name):
    assert HOME in find_place_ids(
        find_landmarks(*make_input(name, TOURIST_STAYS + GUEST_STAYS[:3])).landmarks
    )


@pytest.mark.parametrize("name", INPUTS)
def test_landmarks_are_kept_when_all_visitors_return_next_day(name):
    stays = [
        (person, id_, day, *hours) for person, id_, _, *hours in TOURIST_STAYS for day in range(2)
    ]
    assert find_place_ids(find_landmarks(*make_input(name, stays)).landmarks) >= set(PUBLIC_IDS)


@pytest.mark.parametrize("name", ["dense log as photos", "sparse log as photos", "sparse tracks"])
def test_home_is_removed_despite_many_short_visits(name):
    passing = [(f"tourist{day}", HOME, day, 15, 15.3) for day in range(30)]
    result = find_landmarks(*make_input(name, TOURIST_STAYS + OVERNIGHT + passing))
    assert find_place_ids(result.landmarks) == set(PUBLIC_IDS)


def test_venue_is_removed_when_category_is_home():
    records, places = make_input("visits by id", TOURIST_STAYS + GUEST_STAYS)
    places[-1] = replace(places[-1], categories=("Home (private)",))
    assert HOME not in find_landmarks(records, places).landmarks.index_by_id


def test_overnight_stay_near_listed_poi_is_not_counted_as_visit():
    lodgers = [(f"lodger{day}", "s0", day, 20, 32) for day in range(40)]
    records, _ = make_input("stay table", TOURIST_STAYS + lodgers)
    places = make_input("visits by id", TOURIST_STAYS)[1]
    city = train("town", records, places)
    assert city.summary.visits == len(TOURIST_STAYS)
    assert "s0" in city.landmarks.index_by_id


def test_markov_reproduces_individual_path_only_when_data_is_published():
    records, places = make_input("visits by id", TOURIST_STAYS + make_personal_stays(SENSITIVE_IDS))

    def predict_after_clinic(published):
        city = train("town", records, places, select_settings(published))
        guide = Guide(city)
        probabilities = guide.compute_next_probabilities(
            guide.traveller(), "clinic", ModelName.MARKOV
        )
        return city.landmarks[int(probabilities.argmax())].id

    assert predict_after_clinic(published=True) == "mosque"
    assert predict_after_clinic(published=False) in PUBLIC_IDS


def test_city_stores_no_counts_when_input_has_two_people():
    records, places = make_input("visits by id", TOURIST_STAYS[:8])
    city = train("town", records, places)
    assert city.summary.visits == 0
    assert not city.behaviour.counts.people.any()
    assert np.isfinite(predict_all_transitions(city)).all()


def test_prize_weights_are_defaults_when_too_few_people_have_long_trips():
    singles = [
        (f"single{day}", id_, day, 10, 11) for day, id_ in enumerate(PUBLIC_IDS * MIN_PEOPLE)
    ]
    records, places = make_input("visits by id", TOURIST_STAYS[:8] + singles)
    landmarks = find_landmarks(records, places).landmarks
    log, _ = extract_training_visits(records, landmarks, DEFAULT_SETTINGS)
    assert fit_prizes(landmarks, log, private=True).weights[0, 0].tolist() == list(OPEN_ENDED_PRIOR)


def test_city_stores_no_reader_text_when_notes_and_reasons_quote_input():
    records, places = make_input("visits by id", TOURIST_STAYS)
    quoted = Counter({"skipped maria.rossi/oncology.json": 2})
    places[0] = replace(places[0], part_of="maria.rossi", opening_hours="ask maria.rossi")
    city = train("town", replace(records, notes=quoted, dropped=quoted), places)
    assert b"maria" not in encode_model(city)
    assert "maria" not in repr(city)
    assert city.summary.rows_dropped == {"unusable in the input": 2}
