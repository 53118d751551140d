"""The chart against a real kube-apiserver."""

import itertools
import json

import pytest
import yaml

from tests.chart.helm import CHART, VARIANTS, every_variant, helm, render
from tests.support.pods import container_path, raw_node, raw_pod
from tests.support.programs import Program, eventually, need
from tests.support.released import released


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


def test_an_install_finds_the_operator_and_without_a_prometheus_names_the_stacks_setting(
    cluster, install
):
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
    eventually(lambda: grants(cluster, name, name) - anyone == pods | events)
    install(name, {"events": {"enabled": False}}, "upgrade")
    eventually(lambda: grants(cluster, name, name) - anyone == pods)
    install(name, {"api": {"enabled": False}}, "upgrade")
    eventually(lambda: grants(cluster, name, name) == anyone)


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


def test_an_upgrade_keeps_the_users_values_and_gets_todays_defaults(operator_cluster, tmp_path):
    name, cluster = "chart-reused", operator_cluster
    old = released(tmp_path, "deploy/helm/throttlewatch")
    cluster.namespace(name)

    def run(*arguments):
        result = helm(*arguments, "-n", name, kubeconfig=cluster.kubeconfig)
        assert result.returncode == 0, result.stderr
        kinds = "daemonsets,prometheusrules,podmonitors"
        items = json.loads(cluster.kubectl("-n", name, "get", kinds, "-o", "json"))["items"]
        return [item["spec"] for item in items]

    own = "--set=alerting.for=7m"
    before = run("install", name, old, own)
    reused = run("upgrade", name, CHART, "--reset-then-reuse-values")
    fresh = run("upgrade", name, CHART, "--reset-values", own)

    assert "--alert.for=7m" in json.dumps(reused)
    assert reused == fresh
    assert run("rollback", name, "1") == before
    assert run("uninstall", name) == []
    assert name not in cluster.kubectl("get", "clusterroles,clusterrolebindings", "-o", "name")


def test_reusing_the_values_of_a_release_that_lacks_some_names_the_way_to_upgrade(
    cluster, tmp_path
):
    name = "chart-lacking"
    cluster.namespace(name)
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    del values["openshift"], values["metrics"]
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: throttlewatch, version: 0.0.1}")

    def run(*arguments):
        return helm(*arguments, "-n", name, kubeconfig=cluster.kubeconfig)

    assert run("install", name, tmp_path).returncode == 0
    refused = run("upgrade", name, CHART, "--reuse-values")

    assert refused.returncode == 1
    assert "metrics is missing" in refused.stderr
    assert "--reset-then-reuse-values" in refused.stderr
    assert run("upgrade", name, CHART, "--reset-then-reuse-values").returncode == 0
    assert run("uninstall", name).returncode == 0


def test_the_real_controller_keeps_the_pods_off_virtual_nodes(cluster, install, stack, tmp_path):
    nodes = {
        "ec2": {"eks.amazonaws.com/compute-type": "ec2", "pool": "a"},
        "plain": {"pool": "b"},
        "other": {},
        "fargate": {"eks.amazonaws.com/compute-type": "fargate", "pool": "a"},
        "virtual": {"type": "virtual-kubelet", "pool": "b"},
    }
    for name, labels in nodes.items():
        node = raw_node(f"placed-{name}", labels=labels | {"kubernetes.io/os": "linux", "a": "b"})
        cluster.request("POST", "/api/v1/nodes", node)
        stack.callback(cluster.request, "DELETE", f"/api/v1/nodes/placed-{name}")
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": [p]}]} for p in "ab"]
    own = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [*terms, {}]}}
    cases = {
        "chart-real": ({}, {"ec2", "plain", "other"}),
        "chart-pools": ({"affinity": {"nodeAffinity": own}}, {"ec2", "plain"}),
        "chart-all": ({"excludeVirtualNodes": False}, set(nodes)),
    }
    for name, (values, _) in cases.items():
        install(name, values | {"nodeSelector": {"a": "b"}})
        stack.callback(cluster.request, "DELETE", f"/api/v1/namespaces/{name}/pods")
    options = f"--kubeconfig={cluster.kubeconfig}", "--leader-elect=false", "--secure-port=0"
    command = need("kube-controller-manager"), *options, "--controllers=daemonset"
    stack.enter_context(Program(command, tmp_path / "controller.log"))

    def chosen(name):
        [own] = cluster.request("GET", f"/apis/apps/v1/namespaces/{name}/daemonsets")["items"]
        pods = cluster.request("GET", f"/api/v1/namespaces/{name}/pods")["items"]
        complete = len(pods) == own["status"]["desiredNumberScheduled"]
        text = json.dumps([pod["spec"]["affinity"] for pod in pods])
        return complete and {node for node in nodes if f"placed-{node}" in text}

    for name, (_, expected) in cases.items():
        assert eventually(lambda name=name: chosen(name)) == expected


def test_only_the_daemons_account_may_use_its_scc(cluster, install):
    name = "chart-scc"
    assert "openshift.scc=true" in install(name)
    assert "openshift.scc=true" not in install(name, {"openshift": {"scc": True}}, "upgrade")

    def may_use(account, scc):
        user = f"--as=system:serviceaccount:{name}:{account}"
        target = f"securitycontextconstraints/{scc}"
        answer = cluster.kubectl("auth", "can-i", "use", target, "-n", name, user, check=False)
        return answer.stdout.strip() == "yes"

    eventually(lambda: may_use(name, name))
    assert not may_use("default", name)
    assert not may_use(name, "privileged")
