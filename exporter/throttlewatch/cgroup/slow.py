"""Reads on a thread of its own, so that a slow file holds up nothing else."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.readings import Cgroup
from throttlewatch.cgroup.slowfiles import SlowFiles
from throttlewatch.runtime.loops import ThreadLoop

THOROUGH_EVERY = 3  # passes

Update = dict[str, Any]  # new values for fields of Readings


class SlowReader:
    """Reads one group of files of every cgroup at an interval, and new cgroups at once."""

    def __init__(
        self, loop: ThreadLoop, read: Callable[[SlowFiles], Update], files: Files, interval: float
    ) -> None:
        self.cgroups: Sequence[Cgroup] = ()
        self._loop = loop
        self._read = read
        self._files = files
        self._interval = interval
        self._open: dict[Cgroup, SlowFiles] = {}
        self._updates: dict[Cgroup, Update] = {}
        self._urgent: Sequence[Cgroup] = ()
        self._idle = threading.Event()
        self._idle.set()
        self._passes = 0
        self._due = time.monotonic() + interval
        loop.start(self._step, finish=lambda: self._keep_only(()))

    def read_soon(self, cgroups: Sequence[Cgroup]) -> bool:
        """Ask for these ahead of the next pass. Refused while the last request is open."""
        if not self._idle.is_set():
            return False
        self._urgent = cgroups
        self._idle.clear()
        self._loop.wake()
        return True

    def wait(self, seconds: float) -> None:
        self._idle.wait(seconds)

    def take_updates(self) -> Iterator[tuple[Cgroup, Update]]:
        while self._updates:
            yield self._updates.popitem()

    def stop(self) -> None:
        self._loop.stop()

    def _step(self) -> float:
        self._serve_urgent()
        if time.monotonic() < self._due:
            self._loop.skip_pass()
        else:
            self._passes += 1
            for cgroup in self.cgroups:
                self._serve_urgent()
                self._read_one(cgroup, not (self._passes + cgroup.serial) % THOROUGH_EVERY)
            self._keep_only(self.cgroups)
            self._due = time.monotonic() + self._interval
        return self._due - time.monotonic()

    def _keep_only(self, cgroups: Sequence[Cgroup]) -> None:
        for cgroup in self._open.keys() - cgroups:
            self._open.pop(cgroup).close()

    def _serve_urgent(self) -> None:
        if not self._idle.is_set():
            for cgroup in self._urgent:
                self._read_one(cgroup, thorough=True)
            self._idle.set()

    def _read_one(self, cgroup: Cgroup, thorough: bool) -> None:
        if files := self._open.get(cgroup):
            files.thorough = thorough
        else:
            files = self._open[cgroup] = SlowFiles(cgroup, self._files)
        self._loop.beat()
        try:
            if update := self._read(files):
                self._updates[cgroup] = update
        except Exception as error:
            self._loop.failed(error, path=cgroup.path)
