"""Reads on a thread of its own, so that a slow file holds up nothing else."""

import threading
import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.readings import Cgroup
from throttlewatch.cgroup.slowfiles import SlowFiles
from throttlewatch.runtime.loops import ThreadLoop

THOROUGH_EVERY, RESTING_EVERY = 3, 6  # passes
_MOST_WANTED = 65536  # while a read hangs

Update = dict[str, Any]  # new values for fields of Readings


class SlowReader:
    """Reads one group of files of every cgroup at an interval, and new cgroups at once."""

    def __init__(
        self,
        loop: ThreadLoop,
        read: Callable[[SlowFiles], Update],
        resting: Callable[[], Container[Cgroup]],
        files: Files,
        interval: float,
        ahead: float,
    ) -> None:
        """Passes come `ahead` of whole intervals by that share of one.

        Threads that read at once hand the interpreter over at each read, which doubles their cost.
        """
        self.cgroups: Sequence[Cgroup] = ()
        self._resting = resting
        self._loop = loop
        self._read = read
        self._files = files
        self._interval = interval
        self._open: dict[Cgroup, SlowFiles] = {}
        self._updates: dict[Cgroup, Update] = {}
        self._urgent: Sequence[Cgroup] = ()
        self._wanted: deque[Cgroup] = deque(maxlen=_MOST_WANTED)
        self._idle = threading.Event()
        self._idle.set()
        self._passes = 0
        self._due = time.monotonic() + interval * (1 - ahead)
        loop.start(self._step, finish=lambda: self._keep_only(()))

    def read_soon(self, cgroups: Sequence[Cgroup]) -> bool:
        """Ask for these ahead of the next pass. Refused while the last request is open."""
        if not self._idle.is_set():
            return False
        self._urgent = cgroups
        self._idle.clear()
        self._loop.wake()
        return True

    def read_in_next_pass(self, cgroups: Iterable[Cgroup]) -> None:
        """All their files, even if they rest."""
        self._wanted.extend(cgroups)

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
            self._read_all()
            self._due += self._interval
            # A pass that took long, or came late, is followed by a whole pause.
            if self._due < (now := time.monotonic()) + self._interval / 2:
                self._due = now + self._interval
        return self._due - time.monotonic()

    def _read_all(self) -> None:
        self._passes += 1
        resting = self._resting()
        wanted = {self._wanted.popleft() for _ in range(len(self._wanted))}
        for cgroup in self.cgroups:
            self._serve_urgent()
            turn = self._passes + cgroup.serial
            files = self._open.get(cgroup) if cgroup in resting else None
            if cgroup in wanted:
                self._read_one(cgroup, thorough=True)
            elif files is None:
                self._read_one(cgroup, not turn % THOROUGH_EVERY)
            elif not turn % RESTING_EVERY or files.may_have_changed():
                self._read_one(cgroup, not turn % (RESTING_EVERY * THOROUGH_EVERY))
        self._keep_only(self.cgroups)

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
