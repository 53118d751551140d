"""What takes the whole node to tell: how full it is, who is evicted first, who gets the CPU."""

import platform
from collections.abc import Collection, Sequence
from functools import cached_property

from throttlewatch.cgroup.readings import Cgroup, Frame
from throttlewatch.kube.model.pods import Pod
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.kube.names import Names
from throttlewatch.monitor.series import PodSeries
from throttlewatch.monitor.snapshot import PodView
from throttlewatch.resources.allocation import Allocation, allocation, can_livelock_at_memory_high
from throttlewatch.resources.eviction import eviction_key, eviction_request
from throttlewatch.resources.expected import expected
from throttlewatch.resources.kubelet import Kubelet
from throttlewatch.resources.qos import GUARANTEED
from throttlewatch.resources.sharing import cpu_shares
from throttlewatch.resources.totals import in_force


class NodeSpecs:
    """What follows from the specs of the node and its pods alone, computed when first needed."""

    def __init__(self, names: Names, measured: Collection[PodSeries]) -> None:
        self._node = names.node
        self.kubelet = Kubelet(names.node.kubelet_version if names.node else None)
        # A file of pods may hold the whole cluster's.
        here = next((pod.named.spec.node_name for pod in measured if pod.named.spec), None)
        here = names.node.name if names.node else here
        self.pods: list[Pod] = [p for p in names.pods or () if p.node_name in (here, None)]

    @cached_property
    def allocation(self) -> Allocation:
        allocatable = self._node.allocatable if self._node else Amounts()
        # No pod at all means that none has arrived: the daemon's own would be among them.
        return (
            allocation(self.pods, allocatable, self.kubelet)
            if self.pods
            else Allocation(allocatable)
        )

    @cached_property
    def _eviction_requests(self) -> dict[str, int]:
        return {p.uid: eviction_request(p) for p in self.pods if not p.critical and not p.finished}

    def eviction_ranks(self, pods: Sequence[PodView]) -> dict[str, int]:
        """By UID."""
        requests = self._eviction_requests
        keys = {
            pod.spec.uid: eviction_key(pod.spec.priority, requests[pod.spec.uid], used)
            for pod in pods
            if pod.spec and pod.spec.uid in requests and pod.own
            if (used := pod.own.readings.memory.working_set_bytes) is not None
        }
        return {uid: rank for rank, uid in enumerate(sorted(keys, key=keys.__getitem__), 1)}

    def livelock_risk(self, pods: Sequence[PodView]) -> bool | None:
        if not any(view.readings.memory.high_bytes for pod in pods for view in pod.containers):
            return None
        return can_livelock_at_memory_high((self._node and self._node.kernel) or platform.release())


def pins_cpus(pods: Sequence[PodView]) -> bool:
    quotas_on = any(view.readings.limited for pod in pods for view in pod.containers)
    return any(_shows_pinning(pod, quotas_on) for pod in pods)


def _shows_pinning(pod: PodView, quotas_on: bool) -> bool:
    """No API object names the CPU manager's policy, but the static one leaves two traces.

    It gives each container a cpuset, and from 1.33 no CFS quota to one with CPUs of its own.
    """
    if pod.spec is None or pod.qos != GUARANTEED:
        return False
    return any(
        view.readings.settings.has_cpuset
        or (
            quotas_on
            and view.readings.limited is False
            and expected(pod.spec, view.spec, in_force).may_be_pinned
        )
        for view in pod.containers
        if view.spec
    )


def contention_shares(states: Collection[PodSeries], frame: Frame) -> dict[PodSeries, float]:
    pods = {state: state.own.meter.cgroup for state in states if state.own.meter}
    by_path = {cgroup.path: cgroup for cgroup in frame.cgroups}
    competing: dict[str, Cgroup | None] = {cgroup.path: cgroup for cgroup in pods.values()}
    for cgroup in pods.values():
        if cgroup.place.qos != "Guaranteed":  # it competes through its class's cgroup
            parent = cgroup.path.rpartition("/")[0]
            competing[parent] = by_path.get(parent)
    settings = {
        path: frame.readings[cgroup].settings for path, cgroup in competing.items() if cgroup
    }
    weights = {
        path: weight for path, each in settings.items() if (weight := each.weight or each.shares)
    }
    if len(weights) < len(competing):  # one unknown weight makes every share wrong
        return {}
    shares = cpu_shares(weights)
    return {state: round(shares[cgroup.path], 6) for state, cgroup in pods.items()}
