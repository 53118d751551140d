"""A long time cut into slices of steps, so that no query is too large and no sample is missed."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.prometheus.client import Matrix, Prometheus, TooLargeError

# 150,000 pods then make 11 million points a selector; Prometheus allows a query 50 million.
FEWEST_STEPS = 72
# Prometheus visits a series at each step, also that of a pod which lived for minutes.
MOST_STEPS = 576
_LONGEST_SECONDS = 7 * 86400  # managed services refuse a query over about a month
_AT_ONCE = 2
# With steps under a minute, VictoriaMetrics repeats an older value for the newest 30 s of a range.
UNSETTLED_SECONDS, _SETTLED_STEP = 30, 60


class Slice(NamedTuple):
    """The steps that end at `first` to `last`. Each looks back `window` seconds."""

    first: float
    last: float
    step: float
    window: float

    @property
    def steps(self) -> int:
        return round((self.last - self.first) / self.step) + 1

    @property
    def seconds(self) -> float:
        return self.last - self.first + self.window

    @property
    def start(self) -> float:
        return self.first - self.window

    @property
    def each_step(self) -> str:
        return _range(self.window)

    @property
    def whole(self) -> str:
        """For an instant query at `last`."""
        return _range(self.seconds)

    def halves(self) -> tuple["Slice", "Slice"]:
        middle = self.first + self.steps // 2 * self.step
        return self._replace(last=middle - self.step), self._replace(first=middle)

    def coarser(self, factor: int) -> "Slice":
        """Its steps end on multiples of the longer step too, so the last may end after this one."""
        step = factor * self.step
        first, last = (math.ceil(each / step) * step for each in (self.first, self.last))
        return Slice(first, last, step, step)

    def pieces(self, most_steps: int) -> list["Slice"]:
        if self.steps <= most_steps:
            return [self]
        return [piece for half in self.halves() for piece in half.pieces(most_steps)]

    async def ask(self, prometheus: Prometheus, expression: str) -> Matrix:
        return await prometheus.query_range(expression, self.first, self.last, self.step)


def cut(now: float, since: float, step: int, steps: int = MOST_STEPS) -> list[Slice]:
    """Steps end on multiples of `step`, where query frontends would move them anyway.

    The first slice is the unfinished step that ends `now`.
    """
    last = math.floor((now - 0.01) / step) * step
    count = math.ceil((last - now + since) / step)
    size = max(1, min(steps, _LONGEST_SECONDS // step))
    return [Slice(now, now, step, now - last)] + [
        Slice(last - (min(back + size, count) - 1) * step, last - back * step, step, step)
        for back in range(0, count, size)
    ]


def exact_to_the_end(slices: Sequence[Slice]) -> list[Slice]:
    """The newest steps become slices of their own, which are asked as instant queries."""
    found, settled = [], max(part.last for part in slices) - UNSETTLED_SECONDS
    for part in slices:
        while part.step < _SETTLED_STEP and part.steps > 1 and part.last >= settled:
            found.append(part._replace(first=part.last))
            part = part._replace(last=part.last - part.step)
        found.append(part)
    return found


async def for_each(
    slices: Iterable[Slice],
    work: Callable[[Slice], Awaitable[None]],
    advance: Callable[[], None] = lambda: None,
) -> None:
    """A slice that is too large is done in halves, so `work` must store nothing before its end."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def in_parts(part: Slice) -> None:
        try:
            await work(part)
        except TooLargeError as error:
            if part.steps < 2:
                hint = "if the query was too large, narrow it with -n or a shorter --step"
                raise UserError(f"{error}; {hint}") from None
            for half in part.halves():
                await in_parts(half)

    async def in_turn(part: Slice) -> None:
        async with turns:
            await in_parts(part)
        advance()

    try:
        async with asyncio.TaskGroup() as group:
            for part in slices:
                group.create_task(in_turn(part))
    except* UserError as failures:
        raise failures.exceptions[0] from None


def _range(seconds: float) -> str:
    """Prometheus 2 includes both ends of a range, and would count a sample in two steps."""
    return f"[{max(1, round(seconds * 1000) - 1)}ms]"
