"""Replacement and deletion of the artifacts that are independent of model versions."""

from typing import Any

from beatenpath.errors import NotFoundError
from beatenpath.store.artifacts import ArtifactScope, ArtifactType, Stored
from beatenpath.store.identifiers import Blob, compute_digest, normalise_city_id
from beatenpath.store.manifest import Manifest
from beatenpath.store.model_store import ModelStore
from beatenpath.store.pruning import purge_orphaned_artifact, update_and_purge_artifact


def replace_artifact(
    store: ModelStore, city: str, artifact_type: ArtifactType[Stored, Any], value: Stored
) -> str:
    """Atomically make `value` the `artifact_type` of `city`, and return its digest.

    The previous file is deleted immediately, because it may contain data that is to be erased.

    Raises:
        NotFoundError: If `city` does not exist.
        StoreError: If the write fails or times out.
    """
    artifact_type.require_scope(ArtifactScope.CITY)
    content = artifact_type.encode_value(value)
    name, digest = artifact_type.name, compute_digest(content)

    def set_artifact(manifest: Manifest) -> None:
        store.backend.write_file(Blob.from_artifact_digest(city, name, digest).path, content)
        manifest.artifacts[name] = digest

    update_and_purge_artifact(store, city, name, set_artifact)
    return digest


def delete_artifact(store: ModelStore, city: str, artifact_type: ArtifactType[Any, Any]) -> None:
    """Remove the `artifact_type` of `city` from the manifest, and delete its files.

    This includes unlisted files, which an interrupted deletion or a deleted manifest leaves.

    Raises:
        NotFoundError: If the artifact is not listed and has no files.
        StoreError: If the write fails or times out.
    """
    city, name = normalise_city_id(city), artifact_type.name
    was_listed = False

    def remove_artifact(manifest: Manifest) -> None:
        nonlocal was_listed
        was_listed = manifest.artifacts.pop(name, None) is not None

    try:
        deleted_paths = update_and_purge_artifact(store, city, name, remove_artifact)
    except NotFoundError:
        if purge_orphaned_artifact(store, city, name):
            return
        raise
    if not (was_listed or deleted_paths):
        raise artifact_type.make_not_found_error(city)
