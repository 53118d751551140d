"""Runs the services under a real daemon and a real Prometheus, and asks `plan` for their values."""

import asyncio
import functools
import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.disturbances import CPUS
from benchmarks.lowering.services import LIVENESS, Service
from benchmarks.players import Jobs
from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon, run
from tests.support.pods import container_path, raw_node, raw_pod, write_pods
from tests.support.prometheus import Prometheus

_WORK_SECONDS = 150
_RARE_JOBS_FROM = 105  # seconds into its work, when its turn at profiling is over
PLANS = {
    "`--downsize --limits tighten`": ("--downsize", "--limits=tighten"),
    "`--limits require`": ("--limits=require",),
}


class Values(NamedTuple):
    """Millicores."""

    request: int
    limit: int | None


class Observed(NamedTuple):
    """By service."""

    plans: dict[str, dict[str, Values]]  # by a key of PLANS first
    usage: dict[str, list[float]]  # in each second, its start included


async def play_start(service: Service, player: Jobs, patience: float) -> float:
    """Returns how long it took, which is infinite if it did not end in time."""
    work = [(service.start_wait, service.start_work / service.threads)] * service.threads
    latencies = await player.play(work, patience)
    return service.start_wait + max(latencies, default=float("inf"))


class _Node:
    """Plays the kubelet's part: it starts the containers, and keeps their status."""

    def __init__(self, real: RealNode, home: Path) -> None:
        self.real, self.home = real, home
        self.usage: dict[str, list[float]] = {}
        self.running: list[asyncio.Task[Any]] = []
        self._pods: dict[str, Any] = {}
        write_pods(home / "pods.json")

    async def start(self, service: Service) -> Jobs:
        started_at = time.time()
        path = self.real.container(service.name, service.limit, pod_millicores=service.limit)
        player = Jobs(self.home, service.threads, functools.partial(self.real.sandbox.join, path))
        self.running.append(asyncio.create_task(self._sample(service.name)))
        is_ready_at_once = service.probes in (LIVENESS, None)
        self._publish(service, started_at, started_at if is_ready_at_once else None)
        await play_start(service, player, 60)
        if not is_ready_at_once:
            self._publish(service, started_at, time.time())
        return player

    async def _sample(self, name: str) -> None:
        before, usage = 0.0, self.usage.setdefault(name, [])
        while True:
            await asyncio.sleep(1)
            total = self.real.usage_seconds(container_path(name))
            usage.append(total - before)
            before = total

    def _publish(self, service: Service, started_at: float, ready_at: float | None) -> None:
        def stamp(moment: float) -> str:
            return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

        owner = {"kind": "ReplicaSet", "name": f"{service.name}-5d4f8", "controller": True}
        if service.deadline:
            owner |= {"kind": "Job", "name": service.name}
        pod = raw_pod(
            service.name,
            spec={"containers": [service.container()]},
            status={"qosClass": "Guaranteed" if service.guaranteed else "Burstable"},
            ownerReferences=[owner],
            labels={"pod-template-hash": "5d4f8"},
        )
        status = pod["status"]
        status["containerStatuses"][0]["state"] = {"running": {"startedAt": stamp(started_at)}}
        changed_at = stamp(ready_at or started_at)
        ready = {"type": "Ready", "status": str(bool(ready_at)), "lastTransitionTime": changed_at}
        status["conditions"] = [ready]
        self._pods[service.name] = pod
        write_pods(self.home / "pods.json", *self._pods.values())


async def observe(services: Sequence[Service], home: Path) -> Observed:
    (home / "node.json").write_text(json.dumps(raw_node(cpu=str(CPUS))))
    (home / "shop.yaml").write_text(yaml.safe_dump_all(each.manifest() for each in services))
    with RealNode(home / "node") as real:
        node = _Node(real, home)
        # One after another, so that a start has the node to itself.
        players = {each: await node.start(each) for each in services if not each.seen}
        files = "--path.pods", home / "pods.json", "--path.node", home / "node.json"
        turns = f"--trace.budget={2 * len(services)}", "--sample.interval=1s", "--sample.window=5m"
        with (
            Daemon(home, *real.options, *files, *turns, "--metrics.lean") as daemon,
            Prometheus(home, daemon.port, interval="5s") as prometheus,
        ):
            began = time.monotonic()
            for each in (each for each in services if each.seen):
                players[each] = await node.start(each)
            for number, (each, player) in enumerate(players.items()):
                work = each.work("first", _WORK_SECONDS + 60, _RARE_JOBS_FROM + 1.7 * number)
                node.running.append(asyncio.create_task(player.play(work, 2 * _WORK_SECONDS)))
            await asyncio.sleep(_WORK_SECONDS + 10)
            ask = functools.partial(_plan, services, home, prometheus.url, time.monotonic() - began)
            plans = {title: await asyncio.to_thread(ask, words) for title, words in PLANS.items()}
        for task in node.running:
            task.cancel()
        await asyncio.gather(*node.running, return_exceptions=True)
    return Observed(plans, node.usage)


def _plan(
    services: Sequence[Service], home: Path, url: str, since: float, options: Sequence[str]
) -> dict[str, Values]:
    words = f"--prometheus={url}", f"--since={since:.0f}s", "-f", home / "shop.yaml", "-ojson"
    done = run("plan", *words, *options, env={"HOME": str(home)})
    if done.returncode:
        raise RuntimeError(done.stderr)
    (home / f"plan{options[-1]}.json").write_text(done.stdout)
    values = {each.name: Values(each.request, each.limit) for each in services}
    for row in json.loads(done.stdout)["changes"]:
        limit = row["limit_cores"] and round(1000 * row["limit_cores"])
        values[row["workload"]] = Values(round(1000 * row["request_cores"]), limit)
    return values
