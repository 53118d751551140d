"""A time cut into equal steps, and the values that one series had in each."""

import math
from array import array
from collections.abc import Iterable
from typing import NamedTuple

from throttlewatch.prometheus.slices import UNSETTLED_SECONDS, Slice, cut

DAY = 86400
LEAST_SECONDS = 100  # two minutes, less the scrapes at either end
DAILY_PEAK_SECONDS = DAY + 7200  # within which one comes back
_MOST_STEPS = 1008  # 10 minutes for a week
NICE_STEPS = (5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)

Levels = array  # of floats, one for each step, oldest first. 0 stands for no value


class Grid(NamedTuple):
    """The steps of `--since`. The last is the unfinished one that ends now."""

    now: float
    since: float
    step: int
    slices: list[Slice]

    @classmethod
    def of(cls, now: float, since: float, scrape_interval: float = 0) -> "Grid":
        least = max(since / _MOST_STEPS, scrape_interval)
        step = next((each for each in NICE_STEPS if each >= least), round(least))
        newest, *older = cut(now, since, step)
        window = max(newest.window, min(since, max(2.5 * scrape_interval, UNSETTLED_SECONDS)))
        return cls(now, since, step, [newest._replace(window=window), *older])

    @property
    def length(self) -> int:
        return sum(part.steps for part in self.slices)

    @property
    def seconds_to_lower(self) -> float:
        """The history that it takes to lower a value."""
        return min(0.8 * self.since, max(LEAST_SECONDS, min(0.95 * DAY, self.since / 7)))

    def rate_window(self, part: Slice) -> str:
        """A rate needs two samples."""
        if self.step >= 120 and part.steps > 1:
            return part.each_step
        return part._replace(window=max(part.window, 4 * self.step, 60)).each_step

    def last(self, seconds: float) -> "Grid":
        """The same steps, for a shorter time."""
        older = cut(self.now, seconds, self.step)[1:]
        return self._replace(since=seconds, slices=[self.slices[0], *older])

    def empty(self) -> "Levels[float]":
        return array("f", bytes(4 * self.length))

    def position(self, moment: float) -> int:
        if moment > self.now - 0.005:
            return -1
        return round((moment - self.slices[-1].first) / self.step)

    def holding(self, moment: float) -> int:
        """The step in which that moment lies."""
        step = math.ceil((moment - 0.005 - self.slices[-1].first) / self.step)
        return max(0, min(step, self.length - 1))

    def moment(self, index: int) -> float:
        return min(self.now, self.slices[-1].first + index * self.step)

    def latest(self, levels: "Levels[float]") -> float:
        """The end of the last step that has a value."""
        back = next(index for index, value in enumerate(reversed(levels)) if value)
        return self.moment(len(levels) - 1 - back) if back else self.now

    def put(self, levels: "Levels[float]", points: Iterable[tuple[float, float]]) -> None:
        """The highest value wins, so a repeat does no harm. NaN is left out."""
        for moment, value in points:
            if (index := self.position(moment)) < len(levels) and levels[index] < value < 2**63:
                levels[index] = value
