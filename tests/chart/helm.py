"""The real helm, and its output as objects."""

import json
import subprocess

import pytest
import yaml

from tests.support.programs import ROOT, need

CHART = ROOT / "deploy/helm/throttlewatch"
VARIANTS = {p.name.removesuffix("-values.yaml"): p for p in sorted(CHART.glob("ci/*-values.yaml"))}
OPERATOR_KINDS = ("PodMonitor", "ServiceMonitor", "PrometheusRule")
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def helm(*arguments, values=None, kubeconfig="/dev/null"):
    """The kubeconfig is always named, so that no test reaches a developer's own cluster."""
    command = [need("helm"), f"--kubeconfig={kubeconfig}", *map(str, arguments)]
    if values is not None:
        command.append("--values=-")
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def template(values=None, *options, variant="default", operator=True):
    apis = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in OPERATOR_KINDS]
    options = "--namespace=watch", f"--values={VARIANTS[variant]}", *options
    return helm("template", "tw", CHART, *options, *(apis if operator else []), values=values)


def render(*arguments, **more):
    result = template(*arguments, **more)
    assert result.returncode == 0, result.stderr
    return Objects(filter(None, yaml.load_all(result.stdout, yaml.CSafeLoader)))


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


class Objects(list):
    def kinds(self):
        return {item["kind"] for item in self}

    def one(self, kind):
        (found,) = (item for item in self if item["kind"] == kind)
        return found

    @property
    def pod(self):
        return self.one("DaemonSet")["spec"]["template"]

    @property
    def container(self):
        (container,) = self.pod["spec"]["containers"]
        return container

    @property
    def endpoint(self):
        if "PodMonitor" in self.kinds():
            return self.one("PodMonitor")["spec"]["podMetricsEndpoints"][0]
        return self.one("ServiceMonitor")["spec"]["endpoints"][0]
