"""How the CPU time and the memory of `audit` grow, for a real API server and for a JSON file."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.report import machine, print_table
from tests.support import manifests as make
from tests.support.cluster import Cluster
from tests.support.daemon import COMMAND, clean_environment

_REPLICAS, _PODS_A_NODE = 10, 25
_STEP = 250  # pods that fill whole nodes, in whole workloads
_PATHS = {
    "Node": "/api/v1/nodes",
    "Deployment": "/apis/apps/v1/namespaces/shop/deployments",
    "Service": "/api/v1/namespaces/shop/services",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/shop/poddisruptionbudgets",
    "Pod": "/api/v1/namespaces/shop/pods",
}


class Cost(NamedTuple):
    """Of one whole process."""

    cpu_seconds: float
    peak_mib: float
    findings: int


def _objects(first: int) -> Iterator[dict[str, Any]]:
    """For the next pods. Each workload has a Service, a PDB, a spread and its own toleration."""
    nodes = range(first // _PODS_A_NODE, (first + _STEP) // _PODS_A_NODE)
    yield from (make.node(f"n{number}", "abc"[number % 3], "8") for number in nodes)
    for start in range(first, first + _STEP, _REPLICAS):
        name = f"w{start}"
        spec = {
            "topologySpreadConstraints": [make.spread(name)],
            "tolerations": [{"key": name, "operator": "Exists"}],
        }
        yield make.deployment(name, _REPLICAS, **spec)
        yield make.service(name, clusterIP="None")  # the server has few addresses
        yield make.budget(name, maxUnavailable=1)
        for index in range(start, start + _REPLICAS):
            yield make.running(f"p{index}", f"n{nodes[index % len(nodes)]}", name, **spec)


def _audit(*arguments: object) -> Cost:
    command = [*COMMAND, "audit", "-ojson", "--fail-on=never", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, env=clean_environment())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        findings = len(json.load(output)["findings"])
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, findings)


def _of_files(sizes: Sequence[int], home: Path) -> Iterator[Cost]:
    """Written piece by piece: a child's peak memory starts at that of its parent."""
    for pods in sizes:
        with open(home / "cluster.json", "w") as file:
            file.write('{"kind": "List", "items": [')
            objects = (each for first in range(0, pods, _STEP) for each in _objects(first))
            file.writelines("," * bool(n) + json.dumps(each) for n, each in enumerate(objects))
            file.write("]}")
        yield _audit("-f", file.name)


def _of_cluster(sizes: Sequence[int], home: Path) -> Iterator[Cost]:
    with Cluster(home) as cluster, ThreadPoolExecutor(4) as pool:

        def create(each: dict[str, Any]) -> None:
            cluster.request("POST", _PATHS[each["kind"]], each)
            if each["kind"] == "Node":
                path = f"{_PATHS['Node']}/{each['metadata']['name']}"
                cluster.request("PATCH", path, {"spec": {"taints": None}})

        cluster.namespace("shop")
        for before, pods in zip([0, *sizes], sizes, strict=False):
            for first in range(before, pods, _STEP):
                list(pool.map(create, _objects(first)))
            yield _audit("--kubeconfig", cluster.kubeconfig)


def main() -> None:
    sources = {"file": _of_files, "cluster": _of_cluster}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--only", choices=sources)
    options = parser.parse_args()
    sizes = sorted(options.pods)
    if any(pods <= 0 or pods % _STEP for pods in sizes):
        parser.error(f"--pods takes positive multiples of {_STEP}")
    rows = []
    for source in [options.only] if options.only else sources:
        with tempfile.TemporaryDirectory() as home:
            costs = list(sources[source](sizes, Path(home)))
        for pods, (seconds, peak, findings) in zip(sizes, costs, strict=True):
            cpu = f"{seconds:.1f}", f"{seconds / costs[0].cpu_seconds:.1f}"
            memory = f"{peak:.0f}", f"{peak / costs[0].peak_mib:.1f}"
            rows.append([source, f"{pods:,}", findings, *cpu, *memory])
    print(f"{machine()}, load average {os.getloadavg()[0]:.1f}\n")
    against = f"Against {sizes[0]:,}"
    print_table(["Source", "Pods", "Findings", "CPU seconds", against, "Peak MiB", against], rows)


if __name__ == "__main__":
    main()
