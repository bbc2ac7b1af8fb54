import json
from pathlib import Path

import httpx
import pytest

from tests.deployment.cluster import RECOMMEND_METHOD, read_documented_request
from tests.deployment.external_tools import ROOT, run_tool
from tests.deployment.local_runner import LocalRunner
from tests.fault_injection.processes import INHERITED_ENVIRONMENT, is_serving

pytestmark = pytest.mark.system


def test_image_kernel_cache_is_reused_on_different_cpu(image, tmp_path):
    """Disabling AVX simulates another CPU, which would change a host-specific cache key."""
    (tmp_path / "tmp").mkdir()
    environment = {"NUMBA_ENABLE_AVX": "0", "NUMBA_DEBUG_CACHE": "1"}
    mounts = {"/tmp": (tmp_path / "tmp", False)}
    demo = image.create_process(["demo", "--no-serve"], environment, mounts, tmp_path / "demo.log")
    demo.run()
    assert "data loaded" in demo.log.read_text()
    assert "data saved" not in demo.log.read_text()


def test_polars_runtime_needs_no_avx_in_generic_image(image):
    """Polars loads this runtime in preference to its default one."""
    pattern = "opt/beatenpath/lib/*/site-packages/_polars_runtime_compat/build_feature_flags.py"
    (feature_flags,) = image.root.glob(pattern)
    assert "+avx" not in feature_flags.read_text()


def test_image_excludes_build_and_test_dependencies(image):
    packages = {path.name for path in image.root.glob("opt/beatenpath/lib/*/site-packages/*")}
    assert {"beatenpath", "beatenpath_services"} <= packages
    assert not packages & {"pytest", "mypy", "uv", "onnxruntime"}
    assert not (image.root / "source").exists()


def test_compose_stack_serves_route_as_non_root_user(image, tmp_path):
    command = "--file", ROOT / "compose.yaml", "config", "--format=json"
    services = json.loads(run_tool("docker-compose", *command, env=INHERITED_ENVIRONMENT))[
        "services"
    ]
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    endpoints = {(name, port): (name, port) for name in services for port in (50051, 6379)}

    with LocalRunner(tmp_path, image, endpoints) as runner:

        def start_service(name):
            service = services[name]
            for dependency, dependency_options in service.get("depends_on", {}).items():
                if dependency not in runner.processes:
                    start_service(dependency)
                if dependency_options["condition"] == "service_completed_successfully":
                    assert runner.processes[dependency].wait() == 0
            mounts = {
                path: (runner.ensure_volume(f"{name}-tmp"), False)
                for path in service.get("tmpfs", [])
            }
            for mount in service.get("volumes", []):
                mounts[mount["target"]] = (
                    runner.ensure_volume(mount["source"]),
                    mount.get("read_only"),
                )
            runner.create_container(
                name, service["command"], service.get("environment", {}), mounts
            ).start()

        start_service("gateway")
        assert runner.processes.keys() == services.keys()
        grpc_port, web_port = (runner.ports["gateway", port["target"]] for port in published)
        runner.processes["gateway"].wait_for(lambda: is_serving(grpc_port), "readiness")
        url, request = (
            f"http://127.0.0.1:{web_port}/{RECOMMEND_METHOD}",
            read_documented_request("demo"),
        )
        response = httpx.post(url, json=json.loads(request), trust_env=False, timeout=30)
        assert response.json()["routes"][0]["stops"]
        assert Path(f"/proc/{runner.processes['routes'].pid}").stat().st_uid == 10001
