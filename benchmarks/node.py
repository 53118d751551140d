"""This machine as a node: pods with a kubelet's limits and weights, and a daemon that watches."""

import asyncio
import contextlib
import gzip
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.arrivals import schedule
from benchmarks.disturbances import CPUS, STEAL, Thief
from benchmarks.players import player
from benchmarks.standard_node import chart_request_millicores
from benchmarks.trials import Point
from benchmarks.workloads import Workload
from tests.support.cgroups import RealNode
from tests.support.daemon import COMMAND, Daemon
from tests.support.pods import pod_path, raw_node, raw_pod, resources, write_pods
from tests.support.programs import eventually, get
from throttlewatch.demand.parallelism import quantile
from throttlewatch.resources.expected import linear_weight, shares

_PATIENCE_SECONDS = 2  # work that is not done this long after the last arrival is a backlog


class Pod:
    """A workload in its own pod."""

    def __init__(self, workload: Workload, node: RealNode, home: Path, thief: Thief | None) -> None:
        self.workload = workload
        self._node = node
        if workload.outside_pods:
            self._paths = f"/{workload.name}.slice", f"/{workload.name}.slice/load.service"
            node.sandbox.create(self._paths[1])
        else:
            self._paths = pod_path(workload.name), node.container(workload.name, None)
        self._limit(workload.millicores)
        for path in self._paths:
            _weigh(node, path, workload.request)

        def join(pid: int) -> None:
            node.sandbox.join(self._paths[1], pid)
            if thief and workload.hogs == STEAL:
                thief.join(pid)

        sizes = schedule(workload.pattern, "sizes", 60)
        self.player = player(home, workload.program, sizes, join, workload.clients)

    def _limit(self, millicores: int | None) -> None:
        """On the pod and the container, as the kubelet does. v1 wants the outer one no lower."""
        period = self.workload.period_ms * 1000
        self._node.sandbox.limit(self._paths[1], None, period)
        for path in self._paths:
            self._node.sandbox.limit(path, millicores, period)

    def _usage(self) -> tuple[float, float]:
        return time.monotonic(), self._node.usage_seconds(self._paths[1])

    def waited_seconds(self) -> float | None:
        """From PSI, where there is any."""
        path = Path(f"{self._node.sandbox.mounts.unified}{self._paths[1]}/cpu.pressure")
        return int(path.read_text().split()[4].split("=")[1]) / 1e6 if path.exists() else None

    async def play(self, millicores: int | None, seed: str, seconds: int) -> Point:
        """By the kernel's files: the higher ratio of container and pod."""
        self._limit(millicores)
        jobs = schedule(self.workload.pattern, f"{self.workload.name}/{seed}", seconds)
        period = self.workload.period_ms / 1000
        before, usage = [self._node.cpu_stat(path) for path in self._paths], [self._usage()]
        async with asyncio.TaskGroup() as tasks:
            playing = tasks.create_task(self.player.play(jobs, seconds + _PATIENCE_SECONDS))
            while usage[-1][0] < usage[0][0] + seconds:
                await asyncio.sleep(period)
                usage.append(self._usage())
            after = [self._node.cpu_stat(path) for path in self._paths]
        latencies = playing.result()
        return {
            "millicores": millicores,
            "ratio": max(
                (new["nr_throttled"] - old["nr_throttled"])
                / max(1, new["nr_periods"] - old["nr_periods"])
                for old, new in zip(before, after, strict=True)
            ),
            "p99": quantile(latencies, 0.99) if latencies else None,
            "usage": [
                round((new - old) / (end - start), 3)
                for (start, old), (end, new) in itertools.pairwise(usage)
            ],
        }

    def manifest(self) -> Any:
        workload = self.workload
        amounts = resources(
            f"{workload.request}m", workload.millicores and f"{workload.millicores}m"
        )
        if workload.pod_level:
            return raw_pod(workload.name, spec={"resources": amounts})
        return raw_pod(workload.name, {"app": amounts})


def _weigh(node: RealNode, path: str, millicores: int) -> None:
    folder = Path(node.sandbox.mounts.cpu + path)
    if node.sandbox.mounts.version == 2:
        (folder / "cpu.weight").write_text(str(linear_weight(shares(millicores))))
    else:
        (folder / "cpu.shares").write_text(str(shares(millicores)))


