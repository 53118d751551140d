"""Reads on a thread of its own, so that a slow file holds up nothing else."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import structlog

from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.readings import Cgroup
from throttlewatch.cgroup.slowfiles import SlowFiles

THOROUGH_EVERY = 3  # passes

log = structlog.get_logger()


class Pass(NamedTuple):
    """The last finished pass of a loop, on the monotonic clock."""

    ended_at: float
    seconds: float


class SlowLoop:
    def __init__(
        self, name: str, read: Callable[[SlowFiles], None], files: Files, interval: float
    ) -> None:
        self.name = name
        self.cgroups: Sequence[Cgroup] = ()
        self.last_pass = Pass(time.monotonic(), 0.0)
        self._read = read
        self._files = files
        self._shelves: dict[Cgroup, SlowFiles] = {}
        self._interval = interval
        self._urgent: queue.SimpleQueue[Sequence[Cgroup] | None] = queue.SimpleQueue()
        self._idle = threading.Event()
        self._idle.set()
        self._stopped = False
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def read_soon(self, cgroups: Sequence[Cgroup]) -> bool:
        """Ask for these ahead of the next pass. Refused while the last request is open."""
        if not self._idle.is_set():
            return False
        self._idle.clear()
        self._urgent.put(cgroups)
        return True

    def wait(self, seconds: float) -> None:
        self._idle.wait(seconds)

    def stop(self) -> None:
        self._stopped = True
        self._urgent.put(None)

    def _run(self) -> None:
        due, passes = time.monotonic() + self._interval, 0
        while not self._stopped:
            if (started := time.monotonic()) < due:
                self._serve_urgent(due - started)
                continue
            passes += 1
            for cgroup in self.cgroups:
                if not self._urgent.empty():
                    self._serve_urgent(0)
                self._read_guarded(cgroup, not (passes + cgroup.serial) % THOROUGH_EVERY)
            self._keep_only(self.cgroups)
            ended = time.monotonic()
            self.last_pass = Pass(ended, ended - started)
            due = ended + self._interval
        self._keep_only(())

    def _keep_only(self, cgroups: Sequence[Cgroup]) -> None:
        for cgroup in self._shelves.keys() - cgroups:
            self._shelves.pop(cgroup).close()

    def _serve_urgent(self, timeout: float) -> None:
        try:
            cgroups = self._urgent.get(timeout=timeout)
        except queue.Empty:
            return
        for cgroup in cgroups or ():
            self._read_guarded(cgroup, thorough=True)
        self._idle.set()

    def _read_guarded(self, cgroup: Cgroup, thorough: bool) -> None:
        if shelf := self._shelves.get(cgroup):
            shelf.thorough = thorough
        else:
            shelf = self._shelves[cgroup] = SlowFiles(cgroup, self._files)
        try:
            self._read(shelf)
        except Exception:
            log.exception("reading failed", loop=self.name, path=cgroup.path)
