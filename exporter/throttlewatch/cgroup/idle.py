"""How idle the node's CPUs are: the only sign of a busy node where there is no PSI."""

import os

BUSY_BELOW_IDLE = 0.15  # of all CPU time
_STAT = "/proc/stat"  # the whole node's, in a container too


class IdleMeter:
    """Gives the idle share of all CPUs since it was last asked."""

    def __init__(self, cpu_mount: str) -> None:
        # A copied tree says nothing of this machine. Only the kernel's directories have no size.
        self._applies = not os.stat(cpu_mount).st_size
        self._last: tuple[int, int] | None = None

    def pause(self) -> None:
        self._last = None

    def share(self) -> float | None:
        before, self._last = self._last, _ticks() if self._applies else None
        if before is None or self._last is None:
            return None
        idle, total = (now - then for now, then in zip(self._last, before, strict=True))
        return min(1.0, max(0.0, idle / total)) if total > 0 else None


def _ticks() -> tuple[int, int] | None:
    """Idle and all, as proc_stat(5) orders them. Guest time is part of user time."""
    try:
        with open(_STAT, "rb") as file:
            user, nice, system, idle, iowait, *others = map(int, file.readline().split()[1:9])
    except (OSError, ValueError):
        return None
    return idle + iowait, user + nice + system + idle + iowait + sum(others)
