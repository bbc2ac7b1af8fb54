"""Renders the manifests with Kustomize, and evaluates selectors and network policies."""

import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

import yaml

from tests.deployment.external_tools import ROOT, run_tool

# (old, new) edits to k8s/kustomization.yaml that docs/deployment.md describes.
VARIANTS = {
    "as shipped": ("", ""),
    "bucket": ("# - components/bucket", "- components/bucket"),
    "no photos": ("- components/photos", ""),
}


@cache
def render_manifests(variant):
    with tempfile.TemporaryDirectory() as temporary_directory:
        kustomization = (
            shutil.copytree(ROOT / "k8s", Path(temporary_directory, "k8s")) / "kustomization.yaml"
        )
        old, new = VARIANTS[variant]
        assert old in kustomization.read_text()
        kustomization.write_text(kustomization.read_text().replace(old, new))
        return run_tool("kubectl", "kustomize", kustomization.parent)


class Manifests:
    def __init__(self, variant):
        self._objects = list(yaml.safe_load_all(render_manifests(variant)))
        jobs = {
            name: job["spec"]["jobTemplate"] for name, job in self.get_resources("CronJob").items()
        }
        self.pods = {
            name: owner["spec"]["template"]
            for name, owner in (self.get_resources("Deployment") | jobs).items()
        }

    def get_resources(self, kind):
        return {
            resource["metadata"]["name"]: resource
            for resource in self._objects
            if resource["kind"] == kind
        }

    def select_pods(self, selector):
        def matches_selector(labels):
            expressions = selector.get("matchExpressions", [])
            assert all(expression["operator"] == "In" for expression in expressions)
            return selector.get("matchLabels", {}).items() <= labels.items() and all(
                labels.get(expression["key"]) in expression["values"] for expression in expressions
            )

        return {
            name for name, pod in self.pods.items() if matches_selector(pod["metadata"]["labels"])
        }

    def get_endpoints(self):
        """Return a mapping from (Service name, port) to (pod name, container port)."""
        endpoints = {}
        for name, service in self.get_resources("Service").items():
            (pod,) = self.select_pods({"matchLabels": service["spec"]["selector"]})
            ports = {
                container_port["name"]: container_port["containerPort"]
                for container_port in self.get_main_container(pod)["ports"]
            }
            for port in service["spec"]["ports"]:
                endpoints[name, port["port"]] = pod, ports[port["targetPort"]]
        return endpoints

    def get_containers(self, pod):
        spec = self.pods[pod]["spec"]
        return spec.get("initContainers", []) + spec["containers"]

    def get_main_container(self, pod):
        return self.get_containers(pod)[-1]

    def resolve_environment(self, container, secrets):
        variables = {}
        for source in container.get("envFrom", []):
            if "configMapRef" in source:
                variables |= self.get_resources("ConfigMap")[source["configMapRef"]["name"]]["data"]
            else:
                variables |= secrets[source["secretRef"]["name"]]
        for entry in container.get("env", []):
            reference = entry["valueFrom"]["secretKeyRef"]
            variables[entry["name"]] = secrets[reference["name"]][reference["key"]]
        return variables

    def is_connection_allowed(self, source, target, port):
        """Return whether the network policies let `source` connect to `target` on `port`.

        None denotes a host outside the cluster.
        """
        return self._is_direction_allowed(
            source, "egress", target, port
        ) and self._is_direction_allowed(target, "ingress", source, port)

    def _is_direction_allowed(self, pod, direction, peer_pod, port):
        specs = [
            policy["spec"]
            for policy in self.get_resources("NetworkPolicy").values()
            if pod in self.select_pods(policy["spec"]["podSelector"])
            and direction.title() in policy["spec"]["policyTypes"]
        ]

        def matches_rule(rule):
            peers = rule.get("to" if direction == "egress" else "from")
            pods = (
                self.select_pods(peer["podSelector"])
                for peer in peers or []
                if "podSelector" in peer
            )
            is_peer_selected = not peers or peer_pod in set().union(*pods)
            return is_peer_selected and any(
                entry["port"] == port for entry in rule.get("ports", [{"port": port}])
            )

        return not specs or any(
            matches_rule(rule) for spec in specs for rule in spec.get(direction, [])
        )


def expand_variables(arguments, environment):
    return [
        re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], argument)
        for argument in arguments
    ]
