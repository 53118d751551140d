"""What crossing a whole core does to the threads and the bursts of a JVM and of Go."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from benchmarks.arrivals import poisson, schedule
from benchmarks.players import Server
from benchmarks.report import machine, print_table
from tests.support.cgroups import RealNode
from throttlewatch.demand.parallelism import quantile

_SECONDS = 15
# Go counts at least two CPUs, so on a small machine GOMAXPROCS has to stand in for the limit.
_CASES = (
    ("jvm", 1000, None, 150),
    ("jvm", 1050, None, 150),
    ("go", 1050, 1, 40),
    ("go", 1050, 2, 40),
)


async def _row(node: RealNode, home: Path, number: int) -> list[object]:
    kind, millicores, threads, size = _CASES[number]
    path = node.container(f"case-{number}", millicores)
    # A runtime reads its limit as it starts, so it has to start in the cgroup.
    joins = f'echo $$ >{node.sandbox.mounts.cpu}{path}/cgroup.procs && exec "$@"'
    before = ["sh", "-c", joins, "-", "env", f"GOMAXPROCS={threads or ''}"]
    server = Server(home, kind, {size}, lambda pid: node.sandbox.join(path, pid), before=before)
    with contextlib.closing(server):
        counted, used = node.cpu_stat(path), node.usage_seconds(path)
        work = schedule(poisson(2, size, at_once=2), "runtimes", _SECONDS)
        latencies = await server.play(work, 2 * _SECONDS)
        more = {name: value - counted[name] for name, value in node.cpu_stat(path).items()}
        return [
            "JVM" if kind == "jvm" else f"Go, GOMAXPROCS={threads}",
            f"{millicores}m",
            f"{1000 * (node.usage_seconds(path) - used) / len(work):.0f} ms",
            f"{more['nr_throttled'] / more['nr_periods']:.0%}",
            f"{1000 * quantile(latencies, 0.5):.0f} ms",
        ]


def main() -> None:
    with tempfile.TemporaryDirectory() as home, RealNode(Path(home, "node")) as node:
        rows = [asyncio.run(_row(node, Path(home), number)) for number in range(len(_CASES))]
    print(machine(), "\n")
    print_table(["Runtime", "Limit", "CPU time a request", "Throttled", "Median latency"], rows)


if __name__ == "__main__":
    main()
