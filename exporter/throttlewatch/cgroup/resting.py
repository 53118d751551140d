"""Spares the reads of pods that hardly run.

A pod's usage includes its containers', and throttling takes a CFS quota's worth of it. So one read
a sample tells that nothing in a pod can have been throttled.
"""

import os
from collections.abc import Iterable, Mapping

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.counters import CounterReader
from throttlewatch.cgroup.discovery import Directory
from throttlewatch.cgroup.readings import Cgroup, Readings

READ_EVERY = 30  # samples
_YOUNG_SAMPLES, _RESTED_SAMPLES = 5, 10
_OF_THE_QUOTA = 0.25  # CPUs take the quota in slices, and may not use them up
_MOST_IN_A_SAMPLE, MOST_UNREAD_SECONDS = 0.005, 0.02  # of CPU time
_USAGE_BYTES = 64
_STARVED_FROM = 0.5  # seconds of waiting for a CPU, from one reading of PSI to the next

Member = tuple[Directory, Cgroup, CounterReader]


class PodGroup:
    """A pod's cgroups, its own first, which are read together or not at all."""

    __slots__ = (
        "_awake_until", "_descriptor", "_due_in", "_most", "_most_unread", "_throttled", "_usage",
        "_waited", "_window", "members", "peak_seconds",
    )  # fmt: skip

    def __init__(
        self,
        members: Iterable[Member],
        readings: Mapping[Cgroup, Readings],
        sample: int,
        window: int,
        before: "PodGroup | None",
    ) -> None:
        """Before its new members are read. `window` is in samples, and `before` the same pod's."""
        self.members = tuple(members)
        self.peak_seconds = 0.0  # its highest usage in one sample, since it was last read
        self._window = window
        self._awake_until: int = max(sample + _YOUNG_SAMPLES, before._awake_until if before else 0)
        self._descriptor = -1
        self._due_in = 0  # a sample
        self._most = self._usage = self._most_unread = 0.0
        self._throttled: int | None = None  # what was counted before we watched is in no window
        if before or self.members[0][1].born_watched:
            counters = (readings[cgroup].counters for _, cgroup, _ in self.members)
            self._throttled = sum(each.throttled_periods or 0 for each in counters)
        self._waited = 0.0  # until PSI has been read

    def has_rested(self, sample: int) -> bool:
        return sample > self._awake_until + _RESTED_SAMPLES

    def rests(self, sample: int) -> bool:
        if sample <= self._awake_until:
            return False
        try:
            usage = parse.leading_usage(os.pread(self._descriptor, _USAGE_BYTES, 0))
        except (OSError, ValueError):  # the full read tells what is wrong
            self._awake_until, self.peak_seconds = sample, 0.0
            return False
        used, self._usage = usage - self._usage, usage
        if used > self.peak_seconds:
            self.peak_seconds = used
        if not 0 <= used < self._most:
            self._awake_until = sample + 2  # the period in which it ran may end after this sample
            return False
        return sample < self._due_in and usage < self._most_unread

    def note(self, readings: Mapping[Cgroup, Readings], sample: int) -> None:
        """After its members were read."""
        throttled, waited, most = 0, 0.0, _MOST_IN_A_SAMPLE
        for _, cgroup, _ in self.members:
            counters, settings, waits, _ = readings[cgroup]
            throttled += counters.throttled_periods or 0
            waited += waits.pressure_some_seconds or 0.0
            if (quota := settings.quota_seconds) and _OF_THE_QUOTA * quota < most:
                most = _OF_THE_QUOTA * quota
        throttles = self._throttled is not None and throttled != self._throttled
        if throttles or 0 < self._waited < waited - _STARVED_FROM:
            self._awake_until = sample + self._window  # a ratio needs every period in it
        self._throttled, self._waited, self._most = throttled, waited, most
        self.peak_seconds = 0.0
        _, own, reader = self.members[0]
        self._descriptor = reader.usage_descriptor
        self._usage = readings[own].counters.usage_seconds or 0.0
        self._most_unread = self._usage + MOST_UNREAD_SECONDS
        # The path spreads the pods' turns over the samples.
        self._due_in = sample + READ_EVERY - (sample + hash(own.path)) % READ_EVERY
