from dataclasses import replace

import numpy as np
import pytest

from beatenpath.errors import InvalidRequestError
from beatenpath.guide import Guide
from beatenpath.landmarks.landmark import Category, Landmarks
from beatenpath.routes.request import Ranking, RouteRequest
from beatenpath.traveller import Traveller, Visit
from tests.cities import train_simulated_rome, train_synthetic_city

ART = ("capitoline-museums", "vatican-museums", "palazzo-massimo", "villa-farnesina")
SPORT = ("circus-maximus", "stadio-olimpico", "stadio-dei-marmi", "foro-italico")


@pytest.fixture(scope="module")
def guide():
    return Guide(train_simulated_rome())


@pytest.mark.parametrize("ranking", Ranking)
def test_routes_differ_for_art_and_sport_histories_at_same_start(guide, ranking):
    """Reproduce figure 8 of Kurashima et al. (2010)."""
    request = RouteRequest(start="piazza-del-popolo", budget_s=3 * 3600, ranking=ranking)

    def count_stops_by_category(visited_ids):
        route = guide.recommend_routes(
            guide.traveller(list(map(Visit, visited_ids))), request
        ).routes[0]
        categories = [category for stop in route.stops for category in stop.landmark.categories]
        return categories.count(Category.ART), categories.count(Category.SPORT)

    (art_route_art, art_route_sport), (sport_route_art, sport_route_sport) = (
        count_stops_by_category(ART),
        count_stops_by_category(SPORT),
    )
    assert art_route_art > sport_route_art
    assert sport_route_sport > art_route_sport


def test_predictions_are_sorted_and_exclude_visited_landmarks(guide):
    traveller = guide.traveller([Visit("colosseum"), Visit("gone"), Visit("roman-forum")])
    predictions = guide.predict_next(traveller, count=100)
    probabilities = [prediction.probability for prediction in predictions]
    assert len(predictions) == 58
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)
    assert guide.predict_next(traveller, count=3) == predictions[:3]
    with_visited = guide.predict_next(traveller, count=100, include_seen=True)
    assert "colosseum" in [prediction.landmark.id for prediction in with_visited]


def test_predictions_exclude_barred_landmark():
    city = train_simulated_rome()
    first, *rest = city.landmarks
    guide = Guide(replace(city, landmarks=Landmarks((replace(first, barred=True), *rest))))
    predicted = [
        prediction.landmark.id for prediction in guide.predict_next(guide.traveller(), count=100)
    ]
    assert sorted(predicted) == sorted(landmark.id for landmark in rest)


def test_unknown_start_raises_error_with_field(guide):
    with pytest.raises(InvalidRequestError, match=r"^start"):
        guide.predict_next(guide.traveller(), "atlantis")


def test_profile_merges_topics_with_same_label():
    guide = Guide(train_synthetic_city(landmarks=3, people=30))
    labels = [topic.label for topic in guide.predictor.describe(guide.traveller()).topics]
    assert len(labels) == len(set(labels)) < len(guide.predictor.topic_labels)


@pytest.mark.parametrize("extra_topics", [-1, 1, 10**6])
def test_interests_are_rejected_when_topic_count_differs(guide, extra_topics):
    topic_count = len(guide.predictor.topic_labels) + extra_topics
    traveller = Traveller(interests=np.full(topic_count, 1 / topic_count))
    for start in (None, "pantheon"):
        with pytest.raises(InvalidRequestError, match=r"^traveller: interests"):
            guide.compute_next_probabilities(traveller, start)
    with pytest.raises(InvalidRequestError, match=r"^traveller: interests"):
        guide.recommend_routes(traveller, RouteRequest(start="pantheon", budget_s=3600))
