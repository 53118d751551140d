"""The node's figures against kubectl, and CPU shares against the kernel's scheduler."""

import os
import time
from pathlib import Path

import pytest

from tests.support.cgroups import SATURATED
from tests.support.describe import described_totals, our_totals
from tests.support.pods import init_container, link_log, raw_node, raw_pod, resources, uid_of
from tests.support.programs import eventually


def test_totals_equal_kubectl_describe_node(cluster, tree, serve):
    def create(name, app, in_force=None, status=None, **spec):
        pod = raw_pod(
            name,
            {"app": app},
            namespace="totals",
            spec={"nodeName": "totals", **spec},
            status=status,
        )
        if in_force:
            pod["status"]["containerStatuses"][0]["resources"] = in_force
        cluster.create_pod(pod)

    cluster.request("POST", "/api/v1/nodes", raw_node("totals", "8", "16Gi"))
    overhead = {"cpu": "25m", "memory": "10Mi"}
    runtime = {"metadata": {"name": "vm"}, "handler": "vm", "overhead": {"podFixed": overhead}}
    cluster.request("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime)
    small, large = resources(("100m", "64Mi"), ("200m", "128Mi")), resources(None, ("700m", "1G"))
    infeasible = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    create("plain", small)
    create("best-effort", {})
    create("done", large, status={"phase": "Succeeded"})
    create("waiting", small, status={"phase": "Pending"})
    create("vm", resources("50m"), runtimeClassName="vm")
    create("pod-level", {}, resources=resources(("150m", "32Mi"), ("1", "256Mi")))
    starters = [init_container("proxy", small, sidecar=True), init_container("setup", large)]
    create("init", small, initContainers=starters)
    create("growing", large, in_force=small)
    create("shrinking", small, in_force=resources(("310m", "99Mi"), ("430m", "199Mi")))
    create("refused", large, in_force=small, status={"conditions": [infeasible]})

    options = "--kubeconfig", cluster.kubeconfig, "--node-name", "totals"
    daemon = serve("--path.cgroup", tree.root, *options)
    eventually(lambda: daemon.scrape().get("node_cpu_unrequested_cores"))

    scrape, theirs = (
        daemon.scrape(),
        described_totals(cluster.kubectl("describe", "node", "totals")),
    )
    assert our_totals(scrape) == theirs
    assert scrape["node_cpu_unrequested_cores"] == pytest.approx(8 - theirs[0] - 0.15)
    assert scrape["node_memory_allocatable_bytes"] == 16 * 2**30
    assert scrape["node_qos_mismatches"] == 0


@pytest.mark.parametrize(
    ("groups", "shares", "predicted"),
    [
        (["", "", ""], [256, 256, 768], [0.2, 0.2, 0.6]),
        (["", "/burstable", "/burstable"], [1024, 256, 768], [0.5, 0.125, 0.375]),
    ],
    ids=["flat", "nested"],
)
def test_pods_on_one_cpu_get_their_predicted_share(real_node, serve, groups, shares, predicted):
    mounts, paths = real_node.sandbox.mounts, {}
    for name, group, amount in zip("abc", groups, shares, strict=True):
        path = paths[name] = f"/kubepods{group}/pod{uid_of(name)}"
        real_node.sandbox.create(path)
        link_log(real_node.links, name)
        if mounts.version == 2:  # where a cgroup starts with a weight of 100 for 1024 shares
            Path(mounts.cpu + path, "cpu.weight").write_text(str(amount * 100 // 1024))
        else:
            Path(mounts.cpu + path, "cpu.shares").write_text(str(amount))
    daemon = serve(*real_node.options)
    for path in paths.values():
        os.sched_setaffinity(real_node.load(path, SATURATED).pid, {min(os.sched_getaffinity(0))})

    time.sleep(1)
    before = daemon.scrape()
    time.sleep(5)
    after = daemon.scrape()

    keys = [("pod_cpu_usage_seconds_total", name) for name in paths]
    used = [after[key] - before[key] for key in keys]
    measured = [each / sum(used) for each in used]
    print("measured:", measured)
    assert [after["pod_cpu_contention_share_ratio", name] for name in paths] == predicted
    assert measured == pytest.approx(predicted, abs=0.03)
