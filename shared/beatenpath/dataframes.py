"""Landmarks, predictions and routes as polars data frames, for notebooks."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from beatenpath.city import City
from beatenpath.durations import MINUTE_S
from beatenpath.guide import Prediction
from beatenpath.landmarks.card import build_card
from beatenpath.routes.route import Route

_ROUTE_COLUMNS: dict[str, Any] = {
    "route": pl.Int64,
    "stop": pl.Int64,
    "name": pl.String,
    "arrive": pl.Int64,
    "distance_m": pl.Int64,
    "travel_s": pl.Int64,
    "wait_s": pl.Int64,
    "stay_s": pl.Int64,
    "reason": pl.String,
    "landmark_id": pl.String,
}
# Explicit, because a column can be entirely null.
_CARD_COLUMNS: dict[str, Any] = {
    "place_type": pl.String,
    "importance": pl.Float64,
    "description": pl.String,
    "website": pl.String,
    "wikidata": pl.String,
    "fee": pl.Boolean,
    "wheelchair": pl.String,
    "indoor": pl.Boolean,
}


def landmarks_table(city: City) -> pl.DataFrame:
    """Return one row per landmark of `city`, by descending visitors. Null means unknown."""
    cards = [build_card(landmark) for landmark in city.landmarks]
    table = pl.DataFrame(
        {
            "landmark_id": landmark.id,
            "name": landmark.name,
            "visitors": landmark.visitors,
            "stay_min": round(stay_s / MINUTE_S, 1),
            "categories": ", ".join(landmark.categories),
            "latitude": float(landmark.location.latitude),
            "longitude": float(landmark.location.longitude),
            "barred": landmark.barred,
        }
        for landmark, stay_s in zip(city.landmarks, city.times.stays_s.tolist(), strict=True)
    )
    return table.hstack(pl.DataFrame(cards, _CARD_COLUMNS, orient="row"))


def predictions_table(predictions: Iterable[Prediction]) -> pl.DataFrame:
    """Return one row per item of `predictions`: name, probability, reason and landmark id."""
    rows = [
        (
            prediction.landmark.name,
            prediction.probability,
            prediction.reason.text,
            prediction.landmark.id,
        )
        for prediction in predictions
    ]
    schema = {"name": str, "probability": float, "reason": str, "landmark_id": str}
    return pl.DataFrame(rows, schema, orient="row")


def routes_table(routes: Sequence[Route], time_zone: str = "UTC") -> pl.DataFrame:
    """Return one row per stop, meal and final leg of `routes`.

    A route's rows sum to its totals. The `arrive` column, in `time_zone`, is present only if the
    request had a departure time.
    """
    rows = [
        {"route": number, "distance_m": 0, "travel_s": 0, "wait_s": 0, "stay_s": 0} | row
        for number, route in enumerate(routes, 1)
        for row in _build_route_rows(route)
    ]
    table = pl.DataFrame(rows, _ROUTE_COLUMNS).with_columns(
        pl.from_epoch("arrive").dt.convert_time_zone(time_zone),
        (pl.col("travel_s", "wait_s", "stay_s") / MINUTE_S).round(1),
    )
    table = table.rename({"travel_s": "travel_min", "wait_s": "wait_min", "stay_s": "stay_min"})
    return table if table["arrive"].count() else table.drop("arrive")


def _build_route_rows(route: Route) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        {
            "stop": stop_number,
            "name": stop.landmark.name,
            "arrive": stop.arrive_s,
            "distance_m": stop.distance_m,
            "travel_s": stop.travel_s,
            "wait_s": stop.wait_s,
            "stay_s": stop.stay_s,
            "reason": stop.reason.text,
            "landmark_id": stop.landmark.id,
        }
        for stop_number, stop in enumerate(route.stops, 1)
    ]
    if meal := route.meal:
        meal_times = {"arrive": meal.start_s - meal.wait_s, "wait_s": meal.wait_s}
        rows.insert(meal.stops_before, {"name": "Meal", "stay_s": meal.duration_s, **meal_times})
    if route.end is not None:
        final_leg = {"distance_m": route.final_distance_m, "travel_s": route.final_travel_s}
        rows.append({"name": "End", **final_leg})
    return rows
