"""Measures the CPU time of a container's start, or bounds it where the start was not seen."""

import math
from dataclasses import dataclass

from throttlewatch.cgroup.readings import Cgroup, Frame, Readings
from throttlewatch.demand.startup import STARTUP_SECONDS, StartCost
from throttlewatch.kube.model.pods import Container
from throttlewatch.monitor.naming import NamedContainer

_PROGRESS_DEADLINE_SECONDS = 600.0  # a Deployment's default
_OBSERVED_WITHIN_SECONDS = 10.0
_ROUNDING_SECONDS = 1.0  # the API's times are whole seconds
_AT_ONCE_SECONDS = 2.0
_STILL_BUSY = 0.5  # of its highest usage in the start
_IN_TIME = 0.6  # of what its probe allows. `plan` aims at half


@dataclass(slots=True)
class StartMeter:
    """Follows the latest start of one container."""

    cost: StartCost | None = None
    ends_at: float = -math.inf  # on the frames' clock. Until then its probes keep requests away
    settled: Cgroup | None = None  # the cgroup whose start is over
    unfinished: tuple[str | None, StartCost] | None = None  # by id, in case it ends now
    failed: StartCost | None = None  # the start before, if that never ended
    highest_cores: float = 0.0
    busy_at: float = -math.inf

    def note_usage(self, now: float, cores: float) -> None:
        """For a sample before `ends_at`."""
        self.highest_cores = max(self.highest_cores, cores)
        if cores >= _STILL_BUSY * self.highest_cores:
            self.busy_at = now

    def follow(
        self, named: NamedContainer, cgroup: Cgroup, readings: Readings, frame: Frame, cpus: float
    ) -> None:
        """`cpus` are the node's, or infinite."""
        if (usage := readings.counters.usage_seconds) is None:
            return
        spec, age = named.spec, frame.time - cgroup.found_at
        if spec and spec.started_at and spec.id == named.id:
            speed = min(cpus, readings.settings.limit_cores or math.inf)
            if self._follow_status(spec, frame, usage, speed, cgroup):
                self.settled, self.highest_cores = cgroup, 0.0
            return
        # The status is unknown, or lags behind the cgroup.
        if spec and spec.has_probe and cgroup.born_watched:
            self.ends_at = cgroup.found_at + _longest_start(spec)
        if self.cost is None or (cgroup.born_watched and age < STARTUP_SECONDS):
            self.cost = StartCost(round(usage, 3))

    def _follow_status(
        self, spec: Container, frame: Frame, usage: float, speed: float, cgroup: Cgroup
    ) -> bool:
        """Returns whether the start is over."""
        age = frame.unix_time - (spec.started_at or 0.0)
        wall = length = _length(spec)
        observed = age - length < _OBSERVED_WITHIN_SECONDS
        cpu_seconds = round(min(usage, speed * (length + _ROUNDING_SECONDS)), 3)
        if not spec.has_probe:
            self.cost = StartCost(cpu_seconds, None if observed else 0.0, observed)
            return age >= length
        self.ends_at = frame.time + length - age
        if age < length:
            if self.unfinished and self.unfinished[0] != spec.id:
                self.failed = self.unfinished[1]
            self.unfinished = spec.id, StartCost(cpu_seconds, length, observed=True)
            self.cost = self.failed
            return False
        self.unfinished = self.failed = None
        if observed:  # the status comes a little late
            self.ends_at = frame.time
        if not spec.probe_delays_ready:  # only its usage shows when the start ended
            observed = observed and cgroup.born_watched
            if observed:
                wall = round(min(length, max(0.0, age - (frame.time - self.busy_at))), 1)
        in_time = wall <= _IN_TIME * (spec.probe_allows_seconds or STARTUP_SECONDS)
        self.cost = StartCost(cpu_seconds, wall, observed, in_time)
        return True


def _length(spec: Container) -> float:
    """The seconds that count as its start, as far as its status tells so far."""
    if spec.restarting_probe and not spec.probe_delays_ready:
        return spec.probe_allows_seconds  # it is Ready at once, and the probe has let it live
    started_at, length = spec.started_at or 0.0, _longest_start(spec)
    if spec.ready_at and spec.ready_at >= started_at:
        length = min(length, spec.ready_at - started_at)
    if not spec.has_probe and length <= _AT_ONCE_SECONDS:
        return STARTUP_SECONDS  # Ready says nothing
    return length


def _longest_start(spec: Container) -> float:
    return spec.probe_allows_seconds or _PROGRESS_DEADLINE_SECONDS
