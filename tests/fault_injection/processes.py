"""Subprocesses on loopback, observed only through health checks, metrics and logs."""

import itertools
import json
import os
import signal
import socket
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import grpc
import httpx
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from prometheus_client.parser import text_string_to_metric_families

from tests.waiting import wait_until

# Reached only by failing tests. Allows for JIT compilation on a loaded machine.
TIMEOUT_S = 240
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
# Allowlist that excludes the user's BEATENPATH_ settings, proxies and cloud credentials.
INHERITED_ENVIRONMENT = {
    name: os.environ[name] for name in ("PATH", "NUMBA_CACHE_DIR") if name in os.environ
}
METRICS_CLIENT = httpx.Client(trust_env=False, timeout=30)

# Below Linux's ephemeral port range, so that a port stays free across a restart.
_ports = itertools.count(10_000 + os.getpid() % 100 * 200)


def find_unused_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


def is_serving(port, name=""):
    """Return whether a gRPC health check of service `name` on `port` reports SERVING."""
    with grpc.insecure_channel(f"127.0.0.1:{port}", CHANNEL_OPTIONS) as channel:
        try:
            response = HealthStub(channel).Check(HealthCheckRequest(service=name), timeout=10)
        except grpc.RpcError:
            return False
    return response.status == HealthCheckResponse.SERVING


def scrape_metrics(port):
    text = METRICS_CLIENT.get(f"http://127.0.0.1:{port}/metrics").text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def sum_samples(samples, name, **labels):
    return sum(
        sample.value
        for sample in samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


class ManagedProcess:
    """A restartable subprocess that keeps its command, environment and log file."""

    def __init__(self, command, environment, log):
        self.command, self.log = [str(argument) for argument in command], log
        self.environment = {name: str(value) for name, value in environment.items()}
        self._child = None

    def start(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                env=INHERITED_ENVIRONMENT | self.environment,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self):
        return self._child.pid

    def wait_for(self, condition, description):
        def check_condition():
            assert self.running, f"{self.log.stem} exited:\n{self.log.read_text()[-3000:]}"
            return condition()

        return wait_until(check_condition, f"{description} ({self.log})", TIMEOUT_S)

    def send_signal(self, signal_number):
        self._child.send_signal(signal_number)

    def wait(self):
        return self._child.wait(TIMEOUT_S)

    def run(self):
        assert self.start().wait() == 0, self.log.read_text()[-3000:]

    def kill(self):
        if self.running:
            self.send_signal(signal.SIGKILL)
            self.wait()

    def read_memory_mb(self, field="VmRSS"):
        """Return `field` of /proc/PID/status in MiB: "VmRSS" (current) or "VmHWM" (peak)."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def count_log_events(self):
        lines = self.log.read_text().splitlines(keepends=True)
        complete_lines = (line for line in lines if line.startswith("{") and line.endswith("\n"))
        return Counter(json.loads(line)["event"] for line in complete_lines)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
