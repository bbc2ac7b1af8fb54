"""Model store access. A write adds immutable blobs, then atomically updates the manifest."""

import random
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from beatenpath.errors import NotFoundError
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.store import identifiers
from beatenpath.store.artifacts import ArtifactScope, ArtifactType, Stored, StoredArtifact
from beatenpath.store.backends.interface import StorageBackend
from beatenpath.store.backends.local import LocalBackend
from beatenpath.store.backends.object_storage import ObjectStorageBackend
from beatenpath.store.edits import decode_edits
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import Blob, Version
from beatenpath.store.manifest import Manifest, ModelVersionInfo
from beatenpath.store.migrations import read_legacy_blob
from beatenpath.store.serialisation import decode_model, decode_model_with_artifacts

if TYPE_CHECKING:
    from beatenpath.city import City

# Exceeds the duration of the pruning lease, which blocks other writers.
WRITE_TIMEOUT_S = 120
# Upper bound of the random delay after a write conflict. Jitter prevents repeated conflicts.
MAX_RETRY_DELAY_S = 0.2


@dataclass(frozen=True)
class StoredCity:
    """A loaded city with its version string."""

    version: str
    city: "City"
    # Digests of the version-scoped artifacts, by name.
    artifacts: dict[str, str]


@dataclass(frozen=True)
class PreviousModel:
    """The fields of a `City` that retraining needs, without operator edits."""

    landmarks: Landmarks


@dataclass(frozen=True)
class StoreListing:
    """The ETags of a store's manifests and id file."""

    # The manifest's ETag by city id.
    etags: dict[str, str]
    # ETag of the store id file, which changes if the store is replaced. None if there is no such
    # file.
    store_etag: str | None


