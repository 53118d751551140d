"""How `audit` grows: 1,000 pods, then 10,000, in one namespace of a real API server."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.report import machine, print_table
from tests.support import manifests as make
from tests.support.cluster import Cluster
from tests.support.daemon import run

_REPLICAS, _PODS_A_NODE = 10, 25
_SHOP = "namespaces/shop"


def _grow(cluster: Any, first: int, end: int) -> None:
    """Each workload has a Service, a PDB and a topology spread, so that every check has work."""

    def add_node(number: int) -> None:
        cluster.request("POST", "/api/v1/nodes", make.node(f"n{number}", "abc"[number % 3], "8"))
        cluster.request("PATCH", f"/api/v1/nodes/n{number}", {"spec": {"taints": None}})

    def add_workload(number: int) -> None:
        name = f"w{number}"
        workload = make.deployment(name, _REPLICAS, topologySpreadConstraints=[make.spread(name)])
        cluster.request("POST", f"/apis/apps/v1/{_SHOP}/deployments", workload)
        cluster.request("POST", f"/api/v1/{_SHOP}/services", make.service(name))
        cluster.request(
            "POST",
            f"/apis/policy/v1/{_SHOP}/poddisruptionbudgets",
            make.budget(name, maxUnavailable=1),
        )
        for index in range(number * _REPLICAS, (number + 1) * _REPLICAS):
            node = first // _PODS_A_NODE + index % ((end - first) // _PODS_A_NODE)
            cluster.request(
                "POST", f"/api/v1/{_SHOP}/pods", make.running(f"p{index}", f"n{node}", name)
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_node, range(first // _PODS_A_NODE, end // _PODS_A_NODE)))
        list(pool.map(add_workload, range(first // _REPLICAS, end // _REPLICAS)))


def _time(cluster: Any) -> tuple[float, int]:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        document = json.loads(run("audit", "--kubeconfig", cluster.kubeconfig, "-ojson").stdout)
        times.append(time.perf_counter() - started)
    assert not document["not_checked"]
    return statistics.median(times), len(document["findings"])


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home)) as cluster:
        cluster.namespace("shop")
        for first, end in ((0, 0), (0, 1000), (1000, 10_000)):
            _grow(cluster, first, end)
            results[end] = _time(cluster)
    print(machine(), "\n")
    rows = (
        [f"{pods:,}", found, f"{took:.2f}", f"{took / results[1000][0]:.1f}"]
        for pods, (took, found) in results.items()
    )
    print_table(["Pods", "Findings", "Seconds", "Against 1,000"], rows)


if __name__ == "__main__":
    main()
