"""A multi-process deployment: a gateway with TLS and JWTs, service replicas, and Redis."""

from contextlib import ExitStack, contextmanager

import grpc

from testkit.commands import BEATENPATH
from tests.api.fake_identity_provider import write_certificate
from tests.fault_injection.fake_dependencies import FaultyIdentityProvider
from tests.fault_injection.processes import (
    CHANNEL_OPTIONS,
    ManagedProcess,
    is_serving,
    scrape_metrics,
    sum_samples,
)
from tests.fault_injection.processes import find_unused_port as port
from tests.redis_server import RedisServer

INTERNAL_SERVICES = ("landmarks", "interests", "routes", "photos")
# The intervals differ, so that replicas temporarily serve different versions after a missed
# notification.
POLL_INTERVALS_S = (0.3, 1.5)
SETTINGS = {
    # Forces reconnections during every test.
    "internal_connection_age_s": 2,
    # Prevents spurious timeouts on a loaded machine.
    "interests_timeout_s": 15,
    "calls_per_minute": 1_000_000,
}


def to_environment(**settings):
    return {f"BEATENPATH_{name.upper()}": value for name, value in settings.items()}


class ServiceProcess(ManagedProcess):
    def __init__(self, service, environment, log):
        self.service, self.port, self.metrics_port = service, port(), port()
        self.health_port = port() if service == "gateway" else self.port
        ports = to_environment(
            port=self.port,
            metrics_port=self.metrics_port,
            health_port=self.health_port,
            web_port=0,
        )
        super().__init__([BEATENPATH, "serve", service], environment | ports, log)

    @property
    def ready(self):
        return is_serving(self.health_port)

    def wait_until_ready(self):
        self.wait_for(lambda: self.ready, "readiness")

    def read_metric(self, name, **labels):
        return sum_samples(scrape_metrics(self.metrics_port), f"beatenpath_{name}", **labels)

    def wait_for_metric(self, name, value, **labels):
        self.wait_for(lambda: self.read_metric(name, **labels) == value, f"{name} to be {value}")

    def wait_for_calls(self, count=3):
        """Wait until the process has completed `count` more successful calls."""
        target_count = self.read_metric("calls_total", code="OK") + count
        self.wait_for(lambda: self.read_metric("calls_total", code="OK") >= target_count, "calls")


class Deployment:
    def __init__(self, directory, store, store_environment, redis, provider, replicas):
        self.directory, self.store, self.redis, self.provider = directory, store, redis, provider
        self.environment = store_environment | to_environment(redis=redis.url, **SETTINGS)
        self.replicas = [
            ServiceProcess(
                service,
                self.environment | to_environment(poll_s=POLL_INTERVALS_S[index]),
                directory / f"{service}-{index}.log",
            )
            for index in range(replicas)
            for service in INTERNAL_SERVICES
        ]
        addresses = {
            f"{service}_address": "ipv4:"
            + ",".join(
                f"127.0.0.1:{replica.port}"
                for replica in self.replicas
                if replica.service == service
            )
            for service in INTERNAL_SERVICES
        }
        security = to_environment(**write_certificate(directory), **provider.settings)
        environment = self.environment | security | to_environment(**addresses)
        self.gateway = ServiceProcess("gateway", environment, directory / "gateway.log")
        self.processes = [*self.replicas, self.gateway]

    def get_replica_set(self, index):
        """Return replica `index` (0 or 1) of each internal service."""
        return self.replicas[index * len(INTERNAL_SERVICES) :][: len(INTERNAL_SERVICES)]

    def create_cli_process(self, *arguments):
        """Return an unstarted CLI process that uses this deployment's store and Redis."""
        return ManagedProcess(
            [BEATENPATH, *arguments], self.environment, self.directory / "commands.log"
        )

    def open_channel(self, grpc_module=grpc):
        """Return a TLS channel to the gateway with all retries, even transparent ones, disabled."""
        credentials = grpc.ssl_channel_credentials((self.directory / "tls.crt").read_bytes())
        options = [*CHANNEL_OPTIONS, ("grpc.enable_retries", 0)]
        return grpc_module.secure_channel(f"127.0.0.1:{self.gateway.port}", credentials, options)

    def ensure_ready(self):
        """Start all stopped processes, and wait until every process is ready."""
        for process in self.processes:
            if not process.running:
                process.start()
        for process in self.processes:
            process.wait_until_ready()

    def wait_for_version(self, version, city="town"):
        for replica in self.replicas:
            replica.wait_for(
                lambda replica=replica: replica.read_metric(
                    "model_published_timestamp_seconds", city=city, version=version
                ),
                f"version {version}",
            )


@contextmanager
def run_deployment(directory, store, store_environment, replicas):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(directory))
        provider = stack.enter_context(FaultyIdentityProvider())
        deployment = Deployment(directory, store, store_environment, redis, provider, replicas)
        for process in deployment.processes:
            stack.callback(process.kill)
        yield deployment
