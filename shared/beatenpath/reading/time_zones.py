"""Time zone lookup, and conversion of local times to Unix seconds."""

from functools import lru_cache

import polars as pl

from beatenpath.durations import DAY_S
from beatenpath.geo import Location, find_time_zone

# Zones are looked up per grid cell of about 1 km, so a city needs hundreds of lookups regardless of
# row count.
_CELLS_PER_DEGREE = 100
_CELLS_PER_ROW = 360 * _CELLS_PER_DEGREE + 1


@lru_cache(maxsize=1 << 18)
def _get_cell_zone(cell: int) -> str:
    row, column = divmod(cell, _CELLS_PER_ROW)
    centre = Location(row / _CELLS_PER_DEGREE - 90, column / _CELLS_PER_DEGREE - 180)
    return find_time_zone(centre) or "UTC"


def get_time_zones(latitudes: pl.Series, longitudes: pl.Series) -> pl.Series:
    """Return the IANA time zone name for each pair of `latitudes` and `longitudes`."""
    rows, columns = (
        ((degrees.fill_null(0).clip(-max_degrees, max_degrees) + max_degrees) * _CELLS_PER_DEGREE)
        .round()
        .cast(pl.Int64)
        for degrees, max_degrees in ((latitudes, 90), (longitudes, 180))
    )
    cells = rows * _CELLS_PER_ROW + columns
    zones = {cell: _get_cell_zone(cell) for cell in cells.unique()}
    return cells.replace_strict(zones, return_dtype=pl.String)


def convert_to_unix_s(local_s: pl.Series, zones: pl.Series | str) -> pl.Series:
    """Convert `local_s` to Unix seconds in `zones`, one zone name or one per row.

    An ambiguous time uses its first occurrence. A non-existent time uses the previous day's UTC
    offset, like a camera that was not adjusted for daylight saving.
    """
    if isinstance(zones, str):
        unix_s = _apply_time_zone(local_s, zones)
        if unix_s.null_count() > local_s.null_count():
            unix_s = unix_s.fill_null(_apply_time_zone(local_s - DAY_S, zones) + DAY_S)
        return unix_s
    unix_s = local_s.clone()
    for (zone,), rows in zones.to_frame("zone").with_row_index().group_by("zone"):
        unix_s.scatter(rows["index"], convert_to_unix_s(local_s.gather(rows["index"]), str(zone)))
    return unix_s


def _apply_time_zone(local_s: pl.Series, zone: str) -> pl.Series:
    datetimes = (local_s * 1000).cast(pl.Datetime("ms"))
    return datetimes.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch(
        "s"
    )
