"""An alert's own command, on a real API server, two daemons and the cluster's own Prometheus."""

import contextlib
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from tests.plan.test_week import HPA
from tests.support.alertmanager import render_rules
from tests.support.cluster import Cluster
from tests.support.daemon import Daemon, run
from tests.support.network import ADDRESS, private_network
from tests.support.pods import container_path, raw_node, raw_pod, resources
from tests.support.programs import eventually, free_port, get, need
from tests.support.prometheus import Prometheus
from tests.support.trees import FakeTree
from tests.system.test_cluster_commands import place_daemon

BUSY, MILD, GONE, JOB = "web-5d8f-busy0", "web-5d8f-mild0", "web-5d8f-gone0", "once-5d8f-abcde"
# The namespace, the node, and the limit in its cgroup, which its made-up bursts follow.
PODS = {
    BUSY: ("shop", "node-1", 300),
    MILD: ("shop", "node-2", 200),
    GONE: ("shop", "node-1", 200),
    JOB: ("job", "node-1", 200),
}
SERVICE = "/api/v1/namespaces/monitoring/services"
HELM = {"meta.helm.sh/release-name": "store"}


def deploy(cluster, pod, started="2026-01-01T00:00:00Z"):
    namespace, workload = PODS[pod][0], pod.partition("-")[0]
    labels = {"app": workload, "pod-template-hash": "5d8f"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{workload}-5d8f", "uid": "1"}
    raw = raw_pod(
        pod,
        {"app": resources(("100m", "64Mi"), ("200m", "128Mi"))},
        namespace=namespace,
        spec={"nodeName": PODS[pod][1]},
        status={"startTime": started},
        labels=labels,
        ownerReferences=[owner | {"controller": True}],
    )
    uid = cluster.create_pod(raw)
    template = {"metadata": {"labels": labels}, "spec": {"containers": raw["spec"]["containers"]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    if pod in (BUSY, JOB):
        made = {"metadata": {"name": workload, "annotations": HELM}, "spec": spec}
        cluster.request("POST", f"/apis/apps/v1/namespaces/{namespace}/deployments", made)
    return uid


def publish(cluster, port):
    status = {"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}
    cluster.create_pod(raw_pod("prometheus", namespace="monitoring", status=status))
    metadata = {"name": "prometheus-k8s"}
    spec = {"ports": [{"name": "web", "port": 9090}]}
    cluster.request("POST", SERVICE, {"metadata": metadata, "spec": spec})
    target = {"kind": "Pod", "namespace": "monitoring", "name": "prometheus"}
    subset = {
        "addresses": [{"ip": ADDRESS, "targetRef": target}],
        "ports": [{"name": "web", "port": port}],
    }
    endpoints = {"metadata": metadata, "subsets": [subset]}
    cluster.request("POST", "/api/v1/namespaces/monitoring/endpoints", endpoints)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    new = tmp_path_factory.mktemp
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        cluster = stack.enter_context(Cluster(new("explain")))
        paths = {pod: container_path(pod, uid=deploy(cluster, pod)) for pod in PODS}
        web = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        hpa = HPA | {"spec": HPA["spec"] | {"scaleTargetRef": web}}
        cluster.request(
            "POST", "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers", hpa
        )
        ports, cluster.daemons = [], {}
        for node in ("node-1", "node-2"):
            cluster.request("POST", "/api/v1/nodes", raw_node(node, cpu="8"))
            cluster.request("PATCH", f"/api/v1/nodes/{node}", {"spec": {"taints": None}})
            home, port = new(node), free_port()
            tree, own = FakeTree(home / "cgroup"), [p for p in PODS if PODS[p][1] == node]
            for pod in own:
                tree.add(paths[pod], PODS[pod][2])
            options = "--kubeconfig", cluster.kubeconfig, f"--node-name={node}"
            more = "--sample.window=30s", f"--web.listen-address=:{port}"
            daemon = Daemon(home, "--path.cgroup", tree.root, *options, *more, port=port)
            cluster.daemons[node] = stack.enter_context(daemon)
            for pod in own:
                stack.enter_context(tree.bursting(paths[pod], every=5 if pod == BUSY else 7))
            place_daemon(cluster, node, port)
            ports.append(port)
        home = new("prometheus")
        (home / "rules.yaml").write_text(render_rules(alerting__for="1s"))
        timing = {"scrape_interval": "2s", "evaluation_interval": "2s"}
        config = {"global": timing | {"external_labels": {"cluster": "eu"}}}
        server = Prometheus(home, *ports, host=ADDRESS, rule_files=["rules.yaml"], **config)
        cluster.prometheus = stack.enter_context(server)
        publish(cluster, server.port)
        advice = "throttlewatch_container_cpu_recommended_limit_cores"
        eventually(lambda: len(server.query(advice)) == len(PODS), 240, every=1)
        yield cluster


def cli(cluster, *arguments, kubeconfig=None):
    return run(*arguments, env={"KUBECONFIG": str(kubeconfig or cluster.kubeconfig)})


def told(cluster, *arguments, **more):
    result = cli(cluster, *arguments, "-ojson", **more)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def alerts_command(cluster, pod):
    def firing():
        alerts = json.loads(get(f"{cluster.prometheus.url}/api/v1/alerts")[2])["data"]["alerts"]
        own = (each for each in alerts if each["labels"]["alertname"] == "PodCPUThrottled")
        return [each["annotations"]["command"] for each in own if each["labels"]["pod"] == pod]

    return shlex.split(eventually(firing, 60, every=1)[0])[1:]


def with_contexts(cluster, path, **clusters):
    """Each context gets a cluster of that name. All lead to the one server."""
    config = json.loads(cluster.kubeconfig.read_text())
    for context, name in clusters.items():
        config["clusters"].append(config["clusters"][0] | {"name": name})
        config["contexts"].append({"name": context, "context": {"cluster": name, "user": "test"}})
    path.write_text(json.dumps(config))
    return path


def test_a_mild_replica_prints_the_change_that_the_worst_needs(cluster):
    mild = told(cluster, "explain", f"shop/{MILD}")
    whole = told(cluster, "explain", "deployment.apps/web", "-n", "shop")

    assert whole["pod"]["pod"] == whole["replicas"][0]["pod"] == BUSY
    assert {each["pod"] for each in mild["replicas"]} >= {BUSY, MILD}
    own, busy = (each["pod"]["containers"][0]["advice"]["limit_cores"] for each in (mild, whole))
    assert own < 0.8 * busy
    assert mild["ways_out"][0]["limit_cores"] == pytest.approx(busy, rel=0.2)


def test_the_block_and_the_warning_precede_a_command_that_moves_the_hpa(cluster, tmp_path):
    lines = cli(cluster, "explain", "deploy", "web", "-n", "shop").stdout.splitlines()
    block, warning, patch = (
        next(number for number, line in enumerate(lines) if part in line)
        for part in ("  resources:", "Helm release store manages it", "patch deployment")
    )
    assert block < warning < patch

    script = (
        f'kubectl() {{ command kubectl "$@" --dry-run=server -oyaml; echo ---; }}; {lines[patch]}'
    )
    env = {
        "PATH": f"{Path(need('kubectl')).parent}{os.pathsep}/usr/bin",
        "KUBECONFIG": str(cluster.kubeconfig),
        "HOME": str(tmp_path),
    }
    output = subprocess.check_output([need("bash"), "-c", script], env=env, text=True)

    deployment, hpa, _ = yaml.safe_load_all(output)
    values = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert {"resources": values} == yaml.safe_load("\n".join(lines[block : block + 7]))
    target = hpa["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"]
    assert target == round(60 * 100 / int(values["requests"]["cpu"].removesuffix("m"))) != 60


def test_one_daemon_takes_a_workload_too(cluster):
    found = told(cluster, "explain", "deploy/web", "--url", cluster.daemons["node-2"].url)

    assert [each["pod"] for each in found["replicas"]] == [MILD]
    assert "replicas on other nodes" in found["not_checked"][0]


def test_another_cluster_is_refused_by_the_external_label(cluster, tmp_path):
    both = with_contexts(cluster, tmp_path / "both", america="arn:aws:eks:x:1:cluster/us")

    result = cli(cluster, "explain", f"shop/{BUSY}", "--cluster", "us", kubeconfig=both)

    assert (result.returncode, result.stdout) == (1, "")
    assert "external label cluster=eu; add --context america" in result.stderr


def test_the_daemons_name_decides_first(cluster, serve, tree):
    url = serve("--path.cgroup", tree.root, "--cluster-name=eu").url

    result = cli(cluster, "explain", f"shop/{BUSY}", "--cluster=us", "--url", url)

    assert "is not cluster us: its daemons say that it is eu" in result.stderr


def test_a_central_prometheus_tells_by_the_pods(cluster, tmp_path):
    port = cluster.daemons["node-2"].port
    with Prometheus(tmp_path, port, labels={"cluster": "asia"}) as central:
        eventually(lambda: central.query("throttlewatch_pod_info"), 60)
        words = "explain", f"shop/{MILD}", "--prometheus", central.url, "--since=1m"

        assert told(cluster, *words, "--cluster=asia")["cluster"]["confirmed_by"] == "prometheus"
        assert "has its pods under asia" in cli(cluster, *words, "--cluster=eu").stderr


def test_the_alerts_command_works_while_the_pod_runs_and_after_it(cluster):
    command = alerts_command(cluster, GONE)
    running = told(cluster, *command)

    cluster.request("DELETE", f"/api/v1/namespaces/shop/pods/{GONE}?gracePeriodSeconds=0")
    gone = told(cluster, *command)

    assert running["cluster"] == {"name": "eu", "confirmed_by": "external_labels"}
    assert (running["pod_from"], gone["pod_from"]) == ("daemon", "prometheus")
    assert (gone["pod"]["pod"], gone["pod"]["cause"]) == (GONE, running["pod"]["cause"])
    assert gone["notices"][0].startswith("This pod is gone.")
    # As in `plan`: the history has a replica with 300m, which the template's 200m would cut.
    assert "tighter than what its pods run with" in gone["ways_out"][0]["refused_because"]


def test_a_namespace_named_like_a_kind_and_a_deleted_workload(cluster):
    command = alerts_command(cluster, JOB)
    assert told(cluster, *command)["pod_from"] == "daemon"

    cluster.request("DELETE", f"/api/v1/namespaces/job/pods/{JOB}?gracePeriodSeconds=0")
    of_a_week, recent = told(cluster, *command), told(cluster, *command, "--since=30s")
    assert "too short for this --since" in of_a_week["ways_out"][0]["notes"][0]
    assert "patch deployment once" in recent["ways_out"][0]["workload_command"]

    cluster.request("DELETE", "/apis/apps/v1/namespaces/job/deployments/once")
    for words in (command, ["explain", "deployment/once", "-n", "job", "--cluster", "eu"]):
        found = told(cluster, *words, "--since=30s")
        rise = found["ways_out"][0]
        assert (found["pod"]["pod"], rise["workload_command"]) == (JOB, None)
        assert "has been deleted" in rise["notes"][0]


def test_a_workload_on_a_node_without_a_daemon_is_not_said_to_be_down(cluster, monkeypatch):
    monkeypatch.setitem(PODS, "once-5d8f-fghjk", ("job", "node-3", 200))
    deploy(cluster, "once-5d8f-fghjk", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))

    found = told(cluster, "explain", "deployment/once", "-n", "job")

    assert found["pod_from"] == "prometheus"
    assert found["notices"][0].startswith("No daemon measures a pod of Deployment job/once")


def test_without_prometheus_it_turns_to_present_pods_and_to_contexts(cluster, tmp_path):
    cluster.request("DELETE", f"{SERVICE}/prometheus-k8s")  # so this test is the last
    both = with_contexts(cluster, tmp_path / "both", europe="eu")
    words = "explain", "shop/web-7c9b-older", "--cluster=eu"

    unsure = told(cluster, *words)
    refused = cli(cluster, *words, kubeconfig=both)
    sure = told(cluster, *words, "--context=europe", kubeconfig=both)

    assert unsure["notices"][0].startswith("Nothing here tells whether this is cluster eu")
    assert "These are the present pods of Deployment web" in unsure["notices"][1]
    assert unsure["pod"]["pod"] == BUSY
    assert "add --context europe" in refused.stderr
    assert sure["cluster"]["confirmed_by"] == "kubeconfig"
