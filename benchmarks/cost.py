"""What the daemon costs on the standard node, against Netdata and C, and at ten times the size."""

import argparse
import contextlib
import gzip
import resource
import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from prometheus_client.openmetrics.exposition import generate_latest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from benchmarks import rivals
from benchmarks.report import machine, print_table, require
from benchmarks.standard_node import (
    AS_PROMETHEUS,
    PODS,
    SCRAPE_SECONDS,
    THROTTLED,
    StandardNode,
    cpu_seconds,
    resident_mib,
)
from tests.support.cluster import Cluster
from tests.support.network import private_network
from tests.support.programs import get


class Cost(NamedTuple):
    millicores: float
    mib: float


class Scrapes(NamedTuple):
    series: int
    seconds: float
    library_seconds: float  # to encode the same series, and nothing else


def _watch(
    pids: dict[str, int], daemons: list[Any], seconds: int
) -> tuple[dict[str, Cost], Scrapes]:
    """Scrapes are timed on the first daemon."""
    started, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()}
    ours, theirs, most = [], [], dict.fromkeys(pids, 0.0)
    for turn in range(1, seconds // SCRAPE_SECONDS + 1):
        asked = time.perf_counter()
        body = get(f"{daemons[0].url}/metrics", AS_PROMETHEUS)[2]
        ours.append(time.perf_counter() - asked)
        for daemon in daemons[1:]:
            get(f"{daemon.url}/metrics", AS_PROMETHEUS)
        families = list(text_string_to_metric_families(gzip.decompress(body).decode()))
        registry: Any = SimpleNamespace(collect=families.__iter__)
        asked = time.perf_counter()
        generate_latest(registry)
        theirs.append(time.perf_counter() - asked)
        most = {name: max(most[name], resident_mib(pid)) for name, pid in pids.items()}
        time.sleep(max(0, started + turn * SCRAPE_SECONDS - time.monotonic()))
    elapsed = time.monotonic() - started
    costs = {
        name: Cost(1000 * (cpu_seconds(pid) - before[name]) / elapsed, most[name])
        for name, pid in pids.items()
    }
    series = sum(len(family.samples) for family in families)
    return costs, Scrapes(series, statistics.median(ours), statistics.median(theirs))


def _measure(home: Path, cluster: Any, scale: int, times: Any) -> tuple[dict[str, Cost], Scrapes]:
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(StandardNode(home, cluster, f"times-{scale}").running(scale))
        empty = stack.enter_context(StandardNode(home, cluster, f"idle-{scale}").running(0))
        daemons = [stack.enter_context(each.daemon()) for each in (node, empty)]
        pids = {"throttlewatch": daemons[0].process.pid, "idle": daemons[1].process.pid}
        if scale == 1:
            netdata = stack.enter_context(rivals.netdata(home / "netdata", node))
            stack.callback(netdata.stop)
            loop = stack.enter_context(rivals.c_loop(home, node))
            stack.callback(loop.kill)
            pids |= {"Netdata": netdata.process.pid, "C": loop.pid}
        _watch(pids, daemons, times.warm_up)
        costs, scrapes = _watch(pids, daemons, times.seconds)
        scrape = daemons[0].scrape()
        assert len(scrape.pods()) == scale * PODS
        assert scrape.get("exporter_traced_quotas", state="tracing") == THROTTLED
        assert scrape["exporter_api_up"] == 1
        if scale == 1:
            assert (charted := rivals.netdata_cgroups(home / "netdata")) == 3 * PODS, charted
            assert loop.poll() is None
        return costs, scrapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="one turn of fast sampling")
    parser.add_argument("--warm-up", type=int, default=120, help="the first turn is not typical")
    parser.add_argument("--standard-only", action="store_true")
    arguments = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    with tempfile.TemporaryDirectory() as home, private_network(), Cluster(Path(home)) as cluster:
        costs, scrapes = _measure(Path(home), cluster, 1, arguments)
        print(machine(), "\n")
        rows = (
            [
                name,
                f"{c.millicores:.1f}",
                f"{c.millicores / costs['Netdata'].millicores:.2f}",
                f"{c.mib:.1f}",
            ]
            for name, c in costs.items()
        )
        print_table(["", "Millicores", "Of Netdata's", "Resident MiB"], rows)
        timings = {
            "Scrape": scrapes.seconds,
            "The library's encoder alone": scrapes.library_seconds,
        }
        rows = (
            [n, f"{1000 * t:.1f}", f"{t / scrapes.library_seconds:.2f}"] for n, t in timings.items()
        )
        print_table([f"{scrapes.series} series", "Median ms", "Of the library's"], rows)
        ours = costs["throttlewatch"]
        targets = {
            "CPU at most 0.75 of Netdata's": ours.millicores <= 0.75 * costs["Netdata"].millicores,
            "at most 80 MiB": ours.mib <= 80,
        }
        if not arguments.standard_only:
            large, _ = _measure(Path(home), cluster, 10, arguments)
            above = [
                [a - b for a, b in zip(c["throttlewatch"], c["idle"], strict=True)]
                for c in (costs, large)
            ]
            rows = (
                [n, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}"]
                for n, a, b in zip(("Millicores", "MiB"), *above, strict=True)
            )
            print_table(["Above the idle daemon", "110 pods", "1,100 pods", "Growth"], rows)
            targets["at most twelvefold"] = all(b <= 12 * a for a, b in zip(*above, strict=True))
    require(targets)


if __name__ == "__main__":
    main()
