"""What the node looked like at one sample. Immutable, so any thread may read it."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.analysis.window import Totals
from throttlewatch.cgroup.readings import CpuCounters, CpuSettings, CpuWaits, Memory
from throttlewatch.kube.pods import Container, Pod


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


class PodView(NamedTuple):
    namespace: str
    name: str
    uid: str | None
    qos: str | None
    spec: Pod | None
    own: CgroupView | None
    containers: tuple[CgroupView, ...]
    oom_kills: int | None

    def quotas(self) -> Iterator[CgroupView]:
        return (view for view in (*self.containers, self.own) if view and view.ratio is not None)

    @property
    def ratio(self) -> float | None:
        return max((view.ratio or 0.0 for view in self.quotas()), default=None)

    @property
    def significant_ratio(self) -> float | None:
        ratios = (view.ratio or 0.0 if view.above_floor else 0.0 for view in self.quotas())
        return max(ratios, default=None)


class Snapshot(NamedTuple):
    time: float
    pods: tuple[PodView, ...]
