"""Measures each run of a job to its end, which no scrape sees."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.cgroup.readings import CpuCounters, Frame
from throttlewatch.demand.runs import JobRun, paused_seconds
from throttlewatch.demand.window import Increase, increase
from throttlewatch.kube.model.pods import Pod
from throttlewatch.monitor.series import Meter, PodSeries
from throttlewatch.monitor.snapshot import EndedRun

_KEPT_SECONDS, _MOST_KEPT = 300.0, 1000
_MOST_PENDING = 120  # samples
_ZERO = CpuCounters(0, 0, 0.0, 0.0)


class _Sample(NamedTuple):
    """A container and its pod each count throttled time, and the two overlap in part."""

    limited_seconds: float
    limit_cores: float
    least_throttled: float  # the higher of the two
    most_throttled: float  # their sum


@dataclass(slots=True)
class _Sums:
    """Of one container over its restarts, or of the pod's own cgroup."""

    meter: Meter | None = None
    counted: CpuCounters = _ZERO
    cpu_seconds: float = 0.0
    limited_seconds: float = 0.0
    paused_seconds: float = 0.0
    # cpu.stat.local has the true time, but only from Linux 6.6, and it is read less often.
    held: float | None = None
    least: float = 0.0
    most: float = 0.0
    separate: float | None = None  # the part of the lower count that does not overlap
    pending: list[_Sample] = field(default_factory=list)

    def advance(self, meter: Meter) -> Increase:
        if meter is not self.meter:
            self.meter, self.counted, self.least, self.most = meter, _ZERO, 0.0, 0.0
        more, self.counted = increase(self.counted, meter.counted), meter.counted
        self.cpu_seconds += more.usage_seconds
        return more

    def add_throttling(self, *levels: Increase) -> None:
        assert self.meter
        _, settings, waits, _ = self.meter.readings
        if (limit := settings.limit_cores) and (period := settings.period_seconds):
            limited = period * max(each.throttled_periods for each in levels)
            throttled = [each.throttled_seconds for each in levels]
            self.pending.append(_Sample(limited, limit, max(throttled), sum(throttled)))
            self.least, self.most = self.least + max(throttled), self.most + sum(throttled)
        is_fresh, self.held = waits.held_seconds != self.held, waits.held_seconds
        if is_fresh and self.held and self.most > self.least:
            self.separate = min(1, max(0, (self.held - self.least) / (self.most - self.least)))
        if len(self.pending) >= _MOST_PENDING:
            self.settle()

    def settle(self) -> None:
        """Sample by sample, since the number of threads changes in a run."""
        for limited, limit, least, most in self.pending:
            self.limited_seconds += limited
            if self.separate is not None:
                least = most = least + self.separate * (most - least)
            self.paused_seconds += paused_seconds(least, most, limited, limit)
        self.pending.clear()


@dataclass(slots=True)
class _Running:
    pod: Pod
    began_at: float
    seen_at: float
    gone_at: float = math.inf  # its containers. The pod's cgroup stays a little longer
    levels: dict[str, _Sums] = field(default_factory=lambda: defaultdict(_Sums))

    def add(self, containers: Mapping[str, Meter], own: Meter | None) -> None:
        more = {name: self.levels[name].advance(meter) for name, meter in containers.items()}
        of_pod = [self.levels[""].advance(own)] if own else []
        if of_pod and self.pod.resources.limits.millicores:
            self.levels[""].add_throttling(of_pod.pop())
        # Otherwise the pod's limit is the sum of its containers', and stands for the busiest.
        busiest = max(more, key=lambda name: more[name].usage_seconds)
        for name, each in more.items():
            self.levels[name].add_throttling(each, *(of_pod if name == busiest else ()))

    def ended(self, now: float) -> EndedRun:
        """It has ended since it was last seen, and is taken to have gone on for half that time."""
        for each in self.levels.values():
            each.settle()
        name, worst = max(
            self.levels.items(),
            key=lambda each: (each[1].paused_seconds, each[0] != "", each[1].cpu_seconds),
        )
        seen = max(self.seen_at - self.began_at, worst.limited_seconds)
        unseen = min(now, self.gone_at) - self.seen_at
        whole = 1 + unseen / 2 / seen if seen else 1
        sums = seen, worst.cpu_seconds, worst.limited_seconds, worst.paused_seconds
        seconds, used, limited, paused = (round(whole * each, 3) for each in sums)
        limit = worst.meter.readings.settings.limit_cores if worst.meter else None
        return EndedRun(self.pod, name, JobRun(seconds, used, limited, paused, limit), now)


class RunLog:
    """The runs that are under way, and those that have ended in the last minutes."""

    def __init__(self) -> None:
        self._ended: deque[EndedRun] = deque(maxlen=_MOST_KEPT)
        self._running: dict[PodSeries, _Running] = {}
        self._jobs: dict[PodSeries, Pod] = {}

    def choose(self, pods: Iterable[PodSeries], now: float) -> None:
        """After cgroups or names have changed."""
        self._jobs = {
            each: spec
            for each in pods
            if (spec := each.named.spec) and spec.workload.is_job and not spec.finished
        }
        for gone in self._running.keys() - self._jobs.keys():
            self._ended.append(self._running.pop(gone).ended(now))

    def follow(self, frame: Frame) -> None:
        for pod, spec in self._jobs.items():
            self._follow(pod, spec, frame)
        while self._ended and frame.time - self._ended[0].ended_at > _KEPT_SECONDS:
            self._ended.popleft()

    def latest(self) -> tuple[EndedRun, ...]:
        """A name that was used twice must give one series."""
        return tuple({(each.pod.namespace, each.pod.name): each for each in self._ended}.values())

    def _follow(self, pod: PodSeries, spec: Pod, frame: Frame) -> None:
        meters = {c.name: m for c in spec.containers if (m := pod.containers[c.name].meter)}
        if not meters:
            if running := self._running.get(pod):
                running.gone_at = min(running.gone_at, frame.time)
            return
        running = self._running.setdefault(pod, _Running(spec, frame.time, frame.time))
        running.seen_at, running.gone_at = frame.time, math.inf
        for container in (each for each in spec.containers if each.name in meters):
            if (cgroup := meters[container.name].cgroup).born_watched:
                running.began_at = min(running.began_at, cgroup.found_at)
            elif container.started_at:
                started_at = container.started_at - frame.unix_time + frame.time
                running.began_at = min(running.began_at, started_at)
        running.add(meters, pod.own.meter)
