"""The image encoder protocol, and the encoder specification stored in a photo index."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from beatenpath.errors import BeatenPathError

if TYPE_CHECKING:
    from beatenpath.photos.image_decoding import RgbImage

# L2-normalised embeddings, so that cosine distance is 1 minus the dot product.
Vectors = NDArray[np.float32]

DEFAULT_MODEL = "facebook/dinov2-small"


class EncoderKind(StrEnum):
    DINOV2 = "dinov2"
    # Gist, colour histogram and bag of words, as in Chen and Grauman (2011).
    CLASSIC = "classic"


class EncoderError(BeatenPathError):
    """The encoder model cannot be loaded, or its version differs from the index's."""


@dataclass(frozen=True)
class EncoderSpec:
    kind: EncoderKind
    # Embeddings are comparable only within a version. Includes a digest of the weights or
    # vocabulary.
    version: str
    # Visual-word centroids of the handcrafted encoder.
    vocabulary: Vectors | None = None


class Encoder(Protocol):
    """A thread-safe image encoder. Each `encode` call uses one CPU core."""

    @property
    def spec(self) -> EncoderSpec: ...

    def encode(self, image: "RgbImage") -> Vectors:
        """Return the unit-length embedding of `image`, shape (dimension_count,)."""


def normalise_vectors(vectors: NDArray[np.floating]) -> Vectors:
    """L2-normalise `vectors` along the last axis, leaving zero vectors unchanged."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    normalised: Vectors = (vectors / np.where(norms > 0, norms, 1)).astype(np.float32)
    return normalised
