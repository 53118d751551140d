"""Spares the reads of pods that hardly run.

A pod's usage includes its containers', and throttling takes a CFS quota's worth of it. So one read
a sample tells that nothing in a pod can have been throttled.
"""

import select
from collections.abc import Iterable, Mapping

from throttlewatch.cgroup.counters import CounterReader
from throttlewatch.cgroup.discovery import Directory
from throttlewatch.cgroup.readings import Cgroup, Readings

READ_EVERY = 10  # samples
_AWAKE_SAMPLES = 300  # after throttling, so that a ratio's periods stay exact
_YOUNG_SAMPLES = 5
_OF_THE_QUOTA = 0.25  # CPUs take the quota in slices, and may not use them up
_MOST_IN_A_SAMPLE, _MOST_UNREAD = 0.005, 0.02  # CPU seconds

Member = tuple[Directory, Cgroup, CounterReader]


class PodGroup:
    """A pod's cgroups, its own first, which are read together or not at all."""

    __slots__ = (
        "_awake_until", "_most", "_own", "_read_usage", "_throttled", "_usage", "members",
    )  # fmt: skip

    def __init__(self, members: Iterable[Member], sample: int) -> None:
        self.members = tuple(members)
        _, _, self._own = self.members[0]
        self._awake_until = sample + _YOUNG_SAMPLES
        self._most = self._usage = self._read_usage = 0.0
        self._throttled: int | None = None

    def wake(self, sample: int) -> None:
        self._awake_until = max(self._awake_until, sample)

    def rests(self, sample: int, phase: int) -> bool:
        """`phase` spreads the pods' turns over the samples."""
        usage = self._own.held_usage() if sample > self._awake_until else None
        if usage is None:
            return False
        before, self._usage = self._usage, usage
        if not 0 <= usage - before < self._most:
            self.wake(sample + 2)  # the period in which it ran may end after this sample
            return False
        return bool((sample + phase) % READ_EVERY) and usage - self._read_usage < _MOST_UNREAD

    def note(self, readings: Mapping[Cgroup, Readings], sample: int) -> None:
        """After its members were read."""
        throttled, most = 0, _MOST_IN_A_SAMPLE
        for _, cgroup, _ in self.members:
            counters, settings, _, _ = readings[cgroup]
            throttled += counters.throttled_periods or 0
            if (quota := settings.quota_seconds) and _OF_THE_QUOTA * quota < most:
                most = _OF_THE_QUOTA * quota
        if self._throttled is not None and throttled != self._throttled:
            self._awake_until = sample + _AWAKE_SAMPLES
        self._throttled, self._most = throttled, most
        self._usage = self._read_usage = readings[self.members[0][1]].counters.usage_seconds or 0.0


class RemovalWatch:
    """Wakes a pod when a cgroup of it is removed, which makes its open files poll as an error."""

    def __init__(self, pods: Iterable[PodGroup]) -> None:
        self._poll = select.poll()
        self._pods: dict[int, PodGroup] = {}
        self._unwatched: set[PodGroup] = set()
        for pod in pods:
            for _, _, reader in pod.members:
                if reader.descriptor < 0:
                    self._unwatched.add(pod)
                else:
                    self._poll.register(reader.descriptor, select.POLLPRI)
                    self._pods[reader.descriptor] = pod

    def wake_pods(self, sample: int) -> None:
        for pod in (*self._unwatched, *(self._pods[each] for each, _ in self._poll.poll(0))):
            pod.wake(sample)
