"""Two results that others have published, on this kernel."""

import asyncio
import functools
import tempfile
from pathlib import Path

from benchmarks.players import Jobs
from benchmarks.report import machine, print_table
from tests.support.cgroups import RealNode


async def _job(node: RealNode, home: Path, millicores: int, work: float) -> list[object]:
    path = node.container(f"job-{millicores}", millicores, pod_millicores=millicores)
    player = Jobs(home, 1, functools.partial(node.sandbox.join, path))
    before = node.cpu_stat(path)["nr_throttled"]
    (seconds,) = await player.play([(0.5, work)], 300)
    stalls = node.cpu_stat(path)["nr_throttled"] - before
    return [f"{work:g} s", f"{millicores}m", f"{seconds:.2f} s", stalls]


def main() -> None:
    with tempfile.TemporaryDirectory() as home, RealNode(Path(home, "node")) as node:
        cases = (1000, 2.0), (100, 2.0), (500, 0.3)
        rows = [asyncio.run(_job(node, Path(home), *case)) for case in cases]
    print(machine(), "\n")
    print_table(["CPU work", "Limit", "Wall time", "Throttled periods"], rows)


if __name__ == "__main__":
    main()
