"""Does the advice work? Observe for 60 s, apply it, measure on a new seed, and sweep for the truth.

Several workloads run side by side, each in its own pod, so they meet as on a busy node.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.arrivals import schedule
from benchmarks.players import player
from benchmarks.scores import THRESHOLD, report
from benchmarks.workloads import WORKLOADS, Workload
from tests.support.cgroups import RealNode
from tests.support.daemon import COMMAND, Daemon
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import get
from throttlewatch.demand.stalls import quantile

OBSERVE_SECONDS = 60
SWEEP_STEPS = 3
Result = dict[str, Any]


class Subject:
    def __init__(self, workload: Workload, node: RealNode, home: Path) -> None:
        self.workload = workload
        self._node = node
        self._paths = pod_path(workload.name), node.container(workload.name, None)
        self._limit(workload.millicores)
        join = functools.partial(node.sandbox.join, self._paths[1])
        self.player = player(home, workload.program, schedule(workload.pattern, "sizes", 9), join)

    def _limit(self, millicores: int) -> None:
        """On the pod and the container, as the kubelet does. v1 wants the outer one no lower."""
        period = self.workload.period_ms * 1000
        self._node.sandbox.limit(self._paths[1], None, period)
        for path in self._paths:
            self._node.sandbox.limit(path, millicores, period)

    def _usage(self) -> float:
        mounts = self._node.sandbox.mounts
        if mounts.version == 2:
            return float(self._node.cpu_stat(self._paths[1])["usage_usec"] / 1e6)
        return int(Path(mounts.cpuacct + self._paths[1], "cpuacct.usage").read_text()) / 1e9

    async def measure(self, millicores: int, seed: str, seconds: int) -> Result:
        """By the kernel's files: the higher ratio of container and pod."""
        self._limit(millicores)
        jobs = schedule(self.workload.pattern, f"{self.workload.name}/{seed}", seconds)
        before = [self._node.cpu_stat(path) for path in self._paths]
        playing = asyncio.create_task(self.player.play(jobs, seconds + 3))
        started, usage = time.monotonic(), [self._usage()]
        for second in range(1, seconds + 1):
            await asyncio.sleep(started + second - time.monotonic())
            usage.append(self._usage())
        after = [self._node.cpu_stat(path) for path in self._paths]
        latencies = await playing
        return {
            "millicores": millicores,
            "ratio": max(
                (new["nr_throttled"] - old["nr_throttled"])
                / max(1, new["nr_periods"] - old["nr_periods"])
                for old, new in zip(before, after, strict=True)
            ),
            "p99": quantile(latencies, 0.99) if latencies else None,
            "p90_usage": quantile([usage[n + 1] - usage[n] for n in range(seconds)], 0.9),
        }


def _pod(workload: Workload) -> Any:
    limits = resources("10m", f"{workload.millicores}m")
    if workload.cause == "pod_quota":
        return raw_pod(workload.name, spec={"resources": limits})
    return raw_pod(workload.name, {"app": limits})


async def _observe(subject: Subject, daemon: Daemon) -> Result:
    workload = subject.workload
    observing = asyncio.create_task(subject.measure(workload.millicores, "first", OBSERVE_SECONDS))
    await asyncio.sleep(OBSERVE_SECONDS)
    reply = await asyncio.to_thread(get, f"{daemon.url}/api/v1/pods/shop/{workload.name}")
    pod = json.loads(reply[2])
    bottleneck = pod["containers"][0] if pod["worst_container"] else pod["pod_cgroup"]
    return {
        "name": workload.name,
        "held_out": workload.held_out,
        "true_cause": workload.cause,
        "cause": pod["cause"],
        "advice": bottleneck["advice"] or {},
        "curve": (bottleneck["profile"] or {}).get("curve", []),
        "before": await observing,
    }


async def _try_limits(subject: Subject, result: Result, seconds: int) -> None:
    present = subject.workload.millicores
    limits = {
        "ours": round(1000 * (result["advice"].get("limit_cores") or present / 1000)),
        "p90": math.ceil(1150 * result["before"]["p90_usage"]),
        "double": 2 * present,
    }
    for method, millicores in limits.items():
        result[method] = await subject.measure(millicores, "second", seconds)
    points = [result["before"], *(result[method] for method in limits)]
    result["sweep"] = []
    for _ in range(SWEEP_STEPS):
        enough = [point["millicores"] for point in points if point["ratio"] < THRESHOLD]
        high = min(enough, default=3 * max(limits.values()))
        low = max((p["millicores"] for p in points if p["millicores"] < high), default=high / 2)
        points.append(await subject.measure(round(math.sqrt(low * high)), "second", seconds))
        result["sweep"].append(points[-1])


async def _group(workloads: list[Workload], seconds: int, recording: Path | None) -> list[Result]:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = stack.enter_context(RealNode(home / "node"))
        subjects = [Subject(workload, node, home) for workload in workloads]
        for subject in subjects:
            stack.callback(subject.player.close)
        options = [
            *node.options,
            *("--path.pods", write_pods(home / "pods.json", *map(_pod, workloads))),
            f"--sample.window={OBSERVE_SECONDS}s",
            f"--trace.budget={2 * len(workloads)}",  # so that none waits for its turn
        ]
        with Daemon(home, *options, "--sample.interval=1s") as daemon:
            if recording:
                command = [*COMMAND, "record", "--force", recording, *options]
                stack.enter_context(subprocess.Popen(list(map(str, command))))  # noqa: ASYNC220
            results = await asyncio.gather(*(_observe(subject, daemon) for subject in subjects))
        pairs = zip(subjects, results, strict=True)
        await asyncio.gather(*(_try_limits(*pair, seconds) for pair in pairs))
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tuning", "held-out"])
    parser.add_argument("--seconds", type=int, default=30, help="for each limit that is tried")
    parser.add_argument("--side-by-side", type=int, default=8)
    parser.add_argument("--save", type=Path, help="a folder for the results and recordings")
    arguments = parser.parse_args()
    chosen = [w for w in WORKLOADS if arguments.only != ("tuning" if w.held_out else "held-out")]
    groups = math.ceil(len(chosen) / arguments.side_by_side)
    results: list[Result] = []
    for number in range(groups):
        recording = arguments.save and arguments.save / f"group-{number}.jsonl.gz"
        if arguments.save:
            arguments.save.mkdir(parents=True, exist_ok=True)
        results += asyncio.run(_group(chosen[number::groups], arguments.seconds, recording))
        if arguments.save:
            (arguments.save / "results.json").write_text(json.dumps(results))
    report(results)


if __name__ == "__main__":
    main()
