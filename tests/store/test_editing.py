from dataclasses import replace

import pytest

from beatenpath.errors import InputError, NotFoundError
from beatenpath.geo import Location
from beatenpath.guide import Guide
from beatenpath.store.edit_commands import (
    bar_landmark,
    close_landmark,
    rename_landmark,
    reopen_landmark,
    restore_landmark,
)
from beatenpath.store.identifiers import Blob, Version
from beatenpath.store.promotion import roll_back_version
from beatenpath.store.publishing import publish
from tests.store.samples import get_landmark, make_city, map_landmarks


@pytest.fixture
def unedited_version(store):
    return publish(store, make_city()).version


def load_served_landmark(store, landmark_id):
    return get_landmark(store.load("town").city, landmark_id)


def make_city_with_modified_p1(**fields):
    return map_landmarks(
        make_city(1), lambda entry: replace(entry, **fields) if entry.id == "p1" else entry
    )


@pytest.mark.parametrize("edit_command", [close_landmark, bar_landmark])
def test_closed_or_barred_landmark_is_not_predicted_until_reopened(
    store, unedited_version, edit_command
):
    def predict_landmark_ids():
        guide = Guide(store.load("town").city)
        return {
            prediction.landmark.id
            for prediction in guide.predict_next(guide.traveller(), "p0", count=12)
        }

    before = predict_landmark_ids()
    assert edit_command(store, "town", "p1").version != unedited_version
    assert before - predict_landmark_ids() == {"p1"}
    assert reopen_landmark(store, "town", "p1").version == unedited_version
    assert predict_landmark_ids() == before


def test_edits_accumulate_and_persist_across_publish_and_rollback(store, unedited_version):
    close_landmark(store, "town", "p1")
    rename_landmark(store, "town", "p1", "  Old   Mill ")
    rename_landmark(store, "town", "old mill", "Vecchio Mulino", "it")
    expected = replace(
        get_landmark(make_city(), "p1"),
        name="Old Mill",
        names_by_language={"it": "Vecchio Mulino"},
        barred=True,
        opening_hours="closed",
    )
    assert publish(store, make_city(1)).version == store.load("town").version
    assert load_served_landmark(store, "p1") == expected
    roll_back_version(store, "town")
    assert load_served_landmark(store, "p1") == expected
    assert store.previous("town").landmarks == make_city().landmarks
    assert restore_landmark(store, "town", "p1").version == unedited_version


def test_edited_version_is_unchanged_by_later_edits(store, unedited_version):
    first = rename_landmark(store, "town", "p1", "First").version
    rename_landmark(store, "town", "p1", "Second")
    assert get_landmark(store.load("town", first).city, "p1").name == "First"


def test_load_succeeds_when_edits_blob_is_corrupt(store, unedited_version):
    version = bar_landmark(store, "town", "p1").version
    store.backend.write_file(
        Blob.from_edits_digest("town", Version.from_string(version).edits_digest).path, b"{}"
    )
    assert load_served_landmark(store, "p1").barred


def test_edits_apply_through_alias_after_id_change(store, unedited_version):
    bar_landmark(store, "town", "p1")
    rename_landmark(store, "town", "p1", "Old Mill")
    (note,) = publish(store, make_city_with_modified_p1(id="mill", aliases=("p1",))).notes
    assert "p1" in note
    assert "mill" in note
    assert (
        load_served_landmark(store, "mill").name,
        load_served_landmark(store, "mill").barred,
    ) == ("Old Mill", True)
    assert not reopen_landmark(store, "town", "mill").landmark.barred


def test_rename_does_not_apply_after_merge_into_neighbour(store, unedited_version):
    rename_landmark(store, "town", "p1", "Gift Shop")
    latitude, longitude = get_landmark(make_city(), "p1").location
    distant_location = Location(latitude + 0.01, longitude)
    publish(
        store,
        make_city_with_modified_p1(
            id="castle", name="Castle", aliases=("p1",), location=distant_location
        ),
    )
    assert load_served_landmark(store, "castle").name == "Castle"


def test_orphaned_edit_is_reported_and_removable(store, unedited_version):
    close_landmark(store, "town", "p1")
    assert publish(store, make_city_with_modified_p1(id="other")).notes == (
        "Landmark p1 (closed) is not in this version.",
    )
    assert restore_landmark(store, "town", "p1").landmark is None
    assert store.read_manifest("town").edits == {}


def test_edit_raises_not_found_for_unknown_or_ambiguous_landmark(store):
    version = publish(
        store, map_landmarks(make_city(), lambda entry: replace(entry, name="Café"))
    ).version
    with pytest.raises(NotFoundError, match=r"(?s)'cafe'.* p\d+  Café"):
        close_landmark(store, "town", "cafe")
    with pytest.raises(NotFoundError, match="'p99'"):
        close_landmark(store, "town", "p99")
    assert store.load("town").version == version


@pytest.mark.parametrize(
    ("name", "language"),
    [(" ", None), ("a" * 201, None), ("a\x1b[2J", None), ("Mill", "Italiano!")],
)
def test_rename_rejects_invalid_name_or_language(store, unedited_version, name, language):
    with pytest.raises(InputError):
        rename_landmark(store, "town", "p1", name, language)
