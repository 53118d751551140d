"""Keeps the readings of a node's cgroups up to date."""

import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from throttlewatch.cgroup.counters import CounterReader, RemovedError
from throttlewatch.cgroup.discovery import Directory, Tree
from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.idle import BUSY_BELOW_IDLE, IdleMeter
from throttlewatch.cgroup.layout import Kind, container_id_at
from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.cgroup.readings import Cgroup, Frame, Readings, TraceRequest
from throttlewatch.cgroup.resting import Member, PodGroup
from throttlewatch.cgroup.slow import SlowReader, Update
from throttlewatch.cgroup.slowfiles import SlowFiles
from throttlewatch.cgroup.tracer import Tracer
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.runtime.loops import Supervisor

HostCgroups = Literal["auto", "always", "never"]
_Tracked = dict[Directory, tuple[Cgroup, CounterReader]]

_OF_PODS = (Kind.POD, Kind.CONTAINER, Kind.INNER)
_STEAL_EVERY = 10  # samples
_SETTLING_SECONDS = 3.0  # a runtime makes the cgroup first and writes its limits after
_FIRST_WAIT_SECONDS = 1.0
_LATER_WAIT_SECONDS = 0.02
_MEMORY_PATIENCE_SECONDS = 900.0  # throttling is measured without it, so a restart can wait


class SourceHealth(NamedTuple):
    """What a source could not read."""

    read_errors: dict[str, int]
    left_out: int


class Source(Protocol):
    """The kernel, or a recording of it."""

    cgroup_version: int

    def sample(self) -> Frame: ...
    def trace(self, requests: Sequence[TraceRequest]) -> None: ...
    def expect_changes(self, pod_uids: Collection[str]) -> None: ...
    def health(self) -> SourceHealth: ...
    def close(self) -> None: ...


