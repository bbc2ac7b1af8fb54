"""Coordinate parsing and detection of swapped latitude and longitude."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from beatenpath.arrays import FloatArray
from beatenpath.errors import InputError
from beatenpath.geo import (
    Location,
    compute_distance_m,
    find_time_zone,
    locations_to_points,
    to_points,
)
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.records import Place
from beatenpath.reading.value_parsing import split_position, to_coordinates, to_text

# Large enough for detection, and small enough for a time zone lookup per row.
_SAMPLE_SIZE = 50
# Below 1, so that a few invalid rows do not affect the result.
_MIN_MAJORITY_FRACTION = 0.9
_MAX_CITY_DISTANCE_M = 50_000
# Positions within these offsets of land are plausible boat trips.
_COASTAL_OFFSETS_DEGREES = np.array([(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)])
# Per axis: patterns for hemisphere column names, the positive and the negative hemisphere.
_HEMISPHERES = {
    "latitude": (re.compile(r"(?i)(gps.?)?lat|hemis|n.?s\b"), "(?i)^n(orth)?$", "(?i)^s(outh)?$"),
    "longitude": (
        re.compile(r"(?i)(gps.?)?l(on|ng)|hemis|e.?w\b"),
        "(?i)^e(ast)?$",
        "(?i)^w(est)?$",
    ),
}

_latitude, _longitude = pl.col("latitude"), pl.col("longitude")
POSITION_DROP_REASON = (
    pl.when(_latitude.is_null() | _longitude.is_null())
    .then(pl.lit("no readable position"))
    .when((_latitude.abs() > 90) | (_longitude.abs() > 180))
    .then(pl.lit("position out of the range of degrees"))
    .when((_latitude == 0) & (_longitude == 0))
    .then(pl.lit("position at 0,0"))
)


def has_position(batch: MappedBatch) -> bool:
    """Return whether `batch` has a latitude, longitude or combined position field."""
    return (
        batch.has_field("latitude") or batch.has_field("longitude") or batch.has_field("position")
    )


def read_positions(batch: MappedBatch) -> pl.DataFrame:
    """Return the `latitude` and `longitude` of `batch` in degrees; null where unparsable.

    Raises `NoRecordsError` if a coordinate column is missing.
    """
    if batch.has_field("position") and not batch.has_field("latitude"):
        latitudes, longitudes = split_position(batch["position"])
    else:
        latitudes, longitudes = (
            to_coordinates(batch.require_field(axis)) for axis in Location._fields
        )
    positions = pl.DataFrame({"latitude": latitudes, "longitude": longitudes})
    return positions.with_columns(_apply_hemisphere(batch, axis) for axis in Location._fields)


def list_hemisphere_columns(batch: MappedBatch, axis: str) -> set[str]:
    """Return the columns of `batch` that may contain the hemisphere of `axis`."""
    columns = set(batch.list_candidates(f"{axis}_ref"))
    if f"{axis}_ref" not in batch.resolver.overrides:
        columns.update(filter(_HEMISPHERES[axis][0].match, batch.frame.columns))
    return columns - {batch.get_column_name(axis)}


def _apply_hemisphere(batch: MappedBatch, axis: str) -> pl.Expr:
    """Return `axis` with the sign specified by its header or by a hemisphere column."""
    _, positive, negative = _HEMISPHERES[axis]
    column = batch.get_column_name(axis) or ""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", column)
    is_negative = pl.lit(False)
    # "Longitude (W)", but not "Longitude (E/W)" or "Longitude (negative is W)".
    if any(re.match(negative, word) for word in words) and not any(
        re.match(f"{positive}|^neg", word) for word in words
    ):
        is_negative = ~pl.lit(to_text(batch[axis]).str.contains("[NE]$|^[NE]"))
    for name in list_hemisphere_columns(batch, axis):
        is_negative |= pl.lit(to_text(batch.frame[name]).str.contains(negative))
    return pl.when(is_negative).then(-pl.col(axis).abs()).otherwise(axis).alias(axis)


def check_axis_order(
    positions: pl.DataFrame, batch: MappedBatch, places: Sequence[Place] = ()
) -> None:
    """Raise `InputError` if `positions` are plausible only with the axes swapped.

    `places` serve as reference locations. The check is skipped if `batch` has a fixed schema or a
    latitude override.
    """
    valid_positions = positions.drop_nulls().filter((_latitude != 0) | (_longitude != 0))
    if (
        valid_positions.is_empty()
        or batch.table.has_fixed_schema
        or "latitude" in batch.resolver.overrides
    ):
        return
    sample = valid_positions.gather_every(len(valid_positions) // _SAMPLE_SIZE + 1).to_numpy()
    reason = _detect_axis_swap(sample, places)
    if reason is None:
        return
    prefix, latitude, longitude = (
        batch.resolver.prefix,
        *map(batch.get_column_name, Location._fields),
    )
    hint = "Swap the two coordinates of each position"
    if latitude and longitude:
        hint = (
            f"To swap, pass --column {prefix}latitude={longitude} --column {prefix}longitude="
            f"{latitude}; to keep the order, --column {prefix}latitude={latitude}"
        )
    raise InputError(f"latitude and longitude appear to be swapped: {reason}. {hint}")


def _detect_axis_swap(sample: FloatArray, places: Sequence[Place]) -> str | None:
    swapped = sample[:, ::-1]
    if np.mean((abs(swapped) <= (90, 180)).all(axis=1)) < _MIN_MAJORITY_FRACTION:
        return None
    if np.mean(abs(sample[:, 0]) > 90) > 0.5:
        return "most latitudes exceed 90 degrees"
    if places:
        sampled_places = places[:: len(places) // (20 * _SAMPLE_SIZE) + 1]
        points = locations_to_points(place.location for place in sampled_places)
        if _compute_nearby_fraction(sample, points) > 0:
            return None
        if _compute_nearby_fraction(swapped, points) > 0.5:
            return (
                "the positions are near the places only if the axes of this file or of the places"
                " file (see --column places.latitude=NAME) are swapped"
            )
    is_remote = all(
        _compute_land_fraction(sample + offset) <= 1 - _MIN_MAJORITY_FRACTION
        for offset in _COASTAL_OFFSETS_DEGREES
    )
    if is_remote and _compute_land_fraction(swapped) >= _MIN_MAJORITY_FRACTION:
        return "the positions are at sea or in Antarctica, but on land with the axes swapped"
    return None


def _compute_nearby_fraction(degrees: FloatArray, points: FloatArray) -> float:
    distances_m = compute_distance_m(to_points(*degrees.T)[:, np.newaxis], points)
    return float(np.mean(distances_m.min(axis=1) < _MAX_CITY_DISTANCE_M))


def _compute_land_fraction(degrees: FloatArray) -> float:
    # Ocean time zones are named Etc/GMT+n, and latitudes below -60 are uninhabited.
    on_land = [
        -60 < latitude <= 90
        and abs(longitude) <= 180
        and "Etc/" not in find_time_zone(Location(latitude, longitude))
        for latitude, longitude in degrees.tolist()
    ]
    return float(np.mean(on_land))
