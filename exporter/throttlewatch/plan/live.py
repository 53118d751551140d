"""A proposal from what the daemons see now, where there is no history to ask."""

from collections.abc import Sequence

from throttlewatch.api import schema
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause
from throttlewatch.history.needs import Assessment, Evidence
from throttlewatch.kube.model import pods
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.patch.managers import Manager
from throttlewatch.plan.proposal import Proposal, Wishes
from throttlewatch.remedy.decision import Need, join_needs, millicores
from throttlewatch.remedy.fixes import need_of
from throttlewatch.rollout.subject import Subject

_NO_NUMBER = "fast sampling has no number for it yet"


def proposal_of(
    replicas: Sequence[schema.Pod],
    wishes: Wishes,
    subject: Subject | None = None,
    manager: Manager | None = None,
) -> Proposal:
    """`replicas` are one workload's pods."""
    first = replicas[0]
    needs: dict[str | None, Need] = {}
    for pod in replicas:
        join_needs(needs, {each.name: _need(each) for each in pod.cgroups if each.ways_out})
    assessments = {name: _assessment(name, need, replicas) for name, need in needs.items()}
    workload = WorkloadKey(
        "", first.namespace, first.workload_kind or "", first.workload or first.pod
    )
    return Proposal(workload, assessments, _pod(first), subject, wishes, len(replicas), 0, manager)


def _need(cgroup: schema.Cgroup) -> Need:
    told = cgroup.advice or schema.Advice()
    advice = Advice(
        told.limit_cores,
        told.limit_is_upper_bound,
        request_cores=told.request_cores,
        next_limit_cores=told.next_limit_cores,
    )
    cause = next((each for each in Cause if each == cgroup.cause), Cause.BURSTY)
    return need_of(cause, advice, cgroup.limit_cores)


def _assessment(name: str | None, need: Need, replicas: Sequence[schema.Pod]) -> Assessment:
    own = [each for pod in replicas for each in pod.cgroups if each.name == name]
    worst = max(own, key=lambda each: (bool(each.ways_out), each.throttle_ratio or 0))
    seconds = round(max(pod.measured_seconds or pod.window_seconds for pod in replicas))
    # A limit is hit at the container's level and the pod's, and either may count the period.
    ratio = max(pod.throttle_ratio or 0 for pod in replicas)
    delay = max(each.delay_seconds or 0 for each in own) or None
    evidence = Evidence(
        observed_seconds=seconds,
        most_replicas=len(replicas),
        throttled_seconds=seconds if need.throttled_at else 0,
        peak_ratio=ratio if need.throttled_at else None,
        delay_seconds=delay,
        cause=worst.cause,
        required_limit_cores=need.limit / 1000 if need.limit and not need.is_step else None,
        odd_limit_cores=None,
        new_version_at=None,
    )
    harm = seconds * (delay or ratio)
    return Assessment(need, evidence, harm, None if need.limit else _NO_NUMBER, None)


def _pod(pod: schema.Pod) -> pods.PodResources:
    def values(each: schema.Cgroup) -> pods.Resources:
        return pods.Resources(
            Amounts(millicores(each.request_cores) or 0, each.memory_request_bytes),
            Amounts(millicores(each.limit_cores), each.memory_limit_bytes),
        )

    containers = tuple(
        pods.Container(c.name or "", "sidecar" if c.role == "sidecar" else "app", values(c))
        for c in pod.containers
    )
    own = pod.pod_cgroup
    shared = values(own) if own and own.ways_out else pods.Resources()
    return pods.PodResources(containers=containers, resources=shared)
