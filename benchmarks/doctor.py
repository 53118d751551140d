"""`doctor` on a healthy cluster of 500 nodes, beside kubectl's listing of its nodes and daemons.

The API server, its controllers, Prometheus and Alertmanager are real. One real daemon with 30 pods
answers for every node. It needs root, for a network namespace.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.report import machine, print_table, require
from tests.doctor.site import REGISTRY, Site
from tests.support.daemon import COMMAND, Daemon
from tests.support.network import ADDRESS, private_network
from tests.support.pods import container_path, raw_node, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.trees import FakeTree

_MOST_SECONDS = 15
_PODS_A_NODE = 30
_IMAGES = [{"names": [f"{REGISTRY}/app-{n}@sha256:{n:064}"], "sizeBytes": 10**8} for n in range(50)]


def _seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.monotonic()
        work()
        return time.monotonic() - started

    return statistics.median(once() for _ in range(3))


def _daemon(home: Path) -> Any:
    tree, names = FakeTree(home / "cgroup"), [f"web-{n}" for n in range(_PODS_A_NODE)]
    for name in names:
        tree.add(container_path(name), 200)
    pods = (raw_pod(name, {"app": resources("100m", "200m")}) for name in names)
    paths = "--path.cgroup", tree.root, "--path.pods", write_pods(home / "pods.json", *pods)
    daemon = Daemon(home, *paths, "--sample.interval=1s", f"--web.listen-address={ADDRESS}:19847")
    daemon.url = f"http://{ADDRESS}:19847"
    return daemon


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    nodes = parser.parse_args().nodes
    with (
        tempfile.TemporaryDirectory() as folder,
        private_network(),
        _daemon(Path(folder)),
        Site(Path(folder)) as site,
    ):
        site.start_daemon = lambda pod: ADDRESS
        for number in range(nodes):
            node = raw_node(f"node-{number}", labels={"kubernetes.io/os": "linux"})
            node["status"] |= {
                "conditions": [{"type": "Ready", "status": "True"}],
                "images": _IMAGES,
            }
            site.request("POST", "/api/v1/nodes", node)
        site.add_stack(interval="30s", every=10)
        chart = "deploy/helm/throttlewatch -n throttlewatch --create-namespace"
        site.paste(f"helm install throttlewatch {chart} --set image.registry={REGISTRY}")

        def doctor(*options: str) -> list[str]:
            command = [*COMMAND, "doctor", "-ojson", *options]
            done = subprocess.run(command, env=site.environment, capture_output=True)
            return [e["id"] for e in json.loads(done.stdout)["checks"] if e["status"] != "ok"]

        eventually(lambda: not doctor(), 400, every=15)
        left: list[str] = []
        unasked: list[str] = []
        listing = "get", "nodes,pods", "-n", "throttlewatch", "-o", "json"
        times = {
            "kubectl get nodes,pods -o json": _seconds(lambda: site.kubectl(*listing)),
            "doctor": _seconds(lambda: left.extend(doctor())),
            "doctor without Prometheus, asking every daemon": _seconds(
                lambda: unasked.extend(doctor("--prometheus-service=monitoring/none"))
            ),
        }
    base = next(iter(times.values()))
    rows = ([name, f"{each:.1f}", f"{each / base:.1f}"] for name, each in times.items())
    print_table([f"{nodes} nodes ({machine()})", "Seconds", "Times kubectl's"], rows)
    fast = f"doctor takes under {_MOST_SECONDS} s"
    require(
        {
            "every check passes": not left,
            "every daemon answers": "cgroups" not in unasked,
            fast: times["doctor"] < _MOST_SECONDS,
        }
    )


if __name__ == "__main__":
    main()
