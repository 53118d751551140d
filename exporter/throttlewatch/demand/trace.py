"""The fast samples of one CPU limit, without gaps."""

import contextlib
import copy
import operator
import struct
from array import array
from collections.abc import Sequence
from itertools import starmap
from typing import Any

from throttlewatch.cgroup.idle import BUSY_BELOW_IDLE
from throttlewatch.cgroup.readings import Tick

MAX_TICKS = 4000
_LONGEST_GAP_PERIODS = 3
_LARGEST_STEP = 1e4  # seconds or periods, from one sample to the next
_FIELDS = len(Tick._fields)
_ROW = struct.Struct(f"{_FIELDS}d")


class Trace:
    """Collects ticks, and cuts out the time in which none arrived."""

    def __init__(self, period: float) -> None:
        self._values = array("d")  # a fifth of what tuples would take
        self._period = period
        self._last: Tick | None = None
        self._cut: Tick | None = None
        self.has_psi = True
        self._frames = self._busy_frames = 0
        self._stolen = self._stolen_frames = 0.0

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
    def has_other(self) -> bool:
        """Whether a second limit has throttled it."""
        return self._last is not None and self._last.other_throttled_periods > 0

    @property
    def full(self) -> bool:
        return len(self._values) >= MAX_TICKS * _FIELDS

    @property
    def busy_node_share(self) -> float:
        """How often the node had no CPU to spare, as far as that was looked at."""
        return self._busy_frames / self._frames if self._frames else 0.0

    @property
    def stolen_share(self) -> float:
        """Of the time that the node's CPUs wanted to run, the part that a hypervisor took."""
        return self._stolen / self._stolen_frames if self._stolen_frames else 0.0

    @property
    def cut_seconds(self) -> float:
        return self._cut.time if self._cut else 0.0

    def note_stolen_share(self, stolen: float) -> None:
        self._stolen, self._stolen_frames = self._stolen + stolen, self._stolen_frames + 1

    def note_idle_share(self, idle: float) -> None:
        self._frames += 1
        self._busy_frames += idle < BUSY_BELOW_IDLE

    def extend(self, ticks: Sequence[Tick]) -> None:
        """As `add` for each, but at once where they follow on without a gap or a jump."""
        room = len(self._values) + len(ticks) * _FIELDS <= MAX_TICKS * _FIELDS
        if self._last and ticks and room:
            rows: Sequence[Sequence[Any]] = ticks
            with contextlib.suppress(TypeError):  # a tick lacks PSI
                if not self.has_psi:
                    rows = [(*row[:-1], 0.0) for row in rows]
                if cut := self._cut:
                    rows = [[*map(operator.sub, row, cut)] for row in rows]
                if self._follow_on(self._last, rows):
                    self._values.frombytes(b"".join(starmap(_ROW.pack, rows)))
                    self._last = Tick._make(rows[-1])
                    return
        for tick in ticks:
            self.add(tick)

    def _follow_on(self, last: Tick, rows: Sequence[Sequence[float]]) -> bool:
        times, *counters = zip(last, *rows, strict=True)
        gaps = sorted(map(operator.sub, times[1:], times))
        if gaps[0] <= 0 or gaps[-1] > _LONGEST_GAP_PERIODS * self._period:
            return False
        return all(c[-1] - c[0] <= _LARGEST_STEP and sorted(c) == [*c] for c in counters)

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
