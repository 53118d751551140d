"""What the node looked like at one sample. Immutable, so any thread may read it."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from throttlewatch.cgroup.readings import Readings
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause, Diagnosis
from throttlewatch.demand.neighbors import Neighbor
from throttlewatch.demand.profile import Profile
from throttlewatch.demand.runs import JobRun
from throttlewatch.demand.startup import StartCost
from throttlewatch.demand.window import Totals
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Container, Pod
from throttlewatch.kube.model.trials import Result
from throttlewatch.resources.allocation import Allocation
from throttlewatch.resources.drift import Difference
from throttlewatch.resources.kubelet import Kubelet


class Status(StrEnum):
    """The verdict on a pod's throttling. Only the last three are an all-clear."""

    THROTTLED = "throttled"
    UNKNOWN = "unknown"  # files are unreadable
    TOO_EARLY = "too_early"
    NEARLY_IDLE = "nearly_idle"  # above the threshold, but below the minimum throttling rate
    WITHIN_THRESHOLD = "within_threshold"
    UNLIMITED = "unlimited"


class CgroupView(NamedTuple):
    """A container's cgroup, or a pod's own."""

    container: str | None  # None for the pod's own
    container_id: str | None
    spec: Container | None
    readings: Readings
    window: Totals
    ratio: float | None  # None without a CPU limit, or while the counters are unreadable
    significant: bool  # at the minimum throttling rate or above
    waiting_share: float | None  # of wall time, by CPU PSI, less all throttled time
    oom_kills: int | None
    oom_score_adj: int | None = None
    drift: tuple[Difference, ...] = ()
    limit_changed: bool = False  # within the window
    profile: Profile | None = None  # the latest, throttled or not
    peak_cores: float | None = None  # the highest usage in one sample, outside its starts
    start: StartCost | None = None
    tried: Result | None = None  # of a trial that has just ended
    diagnosis: Diagnosis | None = None
    neighbors: tuple[Neighbor, ...] = ()

    @property
    def limit_cores(self) -> float | None:
        return self.readings.settings.limit_cores

    @property
    def cause(self) -> Cause | None:
        return self.diagnosis.cause if self.diagnosis else None

    @property
    def delay_seconds(self) -> float | None:
        """Only while it is throttled, and only where it can be trusted."""
        diagnosis = self.diagnosis
        return diagnosis.delay_seconds if diagnosis and not diagnosis.advice.caveats else None


