import json
import subprocess
import sys
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.store.artifact_commands import replace_artifact
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.model_store import ModelStore
from beatenpath.store.pruning import NewestVersionNotLiveError
from beatenpath.store.publishing import publish
from beatenpath_services.cli import main
from beatenpath_services.cli.commands import app
from beatenpath_services.registry.redis_cache import CHANGES_CHANNEL, make_redis_key
from tests.photos.samples import build_synthetic_index
from tests.redis_server import redis_server, requires_real_redis  # noqa: F401
from tests.store.samples import (
    corrupt_model,
    get_landmark,
    get_model_path,
    make_city,
    map_landmarks,
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("BEATENPATH_STORE", str(tmp_path / "store"))
    monkeypatch.delenv("BEATENPATH_REDIS", raising=False)
    return ModelStore(tmp_path / "store")


def run_models_command(*arguments):
    result = CliRunner().invoke(app, ["models", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def get_version_states():
    return [
        version_info["state"]
        for version_info in json.loads(run_models_command("show", "town", "--json"))["trainings"]
    ]


def test_set_add_and_merge_commands_change_served_landmarks(store):
    publish(store, make_city())
    latitude, longitude = get_landmark(make_city(), "p1").location
    options = ["--hours", "Tu-Su 09:00-18:00", "--visit-duration", "1h30m", "--importance", "0.9"]
    options += ["--category", "Museum", "--category", "art"]
    run_models_command("set", "town", "p2", *options)
    run_models_command(
        "add", "town", "Annex", "--at", f"{latitude},{longitude}", "--id", "annex", *options
    )
    city = store.load("town").city
    for landmark in (get_landmark(city, "p2"), get_landmark(city, "annex")):
        assert landmark.opening_hours == "Tu-Su 09:00-18:00"
        assert (landmark.fixed_stay_s, landmark.importance) == (5400, 0.9)
        assert landmark.categories == ("museum", "art")
    run_models_command("merge", "town", "Annex", "p1")
    assert get_landmark(store.load("town").city, "annex").id == "p1"
    assert "importance 0.9" in run_models_command("show", "town")
    edits = json.loads(run_models_command("show", "town", "--json"))["edits"]
    assert edits["annex"]["merged_into"] == "p1"


@pytest.mark.parametrize(
    "arguments",
    [
        ("set", "town", "p1", "--visit-duration", "45"),
        ("set", "town", "p1", "--category", "church"),
        ("add", "town", "Annex", "--at", "p1"),
    ],
)
def test_edit_command_names_malformed_option(store, arguments):
    result = CliRunner().invoke(app, ["models", *arguments])
    assert result.exit_code == 2
    assert arguments[-2] in result.output


def test_list_reports_no_cities_when_store_is_empty(store):
    assert "no cities" in run_models_command("list")
    assert json.loads(run_models_command("list", "--json")) == []


def test_held_back_version_is_listed_with_reason_and_promoted_by_release(store):
    live_version, held_back_version = (
        publish(store, make_city()).version,
        publish(store, make_city(people=7)).version,
    )
    assert all(
        part in run_models_command("list")
        for part in (live_version, "the newest version is held back")
    )
    assert f"{held_back_version} is held back: it was trained on 7 people" in run_models_command(
        "show", "Town"
    )
    assert f"{held_back_version} of town is live" in run_models_command(
        "release", "town", held_back_version[:6]
    )
    assert json.loads(run_models_command("list", "--json"))[0]["version"] == held_back_version


def test_rollback_pins_version_until_lift(store):
    for index in range(2):
        publish(store, make_city(index))
    assert "models lift town" in run_models_command("rollback", "town")
    publish(store, make_city(2))
    assert get_version_states() == ["waiting", "rolled back", "live, pinned"]
    run_models_command("lift", "town")
    assert get_version_states() == ["live", "rolled back", "retired"]


def test_edit_commands_apply_and_print_without_markup(store):
    base_version = publish(store, make_city()).version
    assert "is closed" in run_models_command("close", "town", "p1")
    assert "may be suggested" in run_models_command("reopen", "town", "p1")
    assert "is barred" in run_models_command("bar", "town", "p1")
    run_models_command("rename", "town", "p1", "[red]Mill[/] :smile:")
    run_models_command("rename", "town", "p1", "Mulino", "--language", "it")
    assert 'barred, named "[red]Mill[/] :smile:", named "Mulino" in it' in run_models_command(
        "show", "town"
    )
    assert get_landmark(store.load("town").city, "p1").barred
    assert f"Version {base_version} is live" in run_models_command("restore", "town", "p1")


def test_show_fails_when_live_version_is_corrupt(store):
    corrupt_model(store, publish(store, make_city()).version)
    with pytest.raises(UnreadableModelError, match="checksum"):
        run_models_command("show", "town")


def test_edit_publishes_redis_notification(store, redis_server):  # noqa: F811
    publish(store, make_city())
    with redis_server.client.pubsub() as subscription:
        subscription.subscribe(CHANGES_CHANNEL)
        subscription.get_message(timeout=30)
        run_models_command("close", "town", "p1", "--redis", redis_server.url)
        assert subscription.get_message(timeout=30)["data"] == b"town"


def test_erase_clears_store_and_cache_and_fails_when_redis_is_down(store, redis_server):  # noqa: F811
    old_version, _ = (publish(store, make_city(index)).version for index in range(2))
    redis_server.client.set(make_redis_key(get_model_path(old_version)), "cached")
    assert f"Kept town {old_version}: live within the last hour" in run_models_command(
        "prune", "--keep", "0"
    )
    erase_arguments = ("prune", "town", "--erase", "--redis", redis_server.url)
    assert f"Would delete {get_model_path(old_version)}" in run_models_command(
        *erase_arguments, "--dry-run"
    )
    assert (len(get_version_states()), redis_server.client.dbsize()) == (2, 1)
    run_models_command(*erase_arguments)
    assert (get_version_states(), redis_server.client.dbsize()) == (["live"], 0)
    redis_server.kill()
    with pytest.raises(StoreError, match=r"Redis.* town "):
        run_models_command(*erase_arguments)


def test_erase_fails_for_city_with_held_back_retrain_and_erases_other_cities(store):
    publish(store, make_city())
    publish(store, make_city(people=7))
    for index in range(2):
        publish(store, make_city(index, city_id="village"))
    with pytest.raises(NewestVersionNotLiveError):
        run_models_command("prune", "town", "--erase")
    with pytest.raises(StoreError, match="models release town"):
        run_models_command("prune", "--erase")
    assert get_version_states() == ["held back", "live"]
    assert len(store.read_manifest("village").trainings) == 1


def test_erase_reports_photo_index_and_missing_redis_url(store):
    for city in ("town", "village"):
        publish(store, make_city(city_id=city))
        replace_artifact(store, city, PHOTO_INDEX, build_synthetic_index([0]))
    result = CliRunner().invoke(app, ["models", "prune", "Town", "--erase"])
    assert result.exit_code == 0
    assert "--redis" in result.stderr
    assert "photos drop --city town" in result.stderr
    assert "village" not in result.stderr


@requires_real_redis
def test_erase_fails_when_redis_is_read_only(store, redis_server):  # noqa: F811
    old, _ = (publish(store, make_city(index)).version for index in range(2))
    redis_server.client.set(make_redis_key(get_model_path(old)), "cached")
    redis_server.demote_to_replica()
    with pytest.raises(StoreError, match=r"Redis.* town "):
        run_models_command("prune", "town", "--erase", "--redis", redis_server.url)


def test_prune_without_erase_succeeds_when_redis_is_down(store, redis_server):  # noqa: F811
    live = publish(store, make_city()).version
    redis_server.kill()
    assert f"Kept town {live}: live" in run_models_command("prune", "--redis", redis_server.url)


def test_prune_fails_on_corrupt_manifest_only_with_city_or_erase(store, tmp_path):
    live = publish(store, make_city()).version
    (tmp_path / "store/cities/other.json").write_text("{")
    result = CliRunner().invoke(app, ["models", "prune"], catch_exceptions=False)
    assert result.exit_code == 0
    assert f"Kept town {live}: live" in result.stdout
    assert "cities/other.json" in result.stderr
    with pytest.raises(UnreadableModelError, match=r"cities/other\.json"):
        run_models_command("prune", "other")
    with pytest.raises(StoreError, match=r"cities/other\.json"):
        run_models_command("prune", "--erase")


def test_output_strips_terminal_escapes_from_stored_names(store, monkeypatch):
    title_escape = "\x1b]0;title\x07"
    city = map_landmarks(make_city(), lambda item: replace(item, name=f"Mill{title_escape}"))
    publish(store, city, name=f"Town{title_escape}")
    monkeypatch.setattr(sys, "argv", ["beatenpath", "models", "bar", "town", "Mill"])
    with pytest.raises(SystemExit) as exc_info:
        main()
    for output in (
        exc_info.value.code,
        run_models_command("bar", "town", "p1"),
        run_models_command("show", "town"),
    ):
        assert "title" in output
        assert not set(output) & {"\x1b", "\x07"}


@pytest.mark.system
def test_models_command_does_not_import_numeric_or_redis_libraries():
    code = "import sys, beatenpath_services.cli.models; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "polars", "redis"}.intersection(imported)
