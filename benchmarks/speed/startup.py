"""Helpers that time server commands from process start to first response."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import get_clean_environment
from testkit.commands import BEATENPATH

EPHEMERAL_PORT_OPTIONS = ("--port", "0", "--web-port", "0")


@contextmanager
def run_server_command(*arguments: object) -> Iterator[subprocess.Popen[str]]:
    command = [BEATENPATH, *map(str, arguments), *EPHEMERAL_PORT_OPTIONS]
    environment = get_clean_environment() | {"BEATENPATH_LOG_LEVEL": "error"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            # SIGKILL would prevent the demo from deleting its temporary store.
            process.terminate()


def wait_for_line(process: subprocess.Popen[str], prefix: str) -> str:
    """Wait for an output line that starts with `prefix`, and return the remainder."""
    for line in process.stdout:
        if line.startswith(prefix):
            return line.removeprefix(prefix).strip()
    raise SystemExit(f"{' '.join(process.args)} exited without printing {prefix!r}.")


@contextmanager
def run_server(store: Path) -> Iterator[tuple[str, int]]:
    """Serve `store` with all services in one process, and yield its address and pid."""
    with run_server_command("serve", "--store", store) as process:
        yield wait_for_line(process, "Serving the API on "), process.pid
