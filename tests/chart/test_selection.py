"""The labels by which a Prometheus selects the monitor and the rules, on a real API server."""

import json
import os
import re
import subprocess

import pytest
import yaml

from tests.chart.helm import CHART, helm
from tests.support.operator import selected, stock_prometheus
from tests.support.programs import ROOT, eventually, need

NAME = "chart-selected"
IN = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["a", "b"]}]}
EXISTS = {"matchExpressions": [{"key": "x.io/on", "operator": "Exists"}]}
ELSEWHERE = {f"{kind}NamespaceSelector": None for kind in ("podMonitor", "rule")}


@pytest.fixture
def servers(operator_cluster, stack):
    def create(*objects):
        operator_cluster.namespace("monitoring")
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        operator_cluster.kubectl("create", "-f", "-", stdin=text)
        stack.callback(operator_cluster.kubectl, "delete", "-f", "-", stdin=text)

    return create


@pytest.fixture
def install(operator_cluster, stack):
    def run(values=None, kubeconfig=None):
        operator_cluster.namespace(NAME)
        stack.callback(helm, "uninstall", NAME, "-n", NAME, kubeconfig=operator_cluster.kubeconfig)
        words = "upgrade", "--install", NAME, CHART, "-n", NAME
        return helm(*words, values=values, kubeconfig=kubeconfig or operator_cluster.kubeconfig)

    return run


def takes(cluster, server, namespace=NAME):
    def read(path):
        return cluster.request("GET", path)

    found = {
        kind: selected(read, server, kind) for kind in ("podMonitor", "serviceMonitor", "rule")
    }
    return {
        k for k, own in found.items() if any(e["metadata"]["namespace"] == namespace for e in own)
    }


@pytest.mark.parametrize(
    ("chosen", "others", "values", "expected"),
    [
        ({}, [], {}, {"podMonitor", "rule"}),
        ({}, [], {"prometheus": {"monitor": {"enabled": True}}}, {"serviceMonitor", "rule"}),
        ({"podMonitorSelector": IN, "ruleSelector": EXISTS}, [], {}, {"podMonitor", "rule"}),
        ({}, [ELSEWHERE, {"alerting": None}], {}, {"podMonitor", "rule"}),
        ({}, [], {"commonLabels": {"team": "sre"}}, {"podMonitor", "rule"}),
        ({}, [], {"prometheusRule": {"additionalLabels": {"release": "mine"}}}, {"podMonitor"}),
        ({}, [], {"commonLabels": {"release": "mine"}, "prometheus": {"lookup": True}}, set()),
        ({}, [], {"prometheus": {"lookup": False}}, set()),
        (ELSEWHERE, [], {}, set()),
    ],
)
def test_the_chart_adds_what_is_selected(
    cluster, servers, install, chosen, others, values, expected
):
    server = stock_prometheus("123", **chosen)  # a name that YAML would read as a number
    servers(server, *(stock_prometheus(f"0{n}", **each) for n, each in enumerate(others)))

    done = install(values)

    assert done.returncode == 0, done.stderr
    assert takes(cluster, server) == expected
    if chosen is ELSEWHERE:
        assert "Prometheus will ignore the monitor" in done.stdout


