"""Reads what a plan needs from Prometheus, the cluster and the user's files."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from throttlewatch.gitops.repository import Repository
from throttlewatch.history.coverage import Survey
from throttlewatch.history.demand import Demand, Detail, known_workloads, read_demand
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.plan.planner import make_plan
from throttlewatch.plan.proposal import Wishes
from throttlewatch.plan.result import Plan
from throttlewatch.plan.specs import setting_of
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.rollout.inventory import Inventory

_SOME_PODS = 200


class History(NamedTuple):
    """What Prometheus knows."""

    demand: Demand
    data: Survey
    workloads: set[WorkloadKey]  # calm ones too
    some_pods: Collection[tuple[str, str]] = ()  # of Deployments, by namespace and name

    @property
    def keys(self) -> set[WorkloadKey]:
        return {each.in_its_cluster for each in self.workloads}

    @property
    def clusters(self) -> list[str]:
        return sorted({each.cluster for each in self.workloads})


async def read_history(
    prometheus: Prometheus,
    scope: Scope,
    since: float,
    threshold: float,
    wishes: Wishes,
    progress: Callable[[int, int], None],
) -> History:
    everything = wishes != Wishes()
    details: list[Detail] = ["usage"] if everything else []
    details += ["memory"] if wishes.downsize else []
    details += ["node_load"] if wishes.limits == "remove" else []
    demand, data = await read_demand(
        prometheus, scope, since, threshold, progress, everything=everything, details=details
    )
    known = await known_workloads(prometheus, scope, demand.grid.now)
    of_deployments = scope.series("pod_info", 'workload_kind="Deployment"')
    query = f"topk({_SOME_PODS}, group by (namespace, pod) ({of_deployments}))"
    pods = {scope.pod(labels)[1:] for labels, _ in await prometheus.query(query, demand.grid.now)}
    return History(demand, data, {*known, *demand.workloads}, pods)


def runs_other_pods(history: History, live: Inventory) -> bool:
    """The clusters of a fleet have the same workloads, but a Deployment's pods get random names."""
    running = {
        (each.namespace, pod.metadata.name)
        for each in live.workloads
        if each.kind == "Deployment"
        for pod in each.pods
    }
    namespaces = {name for name, _ in running}
    seen = {each for each in history.some_pods if each[0] in namespaces}
    return bool(seen) and not seen & running


def _without_memory(demand: Demand) -> int:
    return sum(
        not any("memory" in container.peaks for container in each.containers.values())
        for each in demand.workloads.values()
    )


def planned(
    history: History,
    wishes: Wishes,
    live: Inventory | None,
    repository: Repository | None,
    kubectl_options: list[str],
) -> Plan:
    written = repository.objects() if repository else None
    plan = make_plan(history.demand, setting_of(live, written, kubectl_options), wishes)
    if wishes.limits == "remove" and not any(
        any(each.node_load) for each in history.demand.workloads.values()
    ):
        plan.not_checked.append("the nodes' headroom: Prometheus has no allocatable CPU of nodes")
    if wishes.downsize and (unsized := _without_memory(history.demand)):
        plan.not_checked.append(
            f"the memory of {unsized} of {len(history.demand.workloads)} workloads: Prometheus has "
            "no working sets of theirs, as with --metrics.lean or --metrics.disable=memory"
        )
    if repository:
        plan.edits = repository.edit([each.change for each in plan.changes])
        reasons = {id(change): reason for change, reason in plan.edits.left_alone}
        for each in plan.changes:
            each.not_in_files = reasons.get(id(each.change))
        plan.not_checked += repository.not_checked
    return plan
