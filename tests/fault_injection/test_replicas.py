import signal
from contextlib import ExitStack

import grpc
import pytest

from beatenpath.store.publishing import publish
from beatenpath_services.stubs.v1.guide_service_pb2_grpc import GuideServiceStub
from beatenpath_services.stubs.v1.interests_pb2 import PERSONALISATION_UNAVAILABLE
from tests.fault_injection.cities import make_retrained_city
from tests.fault_injection.load_generator import call_method, run_background_load
from tests.fault_injection.processes import TIMEOUT_S, is_serving
from tests.store.samples import use_newer_format
from tests.waiting import wait_until

pytestmark = pytest.mark.system


def test_calls_succeed_when_one_replica_per_service_is_stopped_or_killed(
    deployment, load_generator
):
    for index, signal_number, exit_code in (
        (0, signal.SIGTERM, 0),
        (1, signal.SIGKILL, -signal.SIGKILL),
    ):
        # Calls must reach every replica, including restarted ones.
        for replica in deployment.replicas:
            replica.wait_for_calls()
        for replica in deployment.get_replica_set(index):
            replica.send_signal(signal_number)
        assert {replica.wait() for replica in deployment.get_replica_set(index)} == {exit_code}
        load_generator.wait_for_responses()
        assert deployment.gateway.ready
        deployment.ensure_ready()
    for replica in deployment.replicas:
        replica.wait_for_calls()


def test_calls_succeed_when_one_replica_per_service_is_suspended(deployment, load_generator):
    with ExitStack() as stack:
        for replica in deployment.get_replica_set(0):
            replica.send_signal(signal.SIGSTOP)
            stack.callback(replica.send_signal, signal.SIGCONT)
        load_generator.wait_for_responses()
    for replica in deployment.get_replica_set(0):
        replica.wait_for_calls()


def test_routes_are_unpersonalised_while_interests_service_is_down(single_replica_deployment):
    interests = next(
        replica for replica in single_replica_deployment.replicas if replica.service == "interests"
    )
    interests.kill()
    with single_replica_deployment.open_channel() as channel:
        stub, token = GuideServiceStub(channel), single_replica_deployment.provider.issue_token()
        response = call_method(stub, "RecommendRoutes", token)
        assert response.routes[0].stops
        assert response.personalisation == PERSONALISATION_UNAVAILABLE
        assert single_replica_deployment.gateway.ready
        single_replica_deployment.ensure_ready()
        interests.wait_for(
            lambda: call_method(stub, "RecommendRoutes", token).interests.topics, "a call"
        )


def test_readable_version_is_served_after_newer_format_and_restart(deployment, bucket):
    readable_version = deployment.store.load("town").version
    with run_background_load(deployment) as load_generator:
        with use_newer_format():
            assert publish(deployment.store, make_retrained_city(), force=True).live
        for replica in deployment.replicas:
            replica.wait_for_metric("cities_refused", 1)
        assert load_generator.wait_for_responses() == {readable_version}

    for process in [*deployment.processes, deployment.redis]:
        process.kill()
    deployment.redis.start()
    with bucket.inject_outage():
        for process in deployment.processes:
            process.start()
        for process in deployment.processes:
            process.wait_for(
                lambda process=process: is_serving(process.health_port, "liveness"), "liveness"
            )
        assert not any(process.ready for process in deployment.processes)
        with deployment.open_channel() as channel, pytest.raises(grpc.RpcError) as caught:
            call_method(
                GuideServiceStub(channel), "RecommendRoutes", deployment.provider.issue_token()
            )
        assert caught.value.code() is grpc.StatusCode.UNAVAILABLE

    # Calls must succeed as soon as the gateway is ready, even if some replicas have not yet read
    # the store.
    deployment.gateway.wait_until_ready()
    with deployment.open_channel() as channel:
        stub, token = GuideServiceStub(channel), deployment.provider.issue_token()

        def call_and_check_readiness():
            all_ready = all(process.ready for process in deployment.processes)
            assert call_method(stub, "RecommendRoutes", token).model_version == readable_version
            return all_ready

        wait_until(call_and_check_readiness, "all replicas to be ready", TIMEOUT_S)
    with run_background_load(deployment) as load_generator:
        assert load_generator.wait_for_responses() == {readable_version}
        deployment.wait_for_version(
            publish(deployment.store, make_retrained_city(), force=True).version
        )
