"""The chart against a real kube-apiserver."""

import itertools
import json

import pytest

from tests.chart.helm import CHART, VARIANTS, every_variant, helm, render
from tests.support.pods import container_path, raw_pod
from tests.support.programs import eventually


def dry_run(cluster, *objects, check=True):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    options = "--dry-run=server", "--validate=strict", "-f", "-"
    return cluster.kubectl("create", *options, stdin=text, check=check)


@pytest.fixture
def install(operator_cluster, stack):
    """Installs a release, namespace and account of one name, and returns helm's notes."""

    def run(name, values=None, action="install"):
        where = {"kubeconfig": operator_cluster.kubeconfig}
        operator_cluster.namespace(name)
        values = {"fullnameOverride": name, **(values or {})}
        result = helm(action, name, CHART, "-n", name, values=values, **where)
        assert result.returncode == 0, result.stderr
        if action == "install":
            stack.callback(helm, "uninstall", name, "-n", name, **where)
        return result.stdout

    return run


def grants(cluster, namespace, account):
    """Everything that the account may do in another namespace than its own."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": "default"},
    }
    user = f"--as=system:serviceaccount:{namespace}:{account}"
    options = "--validate=false", "-o", "json", "-f", "-"
    reply = json.loads(cluster.kubectl(user, "create", *options, stdin=json.dumps(review)))
    return {
        (verb, group, resource)
        for rule in reply["status"]["resourceRules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }


@every_variant
def test_a_variant_passes_the_linter(variant):
    result = helm("lint", "--strict", CHART, "--values", VARIANTS[variant])

    assert result.returncode == 0, result.stdout + result.stderr


@every_variant
def test_the_server_accepts_a_variant_and_its_pod(operator_cluster, variant):
    objects = render(None, "--kube-version=1.34.3", variant=variant)
    pod = {"apiVersion": "v1", "kind": "Pod", **objects.pod}
    pod["metadata"] = pod["metadata"] | {"name": "one", "namespace": "watch"}

    result = dry_run(operator_cluster, *objects, pod, check=False)

    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("(server dry run)") == len(objects) + 1


def test_the_dry_run_refuses_a_misspelt_field(operator_cluster):
    objects = render()
    objects.endpoint["honourLabels"] = True

    assert "honourLabels" in dry_run(operator_cluster, *objects, check=False).stderr


def test_an_install_finds_the_operator_and_names_the_setting_for_the_stack(cluster, install):
    notes = install("chart-found")

    found = cluster.kubectl("-n", "chart-found", "get", "podmonitors,prometheusrules", "-o", "name")
    assert len(found.split()) == 2
    assert "commonLabels.release" in notes
    values = {"commonLabels": {"release": "stack"}}
    assert "commonLabels.release" not in install("chart-found", values, "upgrade")


def test_the_account_has_only_what_is_turned_on(cluster, install):
    name = "chart-least"
    pods = {("list", "", "pods"), ("watch", "", "pods"), ("get", "", "nodes")}
    anyone = grants(cluster, name, "stranger")

    install(name)
    events = {("create", "events.k8s.io", "events")}
    eventually(lambda: grants(cluster, name, name) - anyone == pods | events, 10)
    install(name, {"events": {"enabled": False}}, "upgrade")
    eventually(lambda: grants(cluster, name, name) - anyone == pods, 10)
    install(name, {"api": {"enabled": False}}, "upgrade")
    eventually(lambda: grants(cluster, name, name) == anyone, 10)


def test_the_account_suffices_for_names_and_events(cluster, install, tree, serve):
    name = "chart-enough"
    install(name)
    token = cluster.kubectl("-n", name, "create", "token", name).strip()
    kubeconfig = cluster.kubeconfig_for(name, {"token": token})

    def start(pod):
        uid = cluster.create_pod(raw_pod(pod, namespace=name, spec={"nodeName": name}))
        tree.add(container_path(pod, uid=uid), 100)
        return container_path(pod, uid=uid)

    def throttled_until_an_event():
        periods = next(counts)
        tree.count(path, periods, periods)
        events = cluster.request("GET", f"/api/v1/namespaces/{name}/events")["items"]
        return "CPUThrottled" in [event["reason"] for event in events]

    path, counts = start("listed"), itertools.count(10, 10)
    daemon = serve(
        *("--path.cgroup", tree.root, "--kubeconfig", kubeconfig, "--node-name", name),
        *("--sample.window=2s", "--alert.for=0s"),
    )
    eventually(lambda: f"{name}/listed" in daemon.scrape().pods())
    start("watched")
    eventually(lambda: f"{name}/watched" in daemon.scrape().pods())
    eventually(throttled_until_an_event)

    assert not any(sample.value for sample in daemon.scrape().find("exporter_api_errors_total"))
    refused = cluster.kubectl(f"--token={token}", "-n", name, "get", "secrets", check=False)
    assert "Forbidden" in refused.stderr


def test_host_paths_are_all_that_the_restricted_standard_refuses(cluster):
    cluster.namespace("chart-restricted")
    level = "pod-security.kubernetes.io/enforce"
    cluster.kubectl("label", "namespace", "chart-restricted", f"{level}=restricted")
    metadata = {"name": "one", "namespace": "chart-restricted"}
    spec = render(variant="push").pod["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    assert "hostPath" in dry_run(cluster, pod, check=False).stderr
    for volume in spec["volumes"]:
        if volume.pop("hostPath", None):
            volume["emptyDir"] = {}
    dry_run(cluster, pod)
