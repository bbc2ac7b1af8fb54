import asyncio
import shutil
import subprocess
from contextlib import closing

import pytest
from structlog.testing import capture_logs

from beatenpath.errors import InputError
from beatenpath_services.redis_client import RedisClient
from tests.redis_server import RedisServer, find_free_port, requires_real_redis
from tests.waiting import wait_until


def ping_redis(url):
    with closing(RedisClient(url, timeout_s=5)) as redis_client:
        return redis_client.run_command(lambda client: client.ping())


@pytest.mark.parametrize(
    ("fault", "recovery"), [("kill", "start"), ("suspend_process", "resume_process")]
)
def test_circuit_breaker_opens_after_first_failure_and_closes_on_recovery(
    redis_server, fault, recovery
):
    attempts = []

    def increment_counter(client):
        attempts.append(client)
        return client.incr("count")

    with closing(
        RedisClient(redis_server.url, timeout_s=0.1, probe_interval_s=0.005)
    ) as redis_client:
        getattr(redis_server, fault)()
        assert [redis_client.run_command(increment_counter) for _ in range(5)] == [None] * 5
        assert len(attempts) == 1
        getattr(redis_server, recovery)()
        wait_until(lambda: redis_client.run_command(increment_counter))


def test_async_command_gets_no_stale_reply_after_timeout(redis_server):
    async def run_scenario():
        redis_client = RedisClient(redis_server.url, timeout_s=0.2, probe_interval_s=0.005)
        assert (
            await redis_client.run_command_async(lambda client: client.echo("before")) == b"before"
        )
        redis_server.suspend_process()
        assert await redis_client.run_command_async(lambda client: client.echo("during")) is None
        assert redis_client.is_unavailable
        redis_server.resume_process()
        wait_until(lambda: not redis_client.is_unavailable)
        assert await redis_client.run_command_async(lambda client: client.echo("after")) == b"after"
        await redis_client.close_async()

    asyncio.run(run_scenario())


@requires_real_redis
def test_reads_succeed_after_write_is_rejected_at_maxmemory(redis_server):
    redis_server.client.set("old", "value")
    redis_server.client.config_set("maxmemory", 1)
    with closing(RedisClient(redis_server.url, timeout_s=5)) as redis_client:
        assert redis_client.run_command(lambda client: client.set("new", "value")) is None
        assert redis_client.run_command(lambda client: client.get("old")) == b"value"


@requires_real_redis
def test_password_authenticates_and_is_not_logged(tmp_path):
    with RedisServer(tmp_path, "--requirepass", "p@ss/word") as server:
        assert ping_redis(f"redis://:p%40ss%2Fword@127.0.0.1:{server.port}")
        with capture_logs() as logs:
            assert ping_redis(f"redis://:mistyped@127.0.0.1:{server.port}") is None
    assert [entry["cause"] for entry in logs] == ["AuthenticationError"]
    assert "mistyped" not in str(logs)


@pytest.mark.system
@requires_real_redis
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_connection_requires_trusted_certificate(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", find_free_port()
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 1"
    san_arguments = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command.split(), *san_arguments, "-keyout", key, "-out", certificate], check=True
    )
    tls_arguments = ["--tls-cert-file", certificate, "--tls-key-file", key]
    with RedisServer(tmp_path, "--tls-port", port, "--tls-auth-clients", "no", *tls_arguments):
        assert ping_redis(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}")
        assert ping_redis(f"rediss://127.0.0.1:{port}") is None


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:1",
        "http://:secret@127.0.0.1:1",
        "redis://:secret/x@127.0.0.1:1",
        "redis://:secret@127.0.0.1:1?nonsense=1",
    ],
)
def test_malformed_url_raises_input_error_without_password(url):
    with pytest.raises(InputError, match="Redis URL") as exc_info:
        RedisClient(url)
    assert "secret" not in str(exc_info.value)
