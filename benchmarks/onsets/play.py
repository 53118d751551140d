"""Plays scenes on real cgroups, and keeps what the daemons of two nodes export."""

import asyncio
import contextlib
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.arrivals import Schedule
from benchmarks.onsets.scenes import SECONDS, Life, Scene, lives
from benchmarks.players import Server
from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon
from tests.support.pods import container_path, pod_path, raw_pod, resources, write_pods
from tests.support.programs import get

SCRAPE_SECONDS, WINDOW_SECONDS = 1.5, 15
Samples = dict[str, list[tuple[int, float]]]  # by node and series, the scrape's number and value

_SIZES = {"node": 4, "nginx": 6, "go": 2, "jvm": 10}  # 3 to 5 ms each
_REQUESTS_A_SECOND, _WARM_UP_SECONDS = 10, 6


class _Node:
    def __init__(self, home: Path, stack: contextlib.ExitStack) -> None:
        home.mkdir()
        self.real = stack.enter_context(RealNode(home / "node"))
        self._pods: dict[str, Any] = {}
        self._file = write_pods(home / "pods.json")
        options = (
            "--sample.interval=500ms",
            f"--sample.window={WINDOW_SECONDS}s",
            "--trace.budget=0",
        )
        daemon = Daemon(home, *self.real.options, "--path.pods", self._file, *options)
        self.url = stack.enter_context(daemon).url

    def declare(self, scene: Scene, life: Life, millicores: int) -> None:
        owner = {"kind": "ReplicaSet", "name": f"{scene.name}-{life.revision}", "controller": True}
        self._pods[life.name] = raw_pod(
            life.name,
            {"app": resources("20m", f"{millicores}m")},
            ownerReferences=[owner],
            labels={"pod-template-hash": life.revision},
        )
        write_pods(self._file, *self._pods.values())

    def remove(self, life: Life) -> None:
        self.real.sandbox.remove(pod_path(life.name))
        del self._pods[life.name]
        write_pods(self._file, *self._pods.values())


def _requests(scene: Scene) -> dict[Life, Schedule]:
    """Each goes to any pod that runs. A costlier revision or node does more work for it."""
    pods, rng = list(lives(scene)), random.Random(scene.name)
    found: dict[Life, Schedule] = {each: [] for each in pods}
    moment = 0.0
    while moment < SECONDS:
        life = rng.choice([each for each in pods if each.born <= moment < each.dies])
        cost = life.cost * (life.warm_up if moment < life.born + _WARM_UP_SECONDS else 1)
        if life.node == scene.nodes - 1 and moment >= scene.at:
            cost *= scene.slower
        found[life].append((moment - life.born, round(_SIZES[scene.program] * cost)))
        moment += rng.expovariate(_REQUESTS_A_SECOND * scene.replicas * scene.load(moment))
    return found


async def _seconds_a_request(program: str, node: _Node, home: Path) -> float:
    path, size, count = node.real.container(f"gauge-{program}", None), _SIZES[program], 40
    server = Server(home, program, {size}, lambda pid: node.real.sandbox.join(path, pid))
    with contextlib.closing(server):
        await server.play([(n / 100, size) for n in range(5 * count)], 60)
        before = node.real.usage_seconds(path)
        await server.play([(n / _REQUESTS_A_SECOND, size) for n in range(count)], 60)
        used = node.real.usage_seconds(path) - before
    node.real.sandbox.remove(pod_path(f"gauge-{program}"))
    return float(used / count)


class _Pod:
    def __init__(self, scene: Scene, life: Life, requests: Schedule, home: Path) -> None:
        self._scene, self.life, self._requests = scene, life, requests
        self._pids: list[int] = []
        self.server = Server(home, scene.program, {size for _, size in requests}, self._pids.append)

    async def live(self, node: _Node, seconds_a_request: float) -> None:
        scene, life = self._scene, self.life
        limit = round(10_000 * scene.headroom * seconds_a_request * life.limit)
        await asyncio.sleep(life.born)
        node.declare(scene, life, limit)
        path = node.real.container(life.name, limit)
        await asyncio.to_thread(node.real.sandbox.join, path, self._pids[0])
        playing = asyncio.create_task(self.server.play(self._requests, SECONDS))
        if scene.resized_to:
            await asyncio.sleep(scene.at)
            node.real.sandbox.limit(container_path(life.name), round(limit * scene.resized_to))
            node.declare(scene, life, round(limit * scene.resized_to))
        await asyncio.wait([playing])
        if life.dies < SECONDS:
            await asyncio.to_thread(node.remove, life)


async def _scrape(nodes: Sequence[_Node]) -> Samples:
    found: Samples = defaultdict(list)
    began = time.monotonic()
    for number in range(1, round(SECONDS / SCRAPE_SECONDS)):
        await asyncio.sleep(began + number * SCRAPE_SECONDS - time.monotonic())
        for index, node in enumerate(nodes):
            text = (await asyncio.to_thread(get, f"{node.url}/metrics"))[2].decode()
            for line in (each for each in text.splitlines() if each.startswith("throttlewatch_")):
                series, _, value = line.rpartition(" ")
                found[f"node-{index} {series}"].append((number, float(value)))
    return found


async def play(scenes: Sequence[Scene]) -> Samples:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        nodes = [_Node(home / f"node-{index}", stack) for index in range(2)]
        programs = {scene.program for scene in scenes}
        costs = {each: await _seconds_a_request(each, nodes[0], home) for each in sorted(programs)}
        living = []
        for scene in scenes:
            for life, requests in _requests(scene).items():
                pod = _Pod(scene, life, requests, home)
                stack.callback(pod.server.close)
                living.append(pod.live(nodes[life.node], costs[scene.program]))
        scraping = asyncio.create_task(_scrape(nodes))
        await asyncio.gather(*living)
        return await scraping
