"""Background load whose responses are verified against the model version that they report."""

import math
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import grpc
import numpy as np
from google.protobuf.json_format import MessageToDict

from beatenpath.fixes import Fixes
from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.converters.fixes import write_fixes
from beatenpath_services.in_process import InProcessApi
from beatenpath_services.stubs.v1.guide_service_pb2_grpc import GuideServiceStub
from beatenpath_services.stubs.v1.history_pb2 import MatchHistoryRequest
from beatenpath_services.stubs.v1.landmark_pb2 import ListLandmarksRequest
from beatenpath_services.stubs.v1.photo_pb2 import LocatePhotosRequest, Photo
from beatenpath_services.stubs.v1.predict_next_pb2 import PredictNextRequest
from beatenpath_services.stubs.v1.recommend_routes_pb2 import RecommendRoutesRequest
from beatenpath_services.stubs.v1.score_route_pb2 import ScoreRouteRequest
from tests.api.fake_identity_provider import make_bearer_metadata
from tests.fault_injection.processes import TIMEOUT_S
from tests.photos.samples import NOON_S, draw_image, get_landmark, serialise_image
from tests.waiting import wait_until

CLIENT_COUNT = 3
# Delay between a client's calls; bounds the load and leaves a CPU core for fault injection.
CALL_INTERVAL_S = 0.02
DEADLINE_S = 30
# float32 sums differ between processes in the least significant digits.
RELATIVE_TOLERANCE = 1e-5


def make_history(*locations):
    """Return a `History` with 30 minutes of fixes at each of `locations`, one hour apart."""
    latitude, longitude = np.repeat(locations, 15, axis=0).T
    times_s = NOON_S + np.add.outer(3600 * np.arange(len(locations)), 120 * np.arange(15)).ravel()
    return write_fixes(Fixes(latitude, longitude, times_s))


@cache
def get_requests():
    """Return one request per method name. Personalised requests involve three services."""
    fields = {
        "city": "town",
        "history": make_history(get_landmark("p1").location, get_landmark("p4").location),
    }
    return {
        "RecommendRoutes": RecommendRoutesRequest(budget=timedelta(hours=3), **fields),
        "PredictNext": PredictNextRequest(**fields),
        "ScoreRoute": ScoreRouteRequest(stops=["p2", "p7"], **fields),
        "MatchHistory": MatchHistoryRequest(**fields),
        "ListLandmarks": ListLandmarksRequest(city="town"),
        "LocatePhotos": LocatePhotosRequest(
            city="town", photos=[Photo(thumbnail=serialise_image(draw_image(2)))]
        ),
    }


def make_call_options(token):
    return {"metadata": make_bearer_metadata(token), "timeout": DEADLINE_S}


def call_method(stub, method, token):
    request = get_requests()[method]
    payload = iter([request]) if method == "LocatePhotos" else request
    return getattr(stub, method)(payload, **make_call_options(token))


def make_reference_api(city):
    """Return an in-process API whose store contains only `city`."""
    store = ModelStore("memory:///")
    publish(store, city)
    return InProcessApi(store)


def flatten_json(value, path=()):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_json(child, (*path, key))
    else:
        yield path, value


class LoadGenerator:
    def __init__(self, channel, token):
        self.stub, self.token = GuideServiceStub(channel), token
        self.responses, self.failures = [], []
        self.stop_event = threading.Event()

    def call_until_stopped(self):
        while not self.stop_event.is_set():
            for method in get_requests():
                try:
                    self.responses.append((method, call_method(self.stub, method, self.token)))
                except grpc.RpcError as error:
                    self.failures.append((method, error.code().name, error.details()))
                self.stop_event.wait(CALL_INTERVAL_S)

    def wait_for_responses(self, rounds=2):
        """Wait for `rounds` more calls per client and method, and return their model versions."""
        count = CLIENT_COUNT * len(get_requests())
        # Skip calls that are already in flight.
        start_index = len(self.responses) + CLIENT_COUNT
        wait_until(
            lambda: self.failures or len(self.responses) >= start_index + rounds * count,
            "responses",
            TIMEOUT_S,
        )
        assert not self.failures, Counter(self.failures)
        return {response.model_version for _, response in self.responses[start_index:]}

    def verify_responses(self, store):
        assert not self.failures, Counter(self.failures)
        get_reference_api = cache(
            lambda version: make_reference_api(store.load("town", version).city)
        )
        distinct = {
            (method, response.SerializeToString()): response for method, response in self.responses
        }
        for (method, _), response in distinct.items():
            if method == "LocatePhotos":
                assert [photo.landmark.id for photo in response.photos] == ["p2"]
            else:
                api = get_reference_api(response.model_version)
                expected = api.call_unary(get_requests()[method], type(response))
                actual_values, expected_values = (
                    dict(flatten_json(MessageToDict(message))) for message in (response, expected)
                )
                differences = actual_values.items() ^ expected_values.items()
                for path, _ in differences:
                    assert isinstance(actual_values.get(path), float), differences
                    assert math.isclose(
                        actual_values[path], expected_values[path], rel_tol=RELATIVE_TOLERANCE
                    ), differences


@contextmanager
def run_background_load(deployment):
    with deployment.open_channel() as channel:
        generator = LoadGenerator(channel, deployment.provider.issue_token())
        threads = [
            threading.Thread(target=generator.call_until_stopped) for _ in range(CLIENT_COUNT)
        ]
        for thread in threads:
            thread.start()
        try:
            generator.wait_for_responses(1)
            yield generator
            generator.wait_for_responses(1)
        finally:
            generator.stop_event.set()
            for thread in threads:
                thread.join()
    generator.verify_responses(deployment.store)
    versions = Counter(response.model_version for _, response in generator.responses)
    print(f"{versions.total()} calls answered by {len(versions)} versions, and none failed")
