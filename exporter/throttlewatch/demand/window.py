"""Sums of CPU counter increases over a sliding window."""

from array import array
from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.cgroup.readings import CpuCounters

_STEPS = 60  # bounds memory whatever the interval; the window's far edge is exact to one step
_FIELDS = 4

Increase = tuple[float, float, float, float]


class Totals(NamedTuple):
    periods: float = 0.0
    throttled_periods: float = 0.0
    throttled_seconds: float = 0.0
    usage_seconds: float = 0.0
    seconds: float = 0.0  # less than the window's length while it is young

    @property
    def ratio(self) -> float:
        return min(1.0, self.throttled_periods / self.periods) if self.periods else 0.0

    @property
    def mean_cores(self) -> float | None:
        return self.usage_seconds / self.seconds if self.seconds else None


def increase(before: CpuCounters, after: CpuCounters) -> Increase:
    """As in Prometheus, a counter that fell has started again from zero."""
    old_periods, old_throttled, old_seconds, old_usage = before
    periods, throttled, seconds, usage = after
    if usage is None or old_usage is None:
        usage = 0.0
    elif usage >= old_usage:
        usage -= old_usage
    if periods is None or throttled is None or seconds is None:
        return 0, 0, 0.0, usage
    if old_periods is None or old_throttled is None or old_seconds is None:
        return 0, 0, 0.0, usage
    if periods < old_periods:
        return periods, min(throttled, periods), seconds, usage
    return (
        periods - old_periods,
        max(0, throttled - old_throttled),
        max(0, seconds - old_seconds),
        usage,
    )


class Window:
    """Running totals at checkpoints. A window without activity costs no time."""

    __slots__ = ("_length", "_opened", "_step", "_sums", "_times")

    def __init__(self, length: float, now: float) -> None:
        self._length = length
        self._step = length / _STEPS
        self._opened = now
        self._times = array("d", [now])
        self._sums = array("d", [0.0] * _FIELDS)

    def add(self, since: float, now: float, amounts: Increase) -> None:
        times = self._times
        if times[-1] < since:
            self._advance(since)  # or the idle time before would get a share
        if len(times) > 1 and now - times[-2] <= self._step:
            times[-1] = now
        else:
            self._advance(now)
        sums = self._sums
        sums[-4] += amounts[0]
        sums[-3] += amounts[1]
        sums[-2] += amounts[2]
        sums[-1] += amounts[3]

    def absorb(self, other: "Window") -> None:
        times = array("d", sorted({*self._times, *other._times}))
        pairs = (zip(self._sums_at(time), other._sums_at(time), strict=True) for time in times)
        self._sums = array("d", (ours + theirs for pair in pairs for ours, theirs in pair))
        self._times = times

    def totals(self, now: float, length: float | None = None) -> Totals:
        start = now - (length or self._length)
        first, last = self._sums_at(start), self._sums_at(now)
        throttled = last[1] - first[1]
        return Totals(
            max(0.0, round(last[0] - first[0], 6)),
            throttled and max(0.0, round(throttled, 6)),
            max(0.0, last[2] - first[2]),
            max(0.0, last[3] - first[3]),
            now - max(start, self._opened),
        )

    def ratios(self, now: float, slices: int) -> tuple[float | None, ...]:
        """The window in equal slices, oldest first; None before it was opened."""
        length = self._length / slices
        ends = [now - n * length for n in range(slices, -1, -1)]
        return tuple(
            None if end <= self._opened else round(Totals(b[0] - a[0], b[1] - a[1]).ratio, 3)
            for end, (a, b) in zip(ends[1:], pairwise(map(self._sums_at, ends)), strict=True)
        )

    def _advance(self, time: float) -> None:
        times = self._times
        if len(times) > 1 and time - times[-2] <= self._step:
            times[-1] = time
            return
        times.append(time)
        self._sums += self._sums[-_FIELDS:]
        while times[1] <= time - self._length:
            del times[0], self._sums[:_FIELDS]

    def _sums_at(self, time: float) -> "array[float] | list[float]":
        times, sums = self._times, self._sums
        after = bisect_right(times, time)
        if after == 0:
            return sums[:_FIELDS]
        if after == len(times):
            return sums[-_FIELDS:]
        part = (time - times[after - 1]) / (times[after] - times[after - 1])
        a, b, c, d, e, f, g, h = sums[(after - 1) * _FIELDS : (after + 1) * _FIELDS]
        return [a + (e - a) * part, b + (f - b) * part, c + (g - c) * part, d + (h - d) * part]
