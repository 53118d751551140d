"""The histories that `audit` holds limits against."""

from collections import defaultdict
from collections.abc import Iterator

from throttlewatch.audit.checks.demand import ID, Histories
from throttlewatch.audit.finding import NotChecked
from throttlewatch.demand.policy import Policy
from throttlewatch.history.coverage import Survey
from throttlewatch.history.demand import read_demand
from throttlewatch.history.needs import case_of
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope, require_one_cluster
from throttlewatch.remedy.cluster import Cluster
from throttlewatch.remedy.recommend import recommend
from throttlewatch.remedy.values import Options
from throttlewatch.resources.totals import effective
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.text import some

Pods = list[tuple[WorkloadKey, PodResources]]  # overlays may each have a pod of one workload


def with_a_limit(inventory: Inventory) -> Pods:
    """The others give the gate nothing to check."""
    pods = {each.key: inventory.admitted(each) for each in inventory.workloads}
    return [(key, pod) for key, pod in pods.items() if effective(pod).limits.millicores]


async def read_histories(
    prometheus: Prometheus, scope: Scope, since: float, pods: Pods, guess: bool
) -> tuple[Histories, list[NotChecked], Survey]:
    """With `guess`, a workload in `default` may be one that names no namespace."""
    keys = {key for key, _ in pods}
    names = {each.name for each in keys}
    demand, data = await read_demand(
        prometheus, scope, since, Policy().threshold, also=names, details=["usage"]
    )
    alike: dict[tuple[str, str], list[WorkloadKey]] = defaultdict(list)
    for each in demand.workloads:
        alike[each.kind, each.name].append(each)
    histories, unknown = {}, []
    for key in sorted(keys):
        namesakes = alike[key.kind, key.name]
        found = [each for each in namesakes if each.namespace == key.namespace]
        if not found and guess and key.namespace == "default":
            found = namesakes if len({each.namespace for each in namesakes}) == 1 else []
        require_one_cluster({each.cluster for each in found})
        if found:
            histories[key] = case_of(demand, found[0])
        if not (found and any(each.need.limit for each in histories[key].evidence.values())):
            unknown.append(f"{key.namespace}/{key.name}")
    gaps = [f"Prometheus has no profile of {some(unknown)}"] if unknown else []
    gaps += [*_undecided(histories), *sorted(set(_ended_containers(histories, pods)))]
    return histories, [NotChecked(ID, f"in part: {each}") for each in gaps], data


def _undecided(histories: Histories) -> list[str]:
    """What was throttled, and for which `plan` has no limit either."""
    names: dict[str, list[str]] = defaultdict(list)
    for key, (workload, evidence, _) in histories.items():
        for reason in set(recommend(workload, evidence, Cluster(), Options()).reasons.values()):
            names[reason].append(key.path)
    return [f"{some(own)}: {reason}" for reason, own in sorted(names.items())]


def _ended_containers(histories: Histories, pods: Pods) -> Iterator[str]:
    """An init container may end before it counts as throttled, and its limit is then unknown."""
    for key, pod in pods:
        if key not in histories:
            continue
        workload, evidence, _ = histories[key]
        for each in pod.containers:
            own, limit = evidence.get(each.name), each.desired.limits.millicores
            if each.name in workload.running.values_by_name or not (own and limit):
                continue
            if not own.last_limit and own.throttling_under(limit):
                yield (
                    f"{key.path}: The limit of container {each.name} is below its peaks, "
                    "but it is unknown whether it has run with that limit."
                )
