"""The `beatenpath models` command group."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from beatenpath.geo import Location
from beatenpath.landmarks.landmark import Category
from beatenpath.store import edit_commands, promotion, pruning
from beatenpath.store.edit_validation import LandmarkFields
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import normalise_city_id
from beatenpath.store.model_store import ModelStore
from beatenpath_services.cli import models_report as report
from beatenpath_services.cli.options import DEFAULT_STORE, JsonOption, RedisOption, StoreOption
from beatenpath_services.cli.output import print_json, print_text
from beatenpath_services.cli.route_options import parse_duration, parse_waypoint
from beatenpath_services.registry.redis_cache import (
    ENTRY_TTL_S,
    NOTIFICATION_FAILED_NOTE,
    open_redis_cache,
)

app = typer.Typer(no_args_is_help=True, help="List, edit, roll back and prune published cities.")

CityArgument = Annotated[str, typer.Argument(metavar="CITY", help="City ID.")]
LandmarkArgument = Annotated[str, typer.Argument(metavar="LANDMARK", help="Landmark ID or name.")]
VersionArgument = Annotated[
    str | None, typer.Argument(metavar="[VERSION]", help="Version ID or unique prefix.")
]
HoursOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Opening hours, such as 'Tu-Su 09:00-18:00'.")
]
VisitDurationOption = Annotated[
    int | None,
    typer.Option(parser=parse_duration, metavar="DURATION", help="Such as 45m or 1h30m."),
]
CategoryOption = Annotated[
    list[Category] | None,
    typer.Option(
        case_sensitive=False,
        metavar="NAME",
        help=f"Repeatable, primary category first: {', '.join(Category)}.",
    ),
]
ImportanceOption = Annotated[
    float | None,
    typer.Option(metavar="NUMBER", help="Above 0 and at most 1: 0.9 is a top sight, 0.01 trivia."),
]


@app.command("list")
def list_cities(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the cities and their live versions."""
    model_store = ModelStore(store)
    manifests, error_messages = [], []
    for city in model_store.list_city_ids():
        try:
            manifests.append(model_store.read_manifest(city))
        except UnreadableModelError as error:
            error_messages.append(str(error))
    if as_json:
        print_json([report.to_json_dict(manifest) for manifest in manifests])
    elif manifests:
        report.print_cities(manifests)
    elif not error_messages:
        print_text("The store has no cities. Add one with `beatenpath train`, or check --store.")
    if error_messages:
        raise UnreadableModelError("\n".join(error_messages))