class PodView(NamedTuple):
    """A pod with its containers."""

    namespace: str
    name: str
    uid: str | None
    qos: str | None
    spec: Pod | None
    own: CgroupView | None
    containers: tuple[CgroupView, ...]
    restarting: tuple[CgroupView, ...]  # no cgroup for now, but their windows still count
    oom_kills: int | None
    own_threshold: float | None
    spec_awaited: bool  # a source of specs is configured, and has not delivered this one
    max_delay: float | None = None  # its annotation
    max_limit_cores: float | None = None  # its annotation
    plan_off: bool = False
    in_trial: bool = False  # or its window still holds one
    status: Status = Status.UNKNOWN
    eviction_rank: int | None = None
    cpu_share: float | None = None  # if every pod wants all it can get
    history: tuple[float | None, ...] = ()  # of its highest ratio, while it is throttled
    own_advice: Advice = Advice()  # for spec.resources
    is_diagnosed: bool = False  # any of its cgroups is

    @property
    def workload_key(self) -> WorkloadKey:
        return WorkloadKey(
            "", self.namespace, *(self.spec.workload if self.spec else ("", self.name))
        )

    def cgroups(self) -> Iterator[CgroupView]:
        return filter(None, (*self.containers, *self.restarting, self.own))

    def limited(self) -> list[CgroupView]:
        """The cgroups that have a ratio."""
        views = (*self.containers, *self.restarting, self.own)
        return [view for view in views if view and view.ratio is not None]

    @property
    def highest_ratio(self) -> float | None:
        """Of the cgroups that can be read."""
        ratios = [view.ratio for view in self.cgroups() if view.ratio is not None]
        return max(ratios) if ratios else None

    @property
    def ratio(self) -> float | None:
        """A calm sidecar says nothing about a container that cannot be read."""
        return None if self.status is Status.UNKNOWN else self.highest_ratio

    @property
    def significant_ratio(self) -> float | None:
        ratios = [view.ratio or 0.0 if view.significant else 0.0 for view in self.limited()]
        return None if self.status is Status.UNKNOWN else max(ratios, default=None)

    @property
    def delay_seconds(self) -> float | None:
        if not self.is_diagnosed:
            return None
        delays = (view.delay_seconds for view in self.cgroups())
        return max((delay for delay in delays if delay is not None), default=None)

    @property
    def bottleneck(self) -> CgroupView | None:
        """The cgroup whose limit or request someone has to change. Every output leads with it."""
        chosen = max(self.limited(), key=_severity, default=None)
        if chosen and (chosen is self.own or self.inherits(chosen)):
            if not self.sets_own_limit:
                # An ordinary pod's limit is only the sum of its containers', and is hit with them.
                containers = (view for view in self.limited() if view.container)
                chosen = max(containers, key=_severity, default=chosen)
            elif self.own and self.own.ratio is not None:
                chosen = self.own
        # Where that one needs no change, as after a resize, another may: for throttling first.
        diagnosed = [view for view in (chosen, *self.containers) if view and view.diagnosis]
        return min(diagnosed, key=lambda view: view.cause is Cause.CONTENTION, default=chosen)

    @property
    def limit_is_at_fault(self) -> bool:
        """The bottleneck's present limit was hit, not an earlier one."""
        if not self.ratio or (view := self.bottleneck) is None:
            return False
        if view.cause is Cause.CONTENTION:
            return bool(view.ratio) and not view.limit_changed
        return bool(view.cause) or not view.limit_changed

    @property
    def sets_own_limit(self) -> bool:
        if self.spec:
            return bool(self.spec.resources.limits.millicores)
        own = self.own and self.own.limit_cores
        limits = [view.limit_cores or math.inf for view in self.containers]
        # The systemd driver rounds each limit up to 10m.
        return bool(own and own < sum(limits) - 0.01 * len(limits))

    def inherits(self, view: CgroupView) -> bool:
        """A container without a limit of its own gets a CFS quota equal to the pod's."""
        return bool(view.spec and not view.spec.desired.limits.millicores and self.sets_own_limit)


def _severity(view: CgroupView) -> tuple[bool, float, float]:
    fullness = (view.window.mean_cores or 0) / (view.limit_cores or math.inf)
    return view.significant, view.ratio or 0.0, fullness


class BlindReason(StrEnum):
    """Why a daemon cannot alert."""

    NO_POD_CGROUPS = "no_pod_cgroups"
    WRONG_NODE = "wrong_node"
    NO_POD_NAMES = "no_pod_names"
    UNREADABLE = "unreadable"


class Blindness(NamedTuple):
    """A reason for which throttling on this node would go unseen."""

    reason: BlindReason
    message: str  # the cause, then the fix


class EndedRun(NamedTuple):
    """A job's pod that has ended. `container` is empty for the pod's own limit."""

    pod: Pod
    container: str
    run: JobRun
    ended_at: float


class Snapshot(NamedTuple):
    """The whole node at one sample."""

    time: float
    unix_time: float
    measured_seconds: float  # how much of the window this daemon has observed
    pods: tuple[PodView, ...]
    allocation: Allocation
    kubelet: Kubelet
    livelock_risk: bool | None  # None where no cgroup has a memory.high
    blindness: tuple[Blindness, ...]
    failures: tuple[Exception, ...]  # each cost one pod its cause, its advice or its series
    runs: tuple[EndedRun, ...] = ()
