"""Small manifests with sizes whose product would be a lot of work."""

import json

from tests.support import manifests as make
from tests.support.manifests import budget, container, deployment, node, running, spread


def compact(*objects):
    return json.dumps(objects, separators=(",", ":"))


def many(count, made):
    return [made(f"n{n}") for n in range(count)]


def shell(script):
    return compact(deployment(app=container(command=["sh", "-c", script])))


def selectors_times_pods():
    """Each Service compares its two labels with half of all pods, and selects none."""
    pods = (
        {"kind": "Pod", "metadata": {"name": f"n{n}", "labels": {"ab"[n % 2]: "1"}}}
        for n in range(6000)
    )
    return compact(*pods, *many(3000, lambda name: make.service(name, selector={"a": 1, "b": 1})))


# The work on these must be a sum of their sizes.
ANSWERED = {
    "replicas": lambda: compact(
        deployment(replicas=2**31 - 1, topologySpreadConstraints=[spread()]),
        budget(minAvailable="9999%"),
        *many(3, lambda name: node(name, name)),
    ),
    "workloads-times-nodes": lambda: compact(
        *many(1500, lambda name: deployment(name, nodeSelector={name: ""})), *many(1500, node)
    ),
    "taints-times-tolerations": lambda: compact(
        deployment(tolerations=[{"key": "b"}] * 30_000 + [{"key": "a"}]),
        node("a", taints=[{"key": "a"}] * 30_000),
    ),
    "comment-marks": lambda: shell("app" + " #" * 100_000 + " ''"),
    "shell-option": lambda: compact(
        deployment(app=container(command=["sh", "-" + "c" * 900_000 + "!"]))
    ),
    "limit-ranges-times-containers": lambda: compact(
        deployment(containers=many(5000, lambda name: {"name": name})),
        make.limit_range() | {"spec": {"limits": [{"type": "Container"}] * 20_000}},
    ),
    "unready-pods": lambda: compact(
        deployment(),
        budget(maxUnavailable=1, unhealthyPodEvictionPolicy="AlwaysAllow"),
        *many(2000, lambda name: running(name, "a", ready=False)),
    ),
}
