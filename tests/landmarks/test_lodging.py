import pytest

from beatenpath.landmarks.lodging import is_lodging
from beatenpath.training.discovery import find_landmarks
from tests.landmarks.synthetic_records import (
    make_location,
    make_photo_cluster,
    make_photo_records,
    make_place,
    make_visit_records,
)


@pytest.mark.parametrize(
    ("name", "categories", "expected"),
    [
        ("Castle View", ("hotel",), True),
        ("Old Mill", ("restaurant", "tourism=guest_house"), True),
        ("Lakeside", ("chalet",), True),
        ("Lakeside", ("Boutique Hotels",), True),
        ("Hôtel de la Gare", ("hotel",), True),
        ("Hotel Duomo", (), True),
        ("B&B Aurora", (), True),
        ("Hôtel des Archives", (), False),
        ("Hotel Splendid", ("museum",), False),
        ("Royal Apartment", ("attraction",), False),
        ("Town Museum", (), False),
    ],
)
def test_is_lodging_ranks_categories_above_name(name, categories, expected):
    assert is_lodging(name, categories) == expected


@pytest.mark.parametrize("keep_homes", [False, True])
@pytest.mark.parametrize("kind", ["photos", "visits"])
def test_listed_hotel_is_never_suggested(kind, keep_homes):
    places = [
        make_place("hotel", "Castle View", categories=("hotel",)),
        make_place("sight", "Tower", 900),
    ]
    records = make_photo_records(
        make_photo_cluster(make_location(), 9), make_photo_cluster(make_location(900), 9)
    )
    if kind == "visits":
        records = make_visit_records(
            *((str(day), None, p.id, 24 * day, 24 * day + 1) for day in range(9) for p in places)
        )
    landmarks = find_landmarks(records, places, keep_homes=keep_homes).landmarks
    assert [landmark.id for landmark in landmarks if not landmark.barred] == ["sight"]


@pytest.mark.parametrize("tag", ["hotel aurora", "hotelaurora"])
def test_landmark_is_barred_when_tags_indicate_hotel(tag):
    records = make_photo_records(
        make_photo_cluster(make_location(), 9, [tag]),
        make_photo_cluster(make_location(900), 9, ["old tower"], first_person=9),
    )
    landmarks = find_landmarks(records).landmarks
    assert {landmark.name: landmark.barred for landmark in landmarks} == {
        "Hotel Aurora": True,
        "Old Tower": False,
    }


def test_poi_is_suggested_when_hotel_is_nearer_to_peak():
    hotel = make_place("hotel", "Grand Palace", categories=("hotel",), opening_hours="24/7")
    result = find_landmarks(
        make_photo_records(make_photo_cluster(make_location(), 30)),
        [hotel, make_place("sight", "Old Fountain", 30)],
    )
    assert [(landmark.id, landmark.barred) for landmark in result.landmarks] == [("sight", False)]
