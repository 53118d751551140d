"""Nodes that an autoscaler adds, and tolerations that admission does."""

import asyncio

import pytest

from tests.support import manifests as make
from throttlewatch.audit.run import run_checks
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.objects import KINDS
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.specs import Specs, with_spec
from throttlewatch.remedy.workload import Workload
from throttlewatch.rollout.inventory import inventory_of
from throttlewatch.rollout.live import read_cluster

WEB = WorkloadKey("", "shop", "Deployment", "web")
KARPENTER = {"karpenter.sh/nodepool": "default"}
SCALER = make.deployment(
    "scaler", 0, make.container(image="example.com/cluster-autoscaler:v1.34.0")
)


def models(*objects):
    found = [KINDS[each["kind"]].model.model_validate(each) for each in objects]
    for each in found:
        each.metadata.namespace = "" if each.kind == "Node" else "shop"
    return found


def obstacles(millicores, *objects):
    """For four replicas on two nodes of 2 cores, each with a DaemonSet's pod of 300m."""
    agents = [make.running(f"agent-{n}", n, "agent", cpu="300m") for n in "ab"]
    for each in agents:
        each["metadata"]["ownerReferences"] = [
            {"kind": "DaemonSet", "name": "agent", "controller": True}
        ]
    subject = Specs(written=models(make.deployment(replicas=4), *agents, *objects)).subject(WEB)
    values = subject.workload.spec.pod_resources
    workload = with_spec(Workload(WEB, values, values), subject)
    return Room().obstacles(subject, workload.changed_to(values.with_cpu("app", millicores, None)))


@pytest.mark.parametrize(
    ("labels", "more", "adder"),
    [(KARPENTER, [], "Karpenter"), ({}, [SCALER], "Cluster Autoscaler")],
)
def test_only_a_pod_that_no_new_node_could_hold_is_blocked(labels, more, adder):
    pool = [*(make.node(name, labels=labels) for name in "ab"), *more]

    [waits], [too_large] = obstacles(1000, *pool), obstacles(1800, *pool)

    assert not waits.blocks
    assert waits.message.endswith(f"It waits for {adder} to add up to 2 nodes.")
    assert too_large.blocks


def test_without_an_autoscaler_a_full_cluster_blocks():
    assert [each.blocks for each in obstacles(1000, make.node("a"), make.node("b"))] == [True]


@pytest.mark.parametrize(
    ("status", "can_grow"),
    [
        ("nodeGroups:\n- health: {cloudProviderTarget: 2, minSize: 1, maxSize: 5}", True),
        ("Health: Healthy (ready=5 cloudProviderTarget=5 (minSize=1, maxSize=5))", False),
    ],
)
def test_the_status_of_cluster_autoscaler_is_read(status, can_grow, cluster, stack):
    async def read():
        async with Cluster(Kubeconfig(str(cluster.kubeconfig))) as own:
            return await read_cluster(own, "kube-system")

    name = "-nkube-system", "configmap", "cluster-autoscaler-status"
    cluster.kubectl("create", *name, f"--from-literal=status={status}")
    stack.callback(cluster.kubectl, "delete", *name)

    assert asyncio.run(read()).has_cluster_autoscaler is can_grow


@pytest.mark.parametrize(
    ("resource", "is_error"), [("nvidia.com/gpu", False), ("amd.com/gpu", True)]
)
def test_a_pod_that_asks_for_a_gpu_tolerates_that_taint(resource, is_error):
    node = make.node(
        "gpu", taints=[{"key": "nvidia.com/gpu", "value": "x", "effect": "NoSchedule"}]
    )
    node["status"]["allocatable"][resource] = "4"
    app = make.container(resources={"requests": {"cpu": "100m"}, "limits": {resource: "1"}})

    findings = run_checks(inventory_of(models(make.deployment(app=app), node))).findings

    assert any(each.severity == "error" for each in findings) is is_error
