"""The fake download servers as a fixture, and a reader for downloaded files."""

import json

import pytest

from beatenpath.download import http_client
from testkit.fake_download_servers import FakeClock, run_fake_servers


@pytest.fixture
def services(monkeypatch):
    """Running fake servers. The client uses a fake clock, so that no test sleeps."""
    clock = FakeClock()
    monkeypatch.setattr(http_client, "time", clock)
    monkeypatch.setenv("no_proxy", "*")
    with run_fake_servers(clock) as fake_services:
        yield fake_services


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
