"""Validates the manifests against a kube-apiserver that has no nodes and runs no pods."""

import itertools
import json

import pytest

from tests.api.fake_identity_provider import write_certificate
from tests.deployment.external_tools import find_tool, run_tool
from tests.deployment.manifests import VARIANTS, Manifests, render_manifests
from tests.fault_injection.processes import INHERITED_ENVIRONMENT, ManagedProcess, find_unused_port

pytestmark = pytest.mark.system

every_variant = pytest.mark.parametrize("variant", VARIANTS)
GATEWAY = "beatenpath-gateway"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    certificate, key = write_certificate(directory).values()
    (directory / "tokens.csv").write_text("for-this-test,operator,1,system:masters\n")
    run_tool("openssl", "genrsa", "-out", directory / "accounts.key", "2048")
    client_url, peer_url = (f"http://127.0.0.1:{find_unused_port()}" for _ in range(2))
    port = find_unused_port()
    etcd_options = f"""--data-dir=etcd --listen-client-urls={client_url}
        --advertise-client-urls={client_url}
        --listen-peer-urls={peer_url} --initial-advertise-peer-urls={peer_url}
        --initial-cluster=default={peer_url}"""
    api_options = f"""--etcd-servers={client_url} --bind-address=127.0.0.1
        --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --tls-cert-file={certificate} --tls-private-key-file={key} --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-account-issuer=https://127.0.0.1:{port}
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --disable-admission-plugins=ServiceAccount"""

    def run_kubectl(*arguments, text=None):
        access = f"--server=https://127.0.0.1:{port}", f"--certificate-authority={certificate}"
        options = "--token=for-this-test", "--namespace=beatenpath", "--warnings-as-errors"
        environment = INHERITED_ENVIRONMENT | {"HOME": str(directory)}
        return run_tool("kubectl", *access, *options, *arguments, input=text, env=environment)

    def is_ready():
        try:
            return run_kubectl("get", "--raw=/readyz")
        except RuntimeError:
            return False

    with (
        ManagedProcess([find_tool("etcd"), *etcd_options.split()], {}, directory / "etcd.log"),
        ManagedProcess(
            [find_tool("kube-apiserver"), *api_options.split()], {}, directory / "api.log"
        ) as server,
    ):
        server.wait_for(is_ready, "the API server")
        yield run_kubectl


def apply_manifests(kubectl, text, *options):
    return kubectl("apply", "--validate=strict", "--filename=-", *options, text=text)


@every_variant
def test_manifests_apply_without_warnings_and_pods_pass_admission(kubectl, variant):
    applied = apply_manifests(kubectl, render_manifests(variant)).splitlines()
    assert len(applied) == render_manifests(variant).count("\n---\n") + 1
    pods = [
        pod | {"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"] | {"name": name}}
        for name, pod in Manifests(variant).pods.items()
    ]
    apply_manifests(kubectl, "\n".join(map(json.dumps, pods)), "--dry-run=server")
    kubectl("create", "job", "first", "--from=cronjob/train", "--dry-run=server")


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_error"),
    [
        ("runAsNonRoot: true", "runAsNonRoot: false", "would violate PodSecurity"),
        ("readinessProbe:", "readinesProbe:", "unknown field"),
    ],
)
def test_api_server_rejects_invalid_manifest(kubectl, valid_text, invalid_text, expected_error):
    apply_manifests(kubectl, render_manifests("as shipped"))
    with pytest.raises(RuntimeError, match=expected_error):
        apply_manifests(
            kubectl,
            render_manifests("as shipped").replace(valid_text, invalid_text),
            "--dry-run=server",
        )


@every_variant
def test_services_have_probes_limits_autoscalers_and_read_only_mounts(variant):
    manifests = Manifests(variant)
    services = {name for name in manifests.pods if name.startswith("beatenpath-")}
    assert len(services) == (4 if variant == "no photos" else 5)
    for name in services:
        container, pod = manifests.get_main_container(name), manifests.pods[name]["spec"]
        assert all(
            "grpc" in container[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")
        )
        assert (
            manifests.get_resources("HorizontalPodAutoscaler")[name]["spec"]["scaleTargetRef"][
                "name"
            ]
            == name
        )
        budget = manifests.get_resources("PodDisruptionBudget")[name]["spec"]
        assert manifests.select_pods(budget["selector"]) == {name}
        is_headless = manifests.get_resources("Service")[name]["spec"].get("clusterIP") == "None"
        assert is_headless == (name != GATEWAY)
        assert all(
            mount["readOnly"] for mount in container["volumeMounts"] if mount["name"] != "tmp"
        )
        assert "data" not in [volume["name"] for volume in pod["volumes"]]
    for name, pod in manifests.pods.items():
        assert pod["spec"]["enableServiceLinks"] is False
        claims = [volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", [])]
        claimed = {claim["claimName"] for claim in claims if claim}
        assert claimed <= manifests.get_resources("PersistentVolumeClaim").keys()
        for container in manifests.get_containers(name):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert [set(resources) for resources in container["resources"].values()] == [
                {"cpu", "memory"}
            ] * 2


@every_variant
def test_network_policies_allow_only_required_connections(variant):
    manifests = Manifests(variant)
    application_pods = manifests.pods.keys() - {"redis"}
    internal = application_pods - {GATEWAY, "console", "train"}
    listeners = [
        (name, port["containerPort"])
        for name in manifests.pods
        for port in manifests.get_main_container(name).get("ports", [])
    ]
    allowed = {
        (source, target, port)
        for source, (target, port) in itertools.product(
            [None, *manifests.pods], [*listeners, (None, 443), (None, 80)]
        )
        if source != target and manifests.is_connection_allowed(source, target, port)
    }
    assert allowed == {
        (None, GATEWAY, 50051),
        (None, GATEWAY, 8080),
        *((GATEWAY, name, 50051) for name in internal),
        *((name, "redis", 6379) for name in application_pods),
        *((name, None, 443) for name in (application_pods if variant == "bucket" else [GATEWAY])),
    }
