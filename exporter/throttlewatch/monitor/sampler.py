"""The sampling loop. It has its own thread, so no client or server can delay it."""

import threading
import time
from collections.abc import Callable, Sequence

import structlog

from throttlewatch.cgroup.kernel import Source
from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.cgroup.slow import Pass
from throttlewatch.kube.names import Names

log = structlog.get_logger()


class Sampler:
    def __init__(
        self,
        source: Source,
        names: Callable[[], Names],
        observe: Callable[[Frame, Names], Sequence[TraceRequest]],
        interval: float,
    ) -> None:
        self.source = source
        self.interval = interval
        self.last_pass = Pass(time.monotonic(), 0.0)
        self.failures = 0
        self._names = names
        self._observe = observe
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(1.0)  # a read that hangs must not hold up the exit

    def _run(self) -> None:
        due = time.monotonic()
        while not self._stop.wait(max(0.0, due - time.monotonic())):
            started = time.monotonic()
            try:
                self.source.trace(self._observe(self.source.sample(), self._names()))
            except Exception:
                self.failures += 1
                if self.failures.bit_count() == 1:  # the 1st, 2nd, 4th, 8th ...
                    log.exception("a sample failed", failures=self.failures)
            else:
                ended = time.monotonic()
                self.last_pass = Pass(ended, ended - started)
            due += self.interval
            if due < started:  # after a pause, do not make up for missed samples
                due = started + self.interval
        self.source.close()
