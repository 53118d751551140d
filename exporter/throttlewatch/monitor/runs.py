"""Measures each run of a job to its end, which no scrape sees."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from throttlewatch.cgroup.readings import Cgroup, CpuCounters, Frame
from throttlewatch.demand.runs import JobRun, paused_seconds
from throttlewatch.demand.window import increase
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
    limit_cores: float | None = None

    def add(self, meter: Meter) -> None:
        """Sample by sample, since the number of threads changes in a run."""
        if meter.cgroup is not self.cgroup:
            self.cgroup, self.counted = meter.cgroup, _ZERO
        more, settings = increase(self.counted, meter.counted), meter.readings.settings
        self.counted = meter.counted
        self.cpu_seconds += more.usage_seconds
        self.limit_cores = settings.limit_cores
        if settings.limit_cores and settings.period_seconds:
            limited = more.throttled_periods * settings.period_seconds
            self.limited_seconds += limited
            self.paused_seconds += paused_seconds(
                more.throttled_seconds, limited, settings.limit_cores
            )


@dataclass(slots=True)
class _Running:
    pod: Pod
    began_at: float
    seen_at: float
    levels: dict[str, _Sums] = field(default_factory=dict)

    def ended(self) -> EndedRun:
        levels = self.levels
        name = max(levels, key=lambda n: (levels[n].paused_seconds, n != "", levels[n].cpu_seconds))
        worst = levels[name]
        if not (name or self.pod.resources.limits.millicores):  # it is the sum of the containers'
            name = max(filter(None, levels), key=lambda each: levels[each].cpu_seconds)
        seconds = self.seen_at - self.began_at
        limited = min(seconds, worst.limited_seconds)
        paused = min(limited, worst.paused_seconds)
        run = JobRun(seconds, levels[name].cpu_seconds, limited, paused, levels[name].limit_cores)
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
        if pod.own.meter:
            meters[""] = pod.own.meter
        for name, meter in meters.items():
            running.levels.setdefault(name, _Sums()).add(meter)
