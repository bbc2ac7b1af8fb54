"""Estimates photo positions from assigned landmarks and adjacent geotagged photos."""

import numpy as np

from beatenpath.arrays import FloatArray, IntArray
from beatenpath.durations import HOUR_S
from beatenpath.geo import Location, compute_distance_m, to_location
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.photos.burst_sequence import GPS_ERROR_M, BurstSequence

# Geotagged photos (anchors) further away in time than this are ignored.
MAX_ANCHOR_AGE_S = HOUR_S
# Assumed displacement rate since the last photo: slow walking with pauses.
DRIFT_M_PER_S = 0.5
# An anchor's weight decays with this power of the time gap. Constant speed would give 1, but
# movement is intermittent. Tuned with `benchmarks.photo_positions`.
TIME_DECAY_EXPONENT = 5


def estimate_locations(
    sequence: BurstSequence, landmarks: Landmarks, assigned_landmarks: IntArray
) -> list[Location | None]:
    """Return each photo's location in `sequence` order, or None if it cannot be estimated.

    Interpolates by time between geotagged photos, unless the landmark's centre is more informative.
    `assigned_landmarks`, shape (photo_count,), holds indices into `landmarks` or NO_LANDMARK.
    """
    anchor_rows, gaps_s = sequence.find_adjacent_anchors()
    weights = np.where(gaps_s <= MAX_ANCHOR_AGE_S, 1 / (gaps_s + 1) ** TIME_DECAY_EXPONENT, 0.0)
    with np.errstate(invalid="ignore"):
        normalised_weights = (weights / weights.sum(axis=0))[..., np.newaxis]
    points: FloatArray = (normalised_weights * np.nan_to_num(sequence.points[anchor_rows])).sum(
        axis=0
    )

    centres, radii_m = landmarks.points[assigned_landmarks], landmarks.radii_m[assigned_landmarks]
    use_interpolation = compute_distance_m(points, centres) <= radii_m + GPS_ERROR_M
    use_interpolation |= gaps_s.min(axis=0) * DRIFT_M_PER_S <= radii_m
    use_centre = (assigned_landmarks != NO_LANDMARK) & ~use_interpolation
    points[use_centre] = centres[use_centre]
    return [
        photo.location or (None if np.isnan(point[0]) else to_location(point))
        for photo, point in zip(sequence.photos, points, strict=True)
    ]
