"""What the node looked like at one sample. Immutable, so any thread may read it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.cgroup.readings import CpuCounters, CpuSettings, CpuWaits, Memory
from throttlewatch.demand.cause import Advice, Diagnosis
from throttlewatch.demand.window import Totals
from throttlewatch.kube.pods import Container, Pod
from throttlewatch.remedy.fixes import Fix, pod_advice, ways_out
from throttlewatch.resources.allocation import Allocation
from throttlewatch.resources.drift import Difference


class CgroupView(NamedTuple):
    """A container's cgroup, or a pod's own."""

    container: str | None  # None for the pod's own
    container_id: str | None
    spec: Container | None
    limited: bool
    counters: CpuCounters
    settings: CpuSettings
    waits: CpuWaits
    memory: Memory
    window: Totals
    ratio: float | None  # None without a quota, or while the counters are unreadable
    above_floor: bool
    oom_kills: int | None
    oom_score_adj: int | None = None
    drift: tuple[Difference, ...] = ()
    limit_changed: bool = False  # within the window
    diagnosis: Diagnosis | None = None


class Standing(NamedTuple):
    """A pod among the others on its node."""

    eviction_rank: int | None = None
    cpu_share: float | None = None
    node: Allocation = Allocation()


class PodView(NamedTuple):
    namespace: str
    name: str
    uid: str | None
    qos: str | None
    spec: Pod | None
    own: CgroupView | None
    containers: tuple[CgroupView, ...]
    oom_kills: int | None
    own_threshold: float | None
    restarting: tuple[CgroupView, ...]  # no cgroup for now, but their windows still count
    standing: Standing = Standing()
    history: tuple[float | None, ...] = ()  # of its worst quota, while it is throttled

    def quotas(self) -> Iterator[CgroupView]:
        views = *self.containers, *self.restarting, self.own
        return (view for view in views if view and view.ratio is not None)

    @property
    def ratio(self) -> float | None:
        return max((view.ratio or 0.0 for view in self.quotas()), default=None)

    @property
    def significant_ratio(self) -> float | None:
        ratios = (view.ratio or 0.0 if view.above_floor else 0.0 for view in self.quotas())
        return max(ratios, default=None)

    @property
    def worst(self) -> CgroupView | None:
        """The quota whose limit someone has to change."""
        worst = max(self.quotas(), key=_severity, default=None)
        if worst is None or (worst is not self.own and not self.inherits(worst)):
            return worst
        if self.sets_own_limit:
            return self.own if self.own and self.own.ratio is not None else worst
        # An ordinary pod's quota is only the sum of its containers', and throttles with them.
        containers = (view for view in self.quotas() if view.container)
        return max(containers, key=_severity, default=worst)

    @property
    def blamed(self) -> CgroupView | None:
        """The worst quota, unless its throttling dates from another limit."""
        worst = self.worst if self.ratio else None
        return None if worst and worst.limit_changed and not worst.diagnosis else worst

    @property
    def sets_own_limit(self) -> bool:
        if self.spec:
            return bool(self.spec.resources.limits.millicores)
        own = self.own and self.own.settings.limit_cores
        limits = [view.settings.limit_cores or math.inf for view in self.containers]
        # The systemd driver rounds each quota up to 10m.
        return bool(own and own < sum(limits) - 0.01 * len(limits))

    def inherits(self, view: CgroupView) -> bool:
        """A container without a limit of its own gets a quota equal to the pod's."""
        return bool(view.spec and not view.spec.desired.limits.millicores and self.sets_own_limit)

    @property
    def culprit(self) -> CgroupView | None:
        """The view whose diagnosis stands for the pod."""
        if self.ratio and (worst := self.worst) and worst.diagnosis:
            return worst
        return next((view for view in self.containers if view.diagnosis), None)

    def ways_out(self, view: CgroupView) -> list[Fix]:
        if not view.diagnosis or (view.container and view.diagnosis.cause == "pod_quota"):
            return []
        spec = self.spec if view.spec or not view.container else None
        room = self.standing.node.unrequested.millicores
        limit = view.settings.limit_cores
        return ways_out(spec, view.spec, view.diagnosis, limit, room, self._advice_for_the_pod())

    @property
    def recommended_limit_cores(self) -> float | None:
        """For spec.resources."""
        return self._advice_for_the_pod().limit_cores

    def _advice_for_the_pod(self) -> Advice:
        views = (*self.containers, self.own)
        advice = {
            view.container: view.diagnosis.advice for view in views if view and view.diagnosis
        }
        return pod_advice(self.spec, advice) if self.spec and advice else advice.get(None, Advice())


def _severity(view: CgroupView) -> tuple[bool, float, float]:
    fullness = (view.window.mean_cores or 0) / (view.settings.limit_cores or math.inf)
    return view.above_floor, view.ratio or 0.0, fullness


class Snapshot(NamedTuple):
    time: float
    pods: tuple[PodView, ...]
    allocation: Allocation = Allocation()
    livelock_risk: bool | None = None  # None where no cgroup has a memory.high
    unix_time: float = 0.0
