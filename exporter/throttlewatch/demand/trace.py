"""The fast samples of one CPU limit, without gaps."""

import contextlib
import copy
import operator
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, cycle
from typing import Any

from throttlewatch.cgroup.readings import Tick

MAX_TICKS = 4000
_LONGEST_GAP_PERIODS = 3
_LARGEST_STEP = 1e4  # seconds or periods, from one sample to the next
_BUSY_BELOW_IDLE = 0.15
_FIELDS = len(Tick._fields)


class Trace:
    """Collects ticks, and cuts out the time in which none arrived."""

    def __init__(self, period: float) -> None:
        self._values = array("d")  # a fifth of what tuples would take
        self._period = period
        self._last: Tick | None = None
        self._cut: Tick | None = None
        self.has_psi = True
        self._frames = self._busy_frames = 0

    def column(self, field: str) -> Sequence[float]:
        """One field of every Tick."""
        return self._values[Tick._fields.index(field) :: _FIELDS].tolist()

    def copy(self) -> "Trace":
        other = copy.copy(self)
        other._values = self._values[:]
        return other

    @property
    def seconds(self) -> float:
        return self._last.time - self._values[0] if self._last else 0.0

    @property
    def full(self) -> bool:
        return len(self._values) >= MAX_TICKS * _FIELDS

    @property
    def busy_node_share(self) -> float:
        """How often the node had no CPU to spare, as far as that was looked at."""
        return self._busy_frames / self._frames if self._frames else 0.0

    def note_idle_share(self, idle: float) -> None:
        self._frames += 1
        self._busy_frames += idle < _BUSY_BELOW_IDLE

    def extend(self, ticks: Sequence[Tick]) -> None:
        """As `add` for each, but at once where they follow on without a gap or a jump."""
        room = len(self._values) + len(ticks) * _FIELDS <= MAX_TICKS * _FIELDS
        if self._last and ticks and room:
            with contextlib.suppress(TypeError):  # a tick lacks PSI
                rows: Sequence[Any] = ticks if self.has_psi else [(*t[:-1], 0.0) for t in ticks]
                new: Iterable[Any] = chain(*rows)
                cut = map(operator.sub, new, cycle(self._cut)) if self._cut else new
                values: array[float] = array("d", chain(self._values[-_FIELDS:], cut))
                steps = [*map(operator.sub, values[_FIELDS:], values)]
                gaps = steps[::_FIELDS]
                regular = min(gaps) > 0 and max(gaps) <= _LONGEST_GAP_PERIODS * self._period
                if regular and min(steps) >= -1e-6 and max(steps) <= _LARGEST_STEP:
                    self._values += values[_FIELDS:]
                    self._last = Tick._make(values[-_FIELDS:])
                    return
        for tick in ticks:
            self.add(tick)

    def add(self, tick: Tick) -> None:
        if tick.waiting_seconds is None:
            self.has_psi = False
        if not self.has_psi:
            tick = tick._replace(waiting_seconds=0.0)
        if self._cut:
            tick = Tick._make(map(operator.sub, tick, self._cut))
        last = self._last
        if self.full or (last and tick.time <= last.time):
            return
        gap = tick.time - last.time if last else 0.0
        if last and (gap > _LONGEST_GAP_PERIODS * self._period or _jumps(last, tick)):
            # We were paused, or a counter jumped. Cut whole periods out, which keeps their phase.
            more = Tick._make(map(operator.sub, tick, last))._replace(time=gap - gap % self._period)
            self._cut = Tick._make(map(operator.add, more, self._cut)) if self._cut else more
        else:
            self._values.extend(value or 0.0 for value in tick)
            self._last = tick


def _jumps(before: Tick, after: Tick) -> bool:
    steps: list[float] = sorted(map(operator.sub, after, before))
    return steps[0] < -1e-6 or steps[-1] > _LARGEST_STEP