class Node:
    """Real cgroups with these pods, each idle until it is played."""

    def __init__(self, workloads: Sequence[Workload], stack: contextlib.ExitStack) -> None:
        self._home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.thief = None
        if any(each.hogs == STEAL for each in workloads):
            self.thief = stack.enter_context(contextlib.closing(Thief()))
        self._real = stack.enter_context(RealNode(self._home / "node"))
        self.pods: dict[str, Pod] = {}
        for workload in workloads:
            self.pods[workload.name] = Pod(workload, self._real, self._home, self.thief)
            stack.callback(self.pods[workload.name].player.close)
        _weigh(self._real, "/kubepods", 1000 * CPUS)
        pods = [pod for pod in self.pods.values() if not pod.workload.outside_pods]
        _weigh(self._real, "/kubepods/burstable", sum(pod.workload.request for pod in pods))
        write_pods(self._home / "pods.json", *(pod.manifest() for pod in pods))
        (self._home / "node.json").write_text(json.dumps(raw_node(cpu=str(CPUS))))

    def _root_without_psi(self) -> Path:
        root, mounts = self._home / "no-psi", self._real.sandbox.mounts
        if mounts.version == 2:
            raise SystemExit("hiding PSI from the daemon needs cgroup v1")
        if not root.exists():
            root.mkdir()
            (root / "cpu").symlink_to(mounts.cpu)
            (root / "cpuacct").symlink_to(mounts.cpuacct)
        return root

    @contextlib.asynccontextmanager
    async def watched(
        self, recording: Path, *more: str, psi: bool = True, starved: bool = False
    ) -> AsyncIterator["Watcher"]:
        """By a daemon, and by `throttlewatch record` with the same options.

        If `starved`, they compete for a CPU with the weight of the chart's request.
        """
        options = [
            *("--path.cgroup", self._real.root if psi else self._root_without_psi()),
            *("--path.container-logs", self._real.links),
            *("--path.pods", self._home / "pods.json", "--path.node", self._home / "node.json"),
            f"--trace.budget={3 * len(self.pods)}",  # so that none waits for its turn
            "--sample.interval=1s",
            *more,
        ]
        with contextlib.ExitStack() as stack:
            recorder = await asyncio.to_thread(stack.enter_context, _recording(recording, options))
            daemon = Daemon(self._home, *options)
            await asyncio.to_thread(stack.enter_context, daemon)
            for name, process in {"daemon": daemon.process, "recorder": recorder}.items():
                if starved:
                    path = self._real.container(name, None)
                    _weigh(self._real, pod_path(name), chart_request_millicores())
                    self._real.sandbox.join(path, process.pid)
            yield Watcher(daemon.url)
            await asyncio.to_thread(stack.close)


class Watcher:
    """A running daemon."""

    def __init__(self, url: str) -> None:
        self._url = url

    async def pod(self, name: str) -> dict[str, Any]:
        status, _, body = await asyncio.to_thread(get, f"{self._url}/api/v1/pods/shop/{name}")
        if status != 200:
            raise RuntimeError(f"the daemon answers {status} for {name}: {body!r}")
        return dict(json.loads(body))


@contextlib.contextmanager
def _recording(path: Path, options: Sequence[object]) -> Iterator[subprocess.Popen[bytes]]:
    path.unlink(missing_ok=True)
    command = [*COMMAND, "record", path, "--duration=0", *options]
    with subprocess.Popen(list(map(str, command))) as recorder:
        try:
            eventually(path.exists)
            yield recorder
        finally:
            recorder.terminate()


def extract(recording: Path, name: str, target: Path) -> None:
    """Keep the fast samples of one pod only. The others' counters tell how busy the node was."""
    lines = [json.loads(line) for line in gzip.decompress(recording.read_bytes()).splitlines()]
    found = (each for line in lines for each in line.get("found", {}).items())
    own = {serial for serial, (path, _) in found if path.startswith(pod_path(name))}
    for line in lines:
        for key in line.keys() & {"ticks", "tick_waits"}:
            line[key] = {serial: rows for serial, rows in line[key].items() if serial in own}
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    target.write_bytes(gzip.compress(text.encode(), mtime=0))
