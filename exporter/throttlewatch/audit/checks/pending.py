"""Why a workload's pods do not run: refused by the scheduler, overlooked, or never created."""

import math
from collections.abc import Iterator

from throttlewatch.audit.checks import disruption, priority, room, spread
from throttlewatch.audit.messages import (
    CreateFailure,
    Filter,
    parse_create_failure,
    parse_unschedulable,
)
from throttlewatch.kube.model.quantities import Resource, parse_amounts
from throttlewatch.manifests.objects import Pod
from throttlewatch.rollout import verdicts
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import counted, some

_PATIENCE_SECONDS = 10  # a scheduler looks at a pod within moments
_HINTS = {
    Filter.RESOURCES: "Add a node, or lower the request.",
    Filter.VOLUME_ZONE: "Its volume is in another zone: add a node there.",
    Filter.SPREAD: "Add room in the emptiest domain, or make the spread a preference.",
    Filter.CORDON: "Uncordon a node.",
    Filter.UNBOUND_CLAIM: "See why its claim is unbound, with kubectl describe pvc.",
    Filter.AFFINITY: "Correct its nodeSelector or affinity, or add a node that matches.",
    Filter.TAINT: "Tolerate the taint, or add a node without it.",
}


def pod_pending(subject: Subject) -> Iterator[Problem]:
    waiting = [pod for pod in subject.workload.pods if not pod.spec.node_name]
    conditions = [(pod, pod.status.condition("PodScheduled", "False")) for pod in waiting]
    refused = [(pod, c.message) for pod, c in conditions if c and c.reason != "SchedulingGated"]
    if refused:
        _, message = refused[-1]
        yield _refused(subject, [pod for pod, _ in refused], message)
    overlooked = [
        pod
        for pod, c in conditions
        if (not c or c.reason == "SchedulingGated") and pod.older_than(_PATIENCE_SECONDS)
    ]
    if overlooked:
        yield _overlooked(subject, overlooked)
    if reason := _refusal(subject):
        yield _never_created(subject, parse_create_failure(reason))


def _refused(subject: Subject, pods: list[Pod], message: str) -> Problem:
    verdict = parse_unschedulable(message)
    reasons = [f"{counted(each.nodes, 'node')}: {each.reason}" for each in verdict.rejected]
    listed = "; ".join(filter(None, [verdict.general_reason, *reasons]))
    said = f"The scheduler refused {_names(pods)}. {listed}."
    hint = next((_HINTS[each] for each in verdict.filters), "Remove that obstacle.")
    causes = [*room.fits_no_node(subject)] if Filter.RESOURCES in verdict.filters else []
    if Filter.SPREAD in verdict.filters:
        causes += [*spread.label_missing(subject), *disruption.drain_deadlock(subject)]
    if (forecast := subject.model.forecast(subject.workload)).stall():
        causes += [*verdicts.stalls(subject, forecast)][-1:]
    return (
        causes[0]._replace(severity="error", message=said)
        if causes
        else Problem("error", said, hint)
    )


def _overlooked(subject: Subject, pods: list[Pod]) -> Problem:
    spec, said = pods[0].spec, f"No scheduler has looked at {_names(pods)}"
    if spec.scheduling_gates:
        gates = some([gate.name for gate in spec.scheduling_gates])
        advice = "See why the controller that owns the gate does not lift it."
        return Problem("warning", f"{said}, held by the scheduling gate {gates}.", advice)
    if spec.scheduler_name != "default-scheduler":
        return Problem(
            "error",
            f"{said}: it asks for {spec.scheduler_name}.",
            "Start that scheduler, or use the default one.",
            subject.patch({("schedulerName",): "default-scheduler"}),
        )
    return Problem("error", f"{said}.", "Check that kube-scheduler runs and holds its lease.")


def _refusal(subject: Subject) -> str | None:
    workload = subject.workload
    if failure := workload.source.status.condition("ReplicaFailure"):
        return failure.message
    if (
        workload.kind in ("StatefulSet", "DaemonSet", "Job", "CronJob")
        and len(workload.pods) < workload.replicas
    ):
        return subject.inventory.refusals.get(workload.key)
    return None


def _never_created(subject: Subject, failure: CreateFailure) -> Problem:
    workload, exceeded = subject.workload, failure.exceeded
    said = f"A pod was never created: {failure.reason}."
    if failure.priority_class_missing:
        for cause in priority.class_missing(subject):
            return cause._replace(severity="error", message=said)
    if not exceeded:
        advice = (
            "Set the values that the ResourceQuota requires."
            if failure.by_resource_quota
            else "Change the template to suit that rule."
        )
        return Problem("error", said, advice)
    more = max(1, max(0, workload.replicas - len(workload.pods)) + workload.bounds.surge)
    try:
        hard = {
            key: _sum(key, exceeded.used[key], each, more)
            for key, each in exceeded.requested.items()
        }
    except (KeyError, ValueError):
        hard = {}
    patch = {"spec": {"hard": hard}}
    quotas = subject.inventory.of_kind("ResourceQuota", workload.namespace)
    return Problem(
        "error",
        said,
        "Free some of the ResourceQuota, or raise it for all replicas and the surge.",
        subject.kubectl.patch("resourcequota", exceeded.name, patch) if hard else None,
        next((each.operator for each in quotas if each.metadata.name == exceeded.name), None),
    )


def _sum(key: str, used: str, each: str, times: int) -> str:
    kind: Resource = "cpu" if key.endswith("cpu") else "memory"
    first, second = (parse_amounts({kind: text}).of(kind) or 0 for text in (used, each))
    total = first + times * second
    if kind == "cpu":
        return f"{total}m"
    return f"{math.ceil(total / 2**20)}Mi" if key.endswith(("memory", "storage")) else str(total)


def _names(pods: list[Pod]) -> str:
    return f"{counted(len(pods), 'pod')} ({some([pod.metadata.name for pod in pods], 1)})"
