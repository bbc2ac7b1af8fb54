"""Detection of homes and hotels without a recorded night, from all people's tracks.

Cameras, and GPS loggers that run only during a trip, record no nights. In their data, a home is a
location where recordings start and end, or where photos are taken on several days.
"""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from beatenpath.arrays import BoolArray, FloatArray
from beatenpath.durations import DAY_S, HOUR_S
from beatenpath.fixes import Fixes
from beatenpath.geo import compute_distance_m, frame_to_points, to_points
from beatenpath.histories.segmentation import NIGHT_END_S
from beatenpath.histories.stays import HOME_RADIUS_M, StayPoints
from beatenpath.privacy import MIN_PEOPLE

# A longer gap between fixes ends a recording.
_MAX_RECORDING_GAP_S = 3 * HOUR_S
# Stay points are classified per cubic grid cell of this size, which bounds the cost at dense
# landmarks.
_CELL_SIZE_M = 25.0
# The size of a building. With a larger radius, a hotel would suppress an adjacent landmark.
_BUILDING_RADIUS_M = 2 * _CELL_SIZE_M
# Solar time of day. A day's first stop is rarely a landmark if earlier, nor its last stop if later.
EARLY_DEPARTURE_S, LATE_RETURN_S = 6.5 * HOUR_S, 21 * HOUR_S
# Visitors rarely take photos, or start or end a recording, at one location on this many days.
_MIN_RESIDENT_DAYS = 3
# Tolerates a stale cached position as the first fix.
_MAX_OUTLIER_FIXES = 1

HOME_SIGNAL_SCHEMA = pl.Schema(
    dict.fromkeys(("starts_recording", "ends_recording", "is_photo"), pl.Boolean())
)


def compute_home_signals(fixes: Fixes, stays: StayPoints) -> dict[str, BoolArray]:
    """Return the `HOME_SIGNAL_SCHEMA` columns for one person's `fixes` and `stays`.

    Each mask has shape (stays,). It marks the stay points that start, or end, a recording that also
    goes elsewhere, or that contain a photo.
    """
    points = to_points(stays.latitude, stays.longitude)
    first_s, last_s = (times_s.astype(np.float64) for times_s in (stays.arrive_s, stays.leave_s))
    photo_s = np.sort(fixes.time_s[fixes.photo])
    is_photo = photo_s.searchsorted(last_s + 1) > photo_s.searchsorted(first_s)
    track = fixes.select_rows(~fixes.photo & np.isfinite(fixes.time_s))
    track = track.select_rows(np.argsort(track.time_s, kind="stable"))
    starts_recording, ends_recording = np.zeros((2, len(stays)), dtype=np.bool_)
    split_indices = np.flatnonzero(np.diff(track.time_s) > _MAX_RECORDING_GAP_S) + 1
    for rows in np.split(np.arange(len(track)), split_indices) if len(track) else ():
        times_s = track.time_s[rows]
        first_index, end_index = (
            last_s.searchsorted(times_s[0] - 1),
            first_s.searchsorted(times_s[-1], "right"),
        )
        if first_index >= end_index:
            continue
        track_points = to_points(track.latitude[rows], track.longitude[rows])
        is_before_first, is_after_last = (
            times_s <= first_s[first_index],
            times_s >= last_s[end_index - 1],
        )
        starts_recording[first_index] |= _is_recording_endpoint(
            track_points, is_before_first, points[first_index]
        )
        ends_recording[end_index - 1] |= _is_recording_endpoint(
            track_points, is_after_last, points[end_index - 1]
        )
        # A round trip may have a stay point at only one end, if recording starts or stops outdoors.
        if compute_distance_m(track_points[0], track_points[-1]) <= 2 * HOME_RADIUS_M:
            ends_recording[first_index] |= starts_recording[first_index]
            starts_recording[end_index - 1] |= ends_recording[end_index - 1]
    return {
        "starts_recording": starts_recording,
        "ends_recording": ends_recording,
        "is_photo": is_photo,
    }


def _is_recording_endpoint(
    track_points: FloatArray, is_outer: BoolArray, stay_point: FloatArray
) -> bool:
    """Return whether the track leaves `stay_point`, but not in the rows of `is_outer`.

    `is_outer` marks the fixes between the stay point and the nearer end of the recording.
    """
    is_distant = compute_distance_m(track_points, stay_point) > 2 * HOME_RADIUS_M
    return bool(is_distant[~is_outer].any() and is_distant[is_outer].sum() <= _MAX_OUTLIER_FIXES)


def detect_home_stays(stays: pl.DataFrame) -> BoolArray:
    """Return a mask of shape (stays,) of the `stays` at any person's home or hotel.

    `stays` holds all people's stay points with the `HOME_SIGNAL_SCHEMA` columns. A location remains
    public if it has at least `MIN_PEOPLE` visitors per resident.
    """
    points = frame_to_points(stays)
    cell_coordinates, cell_indices = np.unique(
        np.round(points / _CELL_SIZE_M), axis=0, return_inverse=True
    )
    pairs = KDTree(cell_coordinates * _CELL_SIZE_M).query_pairs(
        _BUILDING_RADIUS_M, output_type="ndarray"
    )
    diagonal = np.arange(len(cell_coordinates))
    neighbour_cells = pl.DataFrame(
        {
            "cell": np.r_[diagonal, pairs[:, 0], pairs[:, 1]],
            "centre_cell": np.r_[diagonal, pairs[:, 1], pairs[:, 0]],
        }
    )
    arrive_s, leave_s = (
        pl.col(name) + pl.col("longitude") / 360 * DAY_S for name in ("arrive_s", "leave_s")
    )
    starts_recording, ends_recording = pl.col("starts_recording"), pl.col("ends_recording")
    signals = stays.select(
        "person",
        starts_recording,
        ends_recording,
        cell=cell_indices.reshape(-1).astype(np.int64),
        is_outside_visiting_hours=(starts_recording & (arrive_s % DAY_S < EARLY_DEPARTURE_S))
        | (ends_recording & ~(leave_s % DAY_S).is_between(NIGHT_END_S, LATE_RETURN_S)),
        home_signal_day=pl.when(pl.col("is_photo") | starts_recording | ends_recording).then(
            arrive_s // DAY_S
        ),
    ).unique()
    people = (
        signals.join(neighbour_cells.cast(pl.Int64), on="cell")
        .group_by("centre_cell", "person")
        .agg(
            pl.col("starts_recording", "ends_recording", "is_outside_visiting_hours").any(),
            is_regular=pl.col("home_signal_day").drop_nulls().n_unique() >= _MIN_RESIDENT_DAYS,
        )
    )
    is_resident = (
        (starts_recording & ends_recording)
        | pl.col("is_outside_visiting_hours")
        | pl.col("is_regular")
    )
    residents, visitors = pl.col("residents"), pl.col("visitors")
    home_cells = (
        people.group_by("centre_cell")
        .agg(residents=is_resident.sum(), visitors=(~is_resident).sum())
        .filter(residents > 0, visitors < MIN_PEOPLE * residents)
    )
    return np.isin(cell_indices.reshape(-1), home_cells["centre_cell"].to_numpy())
