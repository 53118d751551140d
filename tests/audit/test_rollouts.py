"""Admission and rollouts in manifests. test_differential.py holds the model to Kubernetes."""

import random
from collections import Counter

import pytest

from tests.support import manifests as make
from tests.support.inventory import read_manifests
from tests.support.manifests import ZONE, container, deployment, quota, running
from throttlewatch.audit.run import run_checks
from throttlewatch.rollout.bounds import BatchedBounds, old_pods_left
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.quotas import QuotaUsage
from throttlewatch.rollout.workload import Bounds

HOST = "kubernetes.io/hostname"
STORAGE = "ephemeral-storage"
PORT = container(ports=[{"containerPort": 80, "hostPort": 80}])
VOLUMES = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
GPU = container(resources={"limits": {"a.io/gpu": 1}, "requests": {"cpu": "1m"}})


def nodes(count, labels=None, **more):
    return [
        make.node(f"n{n}", f"z{n}", labels={HOST: f"n{n}", **(labels or {})}, **more)
        for n in range(count)
    ]


def with_gpu(node):
    node["status"]["allocatable"]["a.io/gpu"] = 1
    return node


def affinity(kind="podAntiAffinity", key=HOST, app="web", **more):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def claim(mode="ReadWriteOnce", **spec):
    made = {"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    return made | {"spec": {"accessModes": [mode], **spec}}


def sized(request, limit=None, **more):
    resources = {"requests": {"cpu": request}, "limits": {"cpu": limit}}
    return deployment(app=container(resources=resources), **more)


def with_storage(request, limit=None):
    resources = {"requests": {STORAGE: request}, "limits": {STORAGE: limit}}
    return deployment(app=container(resources=resources))


def as_kind(kind, made, **spec):
    return made | {"apiVersion": None, "kind": kind, "spec": made["spec"] | spec}


def bounds(**values):
    return {"rollingUpdate": values}


def old(count, cpu="100m", **more):
    return [running(f"web-{n}", f"n{n}", cpu=cpu, **more) for n in range(count)]


def read(tmp_path, objects):
    (tmp_path / "all.json").write_text(make.as_list(*objects))
    return read_manifests([str(tmp_path / "all.json")], "shop")


def findings(tmp_path, objects, ignored=()):
    found = run_checks(read(tmp_path, objects), ignored).findings
    return [each for each in found if each.id in ("admission-refused", "surge-blocked")]


ONE_FIRST, RECREATE = '"maxUnavailable":1', '"type":"Recreate"'
# The objects, the severity, and a part of the finding.
STALLS = {
    "pods in a quota": ([deployment(replicas=1), quota(hard={"pods": 1})], "error", '"pods":"2"'),
    "a quota that others fill": (
        [
            deployment(replicas=1),
            deployment("b", strategy={"type": "Recreate"}),
            quota(hard={"cpu": "350m"}),
        ],
        "error",
        '"cpu":"400m"',
    ),
    "a quota with room for the result alone": (
        [sized("320m"), *old(2), quota(hard={"cpu": "700m"})],
        "error",
        "together need 740m",
    ),
    "a rollout that is under way": (
        [
            sized("320m"),
            *old(1),
            running("new", "n1", revision="2", cpu="320m"),
            quota(hard={"cpu": "700m"}),
        ],
        "error",
        "together need 740m",
    ),
    "a quota that a DaemonSet's pods fill": (
        [
            deployment(replicas=1),
            as_kind("DaemonSet", deployment("agent")),
            quota(hard={"pods": 4}),
            *nodes(3),
        ],
        "error",
        "allows 4 pods, and old and new pods together need 5",
    ),
    "two quotas": (
        [deployment(replicas=1), quota("a", hard={"pods": 1}), quota("b", hard={"cpu": "100m"})],
        "error",
        "pods to 2 in ResourceQuota a, cpu to 200m in ResourceQuota b",
    ),
    "a quota for a billion pods": (
        [deployment(replicas=10**9, strategy=bounds(maxUnavailable=0)), quota(hard={"pods": "1G"})],
        "error",
        ONE_FIRST + "}",
    ),
    "many old pods must go first": (
        [
            sized("200m", replicas=30, strategy=bounds(maxUnavailable=0)),
            *old(30, "6"),
            quota(hard={"cpu": "78200m"}),
        ],
        "error",
        '"maxUnavailable":17}',
    ),
    "a host port on a named node": (
        [deployment(replicas=1, app=PORT, nodeName="n0"), *nodes(2)],
        "error",
        RECREATE,
    ),
    "a host port on a selected node": (
        [deployment(replicas=1, app=PORT, nodeSelector={HOST: "n0"})],
        "error",
        RECREATE,
    ),
    "a DaemonSet's anti-affinity": (
        [as_kind("DaemonSet", deployment(affinity=affinity()), updateStrategy=bounds(maxSurge=1))],
        "error",
        '"maxSurge":0',
    ),
    "blue and green on unknown nodes": (
        [as_kind("Rollout", deployment(replicas=3, app=PORT), strategy={"blueGreen": {}})],
        "warning",
        "unless there are 6 nodes",
    ),
    "replicas that share a ReadWriteOnce claim": (
        [deployment(volumes=VOLUMES), claim(), *nodes(2)],
        "warning",
        "a claim of its own",
    ),
    "a StatefulSet that shares a ReadWriteOnce claim": (
        [as_kind("StatefulSet", deployment(volumes=VOLUMES)), claim(), *nodes(2)],
        "warning",
        "a claim of its own",
    ),
    "replicas that share a ReadWriteOncePod claim": (
        [deployment(volumes=VOLUMES, strategy={"type": "Recreate"}), claim("ReadWriteOncePod")],
        "error",
        "Only one of its pods can start",
    ),
    "more replicas than nodes": (
        [deployment(replicas=3, affinity=affinity()), *nodes(2)],
        "error",
        "only 2 can be placed.Add enough nodes for 4 pods",
    ),
    "a Rollout, which cannot recreate": (
        [as_kind("Rollout", deployment(replicas=1, volumes=VOLUMES)), claim()],
        "warning",
        '"canary":{"maxSurge":0,"maxUnavailable":"100%"}',
    ),
    "blue and green at once": (
        [
            as_kind("Rollout", deployment(replicas=4), strategy={"blueGreen": {}}),
            quota(hard={"pods": 5}),
        ],
        "error",
        '"pods":"8"',
    ),
    "a quota that an operator owns": (
        [
            deployment(replicas=1),
            quota(hard={"pods": 1})
            | {"metadata": {"name": "cap", "ownerReferences": [{"kind": "Tenant", "name": "a"}]}},
        ],
        "error",
        "in Tenant a, which owns it",
    ),
    "anti-affinity": ([deployment(replicas=3, affinity=affinity()), *nodes(3)], "error", ONE_FIRST),
    "anti-affinity by zone": (
        [deployment(affinity=affinity(key=ZONE)), *nodes(2), make.node("more", "z0")],
        "error",
        ONE_FIRST,
    ),
    "another's anti-affinity": (
        [
            deployment(replicas=1, app=container("1500m")),
            running("db", "n1", "db", affinity=affinity()),
            *nodes(2),
        ],
        "error",
        "1 node: pod anti-affinity",
    ),
    "anti-affinity and unknown nodes": (
        [deployment(replicas=3, affinity=affinity())],
        "warning",
        "unless there are 4 nodes",
    ),
    "affinity": (
        [
            deployment(replicas=1, app=container("1"), affinity=affinity("podAffinity", app="db")),
            running("db", "n0", "db"),
            *nodes(2),
        ],
        "error",
        "pod affinity on",
    ),
    "a host port": ([deployment(replicas=1, app=PORT), *nodes(1)], "error", RECREATE),
    "the host's network": (
        [deployment(app=container(ports=[{"containerPort": 80}]), hostNetwork=True), *nodes(2)],
        "error",
        "host port 80 in use",
    ),
    "a DaemonSet's surge": (
        [as_kind("DaemonSet", deployment(app=PORT), updateStrategy=bounds(maxSurge=1)), *nodes(2)],
        "error",
        '"maxSurge":0',
    ),
    "room": ([deployment(replicas=3, app=container("1001m")), *nodes(3)], "error", ONE_FIRST),
    "a GPU": ([deployment(replicas=1, app=GPU), with_gpu(*nodes(1))], "error", "little a.io/gpu"),
    "room that Karpenter adds": (
        [sized("1001m"), *nodes(2, {"karpenter.sh/nodepool": "default"})],
        "info",
        "Karpenter",
    ),
    "a spread": (
        [
            sized("1001m", topologySpreadConstraints=[make.spread()]),
            make.node("small", "a"),
            make.node("large", "b", cpu="16"),
            make.node("closed", "c", taints=[{"key": "x", "effect": "NoSchedule"}]),
        ],
        "error",
        "the spread over",
    ),
    "ReadWriteOnce": (
        [deployment(replicas=1, volumes=VOLUMES), claim(), *nodes(2)],
        "warning",
        RECREATE,
    ),
    "ReadWriteOnce on a full node": (
        [sized("1500m", replicas=1, volumes=VOLUMES), claim(), *nodes(2)],
        "error",
        "claim data in use",
    ),
    "ReadWriteOncePod": (
        [deployment(replicas=1, volumes=VOLUMES), claim("ReadWriteOncePod")],
        "error",
        RECREATE,
    ),
}
RANGE = make.limit_range(max={"cpu": 1}, default={"cpu": "100m"})
REFUSALS = {
    "above its limit": ([sized("500m", "200m")], "request of 500m is above its limit of 200m"),
    "above the maximum": ([sized("500m", 4), RANGE], "limit of 4 is above the maximum of 1"),
    "above the default": ([sized("300m"), RANGE], "below its request of 300m"),
    "above the pod's limit": (
        [sized("1m", 2, resources={"limits": {"cpu": 1}})],
        "limit of 2 is above the 1 in spec.resources",
    ),
    "above the pod's request": (
        [sized(2, resources={"requests": {"cpu": 1}})],
        "containers request 2 of CPU",
    ),
    "no limit to count": ([deployment(), quota(hard={"limits.memory": "1Gi"})], "a memory limit"),
    "storage above its limit": (
        [with_storage("2Gi", "1Gi")],
        "Raise the ephemeral-storage limit to 2Gi, or lower the request to 1Gi.",
    ),
    "storage above the default": (
        [with_storage("2Gi"), make.limit_range(default={STORAGE: "1Gi"})],
        "limit of 1Gi, which is below its request of 2Gi",
    ),
    "a Job that others leave no room": (
        [
            as_kind("Job", deployment("job")),
            deployment(strategy={"type": "Recreate"}),
            quota(hard={"pods": 2}),
        ],
        "With 1 pod the namespace needs 3",
    ),
    "a DaemonSet on every node": (
        [as_kind("DaemonSet", deployment()), quota(hard={"pods": 2}), *nodes(3)],
        "With 3 pods the namespace needs 3",
    ),
    "a GPU without a limit": (
        [deployment(app=container(resources={"requests": {"a.io/gpu": 1}}))],
        "Set the a.io/gpu limit to 1.",
    ),
    "no bounds": ([deployment(strategy=bounds(maxSurge=0, maxUnavailable="0%"))], "both 0"),
    "too many": ([deployment(replicas=4), quota(hard={"cpu": "300m"})], '"cpu":"400m"'),
    "a Job's pod": ([as_kind("Job", sized(2)), quota(hard={"cpu": 1})], "With 1 pod of 2"),
}
SOUND = {
    "room in the quota": [deployment(replicas=1), quota(hard={"pods": 2})],
    "a quota for other pods": [deployment(), quota(hard={"pods": 0}, scopes=["Terminating"])],
    "a full quota and no surge": [as_kind("StatefulSet", deployment()), quota(hard={"pods": 2})],
    "Jobs that take turns": [as_kind("Job", deployment(replicas=9)), quota(hard={"pods": 2})],
    "spec.resources for the quota": [
        deployment(resources={"limits": {"cpu": 1}}),
        quota(hard={"limits.cpu": 3}),
    ],
    "storage within its range": [with_storage("1Gi"), make.limit_range(max={STORAGE: "1Gi"})],
    "a claim on a named node": [
        deployment(replicas=1, volumes=VOLUMES, nodeSelector={HOST: "n0"}),
        claim(),
    ],
    "a thousand pods and more": [sized("1m", replicas=2000), *nodes(30)],
    "a spare node": [deployment(replicas=3, affinity=affinity()), *nodes(4)],
    "an old pod goes first": [deployment(replicas=4, affinity=affinity()), *nodes(4)],
    "anti-affinity within a revision": [
        deployment(affinity=affinity(matchLabelKeys=["pod-template-hash"])),
        *nodes(2),
    ],
    "affinity to pods that files lack": [
        deployment(affinity=affinity("podAffinity", app="db")),
        *nodes(2),
    ],
    "Recreate": [
        deployment(replicas=1, app=PORT, volumes=VOLUMES, strategy={"type": "Recreate"}),
        claim(),
        *nodes(1),
    ],
    "a claim on the only node": [deployment(replicas=1, volumes=VOLUMES), claim(), *nodes(1)],
    "a local volume": [
        deployment(replicas=1, volumes=VOLUMES),
        claim(storageClassName="local-path"),
        *nodes(2),
    ],
    "a shared volume": [deployment(volumes=VOLUMES), claim("ReadWriteMany"), *nodes(2)],
    "a claim that two nodes mount": [
        deployment(volumes=VOLUMES),
        *old(2, volumes=VOLUMES),
        claim(),
        *nodes(2),
    ],
}


@pytest.mark.parametrize("case", STALLS)
def test_a_stall_is_found(tmp_path, case):
    objects, severity, part = STALLS[case]

    [finding] = findings(tmp_path, objects)

    assert (finding.id, finding.severity) == ("surge-blocked", severity)
    assert part in finding.message + finding.fix


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_is_found(tmp_path, case):
    objects, part = REFUSALS[case]

    [finding] = findings(tmp_path, objects)

    assert (finding.id, finding.severity) == ("admission-refused", "error")
    assert part in finding.message + finding.fix


@pytest.mark.parametrize("case", SOUND)
def test_what_rolls_out_raises_nothing(tmp_path, case):
    assert findings(tmp_path, SOUND[case]) == []


def test_a_workload_without_pods_is_not_blamed_for_a_full_quota(tmp_path):
    [finding] = findings(tmp_path, [deployment("idle", 0), deployment(), quota(hard={"pods": 1})])

    assert finding.name == "web"


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([deployment(volumes=VOLUMES)], "its PersistentVolumeClaim data was not read"),
        ([deployment(schedulerName="volcano"), *nodes(1)], "scheduler volcano are unknown"),
        ([deployment(replicas=10**9), *nodes(1)], "is not played on the nodes"),
    ],
)
def test_a_rollout_that_cannot_be_told_is_not_checked(tmp_path, objects, reason):
    inventory = read(tmp_path, objects)

    for only in (None, inventory.workloads[0].key):
        gaps = run_checks(inventory, only=only).not_checked
        assert [each.id for each in gaps if each.reason.endswith(reason)] == ["surge-blocked"]


