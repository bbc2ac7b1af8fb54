"""City ids, version strings and store paths, validated to prevent path traversal."""

import hashlib
import re
from typing import NamedTuple

from beatenpath.errors import InvalidRequestError, NotFoundError

CITY_ID_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
# 64 bits suffice to identify one city's blobs and detect corruption, and are short enough to type.
DIGEST_LENGTH = 16
DIGEST_REGEX = f"[0-9a-f]{{{DIGEST_LENGTH}}}"
VERSION_PATTERN = re.compile(f"({DIGEST_REGEX})(?:-({DIGEST_REGEX}))?")

ARTIFACT_NAME_REGEX = "[a-z_]+"
ARTIFACT_SUFFIX_PATTERN = re.compile(rf"\.({ARTIFACT_NAME_REGEX})\.artifact")

DEFAULT_STORE = "models"
MANIFEST_DIRECTORY = "cities"
MANIFEST_SUFFIX = ".json"
# In MANIFEST_DIRECTORY, so that one listing includes it. Written once, when a store is created.
STORE_ID_NAME = ".store-id"


def normalise_city_id(text: str) -> str:
    """Return `text` stripped and in lower case, for case-insensitive file systems.

    Raises `InvalidRequestError` if the result does not match `CITY_ID_PATTERN`.
    """
    normalised = text.strip().lower()
    if not CITY_ID_PATTERN.fullmatch(normalised):
        raise InvalidRequestError(
            "city",
            "must be 1 to 63 letters a-z, digits, hyphens or underscores, and start with a letter "
            f"or digit, as in 'new-york', got {text[:80]!r}",
        )
    return normalised


def compute_digest(content: bytes) -> str:
    """Return the first `DIGEST_LENGTH` hexadecimal digits of the SHA-256 of `content`."""
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


class Version(NamedTuple):
    """A version id: the digests of a trained model and of its operator edits, if any."""

    model_digest: str
    edits_digest: str | None = None

    @classmethod
    def from_string(cls, text: str) -> "Version":
        """Parse `text` as DIGEST or DIGEST-DIGEST, raising `NotFoundError` if it is malformed."""
        match = VERSION_PATTERN.fullmatch(text)
        if not match:
            raise NotFoundError(
                f"version must be one or two {DIGEST_LENGTH}-digit hexadecimal digests joined by "
                f"a hyphen, got {text[:80]!r}."
            )
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return (
            f"{self.model_digest}-{self.edits_digest}" if self.edits_digest else self.model_digest
        )


class Blob(NamedTuple):
    """A reference to an immutable, content-addressed file of a city."""

    city: str
    digest: str
    suffix: str

    @classmethod
    def from_model_digest(cls, city: str, digest: str) -> "Blob":
        """Return the reference to the model file of `city` with `digest`."""
        return cls(city, digest, ".safetensors")

    @classmethod
    def from_edits_digest(cls, city: str, digest: str) -> "Blob":
        """Return the reference to the edits file of `city` with `digest`."""
        return cls(city, digest, ".edits.json")

    @classmethod
    def from_artifact_digest(cls, city: str, name: str, digest: str) -> "Blob":
        """Return the reference to the file of artifact `name` of `city` with `digest`."""
        return cls(city, digest, f".{name}.artifact")

    @property
    def artifact_name(self) -> str | None:
        match = ARTIFACT_SUFFIX_PATTERN.fullmatch(self.suffix)
        return match[1] if match else None

    @property
    def path(self) -> str:
        return f"{get_blob_directory(self.city)}/{self.digest}{self.suffix}"

    def matches_content(self, content: bytes) -> bool:
        """Return whether the digest of `content` equals this blob's `digest`."""
        return compute_digest(content) == self.digest


def get_blob_directory(city: str) -> str:
    """Return the store-relative directory of the blobs of `city`, validating the id."""
    return f"versions/{normalise_city_id(city)}"


def get_manifest_path(city: str) -> str:
    """Return the store-relative path of the manifest of `city`, validating the id."""
    return f"{MANIFEST_DIRECTORY}/{normalise_city_id(city)}{MANIFEST_SUFFIX}"
