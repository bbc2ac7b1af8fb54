import asyncio
import hashlib
from contextlib import asynccontextmanager

import pytest

from beatenpath_services.errors import ApiError
from beatenpath_services.gateway import rate_limit
from beatenpath_services.gateway.rate_limit import RateLimiter, build_counter_key
from beatenpath_services.redis_client import RedisClient
from tests.api.fake_identity_provider import make_bearer_metadata
from tests.api.harness import TIMEOUT_S, capture_rpc_error, run_gateway
from tests.redis_server import redis_server  # noqa: F401


@pytest.fixture
def long_window(monkeypatch):
    monkeypatch.setattr(rate_limit, "WINDOW_S", 10**10)


async def count_admitted(limiter, call_count, limit=5):
    count = 0
    for _ in range(call_count):
        try:
            await limiter.acquire_permit("user:someone", limit)
        except ApiError:
            continue
        count += 1
    return count


@asynccontextmanager
async def run_shared_limiter(url, timeout_s=TIMEOUT_S):
    redis_client = RedisClient(url, timeout_s)
    limiter = RateLimiter(redis_client, lambda: 0)
    task = asyncio.create_task(limiter.run_sync_loop())
    yield limiter
    task.cancel()
    await redis_client.close_async()


@pytest.mark.usefixtures("long_window")
def test_quota_applies_per_user_and_per_service_key(provider, backend):
    keys = {"ours": {"sha256": hashlib.sha256(b"key").hexdigest(), "calls_per_minute": 4}}
    settings = provider.settings | {"service_keys": keys, "calls_per_minute": 2}
    callers = [
        (make_bearer_metadata(provider.issue_token(sub=name)), 2) for name in ("one", "another")
    ]
    with run_gateway(backend.addresses, **settings) as client:
        for metadata, quota in [*callers, ([("x-api-key", "key")], 4)]:
            for _ in range(quota):
                client.ListCities(metadata=metadata)
            error = capture_rpc_error(client.ListCities, metadata=metadata)
            assert (error.code, error.reason) == ("RESOURCE_EXHAUSTED", "RATE_LIMITED")
            assert error.retry_s > 0
        # A new token for the same subject does not reset the quota.
        new_token_metadata = make_bearer_metadata(provider.issue_token(sub="one", jti="2"))
        assert (
            capture_rpc_error(client.ListCities, metadata=new_token_metadata).reason
            == "RATE_LIMITED"
        )


@pytest.mark.usefixtures("long_window")
def test_quota_is_keyed_by_caller_header_behind_proxy(backend):
    settings = {"auth_handled_elsewhere": True, "caller_header": "X-User", "calls_per_minute": 1}
    with run_gateway(backend.addresses, **settings) as client:
        client.ListCities(metadata=[("x-user", "one")])
        client.ListCities(metadata=[("x-user", "another")])
        assert (
            capture_rpc_error(client.ListCities, metadata=[("x-user", "one")]).reason
            == "RATE_LIMITED"
        )
        assert capture_rpc_error(client.ListCities).code == "UNAUTHENTICATED"


def test_quota_resets_after_retry_delay():
    async def run_scenario():
        now_s = [615.0]
        limiter = RateLimiter(None, lambda: now_s[0])
        assert await count_admitted(limiter, 7) == 5
        with pytest.raises(ApiError) as caught:
            await limiter.acquire_permit("user:someone", 5)
        now_s[0] += caught.value.retry_after_s
        assert (now_s[0], await count_admitted(limiter, 7)) == (660, 5)

    asyncio.run(run_scenario())


def test_gateways_share_quota_through_redis(redis_server, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rate_limit, "FIRST_SYNC_TIMEOUT_S", TIMEOUT_S)

    async def run_scenario():
        async with (
            run_shared_limiter(redis_server.url) as first_limiter,
            run_shared_limiter(redis_server.url) as second_limiter,
        ):
            first_count = await count_admitted(first_limiter, 3)
            await first_limiter.sync_counts()
            return first_count, await count_admitted(second_limiter, 9)

    assert asyncio.run(run_scenario()) == (3, 2)
    (key,) = redis_server.client.keys()
    assert b"someone" not in key
    assert 0 < redis_server.client.ttl(key) <= 120


@pytest.mark.parametrize("fault", ["kill", "suspend_process", "garbage"])
def test_limit_is_enforced_locally_when_redis_fails(redis_server, fault):  # noqa: F811
    if fault == "garbage":
        redis_server.client.set(build_counter_key("user:someone", 0), "garbage")
    else:
        getattr(redis_server, fault)()

    async def run_scenario():
        async with run_shared_limiter(redis_server.url, 0.05) as limiter:
            return await count_admitted(limiter, 9)

    assert asyncio.run(run_scenario()) == 5