def test_the_quota_for_a_rollout_is_that_of_its_worst_step():
    chance = random.Random(0)
    for _ in range(2000):
        charges = sorted(chance.choices((0, 3, 5, 9), k=chance.randrange(20)), reverse=True)
        replicas, new = chance.randrange(1, 20), chance.randrange(1, 10)
        rollout = chance.choice((Bounds, BatchedBounds))(chance.randrange(8), chance.randrange(8))
        steps = enumerate(old_pods_left(len(charges), replicas, rollout), 1)

        needed = QuotaUsage("cap", "cpu", 0, 0, Counter(charges), new).needed_during(
            replicas, rollout
        )

        assert needed == max(sum(charges[:kept]) + count * new for count, kept in steps)


def test_many_small_workloads_on_few_nodes_all_roll_out(tmp_path):
    apart = [deployment(f"a{n}", affinity=affinity(app=f"a{n}")) for n in range(100)]
    plain = [deployment(f"p{n}", 8) for n in range(200)]

    assert findings(tmp_path, [*apart, *plain, *nodes(3)]) == []


def test_whoever_muted_node_room_hears_no_more_of_it(tmp_path):
    assert findings(tmp_path, STALLS["room"][0], ["request-fits-no-node"]) == []
    assert findings(tmp_path, STALLS["anti-affinity"][0], ["request-fits-no-node"])


@pytest.mark.parametrize("bound", [quota(hard={"cpu": 1}), make.node("n0", cpu="1")])
def test_changes_that_fit_alone_may_not_fit_together(tmp_path, bound):
    both = [deployment(name, 1, strategy={"type": "Recreate"}) for name in "ab"]
    pods = [running(name, "n0", name) for name in "ab"]
    model = Model(read(tmp_path, [*both, *pods, bound]))

    def raised(workload, beside=None):
        pod = model.as_written(workload).with_cpu("app", 600, None)
        return model.forecast(workload, pod, beside)

    a, b = model.inventory.workloads

    assert raised(a).finishes()
    assert raised(b).finishes()
    assert not raised(b, raised(a).growth).finishes()
