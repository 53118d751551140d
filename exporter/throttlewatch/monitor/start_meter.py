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


@dataclass(slots=True)
class StartMeter:
    """Follows the latest start of one container."""

    cost: StartCost | None = None
    ends_at: float = -math.inf  # on the frames' clock. Until then its probes keep requests away
    settled: Cgroup | None = None  # the cgroup whose start is over

    def follow(
        self, named: NamedContainer, cgroup: Cgroup, readings: Readings, frame: Frame, cpus: float
    ) -> None:
        """`cpus` are the node's, or infinite."""
        if (usage := readings.counters.usage_seconds) is None:
            return
        spec, age = named.spec, frame.time - cgroup.found_at
        if spec and spec.started_at and spec.id == named.id:
            speed = min(cpus, readings.settings.limit_cores or math.inf)
            self._follow_status(spec, frame, usage, speed)
            self.settled = cgroup if self.cost else None
            return
        # The status is unknown, or lags behind the cgroup.
        if spec and spec.has_probe and cgroup.born_watched:
            self.ends_at = cgroup.found_at + _longest_start(spec)
        if self.cost is None or (cgroup.born_watched and age < STARTUP_SECONDS):
            self.cost = StartCost(round(usage, 3))

    def _follow_status(self, spec: Container, frame: Frame, usage: float, speed: float) -> None:
        started_at = spec.started_at or 0.0
        until_ready = _longest_start(spec)
        if spec.ready_at and spec.ready_at >= started_at:
            until_ready = min(until_ready, spec.ready_at - started_at)
        length = until_ready
        if spec.restarting_probe and not spec.probe_delays_ready:
            # It is Ready at once. All that is known is that its livenessProbe let it live.
            length = spec.probe_allows_seconds
        ended_ago = frame.unix_time - started_at - length
        observed = ended_ago < _OBSERVED_WITHIN_SECONDS
        if spec.has_probe:
            self.ends_at = frame.time - (min(0.0, ended_ago) if observed else ended_ago)
        self.cost = None
        if ended_ago >= 0:
            cpu_seconds = round(min(usage, speed * (length + _ROUNDING_SECONDS)), 3)
            self.cost = StartCost(cpu_seconds, until_ready if spec.has_probe else None, observed)


def _longest_start(spec: Container) -> float:
    return spec.probe_allows_seconds or _PROGRESS_DEADLINE_SECONDS
