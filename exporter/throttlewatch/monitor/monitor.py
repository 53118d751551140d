"""Folds frames into the node's state, and builds a snapshot of it when one is asked for."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.names import Names
from throttlewatch.monitor.blindness import blindness
from throttlewatch.monitor.candidates import (
    Candidate,
    calm_candidates,
    resized_pods,
    throttled_candidates,
    throttled_pods,
)
from throttlewatch.monitor.contention import Contention
from throttlewatch.monitor.diagnosis import diagnosed, is_troubled
from throttlewatch.monitor.drift import note_differences
from throttlewatch.monitor.fitting import Fitter
from throttlewatch.monitor.naming import NamedPod
from throttlewatch.monitor.node import NodeSpecs, contention_shares
from throttlewatch.monitor.profiling import Profiler, ProfilingBudget
from throttlewatch.monitor.runs import RunLog
from throttlewatch.monitor.series import PodSeries
from throttlewatch.monitor.snapshot import PodView, Snapshot
from throttlewatch.monitor.table import SeriesTable
from throttlewatch.monitor.views import view_pod

_PLAN_EVERY_SECONDS = 5.0


class Monitor:
    """The node's state. It does no I/O, so its lock is never held across a read of the kernel."""

    def __init__(
        self, policy: Policy, budget: ProfilingBudget | None = None, fitter: Fitter | None = None
    ) -> None:
        self.policy = policy
        self.profiler = Profiler(policy, budget or ProfilingBudget())
        self._fitter = fitter or Fitter()
        self._table = SeriesTable(policy.window)
        self._runs = RunLog()
        self._lock = threading.Lock()
        self._frame: Frame | None = None
        self._names = Names()
        self._specs = NodeSpecs(self._names, ())
        self._began_at = self._plan_at = float("-inf")
        self._plan_failures: list[Exception] = []
        self._snapshot: Snapshot | None = None  # a cache: one frame always gives the same

    @property
    def ready(self) -> bool:
        return self._frame is not None

    def observe(self, frame: Frame, names: Names, last: bool = False) -> Sequence[TraceRequest]:
        """The only method that changes anything. It returns the cgroups to sample fast from now.

        With the `last` frame it advises from what fast sampling has seen so far.
        """
        with self._lock:
            self._snapshot = None
            self._fold(frame, names)
            self.profiler.add_ticks(frame)
            if frame.time >= self._plan_at:
                self._plan(frame)
            jobs = self.profiler.take_jobs(open_turns_too=last)
        for job in jobs:
            self._fitter.submit(job)
        for job, profile in self._fitter.take_fitted():
            with self._lock:
                self._snapshot = None
                self.profiler.accept(job, profile)
        return self.profiler.requests

    def snapshot(self) -> Snapshot | None:
        """Views are built on demand: most samples are never looked at."""
        with self._lock:
            if self._frame and self._snapshot is None:
                self._snapshot = self._build(self._frame)
            return self._snapshot

    def throttled_only(self) -> Snapshot | None:
        """Only the workloads with throttling in their window, and nothing of the whole node."""
        with self._lock:
            if (frame := self._frame) is None:
                return None
            start, failures = frame.time - self.policy.window, list(self._plan_failures)
            throttled = {_workload(pod) for pod in self._table.pods if pod.throttled_at >= start}
            states = [pod for pod in self._table.pods if _workload(pod) in throttled]
            views = self._views(states, frame.time, failures)
            return self._snapshot_of(frame, self._diagnosed(views, frame, failures), failures)

    def _fold(self, frame: Frame, names: Names) -> None:
        before, known = self._frame, self._names
        renamed = names.pods is not known.pods or names.links is not known.links
        renamed = renamed or names.node is not known.node
        rejoin = before is None or frame.cgroups is not before.cgroups or renamed
        self._table.fold(frame, before.time if before else frame.time, names, rejoin)
        if rejoin:
            self._specs = NodeSpecs(names, self._table.pods)
            self._table.note_unseen(self._specs.pods, frame)
            self._runs.choose(self._table.pods, frame.time)
        self._runs.follow(frame)
        if before is None:
            self._began_at = frame.time
        self._frame, self._names = frame, names

    def _plan(self, frame: Frame) -> None:
        now = frame.time
        self._plan_at = now + min(_PLAN_EVERY_SECONDS, self.policy.window / 30)
        self._table.tidy(frame)
        failures = self._plan_failures = []
        candidates: list[Candidate] = []
        busy = throttled_pods(self._table.pods, now, self.policy)
        for view, state in self._views(busy, now, failures):
            with _Isolated(state.named, failures):
                candidates += throttled_candidates(view, state, now, self.policy)
        calm = calm_candidates(self._table.pods, now, self.policy)
        resized = calm_candidates(resized_pods(self._table.pods, now), now, self.policy)
        self.profiler.plan(candidates, calm, now, resized)
        note_differences(self._table.pods, self._names.stale, now)

    def _views(
        self, pods: Iterable[PodSeries], now: float, failures: list[Exception]
    ) -> list[tuple[PodView, PodSeries]]:
        views, expects_spec = [], self._names.pods is not None
        for pod in pods:
            with _Isolated(pod.named, failures):
                if view := view_pod(pod, now, self.policy, expects_spec):
                    views.append((view, pod))
        return views

    def _diagnosed(
        self, views: Iterable[tuple[PodView, PodSeries]], frame: Frame, failures: list[Exception]
    ) -> list[PodView]:
        contention = Contention(self._table.pods, frame.time, self.policy.window)
        pods = []
        for pod, state in views:
            if is_troubled(pod):
                # If that fails it keeps its ratio, and so its alert.
                with _Isolated(state.named, failures):
                    pod = diagnosed(pod, state, frame, self.policy, contention)
            pods.append(pod)
        return pods

    def _build(self, frame: Frame) -> Snapshot:
        specs, failures = self._specs, list(self._plan_failures)
        views = self._views(self._table.pods, frame.time, failures)
        pods = self._diagnosed(views, frame, failures)
        ranks, shares = specs.eviction_ranks(pods), contention_shares(self._table.pods, frame)
        pods = [
            pod._replace(eviction_rank=ranks.get(pod.uid or ""), cpu_share=shares.get(state))
            for pod, (_, state) in zip(pods, views, strict=True)
        ]
        unseen = self._table.unseen_since
        return self._snapshot_of(frame, pods, failures)._replace(
            livelock_risk=specs.livelock_risk(pods),
            blindness=tuple(blindness(frame, self._names, specs.pods, pods, unseen)),
            runs=self._runs.latest(),
        )

    def _snapshot_of(
        self, frame: Frame, pods: Sequence[PodView], failures: Sequence[Exception]
    ) -> Snapshot:
        return Snapshot(
            time=frame.time,
            unix_time=frame.unix_time,
            measured_seconds=min(self.policy.window, frame.time - self._began_at),
            pods=tuple(pods),
            allocation=self._specs.allocation,
            kubelet=self._specs.kubelet,
            livelock_risk=None,
            blindness=(),
            failures=tuple(failures),
        )


def _workload(pod: PodSeries) -> tuple[str, object]:
    named = pod.named
    return named.namespace, named.spec.workload if named.spec else named.name


class _Isolated(NamedTuple):
    """A fault with one pod must not cost the others their results."""

    pod: NamedPod
    failures: list[Exception]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception):
            return False
        error.add_note(f"for pod {self.pod.namespace}/{self.pod.name}")
        self.failures.append(error)
        return True
