"""Manifests of about 1 MB at most whose work would be a product of two of their sizes."""

import json

from tests.audit.fleets import REQUIRED
from tests.support import manifests as make
from tests.support.manifests import budget, container, deployment, node, running, service, spread

POD = "kind: Pod\nmetadata: {name: a}\n"


def compact(*objects):
    return json.dumps(objects, separators=(",", ":"))


def many(count, made):
    return [made(f"n{n}") for n in range(count)]


def pod(name, **spec):
    return {"kind": "Pod", "metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec}


def shell(script):
    return compact(deployment(app=container(command=["sh", "-c", script])))


def aliased_script(words, containers):
    entries = (f"  - {{name: c{n}, command: [sh, -c, *x]}}\n" for n in range(containers))
    return f"{POD}x: &x {'word ' * words}\nspec:\n  containers:\n{''.join(entries)}"


def nested_aliases():
    ports, containers = ",".join(["{}"] * 900), ",".join(["*c"] * 1000)
    return f"{POD}c: &c {{name: c, ports: [{ports}]}}\nspec: {{containers: [{containers}]}}"


def expression(operator, values=()):
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}


def above(count):
    return [expression("Gt", [str(number)]) for number in range(count)]


# The text, and what the refusal names.
REFUSED = {
    "aliased-long-script": (lambda: aliased_script(40_000, 2000), "aliases expand to over"),
    "aliased-short-script": (lambda: aliased_script(200, 1000), "parse shell commands"),
    "aliased-lists": (nested_aliases, "expand YAML aliases"),
    "dense-values": (lambda: POD + "x: [" + "1," * 200_000 + "]", "parse YAML"),
    "merge-keys": (lambda: POD + "x: {" + "<<: {}," * 60_000 + "}", "merge YAML mappings"),
    "nested-merge-keys": (
        lambda: POD + "x: " + "{<<: " * 95 + "{" + "a," * 20_000 + "}" * 96,
        "merge YAML mappings",
    ),
    "one-long-word": (lambda: shell("x" * 900_000), "parse shell commands"),
    "selectors-times-pods": (
        lambda: compact(
            *many(2500, lambda name: budget(name, selector=expression("Exists"))),
            *many(5000, pod),
        ),
        "match label selectors",
    ),
    "pdbs-times-conditions": (
        lambda: compact(
            running("p", "a")
            | {
                "status": {
                    "phase": "Running",
                    "conditions": [{"type": "a", "status": "b"}] * 15_000,
                }
            },
            *many(4000, lambda name: budget(name, selector={})),
        ),
        "count the pods of PodDisruptionBudgets",
    ),
    "ports-times-containers": (
        lambda: compact(
            deployment(containers=many(5000, lambda name: {"name": name})),
            service(ports=[{"targetPort": "x"}] * 20_000),
        ),
        "match Services to ports",
    ),
    "comparisons-times-nodes": (
        lambda: compact(
            deployment(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": above(3000)}}}),
            *(node(f"n{n}", labels={"app": f"n{n}"}) for n in range(1000)),
        ),
        "fit pods on nodes",
    ),
    "spreads": (
        lambda: compact(deployment(topologySpreadConstraints=[spread()] * 5000), node("a", "a")),
        "check topology spread constraints",
    ),
    "class-names": (
        lambda: compact(
            *many(4000, lambda name: pod(name, priorityClassName=f"class-{name}x")),
            *many(4000, lambda name: make.priority_class(f"class-{name}", 1)),
        ),
        "compare the names of PriorityClasses",
    ),
    "scopes-times-workloads": (
        lambda: compact(
            *many(4000, lambda name: pod(name, priorityClassName="high")),
            make.priority_class("high", 1),
            make.quota(scopes=["a"] * 100_000),
        ),
        "match the scopes of ResourceQuotas",
    ),
    "one-name-in-many-findings": (
        lambda: compact(
            deployment("x" * 100_000, containers=[container(command=["sh", "-c", "a"])] * 5000)
        ),
        "report findings",
    ),
    "long-quantity": (
        lambda: compact(deployment(app=container("1" * 900_000 + "!"))),
        "is not a quantity",
    ),
}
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