@app.command("show")
def show_city(
    city: CityArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Show a city's versions and edits, and verify that the live version loads."""
    model_store = ModelStore(store)
    manifest = model_store.read_manifest(city)
    if as_json:
        print_json(report.to_json_dict(manifest))
    else:
        report.print_city(manifest)
    model_store.verify_version(manifest.city, manifest.live_version_info)


@app.command("rollback")
def roll_back_city(
    city: CityArgument,
    version: VersionArgument = None,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Roll back to the previous version, or VERSION, and pin it until `models lift`."""
    with _notify_on_exit(city, redis):
        report.print_live_version(promotion.roll_back_version(ModelStore(store), city, version))


@app.command("lift")
def unpin_city(
    city: CityArgument, store: StoreOption = DEFAULT_STORE, redis: RedisOption = None
) -> None:
    """Unpin a rollback. A version that passed the quality gate since then goes live."""
    with _notify_on_exit(city, redis):
        report.print_live_version(promotion.unpin_version(ModelStore(store), city))


@app.command("release")
def release_version(
    city: CityArgument,
    version: VersionArgument = None,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Promote the newest version, or VERSION, even if it was held back or rolled back."""
    with _notify_on_exit(city, redis):
        report.print_live_version(promotion.promote_version(ModelStore(store), city, version))


@app.command("prune")
def prune_cities(
    city: Annotated[str | None, typer.Argument(metavar="[CITY]", help="Default: all.")] = None,
    keep: Annotated[
        int, typer.Option(min=0, help="Number of earlier versions to retain.")
    ] = pruning.DEFAULT_KEEP_COUNT,
    erase: Annotated[
        bool,
        typer.Option("--erase", help="Keep only the live version, which must be the newest."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List without deleting.")] = False,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Delete old versions from the store and the Redis cache, retaining those in use."""
    model_store = ModelStore(store)
    error_messages = []
    with open_redis_cache(redis) as cache:
        for target_city in model_store.list_city_ids() if city is None else [city]:
            try:
                result = pruning.prune_versions(
                    model_store, target_city, keep, erase=erase, dry_run=dry_run
                )
            except (UnreadableModelError, pruning.NewestVersionNotLiveError) as error:
                if city is not None:
                    raise
                error_messages.append(str(error))
                continue
            for path in result.deleted:
                print_text(f"{'Would delete' if dry_run else 'Deleted'} {path}")
            for digest, reason in result.retained.items():
                print_text(f"Kept {target_city} {digest}: {reason}")
            if (
                cache
                and not dry_run
                and not (
                    cache.evict_city(target_city, result.retained_blobs)
                    and cache.notify_change(target_city)
                )
            ):
                error_messages.append(
                    f"Redis is unavailable or rejected a command, and may cache old versions of "
                    f"{target_city} for another {ENTRY_TTL_S // 3600} hours. Prune again to delete "
                    "them."
                )
    if erase:
        _report_unerased_data(model_store, city, has_redis=cache is not None)
    if error_messages and erase:
        raise StoreError("\n".join(error_messages))
    # Scheduled training prunes first, and must not fail because of Redis or another city.
    for error_message in error_messages:
        print_text(error_message, err=True)


def _report_unerased_data(model_store: ModelStore, city: str | None, has_redis: bool) -> None:
    from beatenpath.photos.index_artifact import PHOTO_INDEX  # Imports Numba, which is slow.

    if not has_redis:
        print_text(
            "No --redis was given. If the services use Redis, erase again with its URL: it caches "
            f"old versions for up to {ENTRY_TTL_S // 3600} hours.",
            err=True,
        )
    for indexed_city in model_store.list_city_ids() if city is None else [normalise_city_id(city)]:
        artifacts = {}
        with suppress(UnreadableModelError):  # Already reported by pruning.
            artifacts = model_store.read_manifest(indexed_city).artifacts
        if PHOTO_INDEX.name in artifacts:
            print_text(
                f"Kept the photo index of {indexed_city}. If it includes photos to be erased, run "
                f"`beatenpath photos index` without them, or `beatenpath photos drop --city "
                f"{indexed_city}`.",
                err=True,
            )


def _register_edit_command(
    name: str,
    apply_edit: Callable[[ModelStore, str, str], edit_commands.EditResult],
    help_text: str,
) -> None:
    @app.command(name, help=help_text)
    def run_edit_command(
        city: CityArgument,
        landmark: LandmarkArgument,
        store: StoreOption = DEFAULT_STORE,
        redis: RedisOption = None,
    ) -> None:
        with _notify_on_exit(city, redis):
            report.print_edit_result(apply_edit(ModelStore(store), city, landmark))


_register_edit_command(
    "close",
    edit_commands.close_landmark,
    "Exclude a landmark from suggestions, and set its opening hours to closed.",
)
_register_edit_command(
    "bar",
    edit_commands.bar_landmark,
    "Bar a landmark: it is recognised in histories, but never suggested.",
)
_register_edit_command("reopen", edit_commands.reopen_landmark, "Undo close and bar.")
_register_edit_command(
    "restore",
    edit_commands.restore_landmark,
    "Undo every edit to a landmark, including add and merge.",
)


@app.command("rename")
def rename_landmark(
    city: CityArgument,
    landmark: LandmarkArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new name.")],
    language: Annotated[
        str | None, typer.Option(help="Language tag of the name to set, such as 'it'.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Set a landmark's display name."""
    with _notify_on_exit(city, redis):
        report.print_edit_result(
            edit_commands.rename_landmark(ModelStore(store), city, landmark, name, language)
        )


@app.command("set")
def set_landmark_fields(
    city: CityArgument,
    landmark: LandmarkArgument,
    hours: HoursOption = None,
    visit_duration: VisitDurationOption = None,
    category: CategoryOption = None,
    importance: ImportanceOption = None,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Set a landmark's opening hours, visit duration, categories or importance."""
    fields = LandmarkFields(hours, visit_duration, category or (), importance)
    with _notify_on_exit(city, redis):
        report.print_edit_result(
            edit_commands.set_landmark_fields(ModelStore(store), city, landmark, fields)
        )


@app.command("add")
def add_landmark(
    city: CityArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The place's name.")],
    at: Annotated[str, typer.Option(metavar="LAT,LON", help="The place's position.")],
    landmark_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Landmark ID. Default: generated.")
    ] = None,
    hours: HoursOption = None,
    visit_duration: VisitDurationOption = None,
    category: CategoryOption = None,
    importance: ImportanceOption = None,
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Add a place as a landmark."""
    location = parse_waypoint(at)
    if not isinstance(location, Location):
        raise typer.BadParameter("must be LAT,LON, such as 41.8986,12.4769.", param_hint="--at")
    fields = LandmarkFields(hours, visit_duration, category or (), importance)
    with _notify_on_exit(city, redis):
        report.print_edit_result(
            edit_commands.add_landmark(ModelStore(store), city, name, location, fields, landmark_id)
        )


@app.command("merge")
def merge_landmarks(
    city: CityArgument,
    landmark: LandmarkArgument,
    into: Annotated[str, typer.Argument(metavar="INTO", help="The landmark that remains.")],
    store: StoreOption = DEFAULT_STORE,
    redis: RedisOption = None,
) -> None:
    """Merge LANDMARK into another, so that both IDs resolve to one stop."""
    with _notify_on_exit(city, redis):
        report.print_edit_result(
            edit_commands.merge_landmarks(ModelStore(store), city, landmark, into)
        )


@contextmanager
def _notify_on_exit(city: str, redis_url: str | None) -> Iterator[None]:
    """Notify replicas through `redis_url` that `city` changed, if the block succeeds."""
    # Opened first, so that a malformed URL fails before any change.
    with open_redis_cache(redis_url) as cache:
        yield
        if cache and not cache.notify_change(city):
            print_text(NOTIFICATION_FAILED_NOTE, err=True)
