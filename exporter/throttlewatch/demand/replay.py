"""Plays demand against a candidate CPU limit, and counts periods as the kernel does."""

from throttlewatch.demand.estimate import Demand

_PHASES = 3  # where periods begin is chance, so try several
_STRANDED = 0.001  # each CPU that goes idle keeps this much of the quota


class Replay:
    """Predicts the throttle ratio that a demand would have at any limit."""

    def __init__(self, demand: Demand, period: float, parallelism: float) -> None:
        self._period = period
        self._most = period * parallelism
        self._stranded = _STRANDED * parallelism
        self._periods: list[float] = []
        for phase in range(_PHASES):
            self._periods += self._unthrottled(demand, parallelism, period * phase / _PHASES)

    def _unthrottled(self, demand: Demand, parallelism: float, shift: float) -> list[float]:
        """Usage in each period with no limit."""
        period = self._period
        used = [0.0] * (int((demand.seconds + shift) / period) + 1)
        free_at = 0.0
        for arrival, work in demand.jobs:
            start = max(arrival + shift, free_at)
            # No real trace gets near this bound, but a damaged recording can.
            free_at = min(start + work / parallelism, 2 * demand.seconds + period)
            index = int(start / period)
            while start < free_at:
                end = min(free_at, (index + 1) * period)
                used[index % len(used)] += (end - start) * parallelism
                start, index = end, index + 1
        return used

    @property
    def peak_cores(self) -> float:
        return max(self._periods) / self._period

    def ratio(self, cores: float) -> float:
        quota, most = cores * self._period, self._most
        enough = quota - min(self._stranded, 0.1 * quota)
        counted = throttled = 0
        waiting, timer_runs = 0.0, False
        for work in self._periods:
            waiting += work
            if not waiting:
                counted += timer_runs  # the timer stops after one idle period, which counts
                timer_runs = False
                continue
            counted += 1
            timer_runs = True
            if waiting > enough and most > enough:
                throttled += 1
                waiting = max(0.0, waiting - quota)
            else:
                waiting = max(0.0, waiting - most)
        return throttled / counted if counted else 0.0
