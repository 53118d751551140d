"""How idle the node's CPUs are, and how much a hypervisor takes. PSI tells neither."""

import os
from typing import NamedTuple

BUSY_BELOW_IDLE = 0.15  # of all CPU time
_STAT = "/proc/stat"  # the whole node's, in a container too


class _Ticks(NamedTuple):
    idle: int
    stolen: int
    all: int


class IdleMeter:
    """Gives shares of the time of all CPUs, since it was last asked."""

    def __init__(self, cpu_mount: str) -> None:
        # A copied tree says nothing of this machine. Only the kernel's directories have no size.
        self._applies = not os.stat(cpu_mount).st_size
        self._last: _Ticks | None = None

    def pause(self) -> None:
        self._last = None

    def share(self) -> float | None:
        ticks = self._increase()
        return _share(ticks.idle, ticks.all) if ticks else None

    def stolen_share(self) -> float | None:
        """Only a CPU that has work can be stolen from."""
        ticks = self._increase()
        return _share(ticks.stolen, ticks.all - ticks.idle) if ticks else None

    def _increase(self) -> _Ticks | None:
        before, self._last = self._last, _ticks() if self._applies else None
        if before is None or self._last is None:
            return None
        return _Ticks(*(now - then for now, then in zip(self._last, before, strict=True)))


def _share(part: int, whole: int) -> float | None:
    return min(1.0, max(0.0, part / whole)) if whole > 0 else None


def _ticks() -> _Ticks | None:
    """As proc_stat(5) orders them. Guest time is part of user time."""
    try:
        with open(_STAT, "rb") as file:
            counts = [*map(int, file.readline().split()[1:9])]
        _, _, _, idle, iowait, _, _, stolen = counts
    except (OSError, ValueError):
        return None
    return _Ticks(idle + iowait, stolen, sum(counts))
