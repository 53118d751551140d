"""What makes a node busy while a workload is observed."""

import contextlib
import os
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.arrivals import endless, poisson, together
from benchmarks.workloads import Workload
from throttlewatch.demo.sandbox import Sandbox

CPUS = os.cpu_count() or 1
_THREADS = min(16, 2 * CPUS)
_POOL = f"{_THREADS} threads"
_SEVERE = Workload("hog-severe", _POOL, None, endless(_THREADS), request=200 * CPUS)
_FREEZER = Path("/sys/fs/cgroup/freezer")
_STOLEN_SECONDS, _RUNNING_SECONDS = 0.008, 0.012  # on average

STARVED, STEAL = "starved daemon", "steal"
HOGS: dict[str, Workload | None] = {
    # Leaves one CPU free for about half of the time, and has a small weight.
    "mild": Workload(
        "hog-mild",
        _POOL,
        None,
        together(endless(_THREADS // 2 - 1), poisson(2, 0.25)),
        request=50 * CPUS,
    ),
    "severe": _SEVERE,
    "outside": Workload(
        "hog-outside", _POOL, None, endless(_THREADS), request=2000 * CPUS, outside_pods=True
    ),
    # It comes and goes within a period.
    "flicker": Workload(
        "hog-flicker",
        _POOL,
        None,
        poisson(16, 0.025, at_once=CPUS),
        request=8000 * CPUS,
        outside_pods=True,
    ),
    STARVED: _SEVERE._replace(name="hog-beside-the-daemon"),
    STEAL: None,
}


class Thief:
    """Stands in for a hypervisor: the time is lost, and neither usage nor PSI counts it.

    Unlike real steal time, it does not show in /proc/stat either.
    """

    def __init__(self) -> None:
        self._folder = _FREEZER / Sandbox.unique_name("steal")
        self._folder.mkdir()

    def join(self, pid: int) -> None:
        (self._folder / "cgroup.procs").write_text(str(pid))

    @contextlib.contextmanager
    def stealing(self) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=self._steal, args=[done])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def close(self) -> None:
        """After its processes have ended."""
        self._folder.rmdir()

    def _steal(self, done: threading.Event) -> None:
        rng, state = random.Random(0), self._folder / "freezer.state"
        while not done.wait(rng.expovariate(1 / _RUNNING_SECONDS)):
            state.write_text("FROZEN")
            time.sleep(rng.expovariate(1 / _STOLEN_SECONDS))
            state.write_text("THAWED")
