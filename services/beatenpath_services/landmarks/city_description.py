"""Builds `DescribeCity` responses, omitting stored counts below the privacy threshold."""

import numpy as np

from beatenpath.arrays import argsort_smallest
from beatenpath.city import MIN_MOVES_PER_LANDMARK, City
from beatenpath.guide import Guide
from beatenpath.privacy import MIN_PEOPLE
from beatenpath_services.stubs.v1.describe_city_pb2 import (
    BeatenPath,
    CityTopic,
    DescribeCityResponse,
    DroppedRows,
    HeldOutGain,
    TrainingReport,
)

DEFAULT_PATH_COUNT = 200
MAX_LANDMARKS_PER_TOPIC = 12


def describe_city(guide: Guide, path_count: int) -> DescribeCityResponse:
    """Return the city's `path_count` most frequent transitions, topics and training report.

    A `path_count` of 0 means `DEFAULT_PATH_COUNT`.
    """
    return DescribeCityResponse(
        paths=_build_paths(guide.city, path_count or DEFAULT_PATH_COUNT),
        topics=_build_topics(guide),
        training=_build_training_report(guide.city),
    )


def _build_paths(city: City, path_count: int) -> list[BeatenPath]:
    # Each person's weight is at most 1, so a transition's weight is a lower bound on its people
    # count.
    transitions = city.behaviour.counts.moves
    eligible_indices = np.flatnonzero(transitions.values >= MIN_PEOPLE)
    top_indices = eligible_indices[
        argsort_smallest(-transitions.values[eligible_indices], path_count)
    ]
    origins = np.searchsorted(transitions.starts, top_indices, side="right") - 1
    return [
        BeatenPath(
            from_landmark_id=city.landmarks[origin].id,
            to_landmark_id=city.landmarks[int(transitions.columns[transition_index])].id,
            people_count=int(transitions.values[transition_index]),
        )
        for origin, transition_index in zip(origins.tolist(), top_indices.tolist(), strict=True)
    ]


def _build_topics(guide: Guide) -> list[CityTopic]:
    landmarks, topics = guide.city.landmarks, guide.city.behaviour.topics
    topic_weights, total_visits = topics.compute_population_mixture(), topics.visits.sum(axis=1)
    messages = []
    for topic in np.argsort(-topic_weights, kind="stable").tolist():
        visits = topics.visits[:, topic]
        lifts = visits / (total_visits * topic_weights[topic])
        # Each person contributes at most 1 to `visits`, and smoothing contributes less than 1.
        eligible_mask = (visits >= MIN_PEOPLE + 1) & (lifts.round(6) >= 1) & ~landmarks.barred
        indices = np.flatnonzero(eligible_mask)
        top_indices = indices[argsort_smallest(-(visits * lifts)[indices], MAX_LANDMARKS_PER_TOPIC)]
        if len(top_indices):
            label = guide.predictor.topic_labels[topic]
            landmark_ids = [landmarks[index].id for index in top_indices.tolist()]
            messages.append(
                CityTopic(label=label, weight=topic_weights[topic], landmark_ids=landmark_ids)
            )
    return messages


def _build_training_report(city: City) -> TrainingReport:
    """Build the report for `city`. Omit the notes, which quote file names in old versions."""
    summary, held_out = city.summary, city.behaviour.held_out
    dropped = sorted(summary.rows_dropped.items(), key=lambda item: -item[1])
    report = TrainingReport(
        rows_used=summary.rows_used,
        dropped_rows=[DroppedRows(reason=reason, count=count) for reason, count in dropped],
        people_count=summary.people,
        trip_count=summary.trips,
        visit_count=summary.visits,
        move_count=summary.moves,
        moves_needed=MIN_MOVES_PER_LANDMARK * len(city.landmarks),
    )
    if held_out:
        gain = HeldOutGain(
            nats_per_move=held_out.gain,
            standard_error=held_out.standard_error,
            move_count=held_out.moves,
        )
        report.held_out.CopyFrom(gain)
    return report
