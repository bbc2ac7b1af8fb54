import asyncio
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from beatenpath.store.identifiers import Blob, compute_digest
from beatenpath_services import redis_client
from beatenpath_services.gateway.rate_limit import RateLimiter, build_counter_key
from beatenpath_services.redis_client import RedisClient
from beatenpath_services.registry.redis_cache import RedisModelCache
from tests.api.harness import TIMEOUT_S, run_gateway
from tests.redis_server import RedisProxy, RedisServer, redis_server, requires_real_redis  # noqa: F401
from tests.waiting import wait_until

pytestmark = requires_real_redis

CALLER = "user:someone"
BLOB = Blob.from_model_digest("town", compute_digest(b"model"))


def fail_snapshot(server):
    """Make BGSAVE fail by creating a directory at its path, so that Redis rejects writes."""
    Path(server.client.config_get("dir")["dir"], "dump.rdb").mkdir()
    server.client.config_set("save", "3600 1")
    server.client.bgsave()
    wait_until(lambda: server.client.info()["rdb_last_bgsave_status"] == "err")


def run_command(command):
    return lambda server: server.client.execute_command(*command.split())


# Error code: (function that triggers the error, recovery command).
COMMAND_ERRORS = {
    "READONLY": (RedisServer.demote_to_replica, "REPLICAOF NO ONE"),
    "OOM": (run_command("CONFIG SET maxmemory 1"), "CONFIG SET maxmemory 0"),
    "MISCONF": (fail_snapshot, "CONFIG SET stop-writes-on-bgsave-error no"),
    "NOPERM": (run_command("ACL SETUSER default -incrby"), "ACL SETUSER default +incrby"),
    "NOREPLICAS": (
        run_command("CONFIG SET min-replicas-to-write 1"),
        "CONFIG SET min-replicas-to-write 0",
    ),
}


async def sync_call_count(client):
    """Count one call in Redis, and return whether `redis_client` is then degraded."""
    limiter = RateLimiter(client, lambda: 0)
    await limiter.acquire_permit(CALLER, 100)
    await limiter.sync_counts()
    return client.is_degraded


@pytest.mark.parametrize("code", COMMAND_ERRORS)
def test_redis_client_is_degraded_and_logs_once_until_recovery(redis_server, code):  # noqa: F811
    trigger_error, recovery_command = COMMAND_ERRORS[code]

    async def run_scenario():
        client = RedisClient(redis_server.url, TIMEOUT_S)
        states = [await sync_call_count(client)]
        trigger_error(redis_server)
        states += [await sync_call_count(client), await sync_call_count(client)]
        run_command(recovery_command)(redis_server)
        states.append(await sync_call_count(client))
        await client.close_async()
        return states

    with capture_logs() as logs:
        assert asyncio.run(run_scenario()) == [False, True, True, False]
    assert [entry["cause"] for entry in logs if entry["event"] == "redis refuses commands"] == [
        code
    ]


@pytest.mark.parametrize("command", ["SET {} garbage", "RPUSH {} item", f"SET {{}} {2**63 - 1}"])
def test_redis_client_is_not_degraded_by_corrupt_counter(redis_server, command):  # noqa: F811
    run_command(command.format(build_counter_key(CALLER, 0)))(redis_server)

    async def run_scenario():
        client = RedisClient(redis_server.url, TIMEOUT_S)
        is_degraded = await sync_call_count(client)
        await client.close_async()
        return is_degraded

    assert not asyncio.run(run_scenario())


def test_write_error_keeps_client_degraded_until_expiry_despite_reads(redis_server, monkeypatch):  # noqa: F811
    with closing(RedisClient(redis_server.url, TIMEOUT_S)) as client:
        cache = RedisModelCache(client)
        cache.put_blob(BLOB, b"model")
        redis_server.demote_to_replica()
        cache.put_blob(BLOB, b"model")
        assert (cache.get_blob(BLOB), client.is_degraded) == (b"model", True)
        monkeypatch.setattr(redis_client, "REJECTION_TTL_S", 0)
        assert not client.is_degraded


def test_cache_writes_to_new_primary_after_failover(redis_server, tmp_path):  # noqa: F811
    with (
        RedisServer(tmp_path) as new_primary,
        RedisProxy(redis_server) as endpoint,
        closing(RedisClient(endpoint.url, TIMEOUT_S)) as client,
    ):
        cache = RedisModelCache(client)
        cache.put_blob(BLOB, b"model")
        redis_server.demote_to_replica()
        endpoint.primary = new_primary
        for _ in range(2):
            cache.put_blob(BLOB, b"model")
        assert (new_primary.client.dbsize(), client.is_degraded) == (1, False)


def test_gateway_sets_alert_metric_then_counts_on_new_primary(redis_server, backend, tmp_path):  # noqa: F811
    with (
        RedisServer(tmp_path) as new_primary,
        RedisProxy(redis_server) as endpoint,
        run_gateway(
            backend.addresses, redis=endpoint.url, anonymous_calls_per_minute=10**6
        ) as client,
    ):

        def call_and_get_metric():
            client.ListCities()
            return REGISTRY.get_sample_value("beatenpath_redis_away", {"service": "gateway"})

        wait_until(lambda: call_and_get_metric() == 0 and redis_server.client.dbsize())
        redis_server.demote_to_replica()
        wait_until(lambda: call_and_get_metric() == 1)
        endpoint.primary = new_primary
        wait_until(lambda: call_and_get_metric() == 0 and new_primary.client.dbsize())
