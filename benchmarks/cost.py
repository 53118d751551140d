"""What the daemon costs on the standard node, against Netdata and C, and at ten times the size."""

import argparse
import contextlib
import resource
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import rivals
from benchmarks.report import machine, print_table, require
from benchmarks.standard_node import (
    AS_PLAIN_TEXT,
    AS_PROMETHEUS,
    PODS,
    SCRAPE_SECONDS,
    THROTTLED,
    StandardNode,
    charged_mib,
    chart_memory_mib,
    chart_request_millicores,
    cpu_seconds,
    resident_mib,
)
from tests.support.cluster import Cluster
from tests.support.network import private_network
from tests.support.programs import get

_GZIP, _TEXT = "throttlewatch, OpenMetrics with gzip", "throttlewatch, plain text"
_CALM, _IDLE = "throttlewatch, nothing throttled", "throttlewatch, no pods"
_AWAKE = "throttlewatch, no pod rests"


class Cost(NamedTuple):
    millicores: float
    mib: float
    charged_mib: float


def _watch(pids: dict[str, int], daemons: dict[str, Any], seconds: int) -> dict[str, Cost]:
    started, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()}
    most = dict.fromkeys(pids, (0.0, 0.0))
    for turn in range(1, seconds // SCRAPE_SECONDS + 1):
        for name, daemon in daemons.items():
            headers = AS_PLAIN_TEXT if name == _TEXT else AS_PROMETHEUS
            assert get(f"{daemon.url}/metrics", headers)[0] == 200
        for name, pid in pids.items():
            resident, charged = most[name]
            most[name] = max(resident, resident_mib(pid)), max(charged, charged_mib(pid))
        time.sleep(max(0, started + turn * SCRAPE_SECONDS - time.monotonic()))
    elapsed = time.monotonic() - started
    return {
        name: Cost(1000 * (cpu_seconds(pid) - before[name]) / elapsed, *most[name])
        for name, pid in pids.items()
    }


def _measure(home: Path, cluster: Any, scale: int, times: Any) -> dict[str, Cost]:
    with contextlib.ExitStack() as stack:

        def node_of(name: str, size: int, calm: bool = False) -> StandardNode:
            return stack.enter_context(StandardNode(home, cluster, name).running(size, calm))

        node = node_of(f"times-{scale}", scale)
        nodes = {_GZIP: node, _IDLE: node_of(f"idle-{scale}", 0)}
        pids = {}
        if scale == 1:
            nodes |= {_TEXT: node, _CALM: node_of("calm", 1, calm=True)}
            netdata = stack.enter_context(rivals.netdata(home / "netdata", node))
            stack.callback(netdata.stop)
            loop = stack.enter_context(rivals.c_loop(home, node))
            stack.callback(loop.kill)
            pids = {"Netdata": netdata.process.pid, "The C loop": loop.pid}
        daemons = {name: stack.enter_context(each.daemon()) for name, each in nodes.items()}
        pids = {name: each.process.pid for name, each in daemons.items()} | pids
        _watch(pids, daemons, times.warm_up)
        costs = _watch(pids, daemons, times.seconds)
        scrape = daemons[_GZIP].scrape()
        assert len(scrape.pods()) == scale * PODS
        assert scrape.get("exporter_traced_quotas", state="tracing") == THROTTLED
        assert scrape["exporter_api_up"] == 1
        if scale == 1:
            profiled = daemons[_CALM].scrape().find("container_cpu_required_limit_cores")
            assert len(profiled) >= THROTTLED // 2, profiled
            assert (charted := rivals.netdata_cgroups(home / "netdata")) == 3 * PODS, charted
            assert loop.poll() is None
        return costs


def _without_resting(home: Path, cluster: Any, times: Any) -> dict[str, Cost]:
    """On its own, since its pods take a core."""
    with (
        StandardNode(home, cluster, "awake").running(1, resting=False) as node,
        rivals.netdata(home / "netdata-awake", node) as netdata,
        node.daemon() as daemon,
    ):
        pids = {_AWAKE: daemon.process.pid, "Netdata": netdata.process.pid}
        _watch(pids, {_AWAKE: daemon}, times.warm_up)
        costs = _watch(pids, {_AWAKE: daemon}, times.seconds)
        assert len(daemon.scrape().pods()) == PODS
        assert (charted := rivals.netdata_cgroups(home / "netdata-awake")) == 3 * PODS, charted
        netdata.stop()
        return costs


def _print(costs: dict[str, Cost]) -> None:
    netdata = costs["Netdata"].millicores
    rows = (
        [name, f"{cpu:.1f}", f"{cpu / netdata:.2f}", f"{resident:.1f}", f"{charged:.1f}"]
        for name, (cpu, resident, charged) in costs.items()
    )
    print_table(["", "Millicores", "Of Netdata's", "Resident MiB", "With open files"], rows)


def _limits_for_any_node(node: str, costs: dict[str, Cost]) -> dict[str, bool]:
    ours = [cost for name, cost in costs.items() if name.startswith("throttlewatch")]
    request = chart_memory_mib("requests")
    return {
        # Nobody should pay more for these figures than for a general agent that reads the same
        # cgroups.
        f"{node}: less CPU than Netdata": all(
            cost.millicores < costs["Netdata"].millicores for cost in ours
        ),
        # Under memory pressure the kubelet first evicts the pods that are above their request.
        f"{node}: memory within the chart's request, {request} MiB": all(
            cost.charged_mib <= request for cost in ours
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=135, help="more than a turn of profiling")
    parser.add_argument(
        "--warm-up", type=int, default=30, help="the first fits come after this too"
    )
    parser.add_argument("--standard-only", action="store_true")
    arguments = parser.parse_args()
    if not shutil.which("netdata"):
        parser.error("netdata is not on PATH; install Debian's netdata-core")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    with tempfile.TemporaryDirectory() as home, private_network(), Cluster(Path(home)) as cluster:
        costs = _measure(Path(home), cluster, 1, arguments)
        print(machine(), "\n")
        _print(costs)
        targets = _limits_for_any_node("standard node", costs)
        # On a busy node the daemon is sure of its request only, and needs that much to be on time.
        request = chart_request_millicores()
        targets[f"standard node: CPU within the chart's request, {request}m"] = all(
            costs[name].millicores <= request for name in (_GZIP, _TEXT, _CALM)
        )
        if not arguments.standard_only:
            _print(awake := _without_resting(Path(home), cluster, arguments))
            targets |= _limits_for_any_node("no pod rests", awake)
            large = _measure(Path(home), cluster, 10, arguments)
            above = [
                [a - b for a, b in zip(c[_GZIP], c[_IDLE], strict=True)] for c in (costs, large)
            ]
            names = "Millicores", "Resident MiB", "With open files"
            rows = (
                [name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}"]
                for name, a, b in zip(names, *above, strict=True)
            )
            print_table(["Above the idle daemon", "110 pods", "1,100 pods", "Growth"], rows)
            # So that the resources for a larger node follow from its number of pods.
            targets["at most tenfold"] = all(b <= 10 * a for a, b in zip(*above, strict=True))
    require(targets)


if __name__ == "__main__":
    main()
