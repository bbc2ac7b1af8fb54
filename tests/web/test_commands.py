import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.web.clients import API_PREFIX, create_http_client

pytestmark = pytest.mark.system


@contextmanager
def run_server_command(*arguments):
    """Run `beatenpath` with `arguments`, and yield the map URL that it prints."""
    command = [Path(sys.executable).with_name("beatenpath"), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.fullmatch(r"The map is at (\S+)\n", line) for line in process.stdout)
            yield next(filter(None, matches))[1]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_demo_and_serve_print_map_urls_when_run_concurrently(store_directory):
    commands = {"Rome (simulated)": ["demo"], "Rome": ["serve", "--store", store_directory]}
    with ExitStack() as stack:
        for city_name, arguments in commands.items():
            with create_http_client(
                stack.enter_context(run_server_command(*arguments, "--port", "0"))
            ) as client:
                assert "<title>Beaten Path</title>" in client.get("").text
                assert (
                    client.post(API_PREFIX + "ListCities", json={}).json()["cities"][0]["name"]
                    == city_name
                )
