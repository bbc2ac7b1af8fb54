"""Operator control of the live version: rollback, unpinning and promotion."""

from contextlib import suppress

from beatenpath.errors import InputError
from beatenpath.store.errors import UnreadableModelError
from beatenpath.store.manifest import Manifest, ModelVersionInfo
from beatenpath.store.model_store import ModelStore


def roll_back_version(store: ModelStore, city: str, version: str | None = None) -> Manifest:
    """Make `version` of `city` live, pin it until `unpin_version`, and return the manifest.

    `version` defaults to the most recent readable fallback version.

    Raises:
        InputError: If `version` was held back, or there is no readable fallback version.
        NotFoundError: If `city` or `version` does not exist.
        UnreadableModelError: If `version` cannot be loaded.
    """

    def apply_rollback(manifest: Manifest) -> None:
        target = (
            manifest.resolve_version(version)
            if version
            else _find_readable_fallback(store, manifest)
        )
        if target.held_back and target not in manifest.list_fallbacks():
            raise InputError(
                f"Version {target.digest} was held back by the quality gate. "
                f"Run `beatenpath models release {manifest.city} {target.digest}` to make it live."
            )
        store.verify_version(manifest.city, target)
        # Flag the skipped versions, so that neither another rollback nor a fallback from a corrupt
        # file selects them.
        fallback_chain = [manifest.live_version_info, *manifest.list_fallbacks()]
        for version_info in fallback_chain[
            : fallback_chain.index(target) if target in fallback_chain else 1
        ]:
            version_info.rolled_back = True
        manifest.set_live_version(target, store.now())
        manifest.pinned = True

    return store.update_manifest(city, apply_rollback)


def unpin_version(store: ModelStore, city: str) -> Manifest:
    """End the rollback of `city`, and return the manifest.

    A version that passed the quality gate during the rollback becomes live. Raises `InputError` if
    `city` is not pinned, and `UnreadableModelError` if that version cannot be loaded.
    """

    def apply_unpin(manifest: Manifest) -> None:
        if not manifest.pinned:
            raise InputError(f"City {manifest.city!r} has no active rollback to lift.")
        if manifest.waiting:
            _verify_and_set_live(store, manifest, manifest.resolve_version(manifest.waiting))
        manifest.pinned = False

    return store.update_manifest(city, apply_unpin)


def promote_version(store: ModelStore, city: str, version: str | None = None) -> Manifest:
    """Make `version` of `city` live, end any rollback, and return the manifest.

    `version` defaults to the newest, and may be held back or rolled back. Raises `InputError` if it
    is already live, `NotFoundError` if it does not exist, and `UnreadableModelError` if it cannot
    be loaded.
    """

    def apply_promotion(manifest: Manifest) -> None:
        version_info = manifest.resolve_version(version) if version else manifest.trainings[-1]
        if version_info.digest == manifest.live:
            raise InputError(
                f"Version {version_info.digest} of city {manifest.city!r} is already live."
            )
        _verify_and_set_live(store, manifest, version_info)
        manifest.pinned, manifest.waiting = False, None

    return store.update_manifest(city, apply_promotion)


def _verify_and_set_live(
    store: ModelStore, manifest: Manifest, version_info: ModelVersionInfo
) -> None:
    store.verify_version(manifest.city, version_info)
    manifest.set_live_version(version_info, store.now())


def _find_readable_fallback(store: ModelStore, manifest: Manifest) -> ModelVersionInfo:
    for version_info in manifest.list_fallbacks():
        with suppress(UnreadableModelError):
            store.verify_version(manifest.city, version_info)
            return version_info
    raise InputError(f"City {manifest.city!r} has no readable earlier version to roll back to.")
