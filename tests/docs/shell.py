"""Runs documented shell commands on ephemeral ports, with a timeout."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

# Reached only by a hung command. The slowest valid case is a first install with JIT compilation.
TIMEOUT_S = 900
ADDRESS_PATTERN = re.compile(
    r"(?<=\w://)[\w.:@-]+|\b(?:localhost|\d+(?:\.\d+){3})(?::\d+)?|\b[\w.-]+\.[a-z]+:\d+"
    r"|\b[\w.-]+\.(?:com|org|net|io|example)\b"
)
# Commands that use built-in remote hosts or fixed ports.
NETWORK_COMMAND_PATTERN = re.compile(
    r"beatenpath fetch(?!.*--flickr-url.*--commons-url.*--overpass-url.*--wikidata-url)"
    r"|buf (generate|push)|--(web-)?port [1-9]"
)
SERVER_COMMAND_PATTERN = re.compile(
    r"(?m)^((?:\w+=\S+ )*)"
    r"((?:python3 scripts/run\.py )?beatenpath (?:serve|demo)\b(?!.*--no-serve))"
)
SMOKE_CHECK_COMMAND = shlex.join(
    [sys.executable, str(Path(__file__).with_name("server_smoke_check.py"))]
)


def assert_only_local_addresses(text, allowed_addresses):
    # Ignore email addresses, which are never connected to.
    addresses = ADDRESS_PATTERN.findall(re.sub(r"(?<= )\w+@[\w.]+", "", text))
    external_addresses = set(addresses) - set(allowed_addresses)
    assert not external_addresses, (
        f"mark the block as not run, or use a fake server for: {external_addresses}"
    )
    assert not NETWORK_COMMAND_PATTERN.search(text), (
        f"mark the block as not run: {NETWORK_COMMAND_PATTERN.search(text)[0]}"
    )


def make_clean_environment():
    excluded_prefixes = (
        "BEATENPATH_",
        "PYTEST_",
        "PYTHON",
        "VIRTUAL_ENV",
        "FLICKR_",
        "TOKEN",
        "KEY",
    )
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)
    }
    return inherited | {
        "BEATENPATH_PORT": "0",
        "BEATENPATH_WEB_PORT": "0",
        "PYTEST_ADDOPTS": "--collect-only -qq -p no:cacheprovider",
    }


def run_script(script, directory, environment):
    """Run `script` in `directory`, and return its output. Fail on the first command error."""
    script = SERVER_COMMAND_PATTERN.sub(
        lambda match: f"{match[1]}{SMOKE_CHECK_COMMAND} {match[2]}", script
    )
    # `set -e` ignores a failure on the left of `&&`, so split such lists.
    script = re.sub(r"&&[ \t]*\n", ";\n", script).replace(" && ", "; ")
    with TemporaryFile("w+") as output:
        shell = subprocess.Popen(
            ["/bin/bash", "-exo", "pipefail", "-c", script],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            shell.wait(TIMEOUT_S)
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        output_text = output.read()
    assert shell.returncode == 0, output_text[-3000:]
    return output_text
