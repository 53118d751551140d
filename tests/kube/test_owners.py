"""The daemon and `audit` give a pod the same workload."""

import json

import pytest

from tests.support.inventory import read_manifests
from tests.support.pods import raw_pod
from throttlewatch.kube.model.pods import parse_pod


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}]}


def audited(tmp_path, pod, *others):
    (tmp_path / "all.json").write_text(json.dumps([pod | {"kind": "Pod"}, *others]))
    return [(each.kind, each.name) for each in read_manifests([str(tmp_path)], "shop").workloads]


@pytest.mark.parametrize(
    ("metadata", "workload"),
    [
        ({"ownerReferences": []}, ("Pod", "etcd-n1")),
        (owned_by("Node", "n1"), ("StaticPod", "etcd")),
        (owned_by("Job", "backup-29969280"), ("CronJob", "backup")),
        (
            owned_by("ReplicaSet", "web-1") | {"labels": {"pod-template-hash": "1"}},
            ("Deployment", "web"),
        ),
    ],
)
def test_from_the_pod_alone(tmp_path, metadata, workload):
    pod = raw_pod("etcd-n1", **metadata)

    assert audited(tmp_path, pod) == [parse_pod(pod).workload] == [workload]


def test_a_job_that_was_read_wins_over_a_guess_from_its_name(tmp_path):
    pod = raw_pod("p", namespace="shop", **owned_by("Job", "backup-29969280"))
    job = {"kind": "Job", "metadata": {"name": "backup-29969280"}}

    assert audited(tmp_path, pod, job) == [("Job", "backup-29969280")]


def copied_by_vcluster(**annotations):
    return owned_by("Service", "team") | {
        "labels": {"vcluster.loft.sh/managed-by": "team", "vcluster.loft.sh/namespace": "shop"},
        "annotations": {
            f"vcluster.loft.sh/{key.replace('_', '-')}": value for key, value in annotations.items()
        },
    }


@pytest.mark.parametrize(
    ("metadata", "workload"),
    [
        (copied_by_vcluster(object_name="web-6b7c8d9f5-abcde", owner_set_kind="ReplicaSet"), "web"),
        (copied_by_vcluster(name="db-0", owner_set_kind="StatefulSet", owner_set_name="db"), "db"),
        (copied_by_vcluster(name="dump-29969280-abcde", owner_set_kind="Job"), "dump"),
        (copied_by_vcluster(object_name="lone-1") | {"ownerReferences": []}, "lone-1"),
    ],
)
def test_a_vclusters_pods_keep_their_workloads_apart(tmp_path, metadata, workload):
    pod = raw_pod("cut-off-1a2b3c", **metadata)

    named = "VirtualCluster", f"{workload}-x-shop-x-team"
    assert audited(tmp_path, pod) == [parse_pod(pod).workload] == [named]


@pytest.mark.parametrize(
    ("metadata", "workload"),
    [
        ({"labels": {"deploymentconfig": "web"}}, ("DeploymentConfig", "web")),
        (
            {"annotations": {"openshift.io/deployment-config.name": "web"}},
            ("DeploymentConfig", "web"),
        ),
        ({"labels": {"deploymentconfig": "other"}}, ("ReplicationController", "web-7")),
    ],
)
def test_a_deployment_config_owns_its_numbered_controllers(tmp_path, metadata, workload):
    pod = raw_pod("web-7-abcde", **owned_by("ReplicationController", "web-7"), **metadata)

    assert audited(tmp_path, pod) == [parse_pod(pod).workload] == [workload]
