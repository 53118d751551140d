"""Priority classes that are missing, or that no ResourceQuota caps."""

import difflib
from collections.abc import Iterator

from throttlewatch.rollout.subject import Problem, Subject


def class_missing(subject: Subject) -> Iterator[Problem]:
    inventory, name = subject.inventory, subject.workload.spec.priority_class_name
    if not name or name in inventory.classes:
        return
    if matches := difflib.get_close_matches(name, inventory.classes, n=1, cutoff=0.8):
        advice = f"Did you mean {matches[0]}?"
        command = subject.patch({("priorityClassName",): matches[0]})
    else:
        advice = "Remove the name, or create the class; this value is the default's."
        value = f"--value={inventory.default_class.value}"
        command = subject.kubectl.line("create priorityclass", name, more=[value])
    if inventory.live:
        message = f"PriorityClass {name} does not exist, so new pods are refused at admission."
    else:
        message = (
            f"PriorityClass {name} is not in these files. Unless the cluster has it, pods are "
            f"refused."
        )
    yield Problem("error" if inventory.live else "warning", message, advice, command)


def unfenced(subject: Subject) -> Iterator[Problem]:
    workload, inventory = subject.workload, subject.inventory
    name = workload.spec.priority_class_name
    own = inventory.classes.get(name)
    # The cluster's own pods are meant to preempt, and one pod a node cannot multiply.
    bounded = workload.namespace == "kube-system" or workload.kind in ("DaemonSet", "StaticPod")
    if (
        not own
        or bounded
        or own.preemption_policy == "Never"
        or own.value <= inventory.default_class.value
    ):
        return
    if inventory.admission(workload.namespace).caps_priority_class(name):
        return
    pods = inventory.most_pods_by_class[workload.namespace, name]
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": [name]}
    resource_quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": f"priority-{name}"},
        "spec": {"hard": {"pods": str(pods)}, "scopeSelector": {"matchExpressions": [scope]}},
    }
    where = f"in {workload.namespace}" if inventory.live else "in these files"
    yield Problem(
        "warning",
        f"Its class {name} ({own.value}) can preempt, and no ResourceQuota {where} is scoped to "
        "it. Scaling it up evicts other pods, whatever their QoS class and even against a "
        "PodDisruptionBudget.",
        "Cap the class with a ResourceQuota. This one allows today's replicas, or their HPA's "
        "maximum, plus the surge.",
        subject.kubectl.apply(resource_quota),
    )
