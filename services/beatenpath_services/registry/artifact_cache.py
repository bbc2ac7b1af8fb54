"""LRU cache of the artifacts that requests have used, each built for one model version."""

from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple

import structlog

from beatenpath.errors import BeatenPathError, NotFoundError
from beatenpath.store.artifacts import ArtifactScope, ArtifactType, Built, Stored
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import Blob
from beatenpath.store.model_store import ModelStore
from beatenpath_services.registry.loader import LoadedModel, ModelLoader
from beatenpath_services.registry.lru_cache import LruCache
from beatenpath_services.registry.manifest_cache import ManifestCache

log = structlog.get_logger()


@dataclass(frozen=True)
class LoadedArtifact(Generic[Stored, Built]):
    """An immutable pair of an artifact and the model version that it was built for."""

    model: LoadedModel
    digest: str
    stored: Stored
    built: Built
    size_bytes: int


class _CacheKey(NamedTuple):
    city: str
    artifact_type: ArtifactType[Any, Any]
    model_version: str


class ArtifactCache:
    """Loads artifacts on first use. `refresh_artifacts` replaces them, so hits never block."""

    def __init__(
        self,
        store: ModelStore,
        loader: ModelLoader,
        manifest_cache: ManifestCache,
        memory_mb: float,
    ) -> None:
        self._store, self._loader, self._manifest_cache = store, loader, manifest_cache
        self.failure_log_events: dict[ArtifactType[Any, Any], str] = {}
        # Separate from the models' cache, where a large artifact would evict its own model.
        self._lru_cache: LruCache[_CacheKey, LoadedArtifact[Any, Any]] = LruCache(memory_mb)

    def get_artifact(
        self, model: LoadedModel, artifact_type: ArtifactType[Stored, Built]
    ) -> LoadedArtifact[Stored, Built]:
        """Return the `artifact_type` for `model`. See `ModelRegistry.get_artifact`."""
        key = _CacheKey(model.guide.city.id, artifact_type, model.version)
        if cached := self._lru_cache.get_value(key):
            return cached
        if artifact_type not in self.failure_log_events:
            raise ValueError(f"artifact {artifact_type.name} is not registered")

        def load_entry() -> tuple[LoadedArtifact[Stored, Built], int]:
            loaded = self._load_artifact(key, model)
            return loaded, loaded.size_bytes

        return self._lru_cache.get_or_load(key, load_entry)

    def refresh_artifacts(self, served_versions: dict[str, str]) -> None:
        """Update the cached artifacts to the manifests and to `served_versions`, keyed by city."""
        for key in self._lru_cache.list_keys():
            cached = self._lru_cache.peek_value(key)
            served_key = key._replace(model_version=served_versions.get(key.city, ""))
            model = self._loader.lru_cache.peek_value((key.city, served_key.model_version))
            try:
                if not cached or (
                    key == served_key and cached.digest == self._get_blob(key, cached.model).digest
                ):
                    continue
                if model and (key == served_key or not self._lru_cache.peek_value(served_key)):
                    loaded = self._load_artifact(served_key, model)
                    self._lru_cache.put_value(served_key, loaded, loaded.size_bytes)
                    if key == served_key:
                        continue
            except BeatenPathError:
                pass  # It was deleted, or the failure is already logged.
            self._lru_cache.evict_key(key)

    def _get_blob(self, key: _CacheKey, model: LoadedModel) -> Blob:
        if key.artifact_type.scope is ArtifactScope.VERSION:
            return key.artifact_type.get_blob(key.city, model.artifacts)
        manifest = self._manifest_cache.manifests.get(key.city)
        return key.artifact_type.get_blob(key.city, manifest.artifacts if manifest else {})

    def _load_artifact(self, key: _CacheKey, model: LoadedModel) -> LoadedArtifact[Any, Any]:
        """Load the listed artifact. If a city-scoped one is unreadable, keep its predecessor."""
        blob = self._get_blob(key, model)
        cached_artifacts = [
            cached
            for other_key in self._lru_cache.list_keys()
            if (other_key.city, other_key.artifact_type) == (key.city, key.artifact_type)
            and (cached := self._lru_cache.peek_value(other_key))
        ]
        for cached in cached_artifacts:
            if cached.digest == blob.digest:
                return _rebuild_for_model(cached, key.artifact_type, model)
        try:
            return self._read_artifact(blob, key.artifact_type, model)
        except (StoreError, UnreadableModelError):
            if key.artifact_type.scope is ArtifactScope.VERSION or not cached_artifacts:
                raise
            return _rebuild_for_model(cached_artifacts[-1], key.artifact_type, model)

    def _read_artifact(
        self, blob: Blob, artifact_type: ArtifactType[Stored, Built], model: LoadedModel
    ) -> LoadedArtifact[Stored, Built]:
        if reason := self._loader.failure_cache.get_reason(blob):
            raise UnreadableModelError(reason)
        try:
            current_blob, content = self._read_current_blob(blob, artifact_type)
            stored = artifact_type.decode_value(content)
        except (StoreError, UnreadableModelError) as error:
            if not self._manifest_cache.is_store_unavailable:
                log.error(self.failure_log_events[artifact_type], city=blob.city, cause=str(error))
                self._loader.failure_cache.record_failure(blob, str(error))
            raise
        built = artifact_type.build(model.guide, stored)
        size_bytes = artifact_type.bytes_per_file_byte * len(content)
        return LoadedArtifact(model, current_blob.digest, stored, built, size_bytes)

    def _read_current_blob(
        self, blob: Blob, artifact_type: ArtifactType[Any, Any]
    ) -> tuple[Blob, bytes]:
        """Read `blob`, or its replacement if it was replaced and deleted since the last poll.

        Raises `NotFoundError` if it was deleted without a replacement.
        """
        try:
            return blob, self._loader.read_blob(blob, artifact_type.use_redis)
        except UnreadableModelError as error:
            if artifact_type.scope is ArtifactScope.VERSION:
                raise
            try:
                manifest = self._store.read_manifest(blob.city)
            except NotFoundError:
                raise error from None  # The store may be unmounted, so this implies no deletion.
            current_blob = artifact_type.get_blob(blob.city, manifest.artifacts)
            if current_blob == blob:
                raise
        return current_blob, self._loader.read_blob(current_blob, artifact_type.use_redis)


def _rebuild_for_model(
    cached: LoadedArtifact[Stored, Built],
    artifact_type: ArtifactType[Stored, Built],
    model: LoadedModel,
) -> LoadedArtifact[Stored, Built]:
    if cached.model.version == model.version:
        return cached
    return replace(cached, model=model, built=artifact_type.build(model.guide, cached.stored))
