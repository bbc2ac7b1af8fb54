"""Gist, colour histogram and bag-of-words features, as in Chen and Grauman (2011).

The encoder requires no pretrained weights.
"""

import warnings
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.cluster.vq import kmeans2

from beatenpath.photos.encoder import EncoderKind, EncoderSpec, Vectors, normalise_vectors
from beatenpath.photos.image_decoding import RgbImage
from beatenpath.store.identifiers import compute_digest

# Increment when embeddings change, so that existing indexes are rejected.
PREPROCESSING_VERSION = 1
ORIENTATION_COUNT = 8
# Gist and SIFT both divide a patch into GRID_SIZE x GRID_SIZE cells.
GRID_SIZE = 4
GIST_SIDE_PX = 128
# In cycles per pixel, one octave apart.
GIST_FREQUENCIES = (0.3, 0.15, 0.075, 0.0375)
COLOUR_BINS = (8, 4, 4)
SIFT_SIDE_PX = 192
SIFT_CELL_PX = 6
# Lowe's clipping threshold for a gradient bin, for illumination invariance.
MAX_SIFT_BIN_VALUE = 0.2
VOCABULARY_SIZE = 256
DESCRIPTORS_PER_IMAGE = 100


class HandcraftedEncoder:
    def __init__(self, vocabulary: Vectors) -> None:
        self._vocabulary = vocabulary
        self._half_squared_norms = (vocabulary**2).sum(axis=1) / 2
        version = f"classic-{PREPROCESSING_VERSION}-{compute_digest(vocabulary.tobytes())}"
        self.spec = EncoderSpec(EncoderKind.CLASSIC, version, vocabulary)

    @classmethod
    def fit(cls, images: Iterable[RgbImage]) -> "HandcraftedEncoder":
        """Create an encoder whose vocabulary is the k-means centroids of SIFT descriptors.

        The descriptors are sampled from `images`, which must not be empty.
        """
        rng = np.random.default_rng(0)
        descriptors = np.concatenate(
            [rng.permutation(compute_dense_sift(image))[:DESCRIPTORS_PER_IMAGE] for image in images]
        )
        with warnings.catch_warnings(action="ignore"):  # Empty clusters are harmless.
            centroids, _ = kmeans2(
                descriptors, min(VOCABULARY_SIZE, len(descriptors)), minit="points", rng=rng
            )
        return cls(centroids.astype(np.float32))

    def encode(self, image: RgbImage) -> Vectors:
        """Return the unit-length embedding of `image`, weighting the three features equally.

        Features are square-rooted, so that the dot product is the Hellinger kernel.
        """
        word_indices = (
            compute_dense_sift(image) @ self._vocabulary.T - self._half_squared_norms
        ).argmax(axis=1)
        word_counts = np.bincount(word_indices, minlength=len(self._vocabulary))
        features = compute_gist(image), compute_colour_histogram(image), word_counts
        return normalise_vectors(
            np.concatenate([normalise_vectors(np.sqrt(feature)) for feature in features])
        )


def compute_gist(image: RgbImage) -> Vectors:
    """Return the mean Gabor energy of `image` per grid cell (Oliva and Torralba, 2001)."""
    grey = np.log1p(_to_greyscale(image, GIST_SIDE_PX))
    high_pass = grey - ndimage.gaussian_filter(grey, 8)
    contrast_normalised = high_pass / (0.2 + np.sqrt(ndimage.gaussian_filter(high_pass**2, 8)))
    energy = np.abs(fft.ifft2(fft.fft2(contrast_normalised) * _build_gabor_filters()))
    return _compute_cell_means(energy, GIST_SIDE_PX // GRID_SIZE).ravel()


def compute_colour_histogram(image: RgbImage) -> Vectors:
    """Return the flattened HSV histogram of `image`, with `COLOUR_BINS` bins per channel."""
    bins = np.asarray(image.resize((64, 64)).convert("HSV")).reshape(-1, 3) * COLOUR_BINS // 256
    cells = np.ravel_multi_index(tuple(bins.T), COLOUR_BINS)
    return np.bincount(cells, minlength=int(np.prod(COLOUR_BINS))).astype(np.float32)


def compute_dense_sift(image: RgbImage) -> Vectors:
    """Return upright SIFT descriptors of `image` on a grid, shape (patch_count, 128)."""
    gradient_y, gradient_x = np.gradient(
        ndimage.gaussian_filter(_to_greyscale(image, SIFT_SIDE_PX), 1)
    )
    orientations = np.arctan2(gradient_y, gradient_x) * (ORIENTATION_COUNT / 2 / np.pi)
    bins = np.arange(ORIENTATION_COUNT, dtype=np.float32)[:, None, None] - ORIENTATION_COUNT / 2
    bin_distances = np.abs(orientations - bins)
    bin_weights = np.maximum(1 - np.minimum(bin_distances, ORIENTATION_COUNT - bin_distances), 0)
    cells = _compute_cell_means(bin_weights * np.hypot(gradient_y, gradient_x), SIFT_CELL_PX)
    patches = sliding_window_view(cells, (GRID_SIZE, GRID_SIZE), axis=(1, 2)).transpose(
        1, 2, 0, 3, 4
    )
    return normalise_vectors(
        np.minimum(
            normalise_vectors(patches.reshape(-1, ORIENTATION_COUNT * GRID_SIZE**2)),
            MAX_SIFT_BIN_VALUE,
        )
    )


def _to_greyscale(image: RgbImage, side_px: int) -> Vectors:
    return np.asarray(image.convert("L").resize((side_px, side_px)), dtype=np.float32)


def _compute_cell_means(layers: Vectors, cell_px: int) -> Vectors:
    cells_per_side = layers.shape[1] // cell_px
    means: Vectors = (
        layers.reshape(-1, cells_per_side, cell_px, cells_per_side, cell_px)
        .mean(axis=2)
        .mean(axis=3)
    )
    return means


@cache
def _build_gabor_filters() -> Vectors:
    """Build frequency-domain filters, each about one octave and one orientation bin wide."""
    frequency_y, frequency_x = np.meshgrid(*[fft.fftfreq(GIST_SIDE_PX)] * 2, indexing="ij")
    frequency, direction = np.hypot(frequency_y, frequency_x), frequency_x + 1j * frequency_y
    filters = [
        np.exp(
            -3.5 * (frequency / centre - 1) ** 2
            - 2
            * np.pi
            * np.angle(direction * np.exp(1j * np.pi * orientation / ORIENTATION_COUNT)) ** 2
        )
        for centre in GIST_FREQUENCIES
        for orientation in range(ORIENTATION_COUNT)
    ]
    return np.array(filters, dtype=np.float32)
