"""Does one `throttlewatch try` find the limit? The cgroups, daemon and API server are real.

    python -m benchmarks.one_trial [--only tuning|held-out] [NAME...]

Each workload is throttled for a while, so it has a backlog, and then tried with the defaults. The
limit is judged in a new pod on a new seed, where a bisection also finds the least that is enough.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.arrivals import poisson, regular, schedule, together, varied
from benchmarks.node import Node
from benchmarks.players import Jobs, Server, player
from benchmarks.postgres import Postgres
from benchmarks.report import machine, print_table
from benchmarks.trials import THRESHOLD
from benchmarks.workloads import ONE, TWO, Workload
from tests.support.cgroups import RealNode
from tests.support.cluster import Cluster
from tests.support.daemon import Daemon
from tests.support.kubelet import Kubelet
from tests.support.pods import resources
from throttlewatch.demand.advice import NEXT_STEP

MOST_MEDIAN = 1.25
_THROTTLED_SECONDS, _LOAD_SECONDS, _JUDGED_SECONDS, _BISECTIONS = 45, 420, 30, 4

TUNING = (
    Workload("timer", ONE, 60, regular(0.53, 0.05)),
    Workload("small-jobs", TWO, 50, poisson(20, 0.004)),
    Workload("node", "node", 40, poisson(6, 10)),
    Workload("jvm-closed", "jvm", 40, poisson(5, 30), clients=2),
    Workload("etcd-closed", "etcd", 40, together(poisson(15, 20), poisson(2, 1200)), clients=4),
)
HELD_OUT = (
    Workload("pairs", TWO, 70, regular(0.71, 0.04, at_once=2)),
    Workload("varied-jobs", ONE, 50, varied(poisson(8, 0.012))),
    Workload("nginx", "nginx", 40, poisson(8, 12)),
    Workload("node-closed", "node", 40, poisson(8, 8), clients=3),
)


class Tried(NamedTuple):
    """The command's JSON, and how long it ran."""

    found: dict[str, Any]
    seconds: float


def _started(workload: Workload, kubelet: Kubelet, home: Path) -> Jobs | Server | Postgres:
    values = resources(f"{workload.millicores}m", f"{workload.millicores}m")
    _, paths = kubelet.run(workload.name, 0, {"app": values})
    join = functools.partial(kubelet.real.sandbox.join, paths["app"])
    sizes = schedule(workload.pattern, "sizes", 60)
    return player(home, workload.program, sizes, join, workload.clients)


async def _try(
    workload: Workload, program: Jobs | Server | Postgres, kubelet: Kubelet, daemon: Daemon
) -> Tried:
    jobs = schedule(workload.pattern, f"{workload.name}/first", _LOAD_SECONDS)
    playing = asyncio.create_task(program.play(jobs, _LOAD_SECONDS))
    await asyncio.sleep(_THROTTLED_SECONDS)
    began, process = time.monotonic(), kubelet.start(daemon, f"deploy/{workload.name}")
    while process.poll() is None:  # noqa: ASYNC110 (the players need the threads)
        await asyncio.sleep(0.5)
    seconds, (out, errors) = time.monotonic() - began, process.communicate()
    playing.cancel()
    await asyncio.wait([playing])
    print(errors, *json.loads(out or "{}").get("notes", ()), file=sys.stderr)
    return Tried(json.loads(out or "{}"), seconds)


async def _try_all(workloads: Sequence[Workload]) -> list[Tried]:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster, real = (
            stack.enter_context(Cluster(home)),
            stack.enter_context(RealNode(home / "n")),
        )
        kubelet = stack.enter_context(Kubelet(cluster, real, "shop", cpus=2))
        programs = {
            each: stack.enter_context(contextlib.closing(_started(each, kubelet, home)))
            for each in workloads
        }
        # The trials run side by side, and none is to wait for another's profile.
        budget = f"--trace.budget={2 * len(workloads)}"
        daemon = stack.enter_context(kubelet.daemon(home, "--sample.interval=1s", budget))
        return await asyncio.gather(*(_try(*each, kubelet, daemon) for each in programs.items()))


async def _judge(node: Node, name: str, limit: int) -> tuple[float, float]:
    """The ratio under that limit, and the least limit that is enough."""

    async def ratio(millicores: float) -> float:
        return float(
            (await node.pods[name].play(round(millicores), "second", _JUDGED_SECONDS))["ratio"]
        )

    ours = await ratio(limit)
    low = limit / 2 if ours < THRESHOLD else limit
    high = 2 * low
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if await ratio(middle) < THRESHOLD else (middle, high)
    return ours, math.sqrt(low * high)


async def _rows(workloads: Sequence[Workload]) -> list[dict[str, Any]]:
    tried = dict(zip(workloads, await _try_all(workloads), strict=True))
    limits = {w: round(1000 * c) for w, t in tried.items() if (c := t.found.get("limit_cores"))}
    with contextlib.ExitStack() as stack:
        node = Node([*limits], stack)
        judged = await asyncio.gather(*(_judge(node, w.name, n) for w, n in limits.items()))
    rows = [{"workload": w.name, "ratio": 1.0} for w in workloads if w not in limits]
    for (workload, limit), (ratio, least) in zip(limits.items(), judged, strict=True):
        present = workload.millicores or 0
        rollouts = math.ceil(math.log(least / present, NEXT_STEP))
        rows.append(
            {
                "workload": workload.name,
                "ratio before": tried[workload].found["before"]["throttle_ratio"],
                "seconds": tried[workload].seconds,
                "limit": limit,
                "ratio": ratio,
                "least": least,
                "times the least": limit / least,
                "rollouts by steps": rollouts,
                "their times the least": present * NEXT_STEP**rollouts / least,
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--only", choices=["tuning", "held-out"])
    given = parser.parse_args()
    print(machine())
    is_met = True
    for title, group in ("tuning", TUNING), ("held-out", HELD_OUT):
        chosen = [each for each in group if not given.names or each.name in given.names]
        if given.only not in (None, title) or not chosen:
            continue
        rows = asyncio.run(_rows(chosen))
        columns = list(rows[-1])
        cells = [[_cell(row.get(each)) for each in columns] for row in rows]
        print_table(columns, cells)
        median = statistics.median(row.get("times the least", math.inf) for row in rows)
        ended = sum(row["ratio"] < THRESHOLD for row in rows)
        print(f"{title}: {ended} of {len(rows)} under 5%, at a median of {median:.2f} of the least")
        is_met &= ended == len(rows) and median <= MOST_MEDIAN
    sys.exit(not is_met)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 20 else f"{value:.3f}"
    return "-" if value is None else str(value)


if __name__ == "__main__":
    main()
