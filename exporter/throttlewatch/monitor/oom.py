"""OOM kills across restarts, which the kernel forgets together with the container's cgroup."""


class OomLedger:
    """One container's kills. The kernel and the pod's status may both report the same one."""

    __slots__ = ("_by_run", "_older", "_runs")

    def __init__(self, runs: int = 8) -> None:
        self._runs = runs  # to remember; a container's status names only the last two
        self._by_run: dict[str, int] = {}
        self._older = 0

    def note(self, container_id: str, incidents: int) -> None:
        if incidents > self._by_run.get(container_id, 0):
            self._by_run[container_id] = incidents
            if len(self._by_run) > self._runs:
                self._older += self._by_run.pop(next(iter(self._by_run)))

    @property
    def total(self) -> int:
        return self._older + sum(self._by_run.values())
