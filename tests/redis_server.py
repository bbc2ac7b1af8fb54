"""A loopback Redis server with fault injection; falls back to fakeredis if not installed."""

import select
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

REDIS_EXECUTABLE = shutil.which("redis-server")
requires_real_redis = pytest.mark.skipif(
    REDIS_EXECUTABLE is None, reason="redis-server is not installed"
)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """A Redis process with a fixed port across restarts. `options` are extra arguments."""

    def __init__(self, data_directory, *options):
        self.port = find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 1))
        self._command = [REDIS_EXECUTABLE, "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(data_directory), "--save", "", *map(str, options)]
        self._process = None
        self._fake = None

    def start(self):
        if REDIS_EXECUTABLE is None:
            from fakeredis import TcpFakeServer

            self._fake = TcpFakeServer(("127.0.0.1", self.port))
            self._fake.daemon_threads = True
            threading.Thread(target=self._fake.serve_forever, args=(0.01,), daemon=True).start()
            return
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        if not any("Ready to accept connections" in line for line in self._process.stdout):
            raise RuntimeError(f"redis-server exited before listening on port {self.port}")

    def kill(self):
        self._send_signal(signal.SIGKILL)
        self._stop_server()

    def suspend_process(self):
        self._send_signal(signal.SIGSTOP)

    def resume_process(self):
        self._send_signal(signal.SIGCONT)

    def demote_to_replica(self):
        """Become a read-only replica and keep client connections open, as after a failover."""
        self.client.execute_command("REPLICAOF", "127.0.0.1", self.port)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stop_server()

    def _send_signal(self, signal_number):
        if REDIS_EXECUTABLE is None:
            pytest.skip("sending signals requires a real redis-server process")
        self._process.send_signal(signal_number)

    def _stop_server(self):
        self.client.close()
        if self._fake:
            self._fake.shutdown()
            self._fake.server_close()
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = self._fake = None


class RedisProxy(socketserver.ThreadingTCPServer):
    """A TCP proxy to `primary`. As with DNS, changing it affects only new connections."""

    daemon_threads = True

    def __init__(self, primary):
        super().__init__(("127.0.0.1", 0), None)
        self.primary = primary
        self.url = f"redis://127.0.0.1:{self.server_address[1]}/0"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def finish_request(self, request, _):
        with socket.create_connection(("127.0.0.1", self.primary.port)) as upstream:
            peers = {request: upstream, upstream: request}
            with suppress(ConnectionError):
                while True:
                    source = select.select(peers, [], [])[0][0]
                    if not (chunk := source.recv(65536)):
                        return
                    peers[source].sendall(chunk)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server
