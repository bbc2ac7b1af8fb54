import grpc
import pytest

from beatenpath.store.publishing import publish
from tests.api.fake_identity_provider import generate_key
from tests.fault_injection.cities import make_retrained_city
from tests.fault_injection.load_generator import call_method, run_background_load

pytestmark = pytest.mark.system

each_outage_mode = pytest.mark.parametrize("silently", [False, True], ids=["disconnect", "stall"])


def is_token_accepted(load_generator, token):
    try:
        call_method(load_generator.stub, "ListLandmarks", token)
    except grpc.RpcError as error:
        if error.code() is not grpc.StatusCode.UNAUTHENTICATED:
            raise
        return False
    return True


@each_outage_mode
def test_calls_succeed_during_object_store_outage(deployment, load_generator, bucket, silently):
    with bucket.inject_outage(silently) as outage:
        deployment.gateway.wait_for(
            lambda: outage.dropped_count >= len(deployment.replicas), "polls"
        )
        load_generator.wait_for_responses(5)
        assert all(process.ready for process in deployment.processes)
    deployment.wait_for_version(
        publish(deployment.store, make_retrained_city(), force=True).version
    )


def test_calls_succeed_while_store_volume_is_unmounted(single_replica_deployment):
    store_directory = single_replica_deployment.directory / "store"
    with run_background_load(single_replica_deployment) as load_generator:
        moved = store_directory.rename(store_directory.with_name("elsewhere"))
        try:
            for replica in single_replica_deployment.replicas:
                replica.wait_for(
                    lambda process=replica: process.count_log_events()["store is away"], "a poll"
                )
            load_generator.wait_for_responses(5)
            assert all(process.ready for process in single_replica_deployment.processes)
        finally:
            moved.rename(store_directory)


@each_outage_mode
def test_cached_keys_verify_tokens_during_identity_provider_outage(
    deployment, load_generator, silently
):
    provider, key_id, key = deployment.provider, f"rotated-{silently}", generate_key()
    rotated_token = provider.issue_token(key_id, key=key)
    with provider.inject_outage(silently) as outage:
        # An unknown key id triggers a JWKS fetch.
        deployment.gateway.wait_for(
            lambda: is_token_accepted(load_generator, rotated_token) or outage.dropped_count,
            "a fetch",
        )
        assert not is_token_accepted(load_generator, rotated_token)
        assert is_token_accepted(load_generator, provider.issue_token(sub=f"newcomer-{silently}"))
        load_generator.wait_for_responses()
        assert deployment.gateway.ready
    provider.keys[key_id] = ("RS256", key)
    deployment.gateway.wait_for(
        lambda: is_token_accepted(load_generator, rotated_token), "the new key"
    )
