"""A node in memory, for hours of made-up throttling in a moment."""

import itertools

from prometheus_client import CollectorRegistry, generate_latest

from tests.support.daemon import Scrape
from tests.support.pods import container_path, pod_path
from throttlewatch.cgroup.layout import classify
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, Frame
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.names import Names
from throttlewatch.kube.pods import parse_pod
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.web.collector import SnapshotCollector

EPOCH = 2e9


class Scene:
    def __init__(self, policy=None):
        self.now = 0.0
        self.monitor = Monitor(policy or Policy())
        self.names = Names(())
        self.cgroups = ()
        self._rates = {}
        self._serials = itertools.count(1)

    def set_pods(self, *pods):
        self.names = self.names._replace(pods=tuple(map(parse_pod, pods)))

    def add(self, pod, container="app", millicores=None, rates=(0, 0), run=0):
        """`rates` are periods and throttled periods a second. No container is the pod's own."""
        path = container_path(pod, container, run) if container else pod_path(pod)
        cgroup = Cgroup(path, classify(path), next(self._serials), self.now, self.now > 0)
        cgroup.settings = CpuSettings(millicores and millicores / 10_000, 0.1)
        cgroup.counters = CpuCounters(0, 0, 0.0, 0.0)
        self.cgroups += (cgroup,)
        self.set_rates(cgroup, rates)
        return cgroup

    def set_rates(self, cgroup, rates):
        self._rates[cgroup] = rates, self.now, cgroup.counters

    def remove(self, *cgroups):
        self.cgroups = tuple(cgroup for cgroup in self.cgroups if cgroup not in cgroups)

    def step(self, seconds=1.0):
        self.now += seconds
        for cgroup in self.cgroups:
            rates, since, start = self._rates[cgroup]
            periods, throttled = (round(rate * (self.now - since)) for rate in rates)
            usage = (periods + throttled) / 2 * (cgroup.settings.quota_seconds or 0)
            more = periods, throttled, throttled * 0.05, usage
            cgroup.counters = CpuCounters(*(a + b for a, b in zip(start, more, strict=True)))
        self.monitor.observe(Frame(self.now, EPOCH + self.now, self.cgroups), self.names)
        return self.monitor.snapshot()

    def scrape(self):
        registry = CollectorRegistry()
        registry.register(SnapshotCollector(self.monitor))
        return Scrape(generate_latest(registry).decode())
