"""Runs the deployment procedure of docs/deployment.md with one local process per pod."""

import hashlib
import json
import re
import ssl
from contextlib import contextmanager

import httpx

from tests.api.fake_identity_provider import write_certificate
from tests.deployment.external_tools import ROOT, run_tool
from tests.deployment.local_runner import LocalRunner
from tests.deployment.manifests import Manifests, expand_variables
from tests.fault_injection.fake_dependencies import FaultyIdentityProvider, FaultyObjectStore
from tests.fault_injection.processes import INHERITED_ENVIRONMENT, is_serving

GATEWAY = "beatenpath-gateway"
KEY = "a-key-for-this-test"
SECRETS = {
    "redis": {"REDIS_PASSWORD": "abc123", "BEATENPATH_REDIS": "redis://:abc123@redis:6379/0"},
    "service-keys": {
        "BEATENPATH_SERVICE_KEYS": json.dumps(
            {"operator": {"sha256": hashlib.sha256(KEY.encode()).hexdigest()}}
        )
    },
}
RECOMMEND_METHOD = "beatenpath.v1.GuideService/RecommendRoutes"


def read_documented_request(city):
    page = (ROOT / "docs/deployment.md").read_text()
    return re.search(rf"""-d '(\{{"city": "{city}".*?)'""", page, re.DOTALL)[1]


class LocalCluster(LocalRunner):
    def __init__(self, directory, runtime, variant, secrets, overrides):
        self.manifests, self._secrets = Manifests(variant), SECRETS | secrets
        super().__init__(directory, runtime, self.manifests.get_endpoints(), overrides)
        self.certificate = write_certificate(self.ensure_volume("gateway-tls"))["tls_certificate"]
        self.services = [name for name in self.manifests.pods if name.startswith("beatenpath-")]

    def create_pod_processes(self, name, command=None):
        """Yield an unstarted process for each container of pod `name`, in order.

        `command` overrides the container's command, as `kubectl exec` does.
        """
        volumes = {
            volume["name"]: volume
            for volume in self.manifests.pods[name]["spec"].get("volumes", [])
        }
        for container in self.manifests.get_containers(name):
            environment = self.manifests.resolve_environment(container, self._secrets)
            arguments = command or container.get("command", []) + container["args"]
            mounts = {
                mount["mountPath"]: (
                    self._get_volume_directory(name, volumes[mount["name"]]),
                    mount.get("readOnly"),
                )
                for mount in container.get("volumeMounts", [])
            }
            yield self.create_container(
                name, expand_variables(arguments, environment), environment, mounts
            )

    def run_pod(self, name, *command):
        for container in self.create_pod_processes(name, list(command)):
            container.run()

    def run_probe(self, name, kind):
        probe = self.manifests.get_main_container(name)[f"{kind}Probe"]["grpc"]
        return is_serving(self.ports[name, probe["port"]], probe.get("service", ""))

    def wait_for_probes(self, kind, expected=True):
        for name in self.services:
            self.processes[name].wait_for(
                lambda pod_name=name: self.run_probe(pod_name, kind) == expected, kind
            )

    def get_public_port(self, port):
        return self.ports[self.manifests.get_endpoints()[GATEWAY, port]]

    def post_json(self, method, body, headers):
        ssl_context = ssl.create_default_context(cafile=self.certificate)
        url = f"https://127.0.0.1:{self.get_public_port(8443)}/{method}"
        return httpx.post(
            url, json=body, headers=headers, verify=ssl_context, trust_env=False, timeout=30
        )

    def _get_volume_directory(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        return self.ensure_volume(
            claim or volume.get("secret", {}).get("secretName") or f"{pod}-tmp"
        )


@contextmanager
def run_cluster(directory, runtime, variant):
    """Deploy `variant` with an empty store, train a city, and yield the ready cluster."""
    with FaultyIdentityProvider() as provider, FaultyObjectStore() as bucket:
        secrets = dict.fromkeys(("store-reader", "store-writer"), bucket.credentials)
        overrides = {"BEATENPATH_JWKS_URL": provider.url}
        if variant == "bucket":
            overrides["BEATENPATH_STORE"] = bucket.URL
        with LocalCluster(directory, runtime, variant, secrets, overrides) as cluster:
            settings = cluster.manifests.resolve_environment(
                cluster.manifests.get_main_container(GATEWAY), SECRETS
            )
            cluster.token = provider.issue_token(
                iss=settings["BEATENPATH_TOKEN_ISSUER"], aud=settings["BEATENPATH_TOKEN_AUDIENCE"]
            )
            for name in ["redis", *cluster.services]:
                next(cluster.create_pod_processes(name)).start()
            cluster.wait_for_probes("startup")
            assert not any(cluster.run_probe(name, "readiness") for name in cluster.services)

            cluster.ensure_volume("data/my-city").chmod(0o777)
            photos = "--photos", "5000", "--output", "/data/my-city/photos.csv"
            cluster.run_pod("console", "simulate", *photos)
            cluster.run_pod("train")
            cluster.wait_for_probes("readiness")
            yield cluster


def request_first_route(cluster):
    access = "-cacert", cluster.certificate, "-H", f"x-api-key: {KEY}"
    protos = "-import-path", ROOT / "protos", "-proto", "beatenpath/v1/guide_service.proto"
    call = (
        "-d",
        read_documented_request("my-city"),
        f"127.0.0.1:{cluster.get_public_port(443)}",
        RECOMMEND_METHOD,
    )
    return json.loads(run_tool("grpcurl", *access, *protos, *call, env=INHERITED_ENVIRONMENT))[
        "routes"
    ][0]
