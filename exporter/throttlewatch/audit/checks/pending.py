"""Why a workload's pods do not run: refused by the scheduler, overlooked, or never created."""

import math
import re
from collections.abc import Iterator

from throttlewatch.audit.checks import disruption, priority, requests, spread
from throttlewatch.audit.finding import Problem, Subject, counted, some
from throttlewatch.audit.objects import Pod
from throttlewatch.kube.quantities import parse_amounts

_PATIENCE_SECONDS = 10  # a scheduler looks at a pod within moments
_REASON = re.compile(r"(?:^|, )([0-9]+) (?=[A-Za-z])")
_QUOTA = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: (\S+), limited")
_HINTS = {
    "Insufficient": "Add a node, or lower the request.",
    "volume node affinity": "Its volume is in another zone: add a node there.",
    "topology spread": "Add room in the emptiest domain, or make the spread a preference.",
    "unschedulable": "Uncordon a node.",
    "PersistentVolumeClaim": "See why its claim is unbound, with kubectl describe pvc.",
    "affinity": "Correct its nodeSelector or affinity, or add a node that matches.",
    "taint": "Tolerate the taint, or add a node without it.",
}


def pod_pending(subject: Subject) -> Iterator[Problem]:
    waiting = [pod for pod in subject.workload.pods if not pod.spec.node_name]
    verdicts = [(pod, pod.status.condition("PodScheduled", "False")) for pod in waiting]
    refused = [(pod, c.message) for pod, c in verdicts if c and c.reason != "SchedulingGated"]
    if refused:
        yield _refused(subject, [pod for pod, _ in refused], refused[-1][1])
    overlooked = [
        pod
        for pod, c in verdicts
        if (not c or c.reason == "SchedulingGated") and pod.older_than(_PATIENCE_SECONDS)
    ]
    if overlooked:
        yield _overlooked(subject, overlooked)
    if reason := _refusal(subject):
        yield _never_created(subject, reason)


def _refused(subject: Subject, pods: list[Pod], message: str) -> Problem:
    verdict = message.partition(" preemption:")[0].partition("nodes are available: ")[2] or message
    first, *rest = _REASON.split(verdict.partition(". ")[0].rstrip("."))
    reasons = [
        f"{counted(int(count), 'node')}: {text.removeprefix('node(s) ')}"
        for count, text in zip(rest[::2], rest[1::2], strict=True)
    ]
    said = f"The scheduler refused {_names(pods)}. {'; '.join(filter(None, [first, *reasons]))}."
    hint = next((hint for word, hint in _HINTS.items() if word in verdict), "Remove that obstacle.")
    causes = [*requests.fits_no_node(subject)] if "Insufficient" in verdict else []
    if "topology spread" in verdict:
        causes += [*spread.label_missing(subject), *disruption.drain_deadlock(subject)]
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
            subject.patch({"schedulerName": "default-scheduler"}),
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


def _never_created(subject: Subject, reason: str) -> Problem:
    workload = subject.workload
    said = f"A pod was never created: {reason.rpartition('is forbidden: ')[2].rstrip('.')}."
    if "no PriorityClass" in reason:
        for cause in priority.class_missing(subject):
            return cause._replace(severity="error", message=said)
    if not (match := _QUOTA.search(reason)):
        advice = (
            "Set the values that it names."
            if "quota" in reason
            else "Change the template to suit that rule."
        )
        return Problem("error", said, advice)
    more = max(0, workload.replicas - len(workload.pods)) + workload.rollout.surge
    each, used = (dict(p.partition("=")[::2] for p in match[n].split(",")) for n in (2, 3))
    try:
        hard = {key: _sum(key, used[key], value, max(1, more)) for key, value in each.items()}
    except (KeyError, ValueError):
        hard = {}
    command = subject.kubectl.patch("quota", match[1], {"spec": {"hard": hard}}) if hard else None
    return Problem(
        "error",
        said,
        "Free some of the quota, or raise it for all replicas and the surge.",
        command,
    )


def _sum(key: str, used: str, each: str, times: int) -> str:
    kind = "cpu" if key.endswith("cpu") else "memory"
    first, second = (max(v or 0 for v in parse_amounts({kind: text})) for text in (used, each))
    total = first + times * second
    if kind == "cpu":
        return f"{total}m"
    return f"{math.ceil(total / 2**20)}Mi" if key.endswith(("memory", "storage")) else str(total)


def _names(pods: list[Pod]) -> str:
    return f"{counted(len(pods), 'pod')} ({some([pod.metadata.name for pod in pods], 1)})"
