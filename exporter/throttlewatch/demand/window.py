"""Sums of counter increases over a sliding window."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.cgroup.readings import CpuCounters

_STEPS = 60  # bounds memory whatever the interval; the window's far edge is exact to one step


class Increase(NamedTuple):
    """How much the CPU counters rose from one sample to the next."""

    periods: float
    throttled_periods: float
    throttled_seconds: float
    usage_seconds: float


class Totals(NamedTuple):
    """How much the CPU counters rose in a span of time."""

    periods: float = 0.0
    throttled_periods: float = 0.0
    throttled_seconds: float = 0.0
    usage_seconds: float = 0.0
    seconds: float = 0.0  # really measured, so less than the window's length while it is young

    @property
    def ratio(self) -> float:
        return min(1.0, self.throttled_periods / self.periods) if self.periods else 0.0

    @property
    def mean_cores(self) -> float | None:
        return self.usage_seconds / self.seconds if self.seconds else None


def increase(before: CpuCounters, after: CpuCounters) -> Increase:
    """As in Prometheus, a counter that fell has started again from zero."""
    usage, old_usage = after.usage_seconds, before.usage_seconds
    if usage is None or old_usage is None:
        usage = 0.0
    elif usage >= old_usage:
        usage -= old_usage
    if after.periods is None or before.periods is None:
        return Increase(0, 0, 0.0, usage)
    throttled, seconds = after.throttled_periods or 0, after.throttled_seconds or 0.0
    if after.periods < before.periods:
        return Increase(after.periods, min(throttled, after.periods), seconds, usage)
    return Increase(
        after.periods - before.periods,
        max(0, throttled - (before.throttled_periods or 0)),
        max(0.0, seconds - (before.throttled_seconds or 0.0)),
        usage,
    )


class SlidingSums:
    """Running totals of a few amounts at checkpoints. Time without activity costs nothing."""

    __slots__ = ("_step", "_sums", "_times", "_width", "length", "opened_at")

    def __init__(self, length: float, now: float, width: int) -> None:
        self.length = length
        self.opened_at = now
        self._step = length / _STEPS
        self._width = width
        self._times = array("d", [now])
        self._sums = array("d", [0.0] * width)

    def add(self, since: float, now: float, amounts: Sequence[float]) -> None:
        if self._times[-1] < since:
            self._advance(since)  # or the idle time before would get a share
        self._advance(now)
        sums = self._sums
        for index, amount in enumerate(amounts, -self._width):
            sums[index] += amount

    def absorb(self, other: "SlidingSums") -> None:
        times = array("d", sorted({*self._times, *other._times}))
        pairs = (zip(self._sums_at(time), other._sums_at(time), strict=True) for time in times)
        self._sums = array("d", (ours + theirs for pair in pairs for ours, theirs in pair))
        self._times = times

    def between(self, start: float, end: float) -> list[float]:
        pairs = zip(self._sums_at(start), self._sums_at(end), strict=True)
        return [last - first if last > first else 0.0 for first, last in pairs]

    def since(self, start: float) -> float:
        """Of the first amount, up to the last that was added."""
        times, sums, width = self._times, self._sums, self._width
        after = bisect_right(times, start)
        if after == len(times):
            return 0.0
        first = sums[(after - 1) * width if after else 0]
        if after:
            part = (start - times[after - 1]) / (times[after] - times[after - 1])
            first += (sums[after * width] - first) * part
        return max(0.0, sums[-width] - first)

    def measured(self, start: float, end: float) -> float:
        return max(0.0, end - max(start, self.opened_at))

    def _advance(self, time: float) -> None:
        times = self._times
        if len(times) > 1 and time - times[-2] <= self._step:
            times[-1] = time
            return
        times.append(time)
        self._sums += self._sums[-self._width :]
        while times[1] <= time - self.length:
            del times[0], self._sums[: self._width]

    def _sums_at(self, time: float) -> Sequence[float]:
        times, sums, width = self._times, self._sums, self._width
        after = bisect_right(times, time)
        if after == 0:
            return sums[:width]
        if after == len(times):
            return sums[-width:]
        part = (time - times[after - 1]) / (times[after] - times[after - 1])
        first = (after - 1) * width
        return [sums[i] + (sums[i + width] - sums[i]) * part for i in range(first, first + width)]


class SlidingMaximum:
    """The highest of the values of the last minutes. Only those that may yet be it are kept."""

    __slots__ = ("_length", "_times", "_values")

    def __init__(self, length: float) -> None:
        self._length = length
        self._times, self._values = array("d"), array("d")

    def add(self, now: float, value: float) -> None:
        times, values = self._times, self._values
        while values and values[-1] <= value:
            del times[-1], values[-1]
        times.append(now)
        values.append(value)
        if times[0] <= now - self._length:
            del times[0], values[0]

    def forget_after(self, moment: float) -> None:
        first = bisect_right(self._times, moment)
        del self._times[first:], self._values[first:]

    def highest(self, now: float) -> float:
        first = bisect_right(self._times, now - self._length)
        return self._values[first] if first < len(self._values) else 0.0


class Window(SlidingSums):
    """The CPU counters' increases over the last minutes."""

    __slots__ = ()

    def __init__(self, length: float, now: float) -> None:
        super().__init__(length, now, len(Increase._fields))

    def totals(self, now: float, length: float | None = None) -> Totals:
        start, times, sums = now - (length or self.length), self._times, self._sums
        if now < times[-1]:
            periods, throttled, seconds, usage = self.between(start, now)
        elif start >= times[-1]:
            periods = throttled = seconds = usage = 0.0
        else:  # as `between`, which each snapshot would call for every cgroup
            periods, throttled, seconds, usage = sums[-4:]
            after = bisect_right(times, start)
            a, b, c, d = sums[4 * after - 4 : 4 * after] if after else sums[:4]
            if after:
                part = (start - times[after - 1]) / (times[after] - times[after - 1])
                e, f, g, h = sums[4 * after : 4 * after + 4]
                a, b = a + (e - a) * part, b + (f - b) * part
                c, d = c + (g - c) * part, d + (h - d) * part
            periods = periods - a if periods > a else 0.0
            throttled = throttled - b if throttled > b else 0.0
            seconds, usage = seconds - c if seconds > c else 0.0, usage - d if usage > d else 0.0
        measured = now - (start if start > self.opened_at else self.opened_at)
        rounded = periods and round(periods, 6), throttled and round(throttled, 6)
        return Totals(*rounded, seconds, usage, measured if measured > 0 else 0.0)

    def ratios(self, now: float, slices: int) -> tuple[float | None, ...]:
        """The window in equal slices, oldest first; None before it was opened."""
        length = self.length / slices
        parts = (self.totals(now - n * length, length) for n in reversed(range(slices)))
        return tuple(round(part.ratio, 3) if part.seconds else None for part in parts)
