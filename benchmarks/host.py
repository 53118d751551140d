"""The closed loop on this machine's kernel. Workloads of one group run side by side."""

import asyncio
import contextlib
import math
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import trials
from benchmarks.disturbances import HOGS, STARVED, STEAL
from benchmarks.node import Node, extract
from benchmarks.trials import Answer, Point, Result
from benchmarks.workloads import BUSY, CALM, QUIET, SERVERS, Workload
from tests.support.programs import TOOLS

OBSERVE_SECONDS, TRIAL_SECONDS = 45, 20
_STEADY_TRIAL_SECONDS, _STEADY_STEP_SECONDS = 2, 13  # an endless loop does not vary
_MOST_SIDE_BY_SIDE = 6  # with more, their own load is in the latency without a limit
_PROGRAMS = {
    "nginx": "nginx",
    "node": "node",
    "jvm": "java",
    "go": "go",
    "etcd": "etcd",
    "postgres": "pgbench",
}


class Plan(NamedTuple):
    """How long trials take, and where the results go."""

    folder: Path
    observe: int
    seconds: int


class HostSubject:
    """A workload in a pod on this machine."""

    def __init__(self, workload: Workload, node: Node, plan: Plan) -> None:
        self.workload = workload
        self._pod, self._plan = node.pods[workload.name], plan

    def _seconds(self, if_steady: int) -> int:
        seconds = self._plan.seconds
        return min(seconds, if_steady) if self.workload.fills_a_core else seconds

    async def measure(self, millicores: int | None, seed: str) -> Point:
        seconds = self._plan.observe if seed == "first" else self._seconds(_STEADY_TRIAL_SECONDS)
        return await self._pod.play(millicores, seed, seconds)

    async def step(self, millicores: int, seed: str) -> tuple[Point, Answer]:
        """In a new pod, as after a rollout."""
        workload = self.workload._replace(millicores=millicores, hogs=None)
        with contextlib.ExitStack() as stack:
            node = await asyncio.to_thread(Node, [workload], stack)
            seconds = self._seconds(_STEADY_STEP_SECONDS)
            (seen,) = await _observe(node, [workload], seed, seconds, self._plan.folder)
        return seen


async def _observe(
    node: Node, workloads: Sequence[Workload], seed: str, seconds: int, folder: Path
) -> list[tuple[Point, Answer]]:
    """The workloads all have the same hogs."""
    scene = workloads[0].hogs
    hogs = [*filter(None, [HOGS.get(scene or "")])]
    with tempfile.TemporaryDirectory() as home:
        recordings = {each.psi: Path(home, f"{each.psi}.jsonl.gz") for each in workloads}
        async with contextlib.AsyncExitStack() as stack:
            window = f"--sample.window={seconds}s"
            watchers = {
                psi: await stack.enter_async_context(
                    node.watched(path, window, psi=psi, starved=scene == STARVED)
                )
                for psi, path in recordings.items()
            }
            if node.thief and scene == STEAL:
                stack.enter_context(node.thief.stealing())
            playing = asyncio.gather(
                *(node.pods[w.name].play(w.millicores, seed, seconds) for w in (*workloads, *hogs))
            )
            await asyncio.sleep(seconds)
            pods = await asyncio.gather(*(watchers[each.psi].pod(each.name) for each in workloads))
        for each in workloads:
            name = each.name if seed == "first" else f"{each.name}.{seed}"
            await asyncio.to_thread(
                extract, recordings[each.psi], each.name, folder / f"{name}.jsonl.gz"
            )
    return list(zip(await playing, map(trials.answer, pods), strict=False))


async def _batch(workloads: Sequence[Workload], plan: Plan) -> None:
    scenes = dict.fromkeys(each.hogs for each in workloads)
    results: dict[str, Result] = {}

    async def judge(workload: Workload) -> None:
        subject, result = HostSubject(workload, node, plan), results[workload.name]
        await trials.measure_truth(subject, result)
        await trials.follow_advice(subject, result)
        trials.save(result, plan.folder)

    with contextlib.ExitStack() as stack:
        node = Node([*workloads, *filter(None, (HOGS[hogs] for hogs in scenes if hogs))], stack)
        for hogs in scenes:
            members = [each for each in workloads if each.hogs == hogs]
            seen = await _observe(node, members, "first", plan.observe, plan.folder)
            for each, (before, answer) in zip(members, seen, strict=True):
                results[each.name] = trials.new_result(each, before) | {"answer": answer}
        await asyncio.gather(*(judge(each) for each in workloads if not each.fills_a_core))
        for each in workloads:
            if each.fills_a_core:
                await judge(each)


def run(workloads: Sequence[Workload], plan: Plan) -> None:
    needed = {"gcc", *(_PROGRAMS[w.program] for w in workloads if w.program in _PROGRAMS)}
    path = f"{TOOLS}/bin:{os.environ['PATH']}:/usr/sbin"
    if missing := [name for name in sorted(needed) if not shutil.which(name, path=path)]:
        raise SystemExit(f"the workloads need {', '.join(missing)}; install what is missing")
    for group in QUIET, SERVERS, BUSY, CALM:
        members = [each for each in workloads if each.group == group]
        members.sort(key=lambda each: each.hogs or "")  # those of one scene are observed together
        size = math.ceil(len(members) / max(1, math.ceil(len(members) / _MOST_SIDE_BY_SIDE)))
        for first in range(0, len(members), max(1, size)):
            asyncio.run(_batch(members[first : first + size], plan))
