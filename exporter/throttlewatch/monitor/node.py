"""What takes the whole node to tell: how full it is, who is evicted first, who gets the CPU."""

import platform
from collections.abc import Collection, Sequence

import structlog

from throttlewatch.cgroup.readings import Cgroup, Frame
from throttlewatch.demand.policy import HOST_NAMESPACE
from throttlewatch.kube.names import Names
from throttlewatch.kube.quantities import Amounts
from throttlewatch.monitor.snapshot import PodView, Snapshot, Standing
from throttlewatch.monitor.views import PodSeries
from throttlewatch.resources.allocation import Allocation, allocation, can_livelock_at_memory_high
from throttlewatch.resources.eviction import eviction_key, eviction_request
from throttlewatch.resources.sharing import cpu_shares

log = structlog.get_logger()


class Standings:
    def __init__(self) -> None:
        self._names: Names | None = None
        self._allocation = Allocation()
        self._requests: dict[str, int] = {}
        self._warned = False

    def snapshot(
        self,
        frame: Frame,
        views: Sequence[tuple[PodView, PodSeries]],
        names: Names,
        states: Collection[PodSeries],
    ) -> Snapshot:
        if not self._names or names.pods is not self._names.pods or names.node != self._names.node:
            self._follow(names, views)
        ranks, shares = self._ranks([pod for pod, _ in views]), _shares(states)
        node = self._allocation
        pods = tuple(
            pod._replace(standing=Standing(ranks.get(pod.uid or ""), shares.get(state), node))
            for pod, state in views
        )
        return Snapshot(frame.time, pods, node, self._livelock_risk(pods, names), frame.unix_time)

    def _follow(self, names: Names, views: Sequence[tuple[PodView, PodSeries]]) -> None:
        # A file of pods may hold the whole cluster's.
        here = next((pod.spec.node_name for pod, _ in views if pod.spec), None)
        here = names.node.name if names.node else here
        pods = [pod for pod in names.pods or () if pod.node_name in (here, None)]
        allocatable = names.node.allocatable if names.node else Amounts()
        # No pod at all means that none has arrived: the daemon's own would be among them.
        self._allocation = allocation(pods, allocatable) if pods else Allocation(allocatable)
        self._requests = {pod.uid: eviction_request(pod) for pod in pods if not pod.critical}
        self._names = names if here else None

    def _ranks(self, pods: Sequence[PodView]) -> dict[str, int]:
        keys = {
            pod.spec.uid: eviction_key(pod.spec.priority, self._requests[pod.spec.uid], used)
            for pod in pods
            if pod.spec and pod.spec.uid in self._requests and not pod.spec.finished and pod.own
            if (used := pod.own.memory.working_set_bytes) is not None
        }
        return {uid: rank for rank, uid in enumerate(sorted(keys, key=keys.__getitem__), 1)}

    def _livelock_risk(self, pods: Sequence[PodView], names: Names) -> bool | None:
        if not any(view.memory.high_bytes for pod in pods for view in pod.containers):
            return None
        kernel = (names.node and names.node.kernel) or platform.release()
        risk = can_livelock_at_memory_high(kernel)
        if risk and not self._warned:
            self._warned = True
            log.warning(
                "on this kernel a container can hang at memory.high and never be OOM-killed",
                kernel=kernel,
                fix="use Linux 5.9 or later, or turn MemoryQoS off",
            )
        return risk


def _shares(states: Collection[PodSeries]) -> dict[PodSeries, float]:
    pods = {state: state.own.meter.cgroup for state in states if state.own.meter}
    others = {
        state.named.containers[0].cgroups[0].path: state.named.containers[0].cgroups[0]
        for state in states
        if state.named.namespace == HOST_NAMESPACE and state.named.containers
    }
    competing: dict[str, Cgroup | None] = {cgroup.path: cgroup for cgroup in pods.values()}
    for cgroup in pods.values():
        if cgroup.place.qos != "Guaranteed":
            parent = cgroup.path.rpartition("/")[0]
            competing[parent] = others.get(parent)
    weights = {
        path: weight
        for path, cgroup in competing.items()
        if cgroup and (weight := cgroup.settings.weight or cgroup.settings.shares)
    }
    if len(weights) < len(competing):  # one unknown weight makes every share wrong
        return {}
    shares = cpu_shares(weights)
    return {state: round(shares[cgroup.path], 6) for state, cgroup in pods.items()}
