"""The fast samples of one quota, without gaps."""

import operator

from throttlewatch.cgroup.readings import Tick

MAX_TICKS = 4000
_LONGEST_GAP_PERIODS = 3


class Trace:
    def __init__(self, period: float) -> None:
        self.ticks: list[Tick] = []
        self._period = period
        self._cut: Tick | None = None

    @property
    def seconds(self) -> float:
        return self.ticks[-1].time - self.ticks[0].time if self.ticks else 0.0

    @property
    def full(self) -> bool:
        return len(self.ticks) >= MAX_TICKS

    def add(self, tick: Tick) -> None:
        if self._cut:
            tick = Tick._make(map(operator.sub, tick, self._cut))
        last = self.ticks[-1] if self.ticks else None
        if self.full or (last and tick.time <= last.time):
            return
        gap = tick.time - last.time if last else 0.0
        if last and (
            gap > _LONGEST_GAP_PERIODS * self._period or min(map(operator.sub, tick, last)) < -1e-6
        ):
            # We were paused, or a counter fell. Cut whole periods out, which keeps their phase.
            more = Tick._make(map(operator.sub, tick, last))._replace(time=gap - gap % self._period)
            self._cut = Tick._make(map(operator.add, more, self._cut)) if self._cut else more
        else:
            self.ticks.append(tick)
