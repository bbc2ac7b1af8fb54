import pytest

from beatenpath.store.promotion import unpin_version
from beatenpath_services.registry.publishing import publish_and_notify
from tests.fault_injection.cities import make_retrained_city
from tests.fault_injection.load_generator import get_requests, make_reference_api

pytestmark = pytest.mark.system


@pytest.mark.parametrize("announced", [True, False])
def test_replicas_switch_version_on_publish_and_rollback(deployment, load_generator, announced):
    old, city = deployment.store.load("town"), make_retrained_city()
    new = publish_and_notify(
        deployment.store, city, deployment.redis.url if announced else None, force=True
    ).version
    deployment.wait_for_version(new)
    assert load_generator.wait_for_responses() == {new}

    rollback = deployment.create_cli_process("models", "rollback", "town")
    if not announced:
        del rollback.environment["BEATENPATH_REDIS"]
    rollback.run()
    deployment.wait_for_version(old.version)
    assert load_generator.wait_for_responses() == {old.version}
    unpin_version(deployment.store, "town")

    # The versions' interests differ, so response verification would detect a mix of versions.
    response = next(
        response for method, response in load_generator.responses if method == "PredictNext"
    )
    before, after = (
        make_reference_api(model).call_unary(get_requests()["PredictNext"], type(response))
        for model in (old.city, city)
    )
    assert before.interests != after.interests
