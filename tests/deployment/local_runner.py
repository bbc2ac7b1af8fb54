"""Runs container commands locally, with their addresses rewritten to loopback."""

import os
import re
from collections import defaultdict
from contextlib import ExitStack
from unittest import mock

from beatenpath_services.settings import ENV_PREFIX, Service, Settings
from tests.deployment.external_tools import find_tool
from tests.fault_injection.processes import ManagedProcess, find_unused_port

WILDCARD_HOST = "0.0.0.0"
# Matches host:port in a URL, with gRPC's optional dns:/// scheme.
ADDRESS_PATTERN = re.compile(r"(?:dns:///|(?<=//)|(?<=@))([a-z][a-z-]*):(\d+)")
# These URLs are only compared or sent to a mock; no connection is opened to them.
NON_ADDRESS_VARIABLES = ("BEATENPATH_TOKEN_ISSUER", "BEATENPATH_STORE")


class LocalRunner(ExitStack):
    def __init__(self, directory, runtime, endpoints, overrides=None):
        """Create a runner that keeps logs and volumes in `directory`.

        `endpoints` maps (host, port) to (container, port). `overrides` replaces environment
        variables.
        """
        super().__init__()
        self._directory, self._runtime = directory, runtime
        self._endpoints, self._overrides = endpoints, overrides or {}
        # Local port by (container name, container port).
        self.ports = defaultdict(find_unused_port)
        self.processes = {}

    def ensure_volume(self, name):
        (self._directory / name).mkdir(parents=True, exist_ok=True)
        return self._directory / name

    def create_container(self, name, arguments, environment, mounts):
        """Return an unstarted process for container `name`, which is killed on exit."""
        log = self._directory / f"{name}.log"
        if arguments[0] == "redis-server":
            redis_arguments = [
                argument.replace(WILDCARD_HOST, "127.0.0.1") for argument in arguments[1:]
            ]
            assert redis_arguments[redis_arguments.index("--bind") + 1] == "127.0.0.1"
            port_index = redis_arguments.index("--port") + 1
            redis_arguments[port_index] = self.ports[name, int(redis_arguments[port_index])]
            process = ManagedProcess([find_tool("redis-server"), *redis_arguments], {}, log)
        else:
            check_settings(arguments, environment)
            local_environment = {
                key: self._rewrite_to_loopback(name, key, value)
                for key, value in environment.items()
            }
            process = self._runtime.create_process(arguments, local_environment, mounts, log)
        self.processes[name] = process
        self.callback(process.kill)
        return process

    def _rewrite_to_loopback(self, container, variable, value):
        if variable.endswith("_PORT"):
            return str(self.ports[container, int(value)])
        value = ADDRESS_PATTERN.sub(
            lambda match: f"127.0.0.1:{self.ports[self._endpoints[match[1], int(match[2])]]}",
            self._overrides.get(variable, value).replace(WILDCARD_HOST, "127.0.0.1"),
        )
        if (
            "://" in value or variable.endswith("_ADDRESS")
        ) and variable not in NON_ADDRESS_VARIABLES:
            assert "127.0.0.1:" in value, f"{variable} must be a loopback address"
        if variable == "BEATENPATH_STORE" and "://" in value:
            assert variable in self._overrides, "a BEATENPATH_STORE URL must be overridden"
        return value


def check_settings(arguments, environment):
    """Check `environment` for unknown variables and exposure errors that loopback would mask."""
    names = {
        key.removeprefix(ENV_PREFIX).lower() for key in environment if key.startswith(ENV_PREFIX)
    }
    assert names <= Settings.model_fields.keys()
    if arguments[0] == "serve":
        # Any existing file passes validation, since no server is started.
        files = dict.fromkeys(names & {"tls_certificate", "tls_key"}, __file__)
        with mock.patch.dict(os.environ, environment, clear=True):
            settings = Settings.from_environment(**files)
        assert settings.host == WILDCARD_HOST
        settings.check_exposure(Service(arguments[1]))
