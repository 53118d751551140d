"""Keeps each cgroup joined to its series as cgroups and names come and go."""

import math
from collections.abc import Collection, Iterable
from itertools import compress
from operator import is_not

from throttlewatch.cgroup.readings import Cgroup, Frame, Readings
from throttlewatch.demand.window import SlidingMaximum, Window
from throttlewatch.kube.model.pods import Pod
from throttlewatch.kube.names import Names
from throttlewatch.monitor.naming import NamedPod, is_named_by_id, name_cgroups
from throttlewatch.monitor.series import Meter, PodSeries, Series
from throttlewatch.resources.totals import effective, in_force


class SeriesTable:
    """All series of the node."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._meters: dict[Cgroup, Meter] = {}
        self._folded: list[Readings] = []  # of each meter
        self._pods: dict[tuple[str, str], PodSeries] = {}
        self._pod_of: dict[Series, PodSeries] = {}
        self._shared: list[Series] = []  # visible at several paths
        self._cpus = math.inf  # the node's
        self.unseen_since: dict[str, float] = {}  # running pods without a cgroup, by its UID

    @property
    def pods(self) -> Collection[PodSeries]:
        return self._pods.values()

    def fold(self, frame: Frame, since: float, names: Names, rejoin: bool) -> None:
        """Add a frame. `rejoin` says that cgroups or names have changed since the last one."""
        if rejoin:
            known = self._meters
            self._meters = {each: known.get(each) or Meter(each) for each in frame.cgroups}
            for gone in known.keys() - self._meters.keys():
                known[gone].series = None  # a cycle would keep both until a garbage collection
            self._folded = [meter.readings for meter in self._meters.values()]
        # Most cgroups are as they were, and comparing two lists spares a look at their meters.
        readings = [*map(frame.readings.__getitem__, self._meters)]
        moved = compress(self._meters.values(), map(is_not, readings, self._folded))
        changed = [(meter, meter.readings) for meter in moved]
        for meter, _ in changed:
            meter.readings = frame.readings[meter.cgroup]
        self._folded = readings
        if rejoin:
            self._rejoin(frame, names, since)
            self._note_start_costs(frame)
        for series in self._shared:
            series.choose_meter()
        kills_changed, ran = rejoin, set()
        for meter, before in changed:
            meter.advance(before, since, frame.time)
            _, settings, _, memory = meter.readings
            if (fed := meter.series) and (pod := self._pod_of.get(fed)):
                if fed.new_usage:
                    ran.add(pod)
                if fed.throttled_at > pod.throttled_at:
                    pod.throttled_at = fed.throttled_at
                if settings is not before.settings or memory is not before.memory:
                    pod.compared_with = None
            if memory.oom_incidents != before.memory.oom_incidents:
                kills_changed = True
        for pod in ran:
            pod.note_excess(since, frame.time)
        for pod in self.pods if kills_changed else ():
            pod.note_oom_kills()

    def note_unseen(self, specs: Iterable[Pod], frame: Frame) -> None:
        seen = {cgroup.place.pod_uid for cgroup in frame.cgroups}
        self.unseen_since = {
            pod.cgroup_uid: self.unseen_since.get(pod.cgroup_uid, frame.time)
            for pod in specs
            if pod.cgroup_uid not in seen and not pod.finished
            if any(container.started_at for container in pod.containers)
        }

    def tidy(self, frame: Frame) -> None:
        """What follows from the passing of time alone."""
        now = frame.time
        self._note_start_costs(frame)
        for pod in self.pods:
            pod.note_trial(now)
            for series in pod.all_series():
                series.note_limit(now)
            if len(pod.containers) > len(pod.named.containers):
                pod.containers = {
                    name: series
                    for name, series in pod.containers.items()
                    if self._still_needed(pod.named, name, series, now)
                }

    def _note_start_costs(self, frame: Frame) -> None:
        for pod in self.pods:
            pod.note_start_costs(frame, self._cpus)

    def _still_needed(self, pod: NamedPod, name: str, series: Series, now: float) -> bool:
        """A container that waits to restart has no cgroup, but its window goes on."""
        if series.meter or now - series.vacated_at < self._window:
            return True
        if pod.spec and any(container.name == name for container in pod.spec.containers):
            return True
        # An id never comes back, and the pod's own count keeps its kills.
        ended = series.last_meter and series.last_meter.cgroup
        return bool(series.oom.total and ended and not is_named_by_id(name, ended))

    def _rejoin(self, frame: Frame, names: Names, now: float) -> None:
        by_uid = {pod.named.cgroup_uid: pod for pod in self.pods if pod.named.cgroup_uid}
        self._cpus = (names.node and names.node.capacity.cores) or math.inf
        pods = {}
        for named in name_cgroups(frame.cgroups, names):
            key = named.namespace, named.name
            # By UID, a pod keeps its windows when its name arrives.
            known = by_uid.get(named.cgroup_uid) if named.cgroup_uid else self._pods.get(key)
            pods[key] = known or PodSeries(named, self._new_series(now), now)
            self._attach(pods[key], named, now)
        for pod in set(self.pods) - set(pods.values()):
            for series in pod.all_series():
                series.feed_from([], now)  # which ends its fast sampling
        self._pods = pods
        self._pod_of = {series: pod for pod in self.pods for series in pod.all_series()}
        self._shared = [series for series in self._pod_of if len(series.meters) > 1]

    def _new_series(self, now: float) -> Series:
        return Series(Window(self._window, now), SlidingMaximum(self._window), vacated_at=now)

    def _attach(self, pod: PodSeries, named: NamedPod, now: float) -> None:
        if pod.named.spec and not named.spec:
            pod.spec_missing_since = now
        if named.spec is None:
            pod.request_cores = None
        elif pod.request_cores is None or named.spec is not pod.named.spec:
            pod.request_cores = effective(named.spec, in_force).requests.cores or 0.0
        pod.named, pod.compared_with = named, None
        pod.own.feed_from([self._meters[cgroup] for cgroup in named.cgroups], now)
        before = pod.containers
        pod.containers = {}
        for container in named.containers:
            meters = [self._meters[cgroup] for cgroup in container.cgroups]
            series = before.pop(container.name, None)
            # Until its name arrived, it was measured under its id.
            old_name = next((key for key, s in before.items() if s is meters[0].series), None)
            provisional = before.pop(old_name) if old_name else None
            if series and provisional:
                series.absorb(provisional)
                if not (container.spec and container.spec.has_probe):  # or it was its start
                    series.peaks.add(now, provisional.peaks.highest(now))
            series = series or provisional or self._new_series(now)
            series.feed_from(meters, now)
            pod.containers[container.name] = series
        for declared in named.spec.containers if named.spec else ():
            if declared.name not in pod.containers and declared.name not in before:
                before[declared.name] = self._new_series(now)  # its status may tell of kills
        for name, series in before.items():
            series.feed_from([], now)
            pod.containers[name] = series
        for declared in named.spec.containers if named.spec else ():
            pod.containers[declared.name].note_starts(declared)
