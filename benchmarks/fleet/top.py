"""The memory of `top -A`. One real daemon answers for every node, behind a made-up API server."""

import contextlib
import json
import os
import re
import subprocess
import sys
import urllib.parse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.fleet.made_up import PODS_A_NODE
from benchmarks.report import print_table
from tests.support.daemon import Daemon, clean_environment
from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import eventually, get
from tests.support.prometheus import gateway
from tests.support.trees import FakeTree

_MOST_MIB = 150
_PAGE = 500
# getrusage would count this process's size too, which its child has until the exec.
_MEASURED = """
import atexit, pathlib, runpy, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text(), file=sys.stderr))
runpy.run_module("throttlewatch", run_name="__main__")
"""


def memory(home: Path, scale: float) -> dict[str, bool]:
    nodes = round(30_000 * scale / PODS_A_NODE)
    with _daemon(home) as daemon, _api_server(daemon, nodes) as url:
        (home / "config").write_text(_kubeconfig(url))
        command = [sys.executable, "-c", _MEASURED, "top", "-A", f"--kubeconfig={home}/config"]
        before = os.times()
        result = subprocess.run(
            command, capture_output=True, text=True, env=clean_environment(), check=False
        )
        seconds = sum(os.times()[2:4]) - sum(before[2:4])
    if result.returncode:
        raise RuntimeError(result.stderr)
    mib = int(re.findall(r"VmHWM:\s*(\d+)", result.stderr)[0]) / 1024
    rows = len(set(re.findall(r"web-n\d+-\d+", result.stdout)))
    print_table(
        ["`top -A`", "Peak resident MiB", "CPU s"],
        [[f"{rows:,} pods on {nodes:,} nodes", f"{mib:.0f}", f"{seconds:.1f}"]],
    )
    return {
        "top lists every pod": rows == nodes * PODS_A_NODE,
        f"top takes at most {_MOST_MIB} MiB": mib <= _MOST_MIB,
    }


@contextlib.contextmanager
def _daemon(home: Path) -> Iterator[Any]:
    tree, names = FakeTree(home / "cgroup"), [f"web-NODE-{n}" for n in range(PODS_A_NODE)]
    containers = {name: resources("100m", "200m") for name in ("app", "proxy")}
    for name in names:
        for container in containers:
            tree.add(container_path(name, container), 200)
    pods = write_pods(home / "pods.json", *(raw_pod(name, containers) for name in names))
    options = "--path.cgroup", tree.root, "--path.pods", pods, "--node-name=NODE"
    with (
        Daemon(home, *options, "--sample.window=10s") as daemon,
        tree.bursting(*map(container_path, names[:2])),
    ):
        advice = "container_cpu_recommended_limit_cores"
        eventually(lambda: len(daemon.scrape().find(advice)) == 2, 120, every=0.5)
        yield daemon


def _api_server(daemon: Any, count: int) -> Any:
    nodes: list[Any] = [{"metadata": {"name": f"n{n}"}} for n in range(count)]
    daemons = [
        {
            "metadata": {"namespace": "watch", "name": f"daemon-n{n}"},
            "spec": {"nodeName": f"n{n}", "containers": [{}]},
            "status": {"phase": "Running"},
        }
        for n in range(count)
    ]
    ask = cache(lambda path: get(daemon.url + path))

    def answer(request: Any) -> tuple[int, bytes]:
        if found := re.search(r"daemon-(n\d+)[^/]*/proxy(/.*)", request.path):
            status, _, body = ask(found[2])
            return status, body.replace(b"NODE", found[1].encode())
        path = urllib.parse.urlsplit(request.path).path
        if (items := {"/api/v1/pods": daemons, "/api/v1/nodes": nodes}.get(path)) is None:
            return 404, b"{}"
        end = int(request.form.get("continue", 0)) + _PAGE
        more = {"continue": str(end)} if end < count else {}
        return 200, json.dumps({"items": items[end - _PAGE : end], "metadata": more}).encode()

    return gateway("", answer)


def _kubeconfig(url: str) -> str:
    return json.dumps(
        {
            "current-context": "fleet",
            "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
            "clusters": [{"name": "fleet", "cluster": {"server": url}}],
            "users": [{"name": "fleet", "user": {"token": "made-up"}}],
        }
    )
