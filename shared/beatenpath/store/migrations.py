"""Conversion of earlier manifest formats in memory, so that readers need no write access."""

import re
from collections.abc import Callable
from typing import Any

from beatenpath.store.backends.interface import StorageBackend
from beatenpath.store.errors import StoreError, UnreadableModelError
from beatenpath.store.identifiers import DIGEST_LENGTH, DIGEST_REGEX, Blob

# Modifies the parsed JSON of the given city's manifest in place. It must not write to the backend.
ManifestMigration = Callable[[dict[str, Any], str, StorageBackend], None]

# Format 1 stored this artifact outside the manifest, in a file prefixed with its digest.
LEGACY_ARTIFACT_NAME = "photo_index"
LEGACY_DIRECTORY = "photos"
# Listed in place of the digest of a format 1 file that could not be read. It is never saved.
PLACEHOLDER_DIGEST = "f" * DIGEST_LENGTH


def get_legacy_path(city: str) -> str:
    """Return the path at which format 1 stored the photo index of `city`."""
    return f"{LEGACY_DIRECTORY}/{city}.index"


def read_legacy_blob(backend: StorageBackend, blob: Blob) -> bytes | None:
    """Return the unverified content of `blob` from its format 1 path, or None if it has none."""
    if blob.artifact_name != LEGACY_ARTIFACT_NAME:
        return None
    stored_file = backend.read_file(get_legacy_path(blob.city))
    return stored_file.content[DIGEST_LENGTH:] if stored_file else None


def _register_photo_index(document: dict[str, Any], city: str, backend: StorageBackend) -> None:
    """List the legacy photo index as an artifact. The file stays, for replicas of format 1."""
    try:
        prefix = backend.read_prefix(get_legacy_path(city), DIGEST_LENGTH)
    except StoreError:
        prefix = PLACEHOLDER_DIGEST.encode()  # Only the index becomes unavailable, not the city.
    if prefix is not None:
        digest = prefix.decode("latin-1")
        # A corrupt prefix must fail the checksum of the index, not the validation of the manifest.
        is_valid = re.fullmatch(DIGEST_REGEX, digest)
        document["artifacts"] = {LEGACY_ARTIFACT_NAME: digest if is_valid else "0" * DIGEST_LENGTH}


# Element i converts format i + 1 to format i + 2: see docs/models.md.
MANIFEST_MIGRATIONS: tuple[ManifestMigration, ...] = (_register_photo_index,)


def get_manifest_format() -> int:
    """Return the format in which this release writes manifests."""
    return len(MANIFEST_MIGRATIONS) + 1


def migrate_manifest(document: dict[str, Any], city: str, backend: StorageBackend) -> None:
    """Convert `document`, the parsed manifest of `city`, to the current format in place.

    Raises:
        UnreadableModelError: If `document` has a newer format.
    """
    stored_format, current_format = document.get("format", 1), get_manifest_format()
    if stored_format not in range(1, current_format + 1):
        raise UnreadableModelError(
            f"The manifest of city {city!r} has unsupported format {stored_format!r}, expected at "
            f"most {current_format}. Upgrade Beaten Path."
        )
    for migrate in MANIFEST_MIGRATIONS[int(stored_format) - 1 :]:
        migrate(document, city, backend)
    document["format"] = current_format
