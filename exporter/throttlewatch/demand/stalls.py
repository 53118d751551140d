"""From fast samples to the moments at which a CPU limit paused its threads."""

import cmath
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.trace import Trace

_ACCOUNTING_LAG = 0.004  # usage is charged on scheduler ticks


class Span(NamedTuple):
    """A stretch of time."""

    start: float
    end: float


class Backlog(NamedTuple):
    """From a first stall until the work has caught up. What arrives meanwhile is hidden."""

    start: float
    end: float
    work: float  # done between the two
    stalled: float  # wall time


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))] if values else 0.0


class Timeline:
    """A trace with its stalls located.

    It needs two ticks or more, with rising times and counters that never fall.
    """

    def __init__(self, trace: Trace, quota: float, period: float) -> None:
        self.quota, self.period = quota, period
        self.times, self.usage = trace.column("time"), trace.column("usage_seconds")
        self.seconds: float = self.times[-1] - self.times[0]
        self.mean_cores: float = (self.usage[-1] - self.usage[0]) / self.seconds
        names = "periods", "throttled_periods", "throttled_seconds"
        levels = [[trace.column(prefix + name) for name in names] for prefix in ("", "other_")]
        self.ratio: float = max(
            min(1.0, (throttled[-1] - throttled[0]) / max(1, periods[-1] - periods[0]))
            for periods, throttled, _ in levels
        )
        self.phase = self._phase(trace.column("periods"))
        releases = [release for level in levels for release in self._releases(*level)]
        self.release_times = [end for end, _ in releases]
        # A period's quota and its throttled time together fill the CPUs that had work.
        widths = [(quota + held) / period for _, held in releases]
        self.parallelism = max(1.0, quantile(widths, 0.9))
        longest = max(0.1 * period, period - quota / self.parallelism)
        self.stalls = _merged(
            [Span(end - min(longest, held / self.parallelism), end) for end, held in releases]
        )
        self._stall_ends = [stall.end for stall in self.stalls]

    def _phase(self, periods: Sequence[float]) -> float:
        """Where periods begin. Our samples drift against them, so the errors cancel."""
        turn = 2j * math.pi / self.period
        middles = (
            (before + after) / 2
            for (before, after), (old, new) in zip(
                pairwise(self.times), pairwise(periods), strict=True
            )
            if new != old
        )
        return cmath.phase(sum(cmath.exp(turn * middle) for middle in middles)) / turn.imag

    def _releases(
        self, periods: Sequence[float], throttled: Sequence[float], seconds: Sequence[float]
    ) -> list[tuple[float, float]]:
        """The end of each throttled period, and the time held in it, summed over CPUs."""
        if throttled[-1] == throttled[0]:
            return []
        phase, releases = self._phase(periods), []
        for i in range(1, len(throttled)):
            if count := round(throttled[i] - throttled[i - 1]):
                before, after = self.times[i - 1], self.times[i]
                count = min(count, math.ceil((after - before) / self.period))
                first = (before + after) / 2 - (count - 1) * self.period / 2
                first -= math.remainder(first - phase, self.period)
                held = (seconds[i] - seconds[i - 1]) / count
                ends = (min(after, max(before, first + n * self.period)) for n in range(count))
                releases += [(end, held) for end in ends]
        return releases

    def stalled(self, start: float, end: float) -> float:
        total = 0.0
        for index in range(bisect_right(self._stall_ends, start), len(self.stalls)):
            stall = self.stalls[index]
            if stall.start >= end:
                break
            total += min(end, stall.end) - max(start, stall.start)
        return total

    def usage_at(self, time: float) -> float:
        """Between two ticks, usage is spread over the time that was not stalled."""
        after = min(len(self.times) - 1, max(1, bisect_left(self.times, time)))
        start, end = self.times[after - 1], self.times[after]
        time = min(end, max(start, time))
        free = end - start - self.stalled(start, end)
        part = (time - start - self.stalled(start, time)) / free if free > 1e-6 else 0.0
        return float(self.usage[after - 1] + part * (self.usage[after] - self.usage[after - 1]))

    def backlogs(self) -> list[Backlog]:
        # Work that is still queued after a release would hit the limit again this soon.
        drain = min(self.period, 1.3 * self.quota / self.parallelism + _ACCOUNTING_LAG)
        last = len(self.times) - 1
        spans = _merged(
            [
                Span(
                    max(self.times[0], stall.start),
                    self.times[min(last, bisect_left(self.times, stall.end + drain))],
                )
                for stall in self.stalls
            ]
        )
        return [
            Backlog(*span, self.usage_at(span.end) - self.usage_at(span.start), self.stalled(*span))
            for span in spans
        ]


def _merged(spans: list[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result
