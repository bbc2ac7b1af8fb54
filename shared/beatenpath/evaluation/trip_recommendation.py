"""The protocol of Chen, Ong and Xie (2016): predict a trip from its endpoints and length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from beatenpath.errors import InputError
from beatenpath.evaluation.ranking_metrics import compute_f1
from beatenpath.evaluation.statistics import Estimate, estimate_mean
from beatenpath.guide import Guide
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Place, Records
from beatenpath.routes.request import MAX_STOPS, RouteRequest
from beatenpath.routes.route import NoRouteError
from beatenpath.training.pipeline import DEFAULT_SETTINGS, TrainingSettings, train

MIN_POIS = 3
METRIC_NAMES = ("f1", "pairs_f1", "f1_without_ends", "pairs_f1_without_ends")


@dataclass(frozen=True)
class ObservedTrip:
    person: str
    rows: list[int]
    poi_ids: list[str]


@dataclass(frozen=True)
class TripResults:
    trips: int
    trainings: int
    # A metric is omitted if no trip is long enough to define it.
    measures: dict[str, Estimate]


def evaluate_trips(
    records: Records,
    places: Sequence[Place],
    fold_count: int | None = None,
    on_progress: Callable[[int, int], object] = lambda completed_count, total_count: None,
    settings: TrainingSettings = DEFAULT_SETTINGS,
) -> TripResults:
    """Cross-validate route recommendation on the trips in `records`.

    Uses leave-one-out unless `fold_count` is given. `on_progress` receives the completed and total
    fold counts. Raises `InputError` if `records` has no eligible trip.
    """
    trips = select_test_trips(records)
    fold_count = min(fold_count or len(trips), len(trips))
    scores = np.empty((len(trips), len(METRIC_NAMES)))
    for fold in range(fold_count):
        on_progress(fold, fold_count)
        scores[fold::fold_count] = list(
            score_held_out_trips(records, places, trips[fold::fold_count], settings)
        )
    people = np.array([trip.person for trip in trips])
    measures = {
        name: estimate_mean(values[defined], people[defined])
        for name, values in zip(METRIC_NAMES, scores.T, strict=True)
        if (defined := ~np.isnan(values)).any()
    }
    return TripResults(len(trips), fold_count, measures)


def select_test_trips(records: Records) -> list[ObservedTrip]:
    """Return the eligible trips by the trip column of `records`, deduplicating POIs in order.

    Raises `InputError` unless `records` are visits with trip ids and at least one trip is eligible.
    """
    if records.kind is not RecordKind.VISITS or records.rows["trip"].has_nulls():
        raise InputError("Trip evaluation requires visit records with a trip column and places.")
    trips = (
        records.rows.with_row_index()
        .sort("person", "trip", "arrive_s", maintain_order=True)
        .group_by("person", "trip", maintain_order=True)
        .agg("index", pl.col("place").unique(maintain_order=True), pl.col("timed").all())
        .filter("timed", pl.col("place").list.len().is_between(MIN_POIS, MAX_STOPS + 2))
    )
    if trips.is_empty():
        raise InputError(f"No timed trip has {MIN_POIS} to {MAX_STOPS + 2} distinct places.")
    return [ObservedTrip(*row) for row in trips.select("person", "index", "place").iter_rows()]


def score_held_out_trips(
    records: Records,
    places: Sequence[Place],
    held_out: Sequence[ObservedTrip],
    settings: TrainingSettings = DEFAULT_SETTINGS,
) -> Iterator[tuple[float, ...]]:
    """Train on `records` without `held_out`, and yield the `METRIC_NAMES` values per trip."""
    rows = [row for trip in held_out for row in trip.rows]
    training_rows = records.rows.filter(~pl.int_range(pl.len()).is_in(rows))
    guide = Guide(train("held-out", replace(records, rows=training_rows), places, settings))
    landmarks = guide.city.landmarks
    id_by_alias = {alias: landmarks[index].id for alias, index in landmarks.index_by_id.items()}
    for trip in held_out:
        first, *middle, last = (id_by_alias.get(poi_id, poi_id) for poi_id in trip.poi_ids)
        request = RouteRequest(start=first, end=last, stop_count=len(middle), route_count=1)
        planned = []
        # An endpoint removed by the residence filter cannot be requested; score an empty route.
        if first in id_by_alias and last in id_by_alias:
            with suppress(NoRouteError):
                route = guide.recommend_routes(guide.traveller(), request).routes[0]
                planned = [stop.landmark.id for stop in route.stops]
        yield (
            *compute_f1_and_pairs_f1([first, *middle, last], [first, *planned, last]),
            *compute_f1_and_pairs_f1(middle, planned),
        )


def compute_f1_and_pairs_f1(observed: Sequence[str], planned: Sequence[str]) -> tuple[float, float]:
    """Return the F1 and pairs-F1 of `planned` against `observed`.

    Pairs are ordered and need not be adjacent. Pairs-F1 is NaN if `observed` has one POI.
    """
    return (
        compute_f1(set(observed), set(planned)),
        compute_f1(set(combinations(observed, 2)), set(combinations(planned, 2))),
    )
