"""Owns the demo's cgroups and workloads, as a process of its own.

It cleans up when its standard input closes, which happens however the demo ends, SIGKILL included.
"""

import hashlib
import os
import signal
import sys
import time
import uuid
from typing import NamedTuple, NoReturn

from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.demo.sandbox import Sandbox

CGROUP_ROOT = "/sys/fs/cgroup"
READY = "ready"


class Workload(NamedTuple):
    """A made-up pod that does this much CPU work at this interval."""

    name: str
    request_millicores: int
    limit_millicores: int
    work_seconds: float
    every_seconds: float

    @property
    def uid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.name))

    @property
    def container_id(self) -> str:
        return hashlib.sha256(self.name.encode()).hexdigest()


WORKLOADS = (
    Workload("saturated", 100, 200, work_seconds=1.0, every_seconds=0.0),
    Workload("bursty", 100, 300, work_seconds=0.08, every_seconds=0.6),
    Workload("healthy", 100, 500, work_seconds=0.004, every_seconds=0.05),
)


def _work(workload: Workload, parent: int) -> NoReturn:
    due = time.monotonic()
    while os.getppid() == parent:
        until = time.thread_time() + workload.work_seconds
        while time.thread_time() < until:
            sum(range(2000))
        due += workload.every_seconds
        time.sleep(max(0.0, due - time.monotonic()))
    os._exit(0)


def _start(sandbox: Sandbox, workload: Workload) -> None:
    pod = f"/kubepods/burstable/pod{workload.uid}"
    container = f"{pod}/{workload.container_id}"
    sandbox.create(container)
    for path in (pod, container):
        sandbox.request(path, workload.request_millicores)
        sandbox.limit(path, workload.limit_millicores)
    parent = os.getpid()
    if not (pid := os.fork()):
        try:
            _work(workload, parent)
        finally:
            os._exit(1)  # a worker must never run the parent's clean-up
    sandbox.join(container, pid)


def _run(name: str) -> None:
    # Whoever signals every process of the demo ends the demo, and that ends us.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    sandbox = Sandbox(find_mounts(CGROUP_ROOT), name)
    try:
        for workload in WORKLOADS:
            _start(sandbox, workload)
        print(READY, flush=True)
        sys.stdin.read()
    except OSError as error:
        print(error.strerror, flush=True)
    finally:
        sandbox.remove()


if __name__ == "__main__":
    _run(sys.argv[1])
