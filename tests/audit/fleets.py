"""Clusters in which one constraint differs from each workload to the next."""

from tests.support import manifests as make
from tests.support.manifests import ZONE, deployment, node, running, spread

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pod_rule(kind, key=HOST, **labels):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def _avoiding(host):
    term = {"matchExpressions": [{"key": HOST, "operator": "NotIn", "values": [host]}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


def _spreads(name):
    return {"topologySpreadConstraints": [spread(name), spread(name, topologyKey=HOST)]}


# The fields of the pod spec of a workload, from its name. A node and a class have that name too.
CONSTRAINTS = {
    "toleration": lambda name: {"tolerations": [{"key": name}], **_spreads(name)},
    "node-selector": lambda name: {"nodeSelector": {HOST: name}},
    "node-affinity": lambda name: _avoiding(name) | _spreads(name),
    "priority": lambda name: {"priorityClassName": name, "priority": int(name[1:])},
    "anti-affinity": lambda name: pod_rule("podAntiAffinity", team="shop", app=name),
    "affinity": lambda name: pod_rule("podAffinity", app=name),
    "shared-affinity": lambda _: pod_rule("podAffinity", ZONE, team="shop"),
    "shared-spread": lambda _: {
        "topologySpreadConstraints": [
            spread(by_revision=False, maxSkew=9, labelSelector={"matchLabels": {"team": "shop"}})
        ]
    },
    "claim": lambda name: {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]},
}


def fleet(constraint, size):
    """As many nodes as workloads, and one pod of each."""
    for number in range(size):
        name = f"w{number}"
        spec = CONSTRAINTS[constraint](name)
        workload, pod = deployment(name, 1, **spec), running(f"{name}-a", name, name, **spec)
        for each in (workload["spec"]["template"], pod):
            each["metadata"]["labels"]["team"] = "shop"
        yield from (node(name, "abc"[number % 3], labels={HOST: name}), workload, pod)
        if "priority" in spec:
            yield make.priority_class(name, number)
        if "volumes" in spec:
            claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": name}}
            yield claim | {"spec": {"accessModes": ["ReadWriteOnce"]}}
