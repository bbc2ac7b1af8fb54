"""Unit tests of the servicers, using grpcio-testing."""

from types import SimpleNamespace

import grpc
import grpc_testing
import pytest

from beatenpath.guide import Guide
from beatenpath_services.routes.servicer import make_stop_predicate
from beatenpath_services.runtime.interceptors import wrap_handler
from beatenpath_services.runtime.rpc_methods import BACKEND_SERVICES
from beatenpath_services.runtime.servicers import create_servicer
from beatenpath_services.settings import Settings
from beatenpath_services.stubs.internal.v1.landmarks_service_pb2 import BackendHistoryRequest
from beatenpath_services.stubs.internal.v1.routes_service_pb2 import BackendRecommendRoutesRequest
from beatenpath_services.stubs.internal.v1.traveller_pb2 import Traveller
from tests.api.harness import ROUTE_FIELDS, TIMEOUT_S, make_request, make_track


@pytest.fixture
def rpc_invoker(server):
    def invoke_rpc(method, request, max_calls=1):
        service, descriptor = next(
            item for item in BACKEND_SERVICES.items() if method in item[1].methods_by_name
        )
        handler = getattr(create_servicer(service, server.registry, Settings()), method)
        servicer = SimpleNamespace(**{method: wrap_handler(service, method, handler, max_calls)})
        test_server = grpc_testing.server_from_dictionary(
            {descriptor: servicer}, grpc_testing.strict_real_time()
        )
        rpc = test_server.invoke_unary_unary(
            descriptor.methods_by_name[method], (), request, TIMEOUT_S
        )
        response, _, code, details = rpc.termination()
        return SimpleNamespace(response=response, code=code, text=details)

    return invoke_rpc


def make_recommend_request(traveller):
    return BackendRecommendRoutesRequest(
        traveller=traveller, request=make_request("RecommendRoutes", **ROUTE_FIELDS)
    )


def test_servicers_populate_visits_interests_and_routes_in_sequence(rpc_invoker, server):
    history = make_track("colosseum").SerializeToString()
    traced = rpc_invoker("TraceTraveller", BackendHistoryRequest(city="rome", history=history))
    assert traced.response.version == server.registry.get_model("rome").version
    assert [visit.landmark_id for visit in traced.response.visits] == ["colosseum"]
    inferred = rpc_invoker("InferInterests", traced.response).response
    assert sum(inferred.mixture) == pytest.approx(1)
    routed = rpc_invoker("RecommendRoutes", make_recommend_request(inferred)).response
    assert (len(routed.routes), routed.model_version) == (3, inferred.version)


@pytest.mark.parametrize("method", ["InferInterests", "RecommendRoutes"])
def test_servicer_returns_not_found_for_unknown_model_version(rpc_invoker, method):
    traveller = Traveller(city="rome", version="0" * 16)
    outcome = rpc_invoker(
        method, traveller if method == "InferInterests" else make_recommend_request(traveller)
    )
    assert outcome.code is grpc.StatusCode.NOT_FOUND


def test_servicer_rejects_call_at_concurrency_limit(rpc_invoker):
    outcome = rpc_invoker("InferInterests", Traveller(city="rome"), max_calls=0)
    assert outcome.code is grpc.StatusCode.RESOURCE_EXHAUSTED


def test_internal_error_omits_exception_message(rpc_invoker, monkeypatch):
    monkeypatch.setattr(Guide, "recommend_routes", lambda *_: float("41.8986 N"))
    outcome = rpc_invoker("RecommendRoutes", make_recommend_request(Traveller(city="rome")))
    assert outcome.code is grpc.StatusCode.INTERNAL
    assert "41.8986" not in outcome.text


@pytest.mark.parametrize(
    ("active", "remaining_s", "expected"), [(True, 60, False), (False, 60, True), (True, 0, True)]
)
def test_search_stops_on_deadline_or_cancellation(active, remaining_s, expected):
    context = SimpleNamespace(is_active=lambda: active, time_remaining=lambda: remaining_s)
    assert make_stop_predicate(context)() is expected
