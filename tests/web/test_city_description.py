from collections import Counter

import pytest

from beatenpath.guide import Guide
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.training.pipeline import train
from beatenpath_services.landmarks.city_description import describe_city
from tests.web.clients import API_PREFIX, HTML_INJECTION, get_error_details


@pytest.mark.parametrize(("person_count", "trips_per_person"), [(2, 30), (12, 8), (60, 2)])
def test_describe_city_omits_aggregates_below_three_people(person_count, trips_per_person):
    synthetic_city = generate_city(10, seed=1)
    records = simulate_visits(synthetic_city, person_count, trips_per_person)
    city = train("town", records, synthetic_city.places)
    log, _ = build_visit_log(records, city.landmarks)
    landmark_ids = [city.landmarks[index].id for index in log.landmark.tolist()]
    transitions = {
        (log.person[row], landmark_ids[row], landmark_ids[row + 1])
        for row in log.find_transition_rows()
    }
    people_per_transition = Counter((origin, destination) for _, origin, destination in transitions)
    visitor_counts = Counter(
        landmark_id for _, landmark_id in set(zip(log.person, landmark_ids, strict=True))
    )

    description = describe_city(Guide(city), 1000)

    assert min(people_per_transition.values()) < 3
    assert bool(description.paths) == (person_count >= 3)
    assert description.topics or person_count < 60
    for path in description.paths:
        assert (
            3
            <= path.people_count
            <= people_per_transition[path.from_landmark_id, path.to_landmark_id]
        )
    # Residents have a weight of 0.5.
    assert len(description.paths) >= sum(count >= 6 for count in people_per_transition.values())
    assert all(
        visitor_counts[landmark_id] >= 3
        for topic in description.topics
        for landmark_id in topic.landmark_ids
    )
    assert description.training.move_count == (
        len(log.find_transition_rows()) if person_count >= 3 else 0
    )


def test_describe_city_sorts_paths_and_topics_by_descending_weight(http_client):
    description = http_client.post(
        API_PREFIX + "DescribeCity", json={"city": "rome", "pathCount": 7}
    ).json()
    people_counts = [path["peopleCount"] for path in description["paths"]]
    weights = [topic["weight"] for topic in description["topics"]]
    assert len(people_counts) == 7
    assert people_counts == sorted(people_counts, reverse=True)
    assert weights == sorted(weights, reverse=True)
    sport_topic = next(
        topic for topic in description["topics"] if topic["label"].startswith("Sport")
    )
    assert "stadio-olimpico" in sport_topic["landmarkIds"]
    assert description["training"]["heldOut"]["natsPerMove"] > 0


def test_describe_city_reports_dropped_rows_without_file_names(http_client):
    response = http_client.post(API_PREFIX + "DescribeCity", json={"city": "town"})
    training = response.json()["training"]
    assert training["droppedRows"] == [
        {"reason": HTML_INJECTION, "count": "40"},
        {"reason": "duplicate", "count": "12"},
    ]
    assert int(training["moveCount"]) < int(training["movesNeeded"])
    assert "anna" not in response.text


def test_describe_city_rejects_path_count_above_limit(http_client):
    response = http_client.post(
        API_PREFIX + "DescribeCity", json={"city": "rome", "pathCount": 1001}
    )
    assert (
        get_error_details(response)["google.rpc.BadRequest"]["fieldViolations"][0]["field"]
        == "path_count"
    )
