"""Conversion of located photos to visits."""

import numpy as np

from beatenpath.arrays import IntArray
from beatenpath.durations import HOUR_S
from beatenpath.geo import compute_distance_m
from beatenpath.landmarks.landmark import NO_LANDMARK, Landmarks
from beatenpath.photos.burst_sequence import BurstSequence
from beatenpath.photos.index import DISTINCT_LOCATION_DISTANCE_M
from beatenpath.traveller import Visit

# A longer gap between photos of one landmark starts a new visit.
MAX_PHOTO_GAP_S = 3 * HOUR_S


def extract_visits(
    sequence: BurstSequence, assigned_landmarks: IntArray, landmarks: Landmarks
) -> tuple[Visit, ...]:
    """Group the photos of `sequence` into visits.

    Untimed visits come first, at most one per landmark. An unassigned photo ends a visit only if
    its GPS position is more than `DISTINCT_LOCATION_DISTANCE_M` outside the landmark.

    Args:
        sequence: The sorted album.
        assigned_landmarks: Indices into `landmarks`, or NO_LANDMARK; shape (photo_count,).
        landmarks: The city's landmarks.
    """
    times_s = sequence.times_s
    has_time = ~np.isnan(times_s)
    rows = np.flatnonzero(has_time & (assigned_landmarks != NO_LANDMARK))
    is_visit_end = (np.diff(assigned_landmarks[rows]) != 0) | (
        np.diff(times_s[rows]) > MAX_PHOTO_GAP_S
    )
    for index in np.flatnonzero(~is_visit_end & (np.diff(rows) > 1)):
        intermediate_points, landmark = (
            sequence.points[rows[index] + 1 : rows[index + 1]],
            assigned_landmarks[rows[index]],
        )
        outside_m = (
            compute_distance_m(intermediate_points, landmarks.points[landmark])
            - landmarks.radii_m[landmark]
        )
        is_visit_end[index] = (outside_m > DISTINCT_LOCATION_DISTANCE_M).any()
    visits = [
        Visit(
            landmarks[assigned_landmarks[visit_rows[0]]].id,
            int(times_s[visit_rows[0]]),
            int(times_s[visit_rows[-1]]),
        )
        for visit_rows in np.split(rows, np.flatnonzero(is_visit_end) + 1)
        if len(visit_rows)
    ]
    only_untimed = np.setdiff1d(
        assigned_landmarks[~has_time], np.append(assigned_landmarks[rows], NO_LANDMARK)
    )
    return (*(Visit(landmarks[index].id) for index in only_untimed), *visits)
