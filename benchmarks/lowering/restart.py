"""Starts a service anew under given values, and measures its start and what its limit delays."""

import asyncio
import functools
import itertools
import math
import time
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.arrivals import Schedule
from benchmarks.disturbances import CPUS
from benchmarks.lowering.observe import play_start
from benchmarks.lowering.services import Service
from benchmarks.players import Jobs
from tests.support.cgroups import RealNode

_WORK_SECONDS, _RARE_JOB_AT = 20, 9
_SIDE_BY_SIDE = 16
_PERIOD_SECONDS = 0.1

Key = tuple[Service, int | None, bool]  # with a limit, and whether only its start is tried


class Outcome(NamedTuple):
    """Seconds. What did not end in time is infinite."""

    start: float
    delay: float  # the longest of any job


class _Cpus:
    """Keeps starts and rare jobs from taking each other's CPU, which would hide throttling."""

    def __init__(self) -> None:
        self._free, self._changed = 0.85 * CPUS, asyncio.Condition()

    async def take(self, cores: float) -> float:
        cores = min(cores, 0.85 * CPUS)
        async with self._changed:
            await self._changed.wait_for(lambda: self._free >= cores - 1e-6)
            self._free -= cores
        return cores

    async def give(self, cores: float) -> None:
        async with self._changed:
            self._free += cores
            self._changed.notify_all()


async def restart_all(keys: Iterable[Key], home: Path) -> dict[Key, Outcome]:
    turns, cpus, numbers = asyncio.Semaphore(_SIDE_BY_SIDE), _Cpus(), itertools.count()

    async def restart(service: Service, limit: int | None, only_start: bool) -> Outcome:
        async with turns:
            path = node.container(f"trial-{next(numbers)}", limit)
            player = Jobs(home, service.threads, functools.partial(node.sandbox.join, path))
            speed = min(service.threads, (limit or math.inf) / 1000)
            taken = await cpus.take(speed)
            start = await play_start(service, player, service.allowed + 1)
            await cpus.give(taken)
            if only_start:
                return Outcome(start, 0)
            work = service.work("second", _WORK_SECONDS, _RARE_JOB_AT)
            return Outcome(start, await _longest_delay(node, path, player, work))

    keys = list(dict.fromkeys(keys))
    with RealNode(home / "restarts") as node:
        return dict(zip(keys, await asyncio.gather(*(restart(*key) for key in keys)), strict=True))


async def _longest_delay(node: RealNode, path: str, player: Jobs, work: Schedule) -> float:
    """A job's delay is at most its wait, and at most the throttled time while it was under way.

    The wait alone would count the other services' load too.
    """
    began, times, throttled = time.monotonic(), [], []
    playing = asyncio.create_task(player.play(work, _WORK_SECONDS + 5))
    while not playing.done():
        times.append(time.monotonic() - began)
        throttled.append(node.cpu_stat(path)["throttled_time"] / 1e9)
        await asyncio.sleep(_PERIOD_SECONDS / 2)
    times.append(math.inf)
    throttled.append(node.cpu_stat(path)["throttled_time"] / 1e9)
    if not (latencies := playing.result()):
        return math.inf

    def delay(arrival: float, size: float, latency: float) -> float:
        first = max(0, bisect_left(times, arrival) - 1)
        last = bisect_left(times, arrival + latency + _PERIOD_SECONDS)
        return float(min(latency - size, throttled[last] - throttled[first]))

    return max(delay(*job, latency) for job, latency in zip(work, latencies, strict=True))
