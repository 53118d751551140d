"""A node in memory, for hours of made-up throttling in a moment."""

import itertools
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, generate_latest

from tests.support.inprocess import scrape
from tests.support.pods import container_path, pod_path, raw_pod
from throttlewatch.cgroup.kernel import SourceHealth
from throttlewatch.cgroup.layout import classify
from throttlewatch.cgroup.readings import (
    Cgroup,
    CpuCounters,
    CpuSettings,
    CpuWaits,
    Frame,
    Memory,
    Readings,
    Tick,
)
from throttlewatch.daemon.web.selfmetrics import Collector, sampler_metrics
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.names import Names
from throttlewatch.monitor.monitor import Monitor

EPOCH = 2e9


@dataclass(eq=False)
class MadeUp:
    """A cgroup whose readings the test sets."""

    cgroup: Cgroup
    settings: CpuSettings
    counters: CpuCounters = field(default_factory=lambda: CpuCounters(0, 0, 0.0, 0.0))
    waits: CpuWaits = field(default_factory=CpuWaits)
    memory: Memory = field(default_factory=Memory)
    readable: bool = True
    cores: float | None = None  # its usage, where that does not follow from its periods

    @property
    def readings(self):
        counters = self.counters if self.readable else CpuCounters()
        return Readings(counters, self.settings, self.waits, self.memory)


class Scene:
    cgroup_version = 2

    def __init__(self, policy=None, fast_samples=False):
        self.now = self._daemon_started_at = 0.0
        self.monitor = Monitor(policy or Policy())
        self._fast_samples = fast_samples
        self.names = Names(())
        self._bystanders = []
        self._cgroups = ()
        self._rates = {}
        self._readings = {}
        self._serials = itertools.count(1)

    def set_pods(self, *pods):
        self.pods = tuple(map(parse_pod, (*pods, *self._bystanders)))
        self.names = self.names._replace(pods=self.pods)

    def bystander(self, name):
        """A pod without a limit that is always there, as the daemon's own is on a real node."""
        self._bystanders.append(raw_pod(name))
        self.add(name)
        self.set_pods()

    def add(self, pod, container="app", millicores=None, rates=(0, 0), run=0, cores=None):
        """`rates` are periods and throttled periods a second. No container is the pod's own."""
        path = container_path(pod, container, run) if container else pod_path(pod)
        cgroup = Cgroup(path, classify(path), next(self._serials), self.now, self.now > 0)
        made = MadeUp(cgroup, CpuSettings(millicores and millicores / 10_000, 0.1), cores=cores)
        self._cgroups += (cgroup,)
        self.set_rates(made, rates)
        return made

    def set_rates(self, made, rates):
        self._rates[made] = rates, self.now, made.counters

    def set_usage(self, made, cores):
        made.cores = cores
        self.set_rates(made, self._rates[made][0])

    def remove(self, *gone):
        for made in gone:
            del self._rates[made]
        self._cgroups = tuple(made.cgroup for made in self._rates)

    def restart_daemon(self):
        """To the next daemon, all that runs now was there before it."""
        self.monitor, self._daemon_started_at = Monitor(self.monitor.policy), self.now
        for made in self._rates:
            old = made.cgroup
            made.cgroup = Cgroup(old.path, old.place, old.serial, self.now, born_watched=False)
        self.remove()

    def frame(self, seconds=1.0):
        self.now += seconds
        before, self._readings = self._readings, {}
        for made in self._rates:
            made.counters = self._counters(made, self.now)
            old = before.get(made.cgroup, Readings())
            kept = (a if a == b else b for a, b in zip(old, made.readings, strict=True))
            self._readings[made.cgroup] = Readings(*kept)  # as the kernel's source does
        frame = Frame(self.now, EPOCH + self.now, self._cgroups, self._readings)
        return frame._replace(ticks=self._ticks(seconds)) if self._fast_samples else frame

    def _counters(self, made, time):
        rates, since, start = self._rates[made]
        periods, throttled = (round(rate * (time - since)) for rate in rates)
        usage = (periods + throttled) / 2 * (made.settings.quota_seconds or 0)
        usage = usage if made.cores is None else made.cores * (time - since)
        more = periods, throttled, throttled * 0.05, usage
        return CpuCounters(*(a + b for a, b in zip(start, more, strict=False)))

    def _ticks(self, seconds):
        asked = {request.cgroup: request.interval for request in self.monitor.profiler.requests}
        ticks = {}
        for made in self._rates:
            if interval := asked.get(made.cgroup):
                first, last = (int(time / interval) for time in (self.now - seconds, self.now))
                times = [step * interval for step in range(first + 1, last + 1)]
                counted = ((time, self._counters(made, time)) for time in times)
                ticks[made.cgroup] = tuple(Tick(time, each[3], *each[:3]) for time, each in counted)
        return ticks

    def observe(self, seconds):
        self.monitor.observe(self.frame(seconds), self.names)

    def step(self, seconds=1.0):
        self.observe(seconds)
        return self.monitor.snapshot()

    def health(self):
        return SourceHealth({}, 0)

    def scrape(self, labels=()):
        registry = CollectorRegistry()
        started_at = EPOCH + self._daemon_started_at
        registry.register(Collector(lambda: sampler_metrics(self, self.monitor, started_at)))
        return scrape(self.monitor, generate_latest(registry), labels)
