"""What the kernel says about a cgroup, in seconds, cores and bytes. Absent is None, never 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from throttlewatch.cgroup.layout import Place


class CpuCounters(NamedTuple):
    periods: int | None = None
    throttled_periods: int | None = None
    throttled_seconds: float | None = None  # summed over CPUs, so not wall time
    usage_seconds: float | None = None


class CpuSettings(NamedTuple):
    quota_seconds: float | None = None
    period_seconds: float | None = None  # known without a quota too; None means unreadable
    burst_seconds: float | None = None
    weight: int | None = None
    shares: int | None = None

    @property
    def limit_cores(self) -> float | None:
        if self.quota_seconds is None or self.period_seconds is None:
            return None
        return round(self.quota_seconds / self.period_seconds, 9)


class CpuWaits(NamedTuple):
    held_seconds: float | None = None  # by its own quota or an ancestor's, summed over CPUs
    pressure_some_seconds: float | None = None
    pressure_full_seconds: float | None = None


class Memory(NamedTuple):
    usage_bytes: int | None = None
    working_set_bytes: int | None = None
    limit_bytes: int | None = None
    high_bytes: int | None = None
    min_bytes: int | None = None
    low_bytes: int | None = None
    oom_incidents: int | None = None
    high_events: int | None = None
    pressure_some_seconds: float | None = None
    pressure_full_seconds: float | None = None
    unlimited: bool = False  # tells no limit from an unreadable one

    @property
    def settings(self) -> "Memory":
        """Without what moves by itself."""
        return Memory(None, None, *self[2:6], None, None, None, None, self.unlimited)


class Tick(NamedTuple):
    """One fast sample of a quota's counters, with those of the other quota that can stall it."""

    time: float
    usage_seconds: float
    periods: int
    throttled_periods: int
    throttled_seconds: float
    other_periods: int = 0
    other_throttled_periods: int = 0
    other_throttled_seconds: float = 0.0


_NO_COUNTERS, _NO_SETTINGS = CpuCounters(), CpuSettings()
_NO_WAITS, _NO_MEMORY = CpuWaits(), Memory()


@dataclass(slots=True, eq=False)
class Cgroup:
    """One life of one cgroup: a path that is made again is a new Cgroup.

    Each reading is immutable, has one writing thread and is replaced whole, so none needs a lock.
    """

    path: str
    place: Place
    serial: int  # rises with the time of creation
    found_at: float
    born_watched: bool  # made while we watched, so its counters began at zero in our window
    counters: CpuCounters = _NO_COUNTERS
    settings: CpuSettings = _NO_SETTINGS
    waits: CpuWaits = _NO_WAITS
    memory: Memory = _NO_MEMORY

    @property
    def limited(self) -> bool:
        if self.settings.period_seconds is None:
            return bool(self.counters.periods)  # only a quota makes periods
        return self.settings.quota_seconds is not None


class TraceRequest(NamedTuple):
    cgroup: Cgroup
    other: Cgroup | None  # its pod's quota, or for a pod its busiest container's
    interval: float


class Frame(NamedTuple):
    """One sweep. `cgroups` stays the same object until a cgroup comes or goes."""

    time: float  # monotonic
    unix_time: float  # only to compare with times in a pod's status
    cgroups: Sequence[Cgroup]
    ticks: Mapping[Cgroup, Sequence[Tick]] = MappingProxyType({})  # since the frame before
