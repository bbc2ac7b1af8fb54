"""Runs the example clients against services with TLS, JWTs and service keys enabled."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Settings
from tests.api.conftest import make_rome_with_metadata
from tests.api.fake_identity_provider import FakeIdentityProvider, write_certificate
from tests.docs.pages import ROOT, list_code_blocks, read_page
from tests.docs.shell import make_clean_environment, run_script

pytestmark = pytest.mark.system

EXPECTED_VISITS_LINE = "Seen: Colosseum, Roman Forum"
# The variables that set the trusted CA for Python gRPC, Node and curl.
CA_CERTIFICATE_VARIABLES = (
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
)


class ExampleEnvironment:
    def __init__(self, directory, provider):
        self.directory, self.provider = directory, provider
        for name in ("examples", "protos"):
            shutil.copytree(
                ROOT / name, directory / name, ignore=lambda *_: ["node_modules", "gen"]
            )
        shutil.copy(ROOT / "buf.yaml", directory)
        publish(ModelStore(directory / "models"), make_rome_with_metadata())
        self.key, keys = self._generate_documented_key()
        self.settings = Settings(
            store=str(directory / "models"),
            port=0,
            web_port=0,
            grace_s=0,
            service_keys=json.loads(keys),
            **provider.settings | write_certificate(directory),
        )

    def _generate_documented_key(self):
        page = list_code_blocks(read_page("docs/configuration.md"))
        [script] = [block.text for block in page if "SERVICE_KEYS" in block.text]
        script += 'set +x; echo "$KEY"; echo "$BEATENPATH_SERVICE_KEYS"'
        return run_script(script, self.directory, os.environ).splitlines()[-2:]

    def run_command(self, *command, **variables):
        ca_variables = dict.fromkeys(CA_CERTIFICATE_VARIABLES, str(self.settings.tls_certificate))
        return subprocess.run(
            command,
            cwd=self.directory,
            env=make_clean_environment() | ca_variables | variables,
            capture_output=True,
            text=True,
        )

    def run_with_token(self, *command):
        result = self.run_command(*command, TOKEN=self.provider.issue_token())
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def example_environment(tmp_path_factory):
    with FakeIdentityProvider() as provider:
        yield ExampleEnvironment(tmp_path_factory.mktemp("examples"), provider)


@pytest.fixture(scope="module")
def server(example_environment):
    with run_services(example_environment.settings) as services:
        yield services


def test_phone_example_plans_replans_and_loads_saved_plan_offline(example_environment):
    with run_services(example_environment.settings) as services:
        command = (sys.executable, "examples/python/phone.py", f"https://{services.address}")
        output = example_environment.run_with_token(*command)
        assert example_environment.run_with_token(*command) == output
        expired = example_environment.run_command(
            *command, TOKEN=example_environment.provider.issue_token(exp=1)
        )
    offline = example_environment.run_with_token(*command)

    visits_line, plan, replan, no_route_text = re.split(
        r"\n(?:Plan\n|The plan holds\n|No route)", output, maxsplit=3
    )
    assert visits_line == EXPECTED_VISITS_LINE
    assert "Colosseum:" not in plan
    assert re.findall(r":\d\d (.*?):", replan) == re.findall(r":\d\d (.*?):", plan)[1:] != []
    assert "Vatican Museums" in no_route_text
    assert expired.stderr.startswith("UNAUTHENTICATED TOKEN_EXPIRED")
    assert offline == f"Offline: the saved plan\n{replan}\n"


def test_backend_example_authenticates_with_documented_service_key(example_environment, server):
    command = (sys.executable, "examples/python/backend.py", f"https://{server.address}")
    art, sport = example_environment.run_command(
        *command, KEY=example_environment.key
    ).stdout.splitlines()
    assert re.search("Museum|Galler", art)
    assert re.search("Stadi|Circus", sport)
    assert "UNAUTHENTICATED" in example_environment.run_command(*command, KEY="wrong").stderr


def test_curl_example_returns_three_routes_under_5_kb_gzipped(example_environment, server):
    command = ("examples/curl/routes.sh", server.web_url.rstrip("/"))
    output = example_environment.run_with_token(*command)
    response = json.loads(output)
    assert (len(response["routes"]), response["historyReport"]["visitsUsed"]) == (3, 2)
    assert len(gzip.compress(output.encode())) < 5000
    unauthenticated = example_environment.run_command(*command)
    assert unauthenticated.returncode != 0
    assert json.loads(unauthenticated.stdout)["code"] == "unauthenticated"


def test_node_example_runs_with_stubs_generated_from_protos(example_environment, server):
    run_script(
        "cd examples/node; npm ci; npm run generate", example_environment.directory, os.environ
    )
    command = ("node", "examples/node/client.js", f"https://{server.address}")
    output = example_environment.run_with_token(*command)
    assert output.startswith(EXPECTED_VISITS_LINE)
    assert len(re.findall(r"(?m)^1[0-8]\d min: .* > ", output)) == 3
    assert re.search("No route: .*Vatican Museums", output)
    assert example_environment.run_command(*command).stderr.startswith("Unauthenticated")
