"""Pods that admission refuses, and rollouts that stall."""

from collections.abc import Iterator

from throttlewatch.audit.checks import room
from throttlewatch.rollout import verdicts
from throttlewatch.rollout.footprint import host_ports
from throttlewatch.rollout.forecast import Forecast
from throttlewatch.rollout.subject import Problem, Subject


def admission_refused(subject: Subject) -> Iterator[Problem]:
    yield from _no_bounds(subject)
    present = list(verdicts.refusals(subject, subject.model.forecast(subject.workload)))
    yield from present
    if not present and (advised := _advised(subject)):
        yield from map(_as_advised, verdicts.refusals(subject, advised))


def surge_blocked(subject: Subject) -> Iterator[Problem]:
    # Whoever mutes that check has an autoscaler for nodes. Where it is an error, once is enough.
    nodes = "request-fits-no-node" not in subject.muted and not (
        subject.inventory.nodes
        and any(each.severity == "error" for each in room.fits_no_node(subject))
    )
    forecast = subject.model.forecast(subject.workload)
    present = list(verdicts.stalls(subject, forecast, nodes))
    yield from present
    if not present and (advised := _advised(subject)):
        yield from map(_as_advised, verdicts.stalls(subject, advised, nodes))
    if not present and (not subject.inventory.nodes or subject.workload.spec.node_name):
        yield from _needs_a_spare_node(subject, forecast)


def _no_bounds(subject: Subject) -> Iterator[Problem]:
    strategy = subject.workload.strategy
    if subject.workload.kind == "Rollout" or not strategy or strategy.type == "Recreate":
        return
    if {strategy.rolling_update.max_surge, strategy.rolling_update.max_unavailable} <= {0, "0%"}:
        message = "The API server refuses it: maxSurge and maxUnavailable are both 0."
        yield Problem("error", message, "Set one of them to 1.")


def _needs_a_spare_node(subject: Subject, forecast: Forecast) -> Iterator[Problem]:
    """What can be said without knowing the nodes, or of pods that pass the scheduler by."""
    workload, neighbors = subject.workload, subject.model.neighbors
    if not forecast.rolls or forecast.bounds.unavailable or not workload.replicas:
        return
    ports = host_ports(workload.spec)
    terms = (
        neighbors.term(each, workload.namespace, forecast.new.labels)
        for each in workload.spec.affinity.repelling
        if not workload.spec.node_name  # the kubelet checks ports, but no affinity
    )
    keys = [
        each.topology_key for each in terms if each.matches(workload.namespace, workload.labels)
    ]
    if not (keys or ports):
        return
    why = f"its anti-affinity on {keys[0]}" if keys else f"host port {ports[0][1]}"
    if workload.kind == "DaemonSet":
        yield Problem(
            "error",
            f"Because of {why}, a rollout with maxSurge stalls: the old pod is on the same node.",
            "Let the old pod go first with maxSurge: 0 and maxUnavailable: 1.",
            subject.patch_object(workload.change_of_bounds({"maxSurge": 0, "maxUnavailable": 1})),
        )
    elif workload.spec.pinned:
        change = workload.change_to_recreate if workload.replicas == 1 else {}
        yield Problem(
            "error",
            f"Because of {why}, a rollout stalls: all of its pods must run on one node.",
            "With the Recreate strategy it finishes, and is down until a new pod is ready."
            if change
            else "Let it run on more nodes.",
            subject.patch_object(change),
        )
    else:
        places = "nodes" if not keys or keys[0].endswith("/hostname") else "such domains"
        change = workload.change_of_bounds({"maxUnavailable": 1})
        needed = workload.replicas + (1 if change else forecast.bounds.surge)
        advice = "With fewer, let an old pod go first with maxUnavailable: 1."
        if workload.replicas == 1:
            advice += " With one replica, that means downtime."
        yield Problem(
            "warning" if workload.replicas > 2 else "info",
            f"Because of {why}, a rollout stalls unless there are {needed} "
            f"{places}: no old pod may go before a new one is ready.",
            advice if change else "Make sure that there are as many.",
            subject.patch_object(change) if workload.replicas > 1 else None,
        )


def _advised(subject: Subject) -> Forecast | None:
    if not subject.advised:
        return None
    pod = subject.model.as_written(subject.workload)
    limits = {each.name: each.desired.limits.millicores for each in pod.containers}
    for name, request in subject.advised.items():
        limit = pod.resources.limits.millicores if name is None else limits.get(name)
        pod = pod.with_cpu(name, request, max(limit, request) if limit else None)
    return subject.model.forecast(subject.workload, pod)


def _as_advised(problem: Problem) -> Problem:
    return problem._replace(message=f"With the advised request: {problem.message}")
