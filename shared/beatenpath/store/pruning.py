"""Deletion of old versions and artifacts, retaining those that a replica may still be serving."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from beatenpath.errors import InputError
from beatenpath.plurals import format_count
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import DIGEST_REGEX, Blob, get_blob_directory, get_manifest_path
from beatenpath.store.manifest import Manifest
from beatenpath.store.migrations import LEGACY_ARTIFACT_NAME, LEGACY_DIRECTORY, get_legacy_path
from beatenpath.store.model_store import ModelStore
from beatenpath.store.serialisation import get_format_version

DEFAULT_KEEP_COUNT = 3
# Replicas switch versions within seconds, unless they temporarily cannot reach the store.
RETENTION_PERIOD = timedelta(hours=1)
# Maximum time that a killed pruning process blocks other writers.
LEASE_DURATION = timedelta(seconds=60)
# Deletions start only in this initial part of the lease, leaving a margin for latency and clock
# skew.
DELETION_WINDOW = timedelta(seconds=15)

BLOB_NAME_PATTERN = re.compile(f"({DIGEST_REGEX})(\\..+)")


class NewestVersionNotLiveError(InputError):
    """Erasing would delete the newest version and keep the older live version."""


@dataclass(frozen=True)
class PruneResult:
    """The files deleted and the versions retained by `prune_versions`."""

    # Store-relative paths.
    deleted: tuple[str, ...]
    # The retention reason by model digest.
    retained: dict[str, str]
    # The model and artifact files that remain in use.
    retained_blobs: set[Blob]


def prune_versions(
    store: ModelStore,
    city: str,
    keep_count: int = DEFAULT_KEEP_COUNT,
    *,
    erase: bool = False,
    dry_run: bool = False,
) -> PruneResult:
    """Delete the old versions and unreferenced blobs of `city`.

    Args:
        store: The model store.
        city: The city id.
        keep_count: Number of fallback versions to retain besides the live one, and separately of
            held-back or rolled-back versions.
        erase: Retain only the live version, even if others are in use.
        dry_run: Return the result without modifying the store.

    Raises:
        NewestVersionNotLiveError: If `erase` is set and the most recently published version is not
            live. Nothing is deleted.
        UnreadableModelError: If `erase` is set and the live version cannot be loaded.
        StoreError: If deletion exceeds `DELETION_WINDOW`.
    """
    manifest = store.read_manifest(city)
    retained = _select_retained_versions(store, manifest, keep_count, erase)
    paths_to_delete = _list_obsolete_paths(store, manifest, retained, erase)
    if dry_run or not (paths_to_delete or len(retained) < len(manifest.trainings)):
        return PruneResult(paths_to_delete, retained, manifest.list_blobs(retained))

    def remove_versions(manifest: Manifest) -> None:
        nonlocal retained
        retained = _select_retained_versions(store, manifest, keep_count, erase)
        manifest.trainings = [
            version_info for version_info in manifest.trainings if version_info.digest in retained
        ]
        manifest.waiting = manifest.waiting if manifest.waiting in retained else None

    manifest, paths_to_delete = _update_and_delete_files(
        store,
        city,
        remove_versions,
        lambda manifest: _list_obsolete_paths(store, manifest, retained, erase),
    )
    return PruneResult(paths_to_delete, retained, manifest.list_blobs(retained))


def update_and_purge_artifact(
    store: ModelStore, city: str, name: str, mutate: Callable[[Manifest], None]
) -> tuple[str, ...]:
    """Apply `mutate` to the manifest of `city`, then delete the unlisted files of artifact `name`.

    Returns the deleted paths. Raises the errors of `ModelStore.update_manifest`.
    """

    def list_paths(manifest: Manifest) -> tuple[str, ...]:
        stored_blobs = _list_stored_blobs(store, manifest.city)
        listed_blobs = manifest.list_blobs(version.digest for version in manifest.trainings)
        paths = [blob.path for blob in stored_blobs - listed_blobs if blob.artifact_name == name]
        if name == LEGACY_ARTIFACT_NAME:
            paths += _list_superseded_legacy_paths(store, manifest, stored_blobs)
        return tuple(paths)

    return _update_and_delete_files(store, city, mutate, list_paths)[1]


def purge_orphaned_artifact(store: ModelStore, city: str, name: str) -> tuple[str, ...]:
    """Delete all files of artifact `name` of `city`, which has no manifest; return their paths."""
    paths = [blob.path for blob in _list_stored_blobs(store, city) if blob.artifact_name == name]
    if name == LEGACY_ARTIFACT_NAME:
        paths += _list_legacy_paths(store, city)
    for path in paths:
        store.backend.delete_file(path)
    return tuple(paths)


def _update_and_delete_files(
    store: ModelStore,
    city: str,
    mutate: Callable[[Manifest], None],
    list_paths: Callable[[Manifest], tuple[str, ...]],
) -> tuple[Manifest, tuple[str, ...]]:
    """Apply `mutate`, then delete the files from `list_paths` under the pruning lease."""

    def acquire_lease(manifest: Manifest) -> None:
        mutate(manifest)
        manifest.pruning_until = store.now() + LEASE_DURATION

    # This update fails any concurrent publisher's compare-and-swap, forcing it to rewrite its blob.
    manifest = store.update_manifest(city, acquire_lease)
    assert manifest.pruning_until is not None
    try:
        paths = list_paths(manifest)
        _delete_files(store, paths, manifest.pruning_until - LEASE_DURATION + DELETION_WINDOW)
    finally:
        _release_lease(store, manifest)
    return manifest, paths


def _select_retained_versions(
    store: ModelStore, manifest: Manifest, keep_count: int, erase: bool
) -> dict[str, str]:
    reasons = {manifest.live: "live"}
    if erase:
        _require_newest_live(manifest)
        store.verify_version(manifest.city, manifest.live_version_info)
        return reasons
    if manifest.waiting:
        reasons[manifest.waiting] = "waiting"
    for digest in _find_served_versions(store, manifest):
        reasons.setdefault(digest, "served by replicas that cannot read the live version")
    for version_info in manifest.trainings:
        if version_info.retired_at and store.now() - version_info.retired_at < RETENTION_PERIOD:
            reasons.setdefault(version_info.digest, "live within the last hour")
    # Counted separately, so that a series of rejected versions cannot evict all rollback targets.
    rejected = [
        version_info
        for version_info in reversed(manifest.trainings)
        if version_info.held_back or version_info.rolled_back
    ]
    for version_info in (*manifest.list_fallbacks()[:keep_count], *rejected[:keep_count]):
        reasons.setdefault(version_info.digest, "recent")
    return reasons


def _require_newest_live(manifest: Manifest) -> None:
    newest = manifest.trainings[-1]
    if newest.digest != manifest.live:
        raise NewestVersionNotLiveError(
            f"Cannot erase city {manifest.city!r}: its newest version, {newest.digest}, is "
            f"{manifest.get_version_state(newest)}, so erasing would delete it and keep the older "
            f"{manifest.live}. Run `beatenpath models release {manifest.city}`, or train a version "
            "that passes the quality gate, then retry."
        )


def _find_served_versions(store: ModelStore, manifest: Manifest) -> list[str]:
    """Return, per format version, the digest that a replica of that format would serve."""
    by_format: dict[int, str] = {}
    for version_info in (manifest.live_version_info, *manifest.list_fallbacks()):
        if version_info.format not in by_format:
            with suppress(UnreadableModelError):
                if version_info.format == get_format_version():
                    store.verify_version(manifest.city, version_info)
                else:
                    store.read_blob(Blob.from_model_digest(manifest.city, version_info.digest))
                by_format[version_info.format] = version_info.digest
    return list(by_format.values())


def _list_obsolete_paths(
    store: ModelStore, manifest: Manifest, retained: dict[str, str], erase: bool
) -> tuple[str, ...]:
    """Return the paths of unretained model, artifact and edits blobs, including orphaned ones.

    Files of any other type are ignored.
    """
    edits_in_use = (
        not erase and manifest.edited_at and store.now() - manifest.edited_at < RETENTION_PERIOD
    )
    stored_blobs = _list_stored_blobs(store, manifest.city)
    paths = []
    for blob in sorted(stored_blobs - manifest.list_blobs(retained)):
        is_model = blob == Blob.from_model_digest(*blob[:2])
        is_obsolete_edits = (
            blob == Blob.from_edits_digest(*blob[:2]) and blob.digest != manifest.edits_digest
        )
        if is_model or blob.artifact_name or (is_obsolete_edits and not edits_in_use):
            paths.append(blob.path)
    if erase:
        paths += _list_superseded_legacy_paths(store, manifest, stored_blobs)
    return tuple(paths)


def _list_stored_blobs(store: ModelStore, city: str) -> set[Blob]:
    matches = map(BLOB_NAME_PATTERN.fullmatch, store.backend.list_etags(get_blob_directory(city)))
    return {Blob(city, match[1], match[2]) for match in matches if match}


def _list_superseded_legacy_paths(
    store: ModelStore, manifest: Manifest, stored_blobs: set[Blob]
) -> list[str]:
    """Return the format 1 photo index, unless it is the only copy of the listed artifact."""
    digest = manifest.artifacts.get(LEGACY_ARTIFACT_NAME)
    is_in_use = (
        digest
        and Blob.from_artifact_digest(manifest.city, LEGACY_ARTIFACT_NAME, digest)
        not in stored_blobs
    )
    return [] if is_in_use else _list_legacy_paths(store, manifest.city)


def _list_legacy_paths(store: ModelStore, city: str) -> list[str]:
    """Return the format 1 photo index of `city` if it exists, even if it is unreadable."""
    paths = (f"{LEGACY_DIRECTORY}/{name}" for name in store.backend.list_etags(LEGACY_DIRECTORY))
    return [path for path in paths if path == get_legacy_path(city)]


def _delete_files(store: ModelStore, paths: tuple[str, ...], deadline: datetime) -> None:
    for deleted_count, path in enumerate(paths):
        if store.now() > deadline:
            remaining = format_count(len(paths) - deleted_count, "file", "files")
            raise StoreError(
                f"Deletion timed out after {DELETION_WINDOW.total_seconds():.0f} s with "
                f"{remaining} remaining. Retry the operation."
            )
        store.backend.delete_file(path)


def _release_lease(store: ModelStore, manifest: Manifest) -> None:
    """Clear the lease, unless `manifest` is stale: another writer then cleared it on expiry."""
    path = get_manifest_path(manifest.city)
    stored_file = store.backend.read_file(path)
    if stored_file is not None and stored_file.content == manifest.to_bytes():
        released = manifest.model_copy(
            update={"pruning_until": None, "revision": manifest.revision + 1}
        )
        store.backend.compare_and_swap(path, released.to_bytes(), stored_file)
