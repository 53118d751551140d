"""`top` and `explain` through a real API server's proxy. e2e/ has the port-forward."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import time

import pytest

from tests.support.cluster import Cluster
from tests.support.daemon import Daemon, run
from tests.support.network import ADDRESS, private_network
from tests.support.pods import container_path, raw_node, raw_pod, resources
from tests.support.programs import ROOT, eventually, free_port, need
from tests.support.trees import FakeTree

POD = "web-5d8f-abcde"
LIMITED = {"app": resources("100m", "200m")}
LABELS = {"app": "web", "pod-template-hash": "5d8f"}


def place_daemon(cluster, node, port):
    pod = raw_pod(
        f"daemon-{node}",
        namespace="throttlewatch",
        spec={"nodeName": node},
        status={"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]},
        labels={"app.kubernetes.io/name": "throttlewatch"},
    )
    pod["spec"]["containers"][0]["ports"] = [{"name": "metrics", "containerPort": port}]
    cluster.create_pod(pod)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("commands")
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        cluster = stack.enter_context(Cluster(directory))
        cluster.without_daemons = cli(cluster.kubeconfig, "top", "-A")
        for name in ("node-1", "dead", "bare"):
            cluster.request("POST", "/api/v1/nodes", raw_node(name))
            cluster.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "uid": "1"}
        pod = raw_pod(POD, LIMITED, labels=LABELS, ownerReferences=[owner | {"controller": True}])
        cluster.uid = cluster.create_pod(pod)
        cluster.create_pod(raw_pod("lost", namespace="far", spec={"nodeName": "dead"}))
        template = {"metadata": {"labels": LABELS}, "spec": pod["spec"]}
        spec = {"replicas": 3, "selector": {"matchLabels": LABELS}, "template": template}
        path = "/apis/apps/v1/namespaces/shop/deployments"
        cluster.request("POST", path, {"metadata": {"name": "web"}, "spec": spec})
        tree, path = FakeTree(directory / "cgroup"), container_path(POD, uid=cluster.uid)
        tree.add(path, 200)
        port = free_port()
        options = "--kubeconfig", cluster.kubeconfig, "--node-name=node-1", "--sample.window=30s"
        daemon = Daemon(
            directory,
            "--path.cgroup",
            tree.root,
            *options,
            f"--web.listen-address=:{port}",
            port=port,
        )
        stack.enter_context(daemon)
        stack.enter_context(tree.bursting(path))
        place_daemon(cluster, "node-1", port)
        place_daemon(cluster, "dead", free_port())
        eventually(lambda: daemon.scrape().find("container_cpu_throttle_delay_seconds"))
        yield cluster


def cli(kubeconfig, *arguments):
    return run(*arguments, env={"KUBECONFIG": str(kubeconfig)})


def explain(cluster):
    result = cli(cluster.kubeconfig, "explain", f"shop/{POD}", "-o", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_top_names_the_nodes_that_do_not_answer_and_shows_the_rest(cluster):
    result = cli(cluster.kubeconfig, "top", "-A")

    assert (result.returncode, result.stdout.splitlines()[1].split()[0]) == (0, f"shop/{POD}")
    assert "Node bare does not answer: no daemon runs on it" in result.stderr
    assert "Node dead does not answer: by proxy" in result.stderr
    assert "throttlewatch doctor" in cluster.without_daemons.stderr


def test_only_the_nodes_of_wanted_pods_are_asked(cluster):
    result = cli(cluster.kubeconfig, "top", "-A", "-l", "app=web")

    assert (result.returncode, POD in result.stdout) == (0, True)
    assert "does not answer" not in result.stderr


def test_top_asks_only_the_node_that_is_named(cluster):
    one, bare, typo = (cli(cluster.kubeconfig, "top", "--node", n) for n in ("node-1", "bare", "x"))

    assert (one.returncode, f"shop/{POD}" in one.stdout) == (0, True)
    assert "does not answer" not in one.stderr
    assert (bare.returncode, "no daemon runs on it" in bare.stderr) == (1, True)
    assert (typo.returncode, "found no node x" in typo.stderr) == (1, True)


def test_contexts_work_as_in_kubectl(cluster, tmp_path):
    context = {"name": "shop", "context": {"cluster": "test", "user": "test", "namespace": "shop"}}
    first = tmp_path / "first"
    first.write_text(json.dumps({"current-context": "shop", "contexts": [context]}))
    both = f"{first}{os.pathsep}{cluster.kubeconfig}"

    assert POD in cli(both, "top").stdout
    assert "No running pods in namespace default" in cli(both, "top", "--context", "test").stderr
    assert "only: shop, test" in cli(both, "top", "--context", "typo").stderr
    assert "--context=shop" in cli(both, "explain", POD, "--context", "shop").stdout


def test_a_mistyped_pod_and_a_dead_node(cluster):
    assert f"did you mean shop/{POD}?" in cli(cluster.kubeconfig, "explain", "web").stderr
    assert "node dead does not answer" in cli(cluster.kubeconfig, "explain", "far/lost").stderr


def test_the_charts_viewer_role_suffices(cluster):
    cluster.kubectl("-n", "shop", "create", "serviceaccount", "sre")
    token = cluster.kubectl("-n", "shop", "create", "token", "sre").strip()
    kubeconfig = cluster.kubeconfig_for("sre", {"token": token})
    assert "viewer.subjects" in cli(kubeconfig, "top", "-A").stderr

    subjects = json.dumps([{"kind": "ServiceAccount", "name": "sre", "namespace": "shop"}])
    chart = [ROOT / "deploy/helm/throttlewatch", "-n", "throttlewatch", "--kube-version=1.34"]
    options = ["-s", "templates/viewer.yaml", f"--set-json=viewer.subjects={subjects}"]
    role = subprocess.check_output([need("helm"), "template", *chart, *options], text=True)
    cluster.kubectl("apply", "-f", "-", stdin=role)

    eventually(lambda: POD in cli(kubeconfig, "top", "-n", "shop").stdout)
    text = cli(kubeconfig, "explain", f"shop/{POD}").stdout
    assert "patch deployment web" in text
    assert "its Deployment: no permission" in text
    assert "the rollout and autoscalers: its workload could not be read" in text
    assert not re.search(r"[-(,] ?all[:,)]", text)
    assert POD in cli(kubeconfig, "explain", "deploy/web", "-n", "shop").stdout


def test_the_api_server_takes_each_command(cluster):
    def after(command):
        return json.loads(cluster.kubectl(*shlex.split(command)[1:], "--dry-run=server", "-o=json"))

    rise, removal = explain(cluster)["ways_out"]

    [removed] = after(removal["workload_command"])["spec"]["template"]["spec"]["containers"]
    [raised] = after(rise["workload_command"])["spec"]["template"]["spec"]["containers"]
    [resized] = after(rise["resize_command"])["spec"]["containers"]
    assert "limits" not in removed["resources"]
    assert raised["resources"]["limits"] == {"cpu": f"{rise['limit_cores'] * 1000:.0f}m"}
    assert resized["resources"] == raised["resources"]
    assert removal["warnings"] == rise["warnings"] == []


def test_only_probe_failures_during_the_throttling_are_told(cluster):
    for name, age in (("now", 1), ("yesterday", 86400)):
        event = {
            "metadata": {"name": name},
            "involvedObject": {"kind": "Pod", "namespace": "shop", "name": POD, "uid": cluster.uid},
            "reason": "Unhealthy",
            "message": f"Liveness probe failed: {name}",
            "count": 4,
            "lastTimestamp": time.strftime("%FT%TZ", time.gmtime(time.time() - age)),
        }
        cluster.request("POST", "/api/v1/namespaces/shop/events", event)

    [told] = explain(cluster)["coincidences"]

    assert told.startswith("Liveness probe failed: now (4 times, last ")


def test_a_limit_range_of_the_namespace_is_heeded(cluster, stack):
    rule = {"type": "Container", "max": {"cpu": "210m"}}
    path = "/api/v1/namespaces/shop/limitranges"
    cluster.request("POST", path, {"metadata": {"name": "small"}, "spec": {"limits": [rule]}})
    stack.callback(cluster.request, "DELETE", f"{path}/small")

    rise, removal = explain(cluster)["ways_out"]

    assert "LimitRange small gives container app a CPU limit of 210m." in removal["warnings"][0]
    assert "above the maximum of 210m" in rise["warnings"][0]
    assert [(way["advised"], way["workload_command"]) for way in (removal, rise)] == [
        (False, None)
    ] * 2


def test_explain_and_audit_tell_when_the_advice_will_not_roll_out(cluster, stack):
    def resize_nodes(cpu):
        for name in ("node-1", "dead", "bare"):
            status = {"status": {"allocatable": {"cpu": cpu}}}
            cluster.request("PATCH", f"/api/v1/nodes/{name}/status", status)

    def messages(document):
        return [
            each["message"] for each in document["findings"] if each["id"] == "request-fits-no-node"
        ]

    def audit(*options):
        return json.loads(cli(cluster.kubeconfig, "audit", "-n", "shop", "-ojson", *options).stdout)

    assert explain(cluster)["findings"] == []
    resize_nodes("105m")
    stack.callback(resize_nodes, "2")
    patch = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}
    cluster.request("PATCH", "/apis/apps/v1/namespaces/shop/deployments/web", patch)

    assert messages(audit()) == []
    for document in (explain(cluster), audit("--advised")):
        assert messages(document)[0].startswith("The advised request of")
    assert "Before you roll it out" in cli(cluster.kubeconfig, "explain", f"shop/{POD}").stdout