def test_a_user_who_may_not_list_them_can_install(cluster, servers, install, stack):
    servers(stock_prometheus())
    cluster.namespace(NAME)
    rules = [
        {"apiGroups": ["", "apps", "events.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["*"], "resources": ["podmonitors", "prometheusrules"], "verbs": ["*"]},
    ]
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    cluster.request("POST", path, {"metadata": {"name": "deployer"}, "rules": rules})
    stack.callback(cluster.request, "DELETE", f"{path}/deployer")
    cluster.kubectl("-n", NAME, "create", "serviceaccount", "deployer")
    account = f"--serviceaccount={NAME}:deployer"
    cluster.kubectl("create", "clusterrolebinding", "deployer", "--clusterrole=deployer", account)
    stack.callback(cluster.kubectl, "delete", "clusterrolebinding", "deployer")
    token = cluster.kubectl("-n", NAME, "create", "token", "deployer").strip()
    config = cluster.kubeconfig_for("deployer", {"token": token})

    eventually(lambda: "add --set prometheus.lookup=false" in install(None, config).stderr)
    for values in (
        {"prometheus": {"lookup": False}},
        {"rbac": {"create": False}},
        {"commonLabels": {"release": "kps"}},
    ):
        done = install(values, config)
        assert done.returncode == 0, done.stderr


def shell(cluster, script, **more):
    path = os.pathsep.join([os.path.dirname(need("helm")), os.environ["PATH"]])
    env = {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.directory)}
    command = [need("bash"), "-eo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=ROOT, env=env | more, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_notes_commands_mend_what_they_name(cluster, servers, install):
    server = stock_prometheus()
    cluster.namespace(NAME)
    level = "pod-security.kubernetes.io/enforce"
    cluster.kubectl("label", "--overwrite", "namespace", NAME, f"{level}=baseline")
    notes = install().stdout
    servers(server)
    assert "No pod will start, since Pod Security enforces baseline" in notes
    commands = re.findall(r"^    ((?:kubectl|helm|make) .*)", notes, re.MULTILINE)

    shell(cluster, "\n".join(commands), STACK="kps", REGISTRY="own.test", BUILDER="true")

    [daemonset] = json.loads(cluster.kubectl("-n", NAME, "get", "daemonsets", "-ojson"))["items"]
    spec = daemonset["spec"]["template"]["spec"]
    assert spec["containers"][0]["image"].startswith("own.test/")
    pod = {"metadata": {"name": "trial"}, "spec": spec}
    cluster.request("POST", f"/api/v1/namespaces/{NAME}/pods?dryRun=All", pod)
    assert takes(cluster, server) == {"podMonitor", "rule"}


def from_git(language, containing):
    section = (ROOT / "docs/install.md").read_text().partition("### From Git")[2]
    blocks = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    return next(each for each in blocks if containing in each)


def by_argo_cd():
    spec = yaml.safe_load(from_git("yaml", "kind: Application"))["spec"]
    labels = spec["syncPolicy"]["managedNamespaceMetadata"]["labels"]
    metadata = {"name": spec["destination"]["namespace"], "labels": labels}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    return namespace, spec["source"]["path"], spec["source"]["helm"]["valuesObject"]


def by_flux():
    namespace, _, release = yaml.safe_load_all(from_git("yaml", "kind: HelmRelease"))
    return namespace, release["spec"]["chart"]["spec"]["chart"], release["spec"]["values"]


@pytest.mark.parametrize("way", ["helm template", by_argo_cd, by_flux])
def test_the_manifests_for_git_give_objects_that_a_stock_stack_takes(cluster, servers, way):
    server = stock_prometheus("kube-prometheus-stack")
    servers(server)
    cluster.namespace("throttlewatch")  # no controller here would ever finish deleting it
    cluster.kubectl("label", "namespace", "throttlewatch", "pod-security.kubernetes.io/enforce-")
    assert "release:kube-prometheus-stack" in shell(cluster, from_git("sh", "get prometheus"))
    if callable(way):
        namespace, chart, values = way()
        text = helm(
            "template", "throttlewatch", ROOT / chart, "-nthrottlewatch", values=values
        ).stdout
        cluster.kubectl("apply", "-f", "-", stdin=f"{json.dumps(namespace)}\n---\n{text}")
    else:
        shell(cluster, from_git("sh", way).partition("\n")[2])

    taken = takes(cluster, server, "throttlewatch")

    kinds = "daemonsets,podmonitors,prometheusrules,configmaps,clusterroles,clusterrolebindings"
    cluster.kubectl(
        "-nthrottlewatch", "delete", kinds, "-lapp.kubernetes.io/instance=throttlewatch"
    )
    assert taken == {"podMonitor", "rule"}
    assert "enforce=privileged" in cluster.kubectl(
        "get", "namespace", "throttlewatch", "--show-labels"
    )
