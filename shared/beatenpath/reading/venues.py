"""Derives places from visit records with positions, such as check-ins."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from beatenpath.geo import Location, compute_distance_m, frame_to_points
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.records import Place, Records

# Within this distance of each other, positions can belong to one place.
_MAX_PLACE_EXTENT_M = 500.0


def extract_venues(records: Records) -> list[Place]:
    """Return a place for each `place` id that has one position and `MIN_PEOPLE` visitors.

    The list is empty unless `records` are visits with positions, most of which have a `place`.
    """
    if not {"place", "latitude"} <= set(records.rows.columns):
        return []
    rows = records.rows.drop_nulls(["place", "latitude"])
    rows = rows.filter(is_at_venue(rows))
    if 2 * len(rows) <= len(records.rows):
        return []

    def select_shared_text(column: str) -> pl.Expr:
        # A label used by fewer than `MIN_PEOPLE` people, such as "Mum's", is private.
        people = pl.col("person").n_unique().over("place", column)
        return pl.when(people >= MIN_PEOPLE).then(column)

    venues = (
        rows.with_columns(map(select_shared_text, ("place_name", "category")))
        .group_by("place")
        .agg(
            pl.col("latitude", "longitude").quantile(0.5),
            pl.col("place_name", "category").drop_nulls().mode().min(),
            pl.col("person").n_unique(),
        )
        .filter(pl.col("person") >= MIN_PEOPLE)
        .sort("place")
    )
    return [
        Place(place_id, name or "", Location(latitude, longitude), (category,) if category else ())
        for place_id, latitude, longitude, name, category, _ in venues.iter_rows()
    ]


def is_at_venue(rows: pl.DataFrame) -> pl.Series:
    """Return whether each of `rows` is near the median position of the rows with its `place`."""
    medians = rows.select(pl.col("latitude", "longitude").quantile(0.5).over("place"))
    return _is_near(rows, medians) & rows["place"].is_not_null()


def is_at_known_place(rows: pl.DataFrame, locations: Mapping[str, Location]) -> pl.Series:
    """Return, per row, whether `place` is in `locations` and consistent with the position.

    Ids from another system may collide with these, so a distant position overrides the id.
    """
    known = pl.DataFrame(
        [(place_id, *location) for place_id, location in locations.items()],
        schema={"place": pl.String, "latitude": pl.Float64, "longitude": pl.Float64},
        orient="row",
    )
    expected = rows.select("place").join(known, "place", "left", maintain_order="left")
    is_known = expected["latitude"].is_not_null()
    return is_known & (rows["latitude"].is_null() | _is_near(rows, expected))


def _is_near(rows: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    distances_m = compute_distance_m(frame_to_points(rows), frame_to_points(others))
    return pl.Series(np.asarray(distances_m <= _MAX_PLACE_EXTENT_M))
