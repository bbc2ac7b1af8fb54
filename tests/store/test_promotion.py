import pytest

from beatenpath.errors import InputError, NotFoundError
from beatenpath.store.errors import UnreadableModelError
from beatenpath.store.promotion import promote_version, roll_back_version, unpin_version
from beatenpath.store.publishing import publish
from tests.store.samples import corrupt_model, make_city


@pytest.fixture
def versions(store):
    return [publish(store, make_city(variant)).version for variant in range(3)]


def test_rollback_selects_previous_version_until_fallbacks_are_exhausted(store, versions):
    assert [roll_back_version(store, "town").live for _ in range(2)] == [versions[1], versions[0]]
    with pytest.raises(InputError, match=r"'town'.*earlier version"):
        roll_back_version(store, "town")


def test_rollback_persists_across_publishes_until_unpinned(store, versions):
    roll_back_version(store, "town")
    publish(store, make_city(3))
    fixed = publish(store, make_city(4), force=True)
    assert not fixed.live
    assert "rolled back" in fixed.reasons[0]
    assert store.load("town").version == versions[1]
    assert unpin_version(store, "town").live == fixed.version
    assert publish(store, make_city(5)).live


def test_unpin_and_republish_do_not_restore_rolled_back_version(store, versions):
    roll_back_version(store, "town")
    assert unpin_version(store, "town").live == versions[1]
    assert publish(store, make_city(2)).reasons == (
        "it is identical to a version that was rolled back",
    )
    assert promote_version(store, "town").live == versions[2]


def test_unpin_does_not_promote_held_back_version(store, versions):
    roll_back_version(store, "town")
    publish(store, make_city(people=5))
    assert unpin_version(store, "town").live == versions[1]
    with pytest.raises(InputError, match=r"'town'.*rollback"):
        unpin_version(store, "town")


def test_rollback_skips_held_back_and_corrupt_versions(store, versions):
    held_back_version = publish(store, make_city(people=5)).version
    corrupt_model(store, versions[1])
    with pytest.raises(InputError, match=f"models release town {held_back_version}"):
        roll_back_version(store, "town", held_back_version)
    with pytest.raises(UnreadableModelError):
        roll_back_version(store, "town", versions[1])
    assert roll_back_version(store, "town").live == versions[0]


@pytest.mark.parametrize("is_explicit", [False, True])
def test_fallback_remains_valid_after_republish_is_held_back(store, is_explicit):
    valid_version = publish(store, make_city(people=100)).version
    corrupt_version = publish(store, make_city(people=1000)).version
    assert not publish(store, make_city(people=100)).live
    corrupt_model(store, corrupt_version)
    assert store.load("town").version == valid_version
    assert (
        roll_back_version(store, "town", valid_version if is_explicit else None).live
        == valid_version
    )


def test_load_never_falls_back_to_rolled_back_or_held_back_version(store, versions):
    publish(store, make_city(people=5))
    roll_back_version(store, "town", versions[0][:8].upper())
    corrupt_model(store, versions[0])
    with pytest.raises(UnreadableModelError):
        store.load("town")


def test_promote_makes_held_back_version_live_and_unpins(store, versions):
    held_back_version = publish(store, make_city(people=5)).version
    roll_back_version(store, "town")
    manifest = promote_version(store, "town", held_back_version)
    assert (manifest.live, manifest.pinned, manifest.live_version_info.held_back) == (
        held_back_version,
        False,
        (),
    )
    with pytest.raises(InputError, match=f"{held_back_version}.*live"):
        promote_version(store, "town")
    with pytest.raises(NotFoundError, match="'xyz'"):
        promote_version(store, "town", "xyz")
