"""Exact k-nearest-neighbour search over reference embeddings."""

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.photos.encoder import Vectors

# Size limit of the dot-product buffer: 64 MB of float32.
MAX_BLOCK_ENTRIES = 2**24
# References are partitioned into groups of this size. The top K lie in the K groups with the
# largest maxima, and computing maxima is many times faster than argpartition.
GROUP_SIZE = 32


def find_nearest_neighbours(
    queries: Vectors, references: Vectors, count: int
) -> tuple[IntArray, FloatArray]:
    """Find the `count` nearest `references` of each query by cosine distance.

    `queries` and `references` hold one unit vector per row. Returns reference row indices and
    distances, unsorted, both of shape (len(queries), min(count, len(references))).
    """
    count = min(count, len(references))
    group_count = max(-(-len(references) // GROUP_SIZE), count)
    block_size = max(MAX_BLOCK_ENTRIES // (group_count * GROUP_SIZE), 1)
    buffer = np.empty((min(block_size, len(queries)), group_count * GROUP_SIZE), dtype=np.float32)
    buffer[:, len(references) :] = -np.inf
    rows, distances = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
    for block_start in range(0, len(queries), block_size):
        block = slice(block_start, block_start + block_size)
        products = buffer[: len(queries[block])]
        np.matmul(queries[block], references.T, out=products[:, : len(references)])
        best_groups = _select_top_indices(
            products.reshape(-1, GROUP_SIZE, group_count).max(axis=1), count
        )
        members = best_groups[:, :, np.newaxis] + group_count * np.arange(GROUP_SIZE)
        members = members.reshape(len(products), -1)
        best_members = _select_top_indices(np.take_along_axis(products, members, axis=1), count)
        rows[block] = np.take_along_axis(members, best_members, axis=1)
        distances[block] = 1 - np.take_along_axis(products, rows[block], axis=1)
    return rows, distances


def _select_top_indices(values: Vectors, count: int) -> IntArray:
    return np.argpartition(values, -count, axis=1)[:, -count:]
