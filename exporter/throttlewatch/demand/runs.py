"""How long a job's run takes under a CPU limit. docs/jobs.md has the method."""

import math
from typing import NamedTuple

_NEARLY_A_THREAD = 0.25  # the kernel's counters are a little above what whole threads give


class JobRun(NamedTuple):
    """One pod of a job from its start to its end, by the container that was paused most."""

    seconds: float
    cpu_seconds: float
    limited_seconds: float  # the length of the CFS periods in which it hit its limit
    paused_seconds: float  # wall time
    limit_cores: float | None

    @property
    def unthrottled_seconds(self) -> float:
        return self.seconds - self.paused_seconds

    @property
    def enough_cores(self) -> float:
        """A higher limit gains nothing."""
        running = max(self.limited_seconds - self.paused_seconds, 1e-3)
        return max(self.limit_cores or 0, self._limited_work / running)

    def seconds_at(self, limit: float) -> float:
        """For a higher limit. Waiting, and work that never hit the limit, take as long as now."""
        throttled = self._limited_work / min(limit, self.enough_cores) if self._limited_work else 0
        return self.seconds - self.limited_seconds + throttled

    def limit_for(self, seconds: float) -> float:
        """The least limit under which it takes no longer, or else one that makes it fastest."""
        room = seconds - (self.seconds - self.limited_seconds)
        return min(self.enough_cores, self._limited_work / room if room > 0 else math.inf)

    @property
    def _limited_work(self) -> float:
        return min(self.cpu_seconds, self.limited_seconds * (self.limit_cores or 0))


def paused_seconds(least: float, most: float, limited_seconds: float, limit_cores: float) -> float:
    """From bounds on the kernel's throttled time, which is summed over CPUs.

    P busy threads give P - limit for each second. It takes the fewest that the bounds allow.
    """
    if not limited_seconds:
        return 0.0
    threads = math.ceil(least / limited_seconds + limit_cores - _NEARLY_A_THREAD)
    threads = max(threads, math.floor(limit_cores) + 1)
    return min(most / threads, limited_seconds * (1 - limit_cores / threads))