class Kernel:
    """The source of frames on a live node. Only the thread that samples changes its readings."""

    def __init__(
        self,
        mounts: Mounts,
        supervisor: Supervisor,
        *,
        slow_interval: float = 10.0,
        window_samples: int = 300,
        host_cgroups: HostCgroups = "auto",
        memory: bool = True,
    ) -> None:
        self.cgroup_version = mounts.version
        self._mount = mounts.cpu
        self._window = window_samples
        self._host_cgroups = host_cgroups
        self._files = Files()
        self._version = V2(mounts) if mounts.version == 2 else V1(mounts, self._files)
        self._tree = Tree(mounts.cpu, self._files, watch_pods=True)
        self._tracer = Tracer(supervisor.thread("tracer"), mounts.cpu, self._version, self._files)
        self._tracked: _Tracked = {}
        self._pods: list[PodGroup] = []
        self._ungrouped: list[Member] = []
        self._samples, self._sampled_at = 0, 0.0
        self._readings: dict[Cgroup, Readings] = {}
        self._cgroups: tuple[Cgroup, ...] = ()
        self._seen: set[Directory] | None = None
        self._serials = itertools.count(1)
        self._left_out = 0
        self._idle, self._stolen = IdleMeter(mounts.cpu), IdleMeter(mounts.cpu)
        shared = self._files, slow_interval
        loop = supervisor.thread("limits")
        self._slow = [SlowReader(loop, self._read_limits, self._not_waiting, *shared, ahead=0.03)]
        if memory:
            loop = supervisor.thread("memory", patience=_MEMORY_PATIENCE_SECONDS)
            self._slow.append(
                SlowReader(loop, self._read_memory, self._at_rest, *shared, ahead=0.06)
            )

    def sample(self) -> Frame:
        first = self._seen is None
        now = time.monotonic()
        self._samples += 1
        unsettled = self._sweep(self._ungrouped, now)
        for pod in self._pods:
            if not pod.rests(self._samples):
                unsettled += self._sweep(pod.members, now, pod.peak_seconds)
                pod.note(self._readings, self._samples)
        self._sampled_at = now
        if self._tree.refresh() or first:
            new, regrouped = self._follow_tree(now), self._group()
            unsettled += self._sweep(new, now)
            for pod in regrouped:
                pod.note(self._readings, self._samples)
        if unsettled:
            # The short wait lets a new cgroup appear together with its limit.
            deadline = time.monotonic() + (_FIRST_WAIT_SECONDS if first else _LATER_WAIT_SECONDS)
            for loop in [loop for loop in self._slow if loop.read_soon(unsettled)]:
                loop.wait(max(0.0, deadline - time.monotonic()))
        self._take_slow_readings()
        ticks = self._tracer.drain()
        idle = self._tracer.idle_share()
        stolen = None
        if not ticks:
            self._stolen.pause()
        elif self._samples % _STEAL_EVERY == 0:
            stolen = self._stolen.stolen_share()
        return Frame(now, time.time(), self._cgroups, self._readings.copy(), ticks, idle, stolen)

    def trace(self, requests: Sequence[TraceRequest]) -> None:
        self._tracer.follow(requests)

    def expect_changes(self, pod_uids: Collection[str]) -> None:
        """These pods have changed in the API, so their settings may have too."""
        cgroups = [each for each in self._cgroups if (each.place.pod_uid or "") in pod_uids]
        for loop in self._slow:
            loop.read_in_next_pass(cgroups)

    def health(self) -> SourceHealth:
        return SourceHealth(self._files.errors(), self._left_out)

    def close(self) -> None:
        self._tracer.stop()
        for loop in self._slow:
            loop.stop()
        for _, reader in self._tracked.values():
            reader.close()
        self._tree.close()

    def _sweep(self, members: Iterable[Member], now: float, peak: float = 0.0) -> list[Cgroup]:
        """Read counters, and return the cgroups whose limits should not wait for their turn."""
        unsettled, young = [], now - _SETTLING_SECONDS
        for directory, cgroup, reader in members:
            before = self._readings[cgroup]
            try:
                counters = reader.read(now, self._sampled_at, peak)
            except RemovedError:
                self._tree.forget(directory)
                continue
            if counters is not before.counters:
                self._readings[cgroup] = Readings(
                    counters, before.settings, before.waits, before.memory
                )
            if cgroup.found_at > young and (cgroup.born_watched or cgroup.found_at == now):
                unsettled.append(cgroup)
            elif counters.periods != before.counters.periods and before.limited is False:
                unsettled.append(cgroup)  # it gained a limit
        return unsettled

    def _take_slow_readings(self) -> None:
        for reader in self._slow:
            for cgroup, update in reader.take_updates():
                if (before := self._readings.get(cgroup)) is not None:
                    # What is equal keeps its identity, by which the monitor skips it.
                    changed = {k: new for k, new in update.items() if new != getattr(before, k)}
                    self._readings[cgroup] = before._replace(**changed) if changed else before

    def _follow_tree(self, now: float) -> list[Member]:
        """Track what the tree holds now, and return what is new."""
        present = list(self._tree)
        wanted = {directory for directory in present if directory.place.kind in _OF_PODS}
        if self._host_cgroups == "always" or (self._host_cgroups == "auto" and not wanted):
            wanted.update(d for d in present if d.place.kind is Kind.OTHER)
        # Burstable and BestEffort pods compete through their class's cgroup, so its weight counts.
        in_classes = (
            d for d in present if d.place.kind is Kind.POD and d.place.qos != "Guaranteed"
        )
        wanted.update(d.parent for d in in_classes if d.parent and d.parent.parent)
        for directory in self._tracked.keys() - wanted:
            cgroup, reader = self._tracked.pop(directory)
            reader.close()
            del self._readings[cgroup]
        # The kernel numbers inodes in order of creation.
        new = sorted(wanted - self._tracked.keys(), key=lambda directory: directory.inode)
        for directory in new:
            born_watched = self._seen is not None and directory not in self._seen
            cgroup = Cgroup(directory.path, directory.place, next(self._serials), now, born_watched)
            reader = CounterReader(cgroup, self._mount, self._version, self._files)
            self._tracked[directory] = cgroup, reader
            self._readings[cgroup] = Readings()
        self._seen = set(present)
        self._left_out = self._tree.left_out
        self._cgroups = tuple(cgroup for cgroup, _ in self._tracked.values())
        for loop in self._slow:
            loop.cgroups = self._cgroups
        return [(directory, *self._tracked[directory]) for directory in new]

    def _group(self) -> list[PodGroup]:
        """Return the new groups. A pod whose cgroups are the same as before keeps its own."""
        members: dict[Directory | None, list[Member]] = defaultdict(list)
        for directory, (cgroup, reader) in self._tracked.items():  # parents are older
            pod: Directory | None = directory
            while pod and pod.place.kind is not Kind.POD:
                pod = pod.parent
            grouped = pod is directory or pod in members
            members[pod if grouped else None].append((directory, cgroup, reader))
        self._ungrouped = members.pop(None, [])
        known = {pod.members[0]: pod for pod in self._pods}
        pods, made = [], []
        for group in map(tuple, members.values()):
            found = known.get(group[0])
            if found is None or found.members != group:
                found = PodGroup(group, self._readings, self._samples, self._window, found)
                made.append(found)
            pods.append(found)
        self._pods = pods
        return made

    def _at_rest(self) -> set[Cgroup]:
        pods = (pod for pod in self._pods if pod.has_rested(self._samples))
        return {cgroup for pod in pods for _, cgroup, _ in pod.members}

    def _not_waiting(self) -> set[Cgroup]:
        """On a busy node a pod may use little only because it gets no CPU, which PSI tells."""
        idle = self._idle.share()
        return set() if idle is not None and idle < BUSY_BELOW_IDLE else self._at_rest()

    def _read_limits(self, files: SlowFiles) -> Update:
        settings = self._version.settings(files)
        if settings.quota_seconds or self._exported(files.cgroup):
            return {"settings": settings, "waits": self._version.waits(files)}
        return {"settings": settings}

    def _read_memory(self, files: SlowFiles) -> Update:
        if not self._exported(files.cgroup):
            return {}
        return {"memory": self._version.memory(files)}

    def _exported(self, cgroup: Cgroup) -> bool:
        """Spares the large host slices, whose memory.stat can take seconds."""
        readings = self._readings.get(cgroup)
        if cgroup.place.kind is not Kind.OTHER or container_id_at(cgroup.path, cgroup.place):
            return True
        return bool(readings and readings.limited)
