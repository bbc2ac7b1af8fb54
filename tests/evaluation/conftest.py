import pytest

from beatenpath.evaluation import (
    cross_city_transfer,
    day_routes,
    leave_last_out,
    next_landmark,
    sequence_completion,
    trip_recommendation,
)
from beatenpath.store.serialisation import encode_model
from beatenpath.training.pipeline import train


@pytest.fixture
def training_calls(monkeypatch):
    """The input records and serialised city of each `train` call made by an evaluation."""
    calls = []

    def train_and_record(city_id, records, places, settings):
        city = train(city_id, records, places, settings)
        calls.append((records, encode_model(city)))
        return city

    for module in (
        cross_city_transfer,
        day_routes,
        sequence_completion,
        leave_last_out,
        next_landmark,
        trip_recommendation,
    ):
        monkeypatch.setattr(module, "train", train_and_record)
    return calls