class ModelStore:
    """Versioned city models in a local directory or an object store."""

    def __init__(
        self,
        location: str | Path | StorageBackend,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """Open `location`: a directory, an object store URL or a `StorageBackend`.

        The first write creates a missing directory. `now` returns the current time.
        """
        self.backend = (
            _open_backend(str(location)) if isinstance(location, str | Path) else location
        )
        self.now = now

    def list_manifests(self) -> StoreListing:
        """List all manifests in one request. Raises `StoreError` if the store is unavailable."""
        etags = self.backend.list_etags(identifiers.MANIFEST_DIRECTORY)
        city_etags = {
            city: etags[name]
            for name in sorted(etags)
            if (city := name.removesuffix(identifiers.MANIFEST_SUFFIX)) != name
            and identifiers.CITY_ID_PATTERN.fullmatch(city)
        }
        return StoreListing(city_etags, etags.get(identifiers.STORE_ID_NAME))

    def list_etags(self) -> dict[str, str]:
        """Return each manifest's ETag by city id. Raises `StoreError` on a backend failure."""
        return self.list_manifests().etags

    def list_city_ids(self) -> list[str]:
        """Return the ids of all stored cities. Raises `StoreError` on a backend failure."""
        return list(self.list_etags())

    def read_manifest(self, city: str) -> Manifest:
        """Return the manifest of `city`.

        Raises `InvalidRequestError` if `city` is not a valid id, `NotFoundError` if it has no
        manifest, and `UnreadableModelError` if the manifest is corrupt.
        """
        city = identifiers.normalise_city_id(city)
        stored_file = self.backend.read_file(identifiers.get_manifest_path(city))
        if stored_file is None:
            raise make_city_not_found_error(city)
        return Manifest.from_bytes(city, stored_file.content, self.backend)

    def read_blob(self, blob: Blob) -> bytes:
        """Return the content of `blob`; raise `UnreadableModelError` if missing or corrupt."""
        stored_file = self.backend.read_file(blob.path)
        content = stored_file.content if stored_file else read_legacy_blob(self.backend, blob)
        if content is None:
            raise UnreadableModelError(f"file {blob.path} is missing")
        if not blob.matches_content(content):
            raise UnreadableModelError(f"checksum mismatch in file {blob.path}")
        return content

    def load(self, city: str, version: str | None = None) -> StoredCity:
        """Load `version` of `city`, with operator edits applied.

        By default, load the live version, or the most recent readable fallback if it is unreadable.

        Raises:
            NotFoundError: If `city` or `version` does not exist.
            UnreadableModelError: If no candidate version can be loaded.
        """
        manifest = self.read_manifest(city)
        if version:
            requested_version = Version.from_string(version)
            manifest.resolve_version(requested_version.model_digest)
        inline_blobs = manifest.encode_edits_blob()

        def read_blob(blob: Blob) -> bytes:
            return inline_blobs.get(blob) or self.read_blob(blob)

        errors = []
        for candidate in [requested_version] if version else manifest.list_servable_versions():
            try:
                return load_city_version(manifest.city, candidate, read_blob)
            except UnreadableModelError as error:
                errors.append(error)
        raise errors[0]

    def load_artifact(
        self, city: str, artifact_type: ArtifactType[Stored, Any], version: str | None = None
    ) -> StoredArtifact[Stored]:
        """Load the `artifact_type` of `city`. If it is version-scoped, `version` is as in `load`.

        Raises:
            NotFoundError: If `city`, `version` or the artifact does not exist.
            UnreadableModelError: If the file is missing, corrupt or in a newer format.
        """
        is_versioned = artifact_type.scope is ArtifactScope.VERSION
        owner = self.load(city, version) if is_versioned else self.read_manifest(city)
        blob = artifact_type.get_blob(city, owner.artifacts)
        try:
            return StoredArtifact(blob.digest, artifact_type.decode_value(self.read_blob(blob)))
        except UnreadableModelError as error:
            raise UnreadableModelError(
                f"Cannot load the {artifact_type.label} of {city}: {error}. "
                f"Run `{artifact_type.create_command}`."
            ) from error

    def verify_version(self, city: str, version_info: ModelVersionInfo) -> None:
        """Raise `UnreadableModelError` unless `version_info` of `city` and its artifacts load."""
        stored_city = load_city_version(city, Version(version_info.digest), self.read_blob)
        for name, digest in stored_city.artifacts.items():
            self.read_blob(Blob.from_artifact_digest(city, name, digest))

    def previous(self, city: str) -> PreviousModel | None:
        """Return the landmarks from which a retrained `city` inherits ids, or None.

        They come from the live version or its first readable fallback, in any format version.
        """
        with suppress(NotFoundError):
            manifest = self.read_manifest(city)
            for version in manifest.list_servable_versions():
                with suppress(UnreadableModelError):
                    content = self.read_blob(
                        Blob.from_model_digest(manifest.city, version.model_digest)
                    )
                    return decode_model(content, PreviousModel, partial=True)
        return None

    def update_manifest(
        self,
        city: str,
        mutate: Callable[[Manifest], None],
        create_default: Callable[[], Manifest] | None = None,
    ) -> Manifest:
        """Apply `mutate` to the manifest of `city` with compare-and-swap, and return the result.

        Args:
            city: The city id.
            mutate: Modifies the manifest in place. It is called on every attempt, and must write
                the blobs that it adds each time, because pruning may have deleted them.
            create_default: Creates the manifest if `city` has none.

        Raises:
            NotFoundError: If `city` has no manifest and `create_default` is None.
            StoreError: If conflicts or a pruning lease persist for `WRITE_TIMEOUT_S` seconds.
        """
        city = identifiers.normalise_city_id(city)
        path = identifiers.get_manifest_path(city)
        deadline = time.monotonic() + WRITE_TIMEOUT_S
        while time.monotonic() < deadline:
            stored_file = self.backend.read_file(path)
            if stored_file is not None:
                manifest = Manifest.from_bytes(city, stored_file.content, self.backend)
            elif create_default is not None:
                self._create_store_id()
                manifest = create_default()
            else:
                raise make_city_not_found_error(city)
            if manifest.pruning_until is None or manifest.pruning_until <= self.now():
                manifest.pruning_until = None
                mutate(manifest)
                # A content-addressed copy keeps these edits loadable after they are superseded.
                for blob, content in manifest.encode_edits_blob().items():
                    self.backend.write_file(blob.path, content)
                manifest.revision += 1
                if self.backend.compare_and_swap(path, manifest.to_bytes(), stored_file):
                    return manifest
            time.sleep(random.uniform(0, MAX_RETRY_DELAY_S))
        raise StoreError(
            f"Timed out after {WRITE_TIMEOUT_S} s updating the manifest of city {city!r}, "
            "because of write conflicts or a pruning lease. Retry the operation."
        )

    def _create_store_id(self) -> None:
        """Write an id if the store is empty. In any other, a new id would signal replacement."""
        if not self.list_city_ids():
            path = f"{identifiers.MANIFEST_DIRECTORY}/{identifiers.STORE_ID_NAME}"
            self.backend.compare_and_swap(path, uuid.uuid4().hex.encode(), None)


def load_city_version(
    city: str, version: Version, read_blob: Callable[[Blob], bytes]
) -> StoredCity:
    """Decode `version` of `city` and apply its edits.

    `read_blob` must fetch a blob and verify its checksum. Raises `UnreadableModelError` if a blob
    is missing, corrupt or in an unsupported format.
    """
    # Deferred: they import Numba.
    from beatenpath.city import City
    from beatenpath.store.edit_application import apply_edits

    try:
        # Read the smaller file first, to fail fast for a nonexistent version.
        edits = (
            decode_edits(read_blob(Blob.from_edits_digest(city, version.edits_digest)))
            if version.edits_digest
            else {}
        )
        content = read_blob(Blob.from_model_digest(city, version.model_digest))
        model, artifacts = decode_model_with_artifacts(content, City)
    except UnreadableModelError as error:
        raise UnreadableModelError(f"Cannot load version {version} of {city}: {error}.") from error
    if edits:
        model = apply_edits(model, edits)
    return StoredCity(str(version), model, artifacts)


def make_city_not_found_error(city: str) -> NotFoundError:
    """Return the `NotFoundError` for a `city` that has no manifest."""
    return NotFoundError(f"The store has no city {city!r}.")


def _open_backend(location: str) -> StorageBackend:
    if location.startswith("file://"):
        return LocalBackend(Path(url2pathname(urlsplit(location).path)))
    return (
        ObjectStorageBackend.from_url(location)
        if "://" in location
        else LocalBackend(Path(location))
    )
