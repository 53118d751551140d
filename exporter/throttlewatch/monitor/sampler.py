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
    due, known = time.monotonic(), names()

    def step() -> float:
        nonlocal due, known
        started = time.monotonic()
        frame, before, known = source.sample(), known, names()
        if known.pods is not before.pods:
            same = set(map(id, before.pods or ()))
            source.expect_changes({p.cgroup_uid for p in known.pods or () if id(p) not in same})
        source.trace(observe(frame, known))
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
