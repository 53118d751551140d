"""Measures each run of a job to its end, which no scrape sees."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, Frame
from throttlewatch.demand.runs import JobRun, paused_seconds
from throttlewatch.demand.window import Increase, increase
from throttlewatch.kube.model.pods import Pod
from throttlewatch.monitor.series import Meter, PodSeries
from throttlewatch.monitor.snapshot import EndedRun

_KEPT_SECONDS, _MOST_KEPT = 300.0, 1000
_ZERO = CpuCounters(0, 0, 0.0, 0.0)


@dataclass(slots=True)
class _Sums:
    """Of one container over its restarts, or of the pod's own cgroup."""

    cgroup: Cgroup | None = None
    counted: CpuCounters = _ZERO
    cpu_seconds: float = 0.0
    limited_seconds: float = 0.0
    paused_seconds: float = 0.0
    settings: CpuSettings = field(default_factory=CpuSettings)

    def advance(self, meter: Meter) -> Increase:
        if meter.cgroup is not self.cgroup:
            self.cgroup, self.counted = meter.cgroup, _ZERO
        more, self.counted = increase(self.counted, meter.counted), meter.counted
        self.settings = meter.readings.settings
        self.cpu_seconds += more.usage_seconds
        return more

    def add_throttling(self, *levels: Increase) -> None:
        """Sample by sample, since the number of threads changes in a run."""
        if (limit := self.settings.limit_cores) and (period := self.settings.period_seconds):
            limited = period * max(each.throttled_periods for each in levels)
            throttled = [each.throttled_seconds for each in levels]
            self.limited_seconds += limited
            self.paused_seconds += paused_seconds(throttled, limited, limit)


@dataclass(slots=True)
class _Running:
    pod: Pod
    began_at: float
    seen_at: float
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

    def ended(self) -> EndedRun:
        name, worst = max(
            self.levels.items(),
            key=lambda each: (each[1].paused_seconds, each[0] != "", each[1].cpu_seconds),
        )
        seconds = self.seen_at - self.began_at
        limited = min(seconds, worst.limited_seconds)
        paused = worst.paused_seconds * limited / (worst.limited_seconds or 1)
        run = JobRun(seconds, worst.cpu_seconds, limited, paused, worst.settings.limit_cores)
        return EndedRun(self.pod, name, run, self.seen_at)


class RunLog:
    """The runs that are under way, and those that have ended in the last minutes."""

    def __init__(self) -> None:
        self._ended: deque[EndedRun] = deque(maxlen=_MOST_KEPT)
        self._running: dict[PodSeries, _Running] = {}
        self._jobs: dict[PodSeries, Pod] = {}

    def choose(self, pods: Iterable[PodSeries]) -> None:
        """After cgroups or names have changed."""
        self._jobs = {
            each: spec
            for each in pods
            if (spec := each.named.spec) and spec.workload.is_job and not spec.finished
        }
        for gone in self._running.keys() - self._jobs.keys():
            self._ended.append(self._running.pop(gone).ended())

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
            return
        running = self._running.setdefault(pod, _Running(spec, frame.time, frame.time))
        running.seen_at = frame.time
        for container in (each for each in spec.containers if each.name in meters):
            if (cgroup := meters[container.name].cgroup).born_watched:
                running.began_at = min(running.began_at, cgroup.found_at)
            elif container.started_at:
                started_at = container.started_at - frame.unix_time + frame.time
                running.began_at = min(running.began_at, started_at)
        running.add(meters, pod.own.meter)
