"""Gaussian mean shift (Kurashima et al., section 3.2) on Earth-centred points."""

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray
from beatenpath.geo import EARTH_RADIUS_M
from beatenpath.jit import jit_kernel

# Beyond this distance, the kernel is below 1.2% of its height and is truncated to 0.
_CUTOFF_BANDWIDTHS = 3.0
_TOLERANCE_BANDWIDTHS = 0.002
# Only local density maxima within this distance are seeds; other points converge to the same modes.
_SEED_SPACING_BANDWIDTHS = 0.8
_MAX_STEPS = 200
# A voxel key packs three coordinates, so that voxels adjacent along z have consecutive keys.
_KEYS_PER_AXIS = 1 << 21


class KernelDensity:
    """A weighted sum of truncated Gaussian kernels."""

    def __init__(self, points: FloatArray, weights: FloatArray, bandwidth_m: float) -> None:
        """Centre a kernel of standard deviation `bandwidth_m` on each of `points`.

        `points` has shape (n, 3). `weights`, shape (n,), gives the kernel heights.
        """
        self._bandwidth_m = float(bandwidth_m)
        keys = compute_voxel_keys(points, _CUTOFF_BANDWIDTHS * bandwidth_m)
        order = np.argsort(keys, kind="stable")
        self._keys, self._points, self._weights = keys[order], points[order], weights[order]

    def scale_bandwidth(self, factor: float) -> "KernelDensity":
        """Return a density of the same points with the bandwidth multiplied by `factor`."""
        return KernelDensity(self._points, self._weights, factor * self._bandwidth_m)

    def evaluate_at(self, points: FloatArray) -> FloatArray:
        """Return the density at `points`, shape (m, 3), as an array of shape (m,)."""
        return self._shift_points(points, 0)[1]

    def find_modes(self, min_height: float = 0.0) -> tuple[FloatArray, FloatArray]:
        """Return the modes, shape (k, 3), and their heights, shape (k,), highest first.

        Seeds with a density below `min_height` are skipped. Modes are at least one bandwidth apart.
        """
        heights = self.evaluate_at(self._points)
        is_seed = _find_local_maxima(
            self._keys, self._points, heights, _SEED_SPACING_BANDWIDTHS * self._bandwidth_m
        )
        peaks, heights = self._shift_points(
            self._points[is_seed & (heights >= min_height)], _MAX_STEPS
        )
        keys = compute_voxel_keys(peaks, self._bandwidth_m * _CUTOFF_BANDWIDTHS)
        order = np.argsort(keys, kind="stable")
        kept = order[
            _find_local_maxima(keys[order], peaks[order], heights[order], self._bandwidth_m)
        ]
        kept = kept[np.argsort(-heights[kept], kind="stable")]
        return peaks[kept], heights[kept]

    def _shift_points(self, starts: FloatArray, max_steps: int) -> tuple[FloatArray, FloatArray]:
        positions, heights = np.array(starts, order="C"), np.empty(len(starts))
        _run_mean_shift(
            self._keys,
            self._points,
            self._weights,
            self._bandwidth_m,
            max_steps,
            positions,
            heights,
        )
        return positions, heights


def compute_voxel_keys(points: FloatArray, side_m: float) -> IntArray:
    """Return the key of the voxel of edge `side_m` that contains each of `points` (n, 3)."""
    keys = np.zeros(len(points), dtype=np.int64)
    for axis in range(3):
        keys *= _KEYS_PER_AXIS
        keys += ((points[:, axis] + EARTH_RADIUS_M) / side_m).astype(np.int64) + 1
    return keys


@jit_kernel
def _find_neighbour_ranges(keys: IntArray, key: int, key_ranges: IntArray) -> None:
    """Fill `key_ranges` with the nine ranges of `keys` in or adjacent to voxel `key`."""
    for line in range(9):
        centre_key = key + ((line // 3 - 1) * _KEYS_PER_AXIS + line % 3 - 1) * _KEYS_PER_AXIS
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < centre_key - 1:
                low = middle + 1
            else:
                high = middle
        while high < len(keys) and keys[high] <= centre_key + 1:
            high += 1
        key_ranges[line, 0], key_ranges[line, 1] = low, high


@jit_kernel
def _run_mean_shift(
    keys: IntArray,
    points: FloatArray,
    weights: FloatArray,
    bandwidth_m: float,
    max_steps: int,
    positions: FloatArray,
    heights: FloatArray,
) -> None:
    key_ranges, cached_key = np.empty((9, 2), np.int64), -1
    cutoff_m, decay = _CUTOFF_BANDWIDTHS * bandwidth_m, -0.5 / bandwidth_m**2
    for row in range(len(positions)):
        for step in range(max_steps + 1):
            key = 0
            for axis in range(3):
                key = (
                    key * _KEYS_PER_AXIS
                    + int((positions[row, axis] + EARTH_RADIUS_M) / cutoff_m)
                    + 1
                )
            if key != cached_key:
                _find_neighbour_ranges(keys, key, key_ranges)
                cached_key = key
            x, y, z = positions[row, 0], positions[row, 1], positions[row, 2]
            total_weight = shift_x = shift_y = shift_z = 0.0
            for line in range(9):
                for other in range(key_ranges[line, 0], key_ranges[line, 1]):
                    dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
                    squared_distance = dx * dx + dy * dy + dz * dz
                    if squared_distance < cutoff_m * cutoff_m:
                        weight = weights[other] * np.exp(decay * squared_distance)
                        total_weight += weight
                        shift_x, shift_y, shift_z = (
                            shift_x + weight * dx,
                            shift_y + weight * dy,
                            shift_z + weight * dz,
                        )
            heights[row] = total_weight
            if (
                step == max_steps
                or shift_x**2 + shift_y**2 + shift_z**2
                <= (_TOLERANCE_BANDWIDTHS * bandwidth_m * total_weight) ** 2
            ):
                break
            positions[row, 0], positions[row, 1] = (
                x + shift_x / total_weight,
                y + shift_y / total_weight,
            )
            positions[row, 2] = z + shift_z / total_weight


@jit_kernel
def _find_local_maxima(
    keys: IntArray, points: FloatArray, heights: FloatArray, radius_m: float
) -> BoolArray:
    """Return whether each point is the highest within `radius_m`. The first wins a tie."""
    key_ranges = np.empty((9, 2), np.int64)
    is_maximum = np.empty(len(keys), np.bool_)
    for row in range(len(keys)):
        if row == 0 or keys[row] != keys[row - 1]:
            _find_neighbour_ranges(keys, keys[row], key_ranges)
        is_maximum[row] = True
        for line in range(9):
            for other in range(key_ranges[line, 0], key_ranges[line, 1]):
                if heights[other] > heights[row] or (
                    heights[other] == heights[row] and other < row
                ):
                    squared_distance = 0.0
                    for axis in range(3):
                        squared_distance += (points[other, axis] - points[row, axis]) ** 2
                    if squared_distance < radius_m * radius_m:
                        is_maximum[row] = False
                        break
            if not is_maximum[row]:
                break
    return is_maximum
