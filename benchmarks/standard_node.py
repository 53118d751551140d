"""Real cgroups for a node's pods, a process in each container, and a real API server."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import yaml

from benchmarks.players import compiled
from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon
from tests.support.pods import container_path, link_log, pod_path, raw_node, raw_pod, resources
from tests.support.programs import ROOT
from throttlewatch.cgroup.mounts import find_mounts

PODS, THROTTLED = 110, 8
CONTAINERS = ("app", "proxy")
SCRAPE_SECONDS = 15
_BUSY, _LIGHT, _IDLE = ("6", "400"), ("2", "220"), ("0", "1000")  # ms of work, and between jobs
AS_PLAIN_TEXT = {"Accept": "text/plain;version=0.0.4", "Accept-Encoding": "identity"}
AS_PROMETHEUS = {"Accept": "application/openmetrics-text;version=1.0.0", "Accept-Encoding": "gzip"}
_KERNEL_KIB_A_FILE = 4.6  # measured: an open cgroup file that has been read keeps a page
_VALUES = ROOT / "deploy/helm/throttlewatch/values.yaml"
_IMAGE_ENV = dict(re.findall(r"^ENV (MALLOC_\w+)=(\w+)", (ROOT / "Dockerfile").read_text(), re.M))
_CHART_RESOURCES = yaml.safe_load(_VALUES.read_text())["resources"]


class StandardNode:
    def __init__(self, home: Path, cluster: Any, name: str) -> None:
        self.name = name
        self.real = RealNode(home / name)
        self.paths: dict[str, list[str]] = {}  # by pod: its own, then its containers'
        self.memory: Path | None = None
        self._home = home
        self._other_work = _IDLE
        self._cluster = cluster
        self._processes: dict[str, list[subprocess.Popen[bytes]]] = {}
        cluster.request("POST", "/api/v1/nodes", raw_node(name, "64", "256Gi"))

    @contextlib.contextmanager
    def running(
        self, scale: int, calm: bool = False, resting: bool = True
    ) -> Iterator["StandardNode"]:
        """With `calm`, the busy containers have room, and are profiled in rotation.

        Without `resting`, each of the other pods uses about 9 millicores.
        """
        self._other_work = _IDLE if resting else _LIGHT
        with self.real:
            mounts = find_mounts("/sys/fs/cgroup")
            if mounts.version == 1 and mounts.memory:
                # These stay empty: no process leaves the memory cgroup that it started in.
                self.memory = Path(mounts.memory, self.real.sandbox.name)
                self.memory.mkdir()
                (self.real.root / "memory").symlink_to(self.memory)
            try:
                for number in range(scale * PODS):
                    busy = number < scale * THROTTLED
                    self.add(f"{self.name}-5d8f7c9b4-{number:05}", busy and not calm, busy)
                yield self
            finally:
                for name in list(self.paths):
                    self._remove_cgroups(name)
                self._remove_memory("")

    def add(self, name: str, throttled: bool = False, busy: bool = False, empty: int = 0) -> None:
        """`empty` more containers have cgroups, but no process."""
        limits = (30 if throttled else 500), 200, *[100] * empty
        containers = (*CONTAINERS, *(f"task-{number}" for number in range(empty)))
        amounts = (resources(("20m", "64Mi"), (f"{limit}m", "128Mi")) for limit in limits)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "1", "controller": True}
        pod = raw_pod(
            name,
            dict(zip(containers, amounts, strict=True)),
            spec={"nodeName": self.name},
            labels={"app": self.name, "pod-template-hash": "5d8f7c9b4"},
            ownerReferences=[owner | {"name": f"{self.name}-5d8f7c9b4"}],
        )
        uid = self._cluster.create_pod(pod)
        paths = [pod_path(name, uid), *(container_path(name, c, uid=uid) for c in containers)]
        self.paths[name], self._processes[name] = paths, []
        sandbox = self.real.sandbox
        counts = len(containers), *[1] * len(containers)
        for path, limit, count in zip(paths, (sum(limits), *limits), counts, strict=True):
            sandbox.create(path)
            sandbox.limit(path, limit)
            if self.memory:
                Path(sandbox.mounts.cpu + path, "cpu.shares").write_text(str(20 * count))
                os.makedirs(f"{self.memory}{path}")
                Path(f"{self.memory}{path}/memory.limit_in_bytes").write_text(f"{128 * count}M")
        for container, path in zip(CONTAINERS, paths[1:], strict=False):
            link_log(self.real.links, name, container, uid=uid)
            work = _BUSY if busy or throttled else self._other_work
            work = work if container == "app" else _IDLE
            process = subprocess.Popen([compiled("resident", self._home), *work])
            self._processes[name].append(process)
            sandbox.join(path, process.pid)

    def remove(self, name: str) -> None:
        self._remove_cgroups(name)
        for link in self.real.links.glob(f"{name}_*"):
            link.unlink()
        self._cluster.request("DELETE", f"/api/v1/namespaces/shop/pods/{name}?gracePeriodSeconds=0")

    def daemon(self, *options: str) -> Any:
        """As the image runs it, but that fast sampling never rests."""
        api = "--kubeconfig", self._cluster.kubeconfig, "--node-name", self.name
        timing = "--sample.interval=1s", "--trace.rest=0"
        return Daemon(self._home, *self.real.options, *api, *timing, *options, env=_IMAGE_ENV)

    def _remove_cgroups(self, name: str) -> None:
        for process in self._processes.pop(name):
            process.kill()
            process.wait()
        path = self.paths.pop(name)[0]
        self.real.sandbox.remove(path)
        self._remove_memory(path)

    def _remove_memory(self, path: str) -> None:
        if self.memory:
            for directory, _, _ in os.walk(f"{self.memory}{path}", topdown=False):
                os.rmdir(directory)


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the process's CPU clock, as in clock_getcpuclockid


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def charged_mib(pid: int) -> float:
    """What counts against a container's memory limit. Open files are not in the resident size."""
    return resident_mib(pid) + len(os.listdir(f"/proc/{pid}/fd")) * _KERNEL_KIB_A_FILE / 1024


def chart_memory_mib(kind: Literal["requests", "limits"]) -> int:
    return int(_CHART_RESOURCES[kind]["memory"].removesuffix("Mi"))


def chart_request_millicores() -> int:
    return int(_CHART_RESOURCES["requests"]["cpu"].removesuffix("m"))
