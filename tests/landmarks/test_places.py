import pytest

from beatenpath.errors import InputError
from beatenpath.landmarks.display_names import MAX_NAME_LENGTH
from beatenpath.landmarks.place_merging import MergedPlaces
from beatenpath.landmarks.poi_hierarchy import check_places
from beatenpath.landmarks.poi_landmarks import build_poi_landmarks
from beatenpath.training.discovery import find_landmarks
from tests.landmarks.synthetic_records import make_place, make_visit_records


def discover_from_places(*places):
    return find_landmarks(make_visit_records(("ann", None, places[0].id, 0, 1)), places)


def get_display_names(*places):
    return {landmark.id: landmark.name for landmark in discover_from_places(*places).landmarks}


def test_all_places_are_kept_and_counts_below_min_people_are_zeroed():
    rows = [(person, None, "b", 0, 1) for person in "xxyz"] + [
        (person, None, "c", 2, 3) for person in "xy"
    ]
    landmarks = find_landmarks(
        make_visit_records(*rows), [make_place("a"), make_place("b"), make_place("c")]
    ).landmarks
    assert [(landmark.id, landmark.visitors) for landmark in landmarks] == [
        ("b", 3),
        ("a", 0),
        ("c", 0),
    ]


def test_find_landmarks_rejects_visits_without_places():
    with pytest.raises(InputError, match="--places"):
        find_landmarks(make_visit_records(("ann", None, "a", 0, 1)))


@pytest.mark.parametrize(
    ("raw_name", "expected"),
    [
        ("Obelisco Agonale / Piazza Navona / Fontana dei Quattro Fiumi", "Piazza Navona"),
        ("Colosseo (metropolitana di Roma) / Colosseo", "Colosseo"),
        ("Sala Regia / Cappella Sistina / Restauro della Cappella Sistina", "Cappella Sistina"),
        ("Giubileo 1984 / Obelisco Vaticano", "Obelisco Vaticano"),
        ("Villa Torlonia (Roma)", "Villa Torlonia"),
        ("Cavour (metropolitana di Roma)", "Cavour (metropolitana)"),
    ],
)
def test_display_name_is_shortened_primary_name(raw_name, expected):
    assert get_display_names(make_place("a", raw_name)) == {"a": expected}


def test_display_names_are_unique_and_within_max_length():
    long_name = "Museum " + "of very many things " * 9
    raw_names = ["Old Mill", "OLD MILL", long_name, long_name, "x" * 500]
    names = get_display_names(
        *(make_place(str(index), name) for index, name in enumerate(raw_names))
    ).values()
    assert len({name.lower() for name in names}) == 5
    assert max(map(len, names)) <= MAX_NAME_LENGTH


def test_unnamed_place_is_named_by_category_and_id():
    names = get_display_names(make_place("7", categories=("Museum",)), make_place("8"))
    assert names == {"7": "Museum 7", "8": "Place 8"}


def test_operator_overrides_are_preserved():
    (landmark,) = discover_from_places(
        make_place("a", stay_s=900, barred=True, opening_hours="Mo-Fr 09:00-17:00")
    ).landmarks
    assert (landmark.fixed_stay_s, landmark.barred, landmark.opening_hours) == (
        900,
        True,
        "Mo-Fr 09:00-17:00",
    )


def test_hours_are_repaired_or_reported_when_invalid():
    values = {"repairable": "Mo-Su 09:00-18:00;", "unreadable": "Mo-Su 12:00-late"}
    places = [make_place(k, opening_hours=v) for k, v in values.items()]
    landmarks, (note,) = build_poi_landmarks(MergedPlaces(places)), check_places(places)
    assert [landmark.opening_hours for landmark in landmarks] == ["Mo-Su 09:00-18:00", None]
    assert "unreadable ('Mo-Su 12:00-late')" in note
    assert "repairable" not in note


def test_duplicate_place_id_is_rejected():
    with pytest.raises(InputError, match="duplicates: a"):
        discover_from_places(make_place("a"), make_place("a", north_m=500))


@pytest.mark.parametrize(
    ("parents", "expected", "note"),
    [
        ({"a": "b", "b": "c", "c": None}, {"c": ("a", "b")}, None),
        ({"a": "a"}, {"a": ()}, None),
        ({"a": "c", "b": "c", "c": "b"}, {"b": ("a", "c")}, "part_of cycle"),
        ({"a": "b", "b": "gone"}, {"b": ("a",)}, "unknown"),
    ],
)
def test_child_places_become_aliases_of_root(parents, expected, note):
    result = discover_from_places(
        *(make_place(id_, part_of=parent) for id_, parent in parents.items())
    )
    assert {landmark.id: landmark.aliases for landmark in result.landmarks} == expected
    assert [note in text for text in result.notes] == ([True] if note else [])


def make_place_row(name, place_count, north_m=0):
    return [make_place(f"{name}{n}", north_m=north_m, east_m=300 * n) for n in range(place_count)]


@pytest.mark.parametrize("count", [2, 30])
def test_outlier_place_is_barred_and_reported(count):
    result = discover_from_places(
        *make_place_row("a", count), make_place("far", "Lost Tower", 400_000)
    )
    assert [landmark.id for landmark in result.landmarks if landmark.barred] == ["far"]
    assert "Lost Tower" in result.notes[0]


def test_isolated_places_are_not_outliers_in_regional_model():
    places = (
        *make_place_row("a", 40),
        *make_place_row("b", 8, 330_000),
        make_place("falls", north_m=-450_000),
    )
    assert not discover_from_places(*places).landmarks.barred.any()
