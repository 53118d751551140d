"""Plays demand against a candidate CPU limit, and counts periods as the kernel does."""

from itertools import compress, pairwise
from typing import NamedTuple

from throttlewatch.demand.estimate import Demand
from throttlewatch.demand.parallelism import quantile

_PHASES = 3  # where periods begin is chance, so try several
_STRANDED = 0.001  # each CPU that goes idle keeps this much of the quota


class Outcome(NamedTuple):
    """What the kernel would have counted."""

    ratio: float
    periods: float
    episodes: float  # runs of throttled periods


class Replay:
    """Predicts the throttle ratio and the delay that a demand would have at any limit."""

    def __init__(
        self, demand: Demand, period: float, parallelism: float, burst_seconds: float = 0.0
    ) -> None:
        """`burst_seconds` is cpu.max.burst: unused quota that carries over."""
        self._demand = demand
        self._period = period
        self._parallelism = parallelism
        self._burst = burst_seconds
        self._periods: list[float] = []
        for phase in range(_PHASES):
            self._periods += self._unthrottled(period * phase / _PHASES)
        # Each period with work, and the idle ones after it, which a replay can mostly skip.
        busy = [*compress(range(len(self._periods)), self._periods), len(self._periods)]
        self._runs = [(self._periods[at], then - at - 1) for at, then in pairwise(busy)]

    def _unthrottled(self, shift: float) -> list[float]:
        """Usage in each period with no limit."""
        period, parallelism, seconds = self._period, self._parallelism, self._demand.seconds
        used = [0.0] * (int((seconds + shift) / period) + 1)
        free_at, latest = 0.0, 2 * seconds + period
        for arrival, work in self._demand.jobs:
            start = arrival + shift
            start = start if start > free_at else free_at
            free_at = start + work / parallelism
            if free_at > latest:  # no real trace gets near this bound, but a damaged recording can
                free_at = latest
            index = int(start / period)
            while start < free_at:
                end = (index + 1) * period
                end = end if end < free_at else free_at
                used[index % len(used)] += (end - start) * parallelism
                start, index = end, index + 1
        return used

    @property
    def peak_cores(self) -> float:
        return max(self._periods) / self._period

    def at(self, cores: float) -> Outcome:
        quota, most = cores * self._period, self._parallelism * self._period
        stranded = min(_STRANDED * self._parallelism, 0.1 * quota)
        burst = min(self._burst, quota)
        counted = throttled = episodes = 0
        waiting, saved, stalled = 0.0, 0.0, False
        for work, idle in self._runs:
            waiting += work
            while True:
                counted += 1
                allowed = quota + saved
                if waiting > allowed - stranded < most:
                    throttled += 1
                    episodes += not stalled
                    stalled, saved = True, 0.0
                    waiting = waiting - allowed if waiting > allowed else 0.0
                else:
                    done = waiting if waiting < most else most
                    stalled, saved = False, burst and min(burst, allowed - done)
                    waiting -= done
                if not (waiting and idle):
                    break
                idle -= 1
            if idle:  # the timer stops after one idle period, which counts
                counted, saved, stalled = counted + 1, burst, False
        return Outcome(throttled / (counted or 1), counted / _PHASES, episodes / _PHASES)

    def delay(self, cores: float) -> float:
        """The wall time that the limit adds to a piece of work, at the 99th percentile."""
        period, speed, quota = self._period, self._parallelism, cores * self._period
        if cores >= speed:
            return 0.0
        most = quota + min(self._burst, quota)
        delays = []
        free_at = done_at = 0.0  # without the limit, and with it
        refill_at, left = period, quota
        for arrival, work in self._demand.jobs:
            # Comparisons take a third of the time of min and max, and this is the hottest loop.
            free_at = (arrival if arrival > free_at else free_at) + work / speed
            done_at = arrival if arrival > done_at else done_at
            while True:
                if done_at >= refill_at:
                    refills = (done_at - refill_at) // period + 1
                    refill_at, left = refill_at + refills * period, left + refills * quota
                    left = left if left < most else most
                step = (refill_at - done_at) * speed
                step = left if left < step else step
                step = work if work < step else step
                work, left = work - step, left - step
                if work <= 1e-9:
                    done_at += step / speed
                    break
                if work >= 3 * quota:  # spares a long job the loop
                    skipped = work // quota - 2
                    work, refill_at = work - skipped * quota, refill_at + skipped * period
                done_at = refill_at
            delays.append(done_at - free_at)
        return max(0.0, quantile(delays, 0.99))
