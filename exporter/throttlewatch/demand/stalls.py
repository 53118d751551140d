"""From fast samples to the moments at which a container was throttled, or waited for a CPU."""

import cmath
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise
from operator import itemgetter, sub, truediv
from typing import NamedTuple

from throttlewatch.demand.parallelism import from_rates, from_run_times, quantile
from throttlewatch.demand.trace import Trace

_ACCOUNTING_LAG = 0.004  # usage is charged on scheduler ticks
_CONTENDED_TICK = 0.25  # of its length. A shorter wait moves little work to a later sample
_FEWEST_CARRIED = 5
_END = itemgetter(1)
_FILLED_BY_ONE_THREAD = 0.9
_FILLED_ON_A_BUSY_NODE = 0.65  # of a period, by running and being throttled


Release = tuple[float, float]  # a moment, and a period's throttled time summed over CPUs


class Span(NamedTuple):
    """A stretch of time."""

    start: float
    end: float


class Backlog(NamedTuple):
    """From a first stall or wait until the work has caught up. What arrives meanwhile is hidden."""

    start: float
    end: float
    work: float  # done between the two
    stalled: float  # wall time, by the limit


class Timeline:
    """A trace with its stalls located.

    It needs two ticks or more, with rising times and counters that never fall.
    """

    def __init__(self, trace: Trace, quota: float | None, period: float) -> None:
        self.quota, self.period = quota or math.inf, period
        self.times, self.usage = trace.column("time"), trace.column("usage_seconds")
        self.seconds: float = self.times[-1] - self.times[0]
        self.mean_cores: float = (self.usage[-1] - self.usage[0]) / self.seconds
        self.stolen_share, self._cut_seconds = trace.stolen_share, trace.cut_seconds
        names = "periods", "throttled_periods", "throttled_seconds"
        levels = [[trace.column(name) for name in names]]
        if trace.has_other:
            levels.append([trace.column(f"other_{name}") for name in names])
        self.ratio: float = max(
            min(1.0, (throttled[-1] - throttled[0]) / max(1, periods[-1] - periods[0]))
            for periods, throttled, _ in levels
        )
        self._periods = levels[0][0]
        self.phase = self._phase(self._periods)
        by_level = [self._releases(*level) if quota else [] for level in levels]
        releases = [release for level in by_level for release in level]
        self.release_times = [end for end, _ in releases]
        # A period's quota and its throttled time together fill the CPUs that had work.
        self.widest = max(
            1.0, quantile([(self.quota + held) / period for _, held in releases], 0.9)
        )
        longest = max(0.1 * period, period - self.quota / self.widest)
        self.stalls = _merged(
            [Span(end - min(longest, held / self.widest), end) for end, held in releases]
        )
        self._carried = max(map(self._carried_periods, by_level), key=len)
        self._releases_of_both = sorted(releases)
        # The most that the limit can account for. Only what PSI counts beyond it is a wait.
        possible = _merged([Span(end - min(period, held), end) for end, held in releases])
        self._possibly_stalled = _by_tick(possible, self.times)
        self.waits = self._waits(trace.column("waiting_seconds")) if trace.has_psi else []
        self.waited = sum(seconds for _, seconds in self.waits)
        self.parallelism = self._parallelism()
        if self.parallelism < self.widest:
            self._shorten_stalls()
        self._stalled = _by_tick(self.stalls, self.times)

    @cached_property
    def waiting_share(self) -> float:
        """Of the time in which it could have run, the part that it waited for a CPU."""
        if not self.waited:
            return 0.0
        free = map(sub, _steps(self.times), self._possibly_stalled)
        running: float = sum(map(min, _steps(self.usage), free))
        running = max(running, self.mean_cores * self.seconds / self.widest)
        return self.waited / (self.waited + running)

    @cached_property
    def late_share(self) -> float:
        """Of the time, the part in which a whole period passed without a sample."""
        late = sum(step for step in _steps(self.times) if step > self.period)
        return (late + self._cut_seconds) / (self.seconds + self._cut_seconds)

    @property
    def busiest_second(self) -> float:
        """The most CPU time that it used in any second."""
        ticks = max(1, round((len(self.times) - 1) / self.seconds))
        rates = map(truediv, _steps(self.usage, ticks), _steps(self.times, ticks))
        return max(rates, default=self.mean_cores)

    @property
    def lost_time_in_stalls(self) -> bool:
        """With work for all of a period, it neither ran nor was throttled for a part of it."""
        ends, filled = [end for end, _ in self._releases_of_both], []
        for start, _ in self._carried:
            # The pod's limit and the container's share the stall, each in its own periods.
            first, last = (bisect_left(ends, start + n * self.period) for n in (0.5, 1.5))
            held = sum(seconds for _, seconds in self._releases_of_both[first:last])
            filled.append((self.quota + held) / self.period)
        return len(filled) >= _FEWEST_CARRIED and quantile(filled, 0.5) < _FILLED_ON_A_BUSY_NODE

    def _carried_periods(self, releases: list[Release]) -> list[Release]:
        """The start of each throttled period that follows another, and its throttled time."""
        return [
            (start, held)
            for (start, _), (end, held) in pairwise(releases)
            if abs(end - start - self.period) < 0.2 * self.period
        ]

    def _waits(self, psi: Sequence[float]) -> list[tuple[Span, float]]:
        """The samples in which it waited for a CPU, and for how long. PSI counts stalls too."""
        found, counted = [], _steps(psi)
        for index in _moving(counted):
            start, end = self.times[index], self.times[index + 1]
            waited = counted[index] if counted[index] < end - start else end - start
            waited -= self._possibly_stalled[index]
            if waited > _CONTENDED_TICK * (end - start):
                found.append((Span(start, end), waited))
        return found

    def _parallelism(self) -> float:
        if len(self.stalls) < _FEWEST_CARRIED:
            return max(
                from_rates(self.times, self.usage), self.widest if self.ratio > 0.05 else 1.0
            )
        if self.widest > 1.15 and self.waiting_share < 0.1:  # a wait would look slow too
            starts = [start for start, _ in self._carried]
            seen = from_run_times(
                self.times, self.usage, starts, self.quota, self.period, self.widest
            )
            if seen and seen < 0.8 * self.widest:
                return seen
        return self.widest

    def _shorten_stalls(self) -> None:
        """Fewer CPUs take longer to use up the quota."""
        longest = max(0.1 * self.period, self.period - self.quota / self.parallelism)
        stalls = (Span(max(start, end - longest), end) for start, end in self.stalls)
        self.stalls = [
            short if long.end - long.start < self.period else long
            for long, short in zip(self.stalls, stalls, strict=True)
        ]

    def _phase(self, periods: Sequence[float]) -> float:
        """Where periods begin. Our samples drift against them, so the errors cancel."""
        turn, times = 2j * math.pi / self.period, self.times
        angles = [turn * ((times[i] + times[i + 1]) / 2) for i in _moving(_steps(periods))]
        return cmath.phase(sum(map(cmath.exp, angles))) / turn.imag

    def _releases(
        self, periods: Sequence[float], throttled: Sequence[float], seconds: Sequence[float]
    ) -> list[Release]:
        """The end of each throttled period, and the time held in it, summed over CPUs."""
        if throttled[-1] == throttled[0]:
            return []
        phase, releases = self.phase if periods is self._periods else self._phase(periods), []
        for i in (index + 1 for index in _moving(_steps(throttled))):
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
        return _overlap(self.stalls, start, end)

    def usage_at(self, time: float) -> float:
        """Between two ticks, usage is spread over the time that was not stalled."""
        times, usage = self.times, self.usage
        after = bisect_left(times, time, 1, len(times) - 1)
        start, end, stalled = times[after - 1], times[after], self._stalled[after - 1]
        if time <= start or end - start - stalled <= 1e-6:
            return usage[after - 1]
        if time >= end:
            return usage[after]
        part = (time - start - (stalled and self.stalled(start, time))) / (end - start - stalled)
        return usage[after - 1] + part * (usage[after] - usage[after - 1])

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
            + [span for span, _ in self.waits]
            # One large job on one thread stalls later than the widest bursts do, but does not end.
            + [
                Span(start, min(self.times[-1], start + self.period))
                for start, held in self._carried
                if self.quota + held >= _FILLED_BY_ONE_THREAD * self.period
            ]
        )
        return [
            Backlog(*span, self.usage_at(span.end) - self.usage_at(span.start), self.stalled(*span))
            for span in spans
        ]


def _steps(values: Sequence[float], ticks: int = 1) -> list[float]:
    return [*map(sub, values[ticks:], values)]


def _moving(steps: Sequence[float]) -> Iterator[int]:
    return compress(range(len(steps)), steps)


def _by_tick(spans: list[Span], times: Sequence[float]) -> list[float]:
    """How much of the time from each tick to the next lies in the spans."""
    found = [0.0] * (len(times) - 1)
    for start, end in spans:
        index = bisect_right(times, start, 1) - 1
        while index < len(found) and times[index] < end:
            before, after = times[index], times[index + 1]
            found[index] += (end if end < after else after) - (start if start > before else before)
            index += 1
    return found


def _overlap(spans: list[Span], start: float, end: float) -> float:
    total = 0.0
    for index in range(bisect_right(spans, start, key=_END), len(spans)):
        span = spans[index]
        if span.start >= end:
            break
        until = end if end < span.end else span.end
        total += until - (start if start > span.start else span.start)
    return total


def _merged(spans: list[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            if span.end > result[-1].end:
                result[-1] = Span(result[-1].start, span.end)
        else:
            result.append(span)
    return result
