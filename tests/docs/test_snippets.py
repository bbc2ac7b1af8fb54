"""Runs every shell and Python block in the docs, as specified in docs/checking-docs.md."""

import os
import re
import shutil
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Settings
from testkit.fake_download_servers import FLICKR_API_KEY
from tests.docs import fixtures
from tests.docs.pages import (
    PAGES,
    ROOT,
    is_install_block,
    list_code_blocks,
    read_page,
    split_commands,
)
from tests.docs.shell import assert_only_local_addresses, make_clean_environment, run_script
from tests.download.fixtures import services as services

pytestmark = pytest.mark.system

COPIED_DIRECTORIES = ("benchmarks", "examples", "protos", "scripts", "testkit", "tests")
# The only programs on a block's PATH, so that it cannot invoke Docker or kubectl by mistake.
ALLOWED_PROGRAMS = "beatenpath buf cat curl cut dirname head jq mkdir node npm openssl sh"
WRAPPER_SCRIPTS = {
    "python": f'exec "{sys.executable}" "$@"',
    "pytest": f'cd "{ROOT}"; exec "{sys.executable}" -m pytest "$@"',
    # Resolves the requirements without modifying the test environment.
    "pip": f'cd "{ROOT}"; exec "${{UV:-uv}}" pip "$@" --dry-run --python "{sys.executable}"',
}
# This prefix is stripped, since the tests already run in the environment that run.py creates.
RUN_PY = re.compile(r"python3 scripts/run\.py (?:--(?:group|extra) \w+ |--[\w-]+ )*")


def list_runnable_blocks(page, language):
    code_blocks = [
        block for block in list_code_blocks(read_page(page)) if block.language == language
    ]
    return [block for block in code_blocks if not is_install_block(page, block)]


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")
    for name in COPIED_DIRECTORIES:
        ignored = shutil.ignore_patterns("node_modules", "gen", "__pycache__")
        shutil.copytree(ROOT / name, directory / name, ignore=ignored)
    shutil.copy(ROOT / "buf.yaml", directory)
    fixtures.write_files(directory)
    return directory


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    bin_directory = tmp_path_factory.mktemp("programs")
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for name in ALLOWED_PROGRAMS.split():
        path = shutil.which(name, path=search_path)
        assert path, f"{name} is not installed"
        (bin_directory / name).symlink_to(path)
    for name, script in WRAPPER_SCRIPTS.items():
        (bin_directory / name).write_text(f'#!/bin/sh\nPATH="{search_path}"\n{script}\n')
        (bin_directory / name).chmod(0o755)
    overrides = {"PATH": str(bin_directory), "IMAGES": "images", "FLICKR_API_KEY": FLICKR_API_KEY}
    return make_clean_environment() | overrides


@contextmanager
def run_server(directory):
    settings = Settings(store=str(directory / "models"), port=0, web_port=0, grace_s=0)
    with run_services(settings) as server:
        yield server


def rewrite_ports(text, server, *other_addresses):
    web_address = server.web_url.split("/")[2]
    text = text.replace("127.0.0.1:50051", server.address).replace("127.0.0.1:8080", web_address)
    assert_only_local_addresses(text, [server.address, web_address, *other_addresses])
    return text


def run_shell_blocks(code_blocks, directory, environment, fake_servers):
    with ExitStack() as stack:
        server, scheduler = stack.enter_context(run_server(directory)), "tcp://"
        if any("--scheduler" in block.text for block in code_blocks):
            from testkit.loopback_cluster import LoopbackCluster

            cluster = stack.enter_context(LoopbackCluster(directory / "cluster"))
            cluster.add_workers("worker")
            scheduler = cluster.address
        script = []
        for block in code_blocks:
            text = RUN_PY.sub("", block.text)
            if block.not_run:
                cli_commands = [
                    line for line in split_commands(text) if line.startswith("beatenpath ")
                ]
                text = "\n".join(
                    fixtures.rewrite_command(command, fake_servers.url, scheduler)
                    for command in cli_commands
                )
                for name in re.findall(r"-m (benchmarks\.\w+)", block.text):
                    text += f"\npython -c 'import {name}'"
            script += [f": line {block.line}", text]
        other_addresses = [url.partition("://")[2] for url in (fake_servers.url, scheduler)]
        backend_variables = {
            f"BEATENPATH_{name.upper()}_ADDRESS": address
            for name, address in server.addresses.items()
        }
        script = rewrite_ports("\n".join(script), server, *other_addresses)
        print(run_script(script, directory, environment | backend_variables))


def run_python_blocks(page, code_blocks, directory):
    with run_server(directory) as server, server.open_client() as stub:
        namespace = fixtures.make_snippet_globals(directory) | {"stub": stub}
        for block in code_blocks:
            # Pad the source so that tracebacks show the page's line numbers.
            source = "\n" * block.line + rewrite_ports(block.text, server)
            exec(compile(source, ROOT / page, "exec"), namespace)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if list_runnable_blocks(page, "sh") or list_runnable_blocks(page, "python")
    ],
)
def test_documented_code_blocks_run_successfully(
    page, template_directory, environment, services, tmp_path, monkeypatch
):
    directory = shutil.copytree(template_directory, tmp_path / "page")
    monkeypatch.chdir(directory)
    fixtures.populate_fake_servers(services)
    if code_blocks := list_runnable_blocks(page, "sh"):
        run_shell_blocks(code_blocks, directory, environment, services)
    if code_blocks := [
        block for block in list_runnable_blocks(page, "python") if not block.not_run
    ]:
        run_python_blocks(page, code_blocks, directory)


@pytest.mark.parametrize(
    "script", ["false\ntrue", "false && true\ntrue", "false | cat", "docker ps"]
)
def test_run_script_fails_when_any_command_fails(script, environment, tmp_path):
    with pytest.raises(AssertionError):
        run_script(script, tmp_path, environment)
