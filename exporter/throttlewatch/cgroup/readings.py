"""What the kernel says about a cgroup, in seconds, cores and bytes. Absent is None, never 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from throttlewatch.cgroup.layout import Place


class CpuCounters(NamedTuple):
    """cpu.stat, and on v1 cpuacct.usage."""

    periods: int | None = None
    throttled_periods: int | None = None
    throttled_seconds: float | None = None  # summed over CPUs, so not wall time
    usage_seconds: float | None = None
    controller_off: bool = False  # so no limit applies, and the absent counters are no fault
    rested_seconds: float = 0.0  # they were left unread for this long, up to the sample before
    rested_peak_seconds: float = 0.0  # the most that its pod used in one sample of that rest


class CpuSettings(NamedTuple):
    """The CFS quota and the weight."""

    quota_seconds: float | None = None
    period_seconds: float | None = None  # known without a quota too; None means unreadable
    burst_seconds: float | None = None
    weight: int | None = None
    shares: int | None = None
    has_cpuset: bool = False  # read for containers of Guaranteed pods, on v2

    @property
    def limit_cores(self) -> float | None:
        if self.quota_seconds is None or self.period_seconds is None:
            return None
        return round(self.quota_seconds / self.period_seconds, 9)


class CpuWaits(NamedTuple):
    """cpu.stat.local, and CPU pressure (PSI)."""

    held_seconds: float | None = None  # throttled by its limit or an ancestor's, summed over CPUs
    pressure_some_seconds: float | None = None
    pressure_full_seconds: float | None = None

    @property
    def waiting_seconds(self) -> float | None:
        """PSI's `full` leaves out threads that only wait for each other. It needs Linux 5.13."""
        full = self.pressure_full_seconds
        return self.pressure_some_seconds if full is None else full


class Memory(NamedTuple):
    """The memory controller's files, and memory pressure (PSI)."""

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
        return Memory(
            limit_bytes=self.limit_bytes,
            high_bytes=self.high_bytes,
            min_bytes=self.min_bytes,
            low_bytes=self.low_bytes,
            unlimited=self.unlimited,
        )


class Tick(NamedTuple):
    """One fast sample of a CPU limit's counters, and those of the other limit that throttles it."""

    time: float
    usage_seconds: float
    periods: int
    throttled_periods: int
    throttled_seconds: float
    other_periods: int = 0
    other_throttled_periods: int = 0
    other_throttled_seconds: float = 0.0
    waiting_seconds: float | None = None  # CPU PSI, which includes throttling


class Readings(NamedTuple):
    """Everything that was last read of one cgroup."""

    counters: CpuCounters = CpuCounters()
    settings: CpuSettings = CpuSettings()
    waits: CpuWaits = CpuWaits()
    memory: Memory = Memory()

    @property
    def limited(self) -> bool | None:
        """Whether it has a CPU limit; None where the files that would tell are unreadable."""
        if self.settings.period_seconds is not None:
            return self.settings.quota_seconds is not None
        if self.counters.periods:  # only a limit makes periods
            return True
        return False if self.counters.controller_off else None

    @property
    def unreadable(self) -> bool:
        """It may be throttled, and we cannot tell."""
        limited = self.limited
        return limited is None or (limited and self.counters.periods is None)


@dataclass(frozen=True, slots=True, eq=False)
class Cgroup:
    """One life of one cgroup: a path that is made again is a new Cgroup."""

    path: str
    place: Place
    serial: int  # rises with the time of creation
    found_at: float
    born_watched: bool  # made while we watched, so its counters began at zero in our window


class TraceRequest(NamedTuple):
    """Asks for fast samples of one cgroup."""

    cgroup: Cgroup
    other: Cgroup | None  # its pod, or for a pod its busiest container, if that is throttled too
    interval: float
    period_seconds: float


class Frame(NamedTuple):
    """One sample of the whole node. Nothing in it changes afterwards.

    `cgroups` stays the same object until a cgroup comes or goes, and so do readings until they
    change, which lets the monitor skip what is idle.
    """

    time: float  # monotonic
    unix_time: float  # only to compare with times in a pod's status
    cgroups: Sequence[Cgroup]
    readings: Mapping[Cgroup, Readings]
    ticks: Mapping[Cgroup, Sequence[Tick]] = MappingProxyType({})  # since the frame before
    # The node's CPUs' idle share since then. Read only while fast samples lack PSI.
    idle_share: float | None = None
    stolen_share: float | None = None  # by a hypervisor, lately. Read in some frames with ticks
