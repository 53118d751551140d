"""The sampling loop. It has its own thread, so no client or server can delay it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from throttlewatch.cgroup.kernel import Source
from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.kube.names import Names
from throttlewatch.runtime.loops import PATIENCE_SECONDS, Supervisor

SAMPLER_LOOP = "cpu"

Observer = Callable[[Frame, Names], Sequence[TraceRequest]]


@contextlib.contextmanager
def sampling(
    supervisor: Supervisor,
    source: Source,
    names: Callable[[], Names],
    observe: Observer,
    interval: float,
) -> Iterator[None]:
    due = time.monotonic()

    def step() -> float:
        nonlocal due
        started = time.monotonic()
        source.trace(observe(source.sample(), names()))
        due += interval
        if due < started:  # after a pause, do not make up for missed samples
            due = started + interval
        return due - time.monotonic()

    patience = PATIENCE_SECONDS + interval
    loop = supervisor.thread(SAMPLER_LOOP, retry=interval, must_succeed_within=patience)
    loop.start(step, finish=source.close)
    try:
        yield
    finally:
        loop.stop()
        loop.join()
