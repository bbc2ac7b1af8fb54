"""Evaluates planned routes by F1 against the observed day trips of held-out people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from beatenpath.arrays import FloatArray
from beatenpath.behaviour.interface import ModelName
from beatenpath.durations import HOUR_S
from beatenpath.evaluation.ranking_metrics import compute_f1
from beatenpath.evaluation.smoothed_markov import DISTANCE_OFFSET_M
from beatenpath.evaluation.splits import Partition, extract_histories, generate_person_folds
from beatenpath.evaluation.statistics import Estimate, estimate_mean, estimate_ratio
from beatenpath.geo import compute_distance_m
from beatenpath.guide import Guide
from beatenpath.histories.visit_conversion import convert_log_to_visits
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.prizes.trip_context import TripContext
from beatenpath.reading.records import Place, Records
from beatenpath.routes.request import Ranking, RouteRequest
from beatenpath.routes.route import NoRouteError, Route
from beatenpath.training.pipeline import DEFAULT_SETTINGS, TrainingSettings, train
from beatenpath.traveller import Traveller, Visit

DURATION_RANGE_S = (2 * HOUR_S, 5 * HOUR_S)
MIN_LANDMARKS = 4


class PlanningMethod(StrEnum):
    DEFAULT = "ours"
    WITH_REVISITS = "ours, free to go back"
    NO_HISTORY = "ours without earlier trips"
    POPULARITY = "popularity"
    POPULARITY_OVER_DISTANCE = "popularity over distance"
    LIKELIHOOD = "the paper's ranking"


@dataclass(frozen=True)
class ObservedDay:
    person: str
    earlier_visits: list[Visit]
    # The planner receives only the arrival time of this visit.
    first_visit: Visit
    duration_s: int
    stops: set[str]


@dataclass(frozen=True)
class MethodResult:
    f1: Estimate
    # Paired comparisons with the default method on the same days.
    ours_ahead_by: Estimate
    ours_over_this: Estimate | None
    stops: float
    travel_share: float


@dataclass(frozen=True)
class DayResults:
    days: int
    real_stops: float
    methods: dict[PlanningMethod, MethodResult]


@dataclass(frozen=True)
class DayEvaluation:
    """Results per subset of days; a field is None if its subset is empty."""

    everyone: DayResults | None
    with_earlier_trips: DayResults | None


def evaluate_days(
    records: Records,
    places: Sequence[Place],
    part: Partition,
    settings: TrainingSettings = DEFAULT_SETTINGS,
) -> DayEvaluation:
    """Cross-validate every `PlanningMethod` on the observed days in `records`.

    Each fold is trained with `places` and `settings`; `part` selects the people tested.
    """
    days, scores = [], []
    for training, test in generate_person_folds(records, part):
        city = train("held-out", training, places, settings)
        planners = DayPlanners(Guide(city))
        for person, log in extract_histories(test, city.landmarks).items():
            for day in extract_observed_days(person, log, city.landmarks):
                days.append(day)
                scores.append(
                    [score_day(day, planners.plan_route(method, day)) for method in PlanningMethod]
                )
    indices_with_history = [index for index, day in enumerate(days) if day.earlier_visits]
    return DayEvaluation(
        _summarise_days(days, np.array(scores)),
        _summarise_days(
            [days[index] for index in indices_with_history], np.array(scores)[indices_with_history]
        ),
    )


def _summarise_days(days: list[ObservedDay], scores: FloatArray) -> DayResults | None:
    if not days:
        return None
    people = [day.person for day in days]
    by_method = dict(zip(PlanningMethod, scores.transpose(1, 2, 0), strict=True))
    default_f1 = by_method[PlanningMethod.DEFAULT][0]
    methods = {
        method: MethodResult(
            estimate_mean(f1, people),
            estimate_mean(default_f1 - f1, people),
            estimate_ratio(default_f1, f1, people) if default_f1.any() and f1.any() else None,
            float(stops.mean()),
            float(travel_share.mean()),
        )
        for method, (f1, stops, travel_share) in by_method.items()
    }
    return DayResults(len(days), float(np.mean([len(day.stops) for day in days])), methods)


def extract_observed_days(
    person: str, log: VisitLog, landmarks: Landmarks
) -> Iterator[ObservedDay]:
    """Yield the timed trips in `log` that satisfy `DURATION_RANGE_S` and `MIN_LANDMARKS`."""
    min_duration_s, max_duration_s = DURATION_RANGE_S
    for trip in log.get_trip_slices():
        rows = log.select_rows(trip)
        duration_s = int(rows.leave_s.max() - rows.arrive_s[0])
        landmark_count = len(set(rows.landmark.tolist()))
        if (
            rows.timed.all()
            and landmark_count >= MIN_LANDMARKS
            and min_duration_s <= duration_s <= max_duration_s
        ):
            first_visit, *later_visits = convert_log_to_visits(rows, landmarks)
            yield ObservedDay(
                person,
                earlier_visits=convert_log_to_visits(log.select_rows(slice(trip.start)), landmarks),
                first_visit=replace(first_visit, leave_s=first_visit.arrive_s),
                duration_s=duration_s,
                stops={visit.landmark_id for visit in later_visits} - {first_visit.landmark_id},
            )


class DayPlanners:
    """A planner per `PlanningMethod`, sharing the search, visit durations and travel times."""

    def __init__(self, guide: Guide) -> None:
        landmarks = guide.city.landmarks

        def score_by_popularity(traveller: Traveller, trip_context: TripContext) -> FloatArray:
            return landmarks.visitors.astype(np.float64)

        def score_by_popularity_over_distance(
            traveller: Traveller, trip_context: TripContext
        ) -> FloatArray:
            distances_m = compute_distance_m(landmarks.points, trip_context.start.location.point)
            return landmarks.visitors / (distances_m + DISTANCE_OFFSET_M)

        self.guide = guide
        self.baselines = {
            PlanningMethod.POPULARITY: guide.create_planner(score_by_popularity),
            PlanningMethod.POPULARITY_OVER_DISTANCE: guide.create_planner(
                score_by_popularity_over_distance
            ),
        }

    def plan_route(self, method: PlanningMethod, day: ObservedDay) -> Route | None:
        """Return the best route for `day` under `method`, or None if no route is feasible."""
        uses_history = method in (
            PlanningMethod.DEFAULT,
            PlanningMethod.WITH_REVISITS,
            PlanningMethod.LIKELIHOOD,
        )
        traveller = self.guide.traveller(
            [*day.earlier_visits, day.first_visit] if uses_history else [day.first_visit]
        )
        request = RouteRequest(
            budget_s=day.duration_s,
            route_count=1,
            include_seen=method is PlanningMethod.WITH_REVISITS,
        )
        if method is PlanningMethod.LIKELIHOOD:
            request = replace(request, ranking=Ranking.LIKELIHOOD, model=ModelName.MARKOV_TOPIC)
        planner = self.baselines.get(method, self.guide.planner)
        try:
            return planner.recommend_routes(traveller, request).routes[0]
        except NoRouteError:
            return None


def score_day(day: ObservedDay, route: Route | None) -> tuple[float, float, float]:
    """Return the F1 of `route` against `day`, its stop count and its travel-time fraction.

    All three are 0 if `route` is None.
    """
    if route is None:
        return 0.0, 0.0, 0.0
    planned = {stop.landmark.id for stop in route.stops}
    return compute_f1(day.stops, planned), len(planned), route.travel_s / route.duration_s
