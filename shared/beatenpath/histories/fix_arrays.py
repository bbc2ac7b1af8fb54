"""Valid fixes as a float matrix for compiled kernels, with Earth-centred coordinates."""

from typing import NamedTuple

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray
from beatenpath.fixes import Fixes
from beatenpath.geo import EARTH_RADIUS_M
from beatenpath.jit import jit_helper, jit_with_gil

# Typical urban accuracy of a phone, assumed for fixes that report none.
DEFAULT_ACCURACY_M = 20.0
# Phones report smaller values, but their estimates exclude multipath error.
MIN_ACCURACY_M = 12.0
# About 6 km. Within half a step, two Taylor terms of sine and cosine are accurate to 1 micrometre.
_STEP_RADIANS = 2.0**-10


class FixRow(NamedTuple):
    """One row of the fix matrix; `x`, `y` and `z` are in metres."""

    x: float
    y: float
    z: float
    time_s: float
    accuracy_m: float
    photo: float


X, Y, Z, TIME_S, ACCURACY_M, PHOTO = range(len(FixRow._fields))


def to_fix_rows(fixes: Fixes) -> FloatArray:
    """Convert `fixes` to an array of shape (fixes, 6), with the columns of `FixRow`."""
    fix_rows = np.empty((len(fixes), len(FixRow._fields)))
    _fill_fix_rows(
        fixes.latitude, fixes.longitude, fixes.time_s, fixes.accuracy_m, fixes.photo, fix_rows
    )
    return fix_rows


@jit_helper
def _compute_sin_cos(degrees: float, step_cache: FloatArray) -> tuple[float, float]:
    """Return the sine and cosine of `degrees` from those of the nearest step.

    `step_cache` holds the last step angle with its sine and cosine. Direct trigonometry would take
    half of the run time, and consecutive fixes rarely change step. The result depends only on
    `degrees`, so it is independent of chunk boundaries.
    """
    angle = degrees * (np.pi / 180)
    step = np.floor(angle / _STEP_RADIANS + 0.5) * _STEP_RADIANS
    if step != step_cache[0]:
        step_cache[0], step_cache[1], step_cache[2] = step, np.sin(step), np.cos(step)
    remainder = angle - step
    sine, cosine = (
        remainder - remainder * remainder * remainder * (1 / 6),
        1 - remainder * remainder / 2,
    )
    return step_cache[1] * cosine + step_cache[2] * sine, step_cache[2] * cosine - step_cache[
        1
    ] * sine


@jit_with_gil
def _fill_fix_rows(
    latitude: FloatArray,
    longitude: FloatArray,
    time_s: FloatArray,
    accuracy_m: FloatArray,
    photo: BoolArray,
    fix_rows: FloatArray,
) -> None:
    latitude_cache, longitude_cache = np.full(3, np.nan), np.full(3, np.nan)
    for row in range(len(fix_rows)):
        sin_latitude, cos_latitude = _compute_sin_cos(latitude[row], latitude_cache)
        sin_longitude, cos_longitude = _compute_sin_cos(longitude[row], longitude_cache)
        fix_rows[row, X] = EARTH_RADIUS_M * cos_latitude * cos_longitude
        fix_rows[row, Y] = EARTH_RADIUS_M * cos_latitude * sin_longitude
        fix_rows[row, Z] = EARTH_RADIUS_M * sin_latitude
        fix_rows[row, TIME_S], fix_rows[row, PHOTO] = time_s[row], photo[row]
        # Android and protobuf both encode an unknown accuracy as 0.
        reported_accuracy_m = accuracy_m[row]
        fix_rows[row, ACCURACY_M] = (
            max(reported_accuracy_m, MIN_ACCURACY_M)
            if reported_accuracy_m > 0
            else DEFAULT_ACCURACY_M
        )
