"""Folds frames into windows, and builds a snapshot when one is asked for."""

import operator
import threading
from collections.abc import Collection, Iterable, Sequence

from throttlewatch.cgroup.readings import Cgroup, Frame, TraceRequest
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.names import Names
from throttlewatch.monitor.diagnosis import with_diagnoses
from throttlewatch.monitor.drift import note_differences
from throttlewatch.monitor.naming import NamedPod, name_cgroups
from throttlewatch.monitor.node import Standings
from throttlewatch.monitor.profiling import Budget, Tracing
from throttlewatch.monitor.series import Meter, Series
from throttlewatch.monitor.snapshot import PodView, Snapshot
from throttlewatch.monitor.views import PodSeries, view_pod

_PLAN_EVERY_SECONDS = 5.0


class Monitor:
    """Does no I/O, so its lock is never held across a read of the kernel or the API."""

    def __init__(self, policy: Policy, budget: Budget | None = None) -> None:
        self.policy = policy
        self.tracing = Tracing(policy, budget or Budget())
        self._standings = Standings()
        self._plan_at = float("-inf")
        self._lock = threading.Lock()
        self._frame: Frame | None = None
        self._names = Names()
        self._snapshot: Snapshot | None = None
        self._meters: dict[Cgroup, Meter] = {}
        self._pods: dict[tuple[str, str], PodSeries] = {}
        self._shared: list[Series] = []

    @property
    def ready(self) -> bool:
        return self._frame is not None

    def observe(self, frame: Frame, names: Names) -> Sequence[TraceRequest]:
        """Return the quotas to sample fast from now on."""
        with self._lock:
            last, now = self._frame, frame.time
            since = last.time if last else now
            renamed = any(map(operator.is_not, names[:3], self._names))
            if last is None or frame.cgroups is not last.cgroups or renamed:
                self._rejoin(frame.cgroups, names, since)
            for series in self._shared:
                series.choose_meter()
            for cgroup, meter in self._meters.items():
                if cgroup.counters is not meter.counters:
                    meter.advance(since, now)
            self._frame, self._names, self._snapshot = frame, names, None
            self.tracing.take(frame.ticks)
            if now >= self._plan_at:
                self._plan_at = now + min(_PLAN_EVERY_SECONDS, self.policy.window / 30)
                busy = [pod for pod in self._pods.values() if self.tracing.worth_a_look(pod, now)]
                self.tracing.plan(self._views(busy, frame), now)
                note_differences(self._pods.values(), names.stale, now)
            return self.tracing.requests

    def conclude(self) -> None:
        """Advise from what fast sampling has seen so far, without waiting for more."""
        with self._lock:
            self.tracing.conclude()
            self._snapshot = None

    def snapshot(self) -> Snapshot | None:
        """Views are built on demand: most samples are never looked at."""
        with self._lock:
            if self._snapshot is None and (frame := self._frame):
                states = self._pods.values()
                views = [
                    (with_diagnoses(view, state, frame, self.policy), state)
                    for view, state in self._views(states, frame)
                ]
                self._snapshot = self._standings.snapshot(frame, views, self._names, states)
            return self._snapshot

    def suspects(self, also: Collection[tuple[str, str]]) -> Snapshot | None:
        """Only the pods that were throttled or have our annotations, and those named."""
        with self._lock:
            if (frame := self._frame) is None:
                return None
            since = frame.time - 2 * self.policy.window
            chosen = [
                pod
                for key, pod in self._pods.items()
                if key in also
                or (pod.named.spec and pod.named.spec.annotations)
                or any(series.throttled_at >= since for series in pod.all_series())
            ]
            views = self._views(chosen, frame)
            return Snapshot(
                frame.time, tuple(with_diagnoses(*v, frame, self.policy) for v in views)
            )

    def _views(self, pods: Iterable[PodSeries], frame: Frame) -> list[tuple[PodView, PodSeries]]:
        expects_spec = self._names.pods is not None
        views = ((view_pod(pod, frame, self.policy, expects_spec), pod) for pod in pods)
        return [(view, pod) for view, pod in views if view]

    def _rejoin(self, cgroups: Sequence[Cgroup], names: Names, now: float) -> None:
        for pod in self._pods.values():
            pod.note_oom_kills()  # the last chance for cgroups that are gone
        self._meters = {cgroup: self._meters.get(cgroup) or Meter(cgroup) for cgroup in cgroups}
        by_uid = {pod.named.cgroup_uid: pod for pod in self._pods.values() if pod.named.cgroup_uid}
        pods = {}
        for named in name_cgroups(cgroups, names):
            key = named.namespace, named.name
            # By UID, a pod keeps its windows when its name arrives.
            known = by_uid.get(named.cgroup_uid) if named.cgroup_uid else self._pods.get(key)
            pods[key] = known or PodSeries(named, self.policy.window, now)
            self._attach(pods[key], named, now)
        for pod in set(self._pods.values()) - set(pods.values()):
            for series in pod.all_series():
                series.feed_from([], now)  # which ends its tracing
        self._pods = pods
        self._shared = [s for pod in pods.values() for s in pod.all_series() if len(s.meters) > 1]

    def _attach(self, pod: PodSeries, named: NamedPod, now: float) -> None:
        window = self.policy.window
        pod.named = named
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
                series.window.absorb(provisional.window)
            series = series or provisional or Series(window, now)
            series.feed_from(meters, now)
            pod.containers[container.name] = series
        declared = [container.name for container in named.spec.containers] if named.spec else []
        for name in declared:
            if name not in pod.containers and name not in before:
                before[name] = Series(window, now)  # its status may tell of OOM kills
        # A container that waits to restart has no cgroup, but its window goes on.
        for name, series in before.items():
            series.feed_from([], now)
            if name in declared or series.oom.total or now - series.vacated_at < window:
                pod.containers[name] = series
