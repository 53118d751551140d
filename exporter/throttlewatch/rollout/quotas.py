"""The room that ResourceQuotas leave for a workload's old and new pods."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.objects import ResourceQuota
from throttlewatch.rollout.admission import in_scope
from throttlewatch.rollout.bounds import old_pods_kept, turning_points
from throttlewatch.rollout.footprint import Footprint, units
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.workload import Bounds, WorkloadSpec

Pods = Mapping[Footprint, int]  # with the number of each


class QuotaUsage(NamedTuple):
    """One key of one ResourceQuota, as a workload sees it."""

    resource_quota: str
    key: str
    hard: int
    others: int  # what is not this workload's
    old: Counter[int]  # the number of pods with each charge
    new: int
    lasting: bool = False  # whether `others` is known to hold no Job, which would end

    @property
    def before(self) -> int:
        return sum(charge * count for charge, count in self.old.items())

    def needed_after(self, replicas: int) -> int:
        return self.others + replicas * self.new

    def needed_during(self, replicas: int, bounds: Bounds) -> int:
        """The least `hard` with which the rollout finishes. A controller may keep the largest."""
        old = sorted(self.old.items(), reverse=True)
        edges = [0, *accumulate(count for _, count in old)]

        def taken(ready: int) -> int:
            kept = old_pods_kept(edges[-1], replicas, bounds, ready)
            return (ready + 1) * self.new + sum(
                charge * min(count, max(0, kept - larger))
                for (charge, count), larger in zip(old, edges, strict=False)
            )

        return self.others + max(map(taken, turning_points(replicas, bounds, edges)), default=0)


class Quotas:
    """The ResourceQuotas of one inventory."""

    def __init__(self, inventory: Inventory, pods_of: Callable[[WorkloadSpec], Pods]) -> None:
        """`pods_of` gives those that a workload has, or would have as written."""
        self._inventory, self._pods_of = inventory, pods_of
        self._used: dict[WorkloadKey, Counter[str]] = {}  # as written, by ResourceQuota
        self._freed: dict[WorkloadKey, Counter[str]] = defaultdict(Counter)  # by pods that end
        for pod in (pod for pod in inventory.pods if pod.metadata.deletion_timestamp):
            for each in inventory.of_kind("ResourceQuota", pod.metadata.namespace):
                self._freed[each.key].update(_charges(each, Footprint.of(pod)))
        self._by_namespace: dict[str, list[WorkloadSpec]] = defaultdict(list)
        for workload in (each for each in inventory.workloads if not each.runs_once):
            self._by_namespace[workload.namespace].append(workload)

    def usages(
        self, workload: WorkloadSpec, old: Pods, pending: Pods, new: Footprint
    ) -> Iterator[QuotaUsage]:
        """`old` are the pods that it runs, or would run as written. Pending ones go at once."""
        for each in self._inventory.of_kind("ResourceQuota", workload.namespace):
            charges = _charges(each, new)
            if not charges:
                continue
            by_pod = {pod: _charges(each, pod) for pod in (*old, *pending)}
            for key, charge in charges.items():
                before: Counter[int] = Counter()
                for pod, count in old.items():
                    before[by_pod[pod].get(key, 0)] += count
                own = sum(
                    by_pod[pod].get(key, 0) * n for pod, n in (*old.items(), *pending.items())
                )
                if written := key not in each.status.used:
                    used, counted = self._used_as_written(each)[key], not workload.runs_once
                else:
                    used = units(key, each.status.used[key]) - self._freed[each.key][key]
                    # Where the pods are known and it has none, it is new to the count.
                    counted = bool(workload.pods) or "Pod" in self._inventory.lacking
                others = max(0, used - own if counted else used)
                hard = units(key, each.spec.hard[key])
                yield QuotaUsage(each.metadata.name, key, hard, others, before, charge, written)

    def _used_as_written(self, resource_quota: ResourceQuota) -> Counter[str]:
        """For one from a file, which has no status. Jobs come and go, and do not count."""
        if resource_quota.key not in self._used:
            used = self._used[resource_quota.key] = Counter()
            for workload in self._by_namespace[resource_quota.metadata.namespace]:
                for pod, count in self._pods_of(workload).items():
                    charges = _charges(resource_quota, pod)
                    used.update({key: count * amount for key, amount in charges.items()})
        return self._used[resource_quota.key]


def _charges(resource_quota: ResourceQuota, pod: Footprint) -> dict[str, int]:
    if not in_scope(resource_quota, pod.pod, pod.across_namespaces):
        return {}
    return {key: amount for key, amount in pod.charges.items() if key in resource_quota.spec.hard}
