"""Plays demand against a candidate CPU limit, and counts periods as the kernel does."""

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

    def _unthrottled(self, shift: float) -> list[float]:
        """Usage in each period with no limit."""
        period, parallelism, seconds = self._period, self._parallelism, self._demand.seconds
        used = [0.0] * (int((seconds + shift) / period) + 1)
        free_at = 0.0
        for arrival, work in self._demand.jobs:
            start = max(arrival + shift, free_at)
            # No real trace gets near this bound, but a damaged recording can.
            free_at = min(start + work / parallelism, 2 * seconds + period)
            index = int(start / period)
            while start < free_at:
                end = min(free_at, (index + 1) * period)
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
        waiting, saved, timer_runs, stalled = 0.0, 0.0, False, False
        for work in self._periods:
            waiting += work
            if not waiting:
                if timer_runs:  # the timer stops after one idle period, which counts
                    counted, saved = counted + 1, burst
                timer_runs = stalled = False
                continue
            counted += 1
            timer_runs, allowed = True, quota + saved
            if waiting > allowed - stranded < most:
                throttled += 1
                episodes += not stalled
                stalled, saved = True, 0.0
                waiting = waiting - allowed if waiting > allowed else 0.0
            else:
                done = waiting if waiting < most else most
                stalled, saved = False, burst and min(burst, allowed - done)
                waiting -= done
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
            free_at = max(arrival, free_at) + work / speed
            done_at = max(arrival, done_at)
            while True:
                if done_at >= refill_at:
                    refills = (done_at - refill_at) // period + 1
                    refill_at, left = (
                        refill_at + refills * period,
                        min(most, left + refills * quota),
                    )
                step = min(work, left, (refill_at - done_at) * speed)
                work, left = work - step, left - step
                if work <= 1e-9:
                    done_at += step / speed
                    break
                skipped = max(0.0, work // quota - 2)  # spares a long job the loop
                work -= skipped * quota
                done_at = refill_at = refill_at + skipped * period
            delays.append(done_at - free_at)
        return max(0.0, quantile(delays, 0.99))
