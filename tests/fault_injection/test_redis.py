"""Redis faults. Each test also publishes a version that replicas try to load via Redis."""

import os
import time

import pytest

from beatenpath.store.identifiers import compute_digest
from beatenpath.store.serialisation import encode_model
from beatenpath_services.gateway import rate_limit
from beatenpath_services.registry import redis_cache
from beatenpath_services.registry.publishing import publish_and_notify
from tests.fault_injection.cities import make_retrained_city
from tests.store.samples import get_model_path

pytestmark = pytest.mark.system


def publish_and_verify_version(deployment, load_generator, city):
    version = publish_and_notify(deployment.store, city, deployment.redis.url, force=True).version
    deployment.wait_for_version(version)
    assert load_generator.wait_for_responses() == {version}


def get_counter_keys():
    minute = int(time.time() // rate_limit.WINDOW_S)
    return [rate_limit.build_counter_key("user:someone", minute + offset) for offset in (0, 1)]


@pytest.mark.parametrize(
    ("fault", "recovery"), [("kill", "start"), ("suspend_process", "resume_process")]
)
def test_calls_succeed_while_redis_is_killed_or_suspended(
    deployment, load_generator, fault, recovery
):
    getattr(deployment.redis, fault)()
    try:
        publish_and_verify_version(deployment, load_generator, make_retrained_city())
        for process in deployment.processes:
            process.wait_for_metric("redis_away", 1)
            assert process.ready
    finally:
        getattr(deployment.redis, recovery)()
    for process in deployment.processes:
        process.wait_for_metric("redis_away", 0)


def test_calls_succeed_after_redis_flush(deployment, load_generator):
    for _ in range(3):
        deployment.gateway.wait_for(
            lambda: deployment.redis.client.exists(*get_counter_keys()), "counting"
        )
        deployment.redis.client.flushall()
    publish_and_verify_version(deployment, load_generator, make_retrained_city())


CORRUPTIONS = {
    "noise": lambda client, key: client.set(key, os.urandom(100_000)),
    "a list": lambda client, key: client.pipeline().delete(key).rpush(key, "x").execute(),
    "a huge number": lambda client, key: client.set(key, 2**62),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_calls_succeed_with_corrupt_redis_values(deployment, load_generator, corruption):
    client, city = deployment.redis.client, make_retrained_city()
    content = encode_model(city)
    model_key = redis_cache.make_redis_key(get_model_path(compute_digest(content)))
    try:
        for key in [*client.keys(), *get_counter_keys(), model_key]:
            CORRUPTIONS[corruption](client, key)
        client.publish(redis_cache.CHANGES_CHANNEL, os.urandom(1000))
        publish_and_verify_version(deployment, load_generator, city)
        assert client.get(model_key) == content
    finally:
        client.flushall()
