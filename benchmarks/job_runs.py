"""Is a job's predicted run time right? Real programs, cgroups, daemon and Prometheus.

    python -m benchmarks.job_runs

Each Job runs alone under a low limit. `plan` then sizes it twice, for a deadline and for a small
max-delay, and it runs under each of those limits.
"""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.report import count, machine, print_table, require
from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon, run
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

_MILLICORES, _MOST_ERROR = 200, 0.2
_POLLING = """
import hashlib, time
for _ in range(100):
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 60000)
    time.sleep(0.05)
"""


class Job(NamedTuple):
    """A shell command, in a folder with the file `data`."""

    name: str
    shape: str
    command: str


_ONE, _TWO = "xz -T1 -1 -c data", "xz -T2 -1 --block-size=1MiB -c data"
_PART = "head -c 5M data | gzip -9"
JOBS = (
    Job("gzip", "one thread", "for _ in 1 2 3; do gzip -9 -c data; done"),
    Job("xz", "two threads", _TWO),
    Job("pipeline", "three processes", "cat data data data | gzip -6 | gzip -d | sha256sum"),
    Job("upload", "one thread, with long waits", f"sleep 3; {_ONE}; sleep 4"),
    Job("polling", "one thread, with short waits", f"{sys.executable} -S -c '{_POLLING}'"),
    Job("phases", "one thread, a wait, two threads", f"gzip -9 -c data; sleep 3; {_TWO}"),
    Job(
        "batches",
        "two processes, with waits",
        f"for _ in 1 2 3 4; do {_PART} & {_PART}; wait; sleep 1; done",
    ),
)


class _Node:
    def __init__(self, home: Path, real: RealNode) -> None:
        self._home, self._real, self._numbers = home, real, itertools.count()
        self.file = write_pods(home / "pods.json")

    def seconds_of(self, job: Job, millicores: int) -> float:
        """With the limit on the pod's cgroup too, as the kubelet sets it."""
        owner = {"kind": "Job", "name": job.name, "controller": True}
        name, values = f"{job.name}-{next(self._numbers)}", resources("50m", f"{millicores}m")
        write_pods(self.file, raw_pod(name, {"app": values}, ownerReferences=[owner]))
        path = self._real.container(name, millicores, pod_millicores=millicores)
        command = ["sh", "-c", f"read _; {job.command}"]
        quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self._home, **quiet) as process:  # type: ignore[call-overload]
            self._real.sandbox.join(path, process.pid)
            began = time.monotonic()
            process.communicate(b"\n")
        seconds = time.monotonic() - began
        if process.returncode:
            raise SystemExit(f"{job.name} failed")
        self._real.sandbox.remove(pod_path(name))
        write_pods(self.file)
        return seconds


def _manifest(job: Job, deadline: int | None, annotations: dict[str, str]) -> dict[str, Any]:
    container = {"name": "app", "image": "job", "resources": resources("50m", f"{_MILLICORES}m")}
    pod = {"restartPolicy": "Never", "containers": [container]}
    spec: dict[str, Any] = {"template": {"metadata": {"annotations": annotations}, "spec": pod}}
    if deadline:
        spec["activeDeadlineSeconds"] = deadline
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": job.name, "namespace": "shop"},
        "spec": spec,
    }


def _planned(home: Path, url: str, objects: list[dict[str, Any]]) -> dict[str, Any]:
    (home / "jobs.yaml").write_text(yaml.safe_dump_all(objects))
    words = "plan", f"--prometheus={url}", "--since=10m", "-f", home / "jobs.yaml", "-o", "json"
    if (result := run(*words, env={"HOME": str(home)})).returncode:
        raise SystemExit(result.stderr)
    plan = json.loads(result.stdout)
    print(*(f"{each['workload']}: {each['reason']}" for each in plan["unchanged"]), sep="\n")
    return {each["workload"]: each for each in plan["changes"]}


def _rows(home: Path, node: _Node, server: Any) -> Iterator[tuple[list[object], bool]]:
    before = {job: node.seconds_of(job, _MILLICORES) for job in JOBS}
    ended = "last_over_time(throttlewatch_run_duration_seconds[10m])"
    eventually(lambda: len(server.query(ended)) == len(JOBS))
    delay = {"throttlewatch/max-delay": "500ms"}
    plans = {
        "a deadline": _planned(
            home, server.url, [_manifest(j, round(1.1 * before[j]), {}) for j in JOBS]
        ),
        "max-delay": _planned(home, server.url, [_manifest(job, None, delay) for job in JOBS]),
    }
    for job in JOBS:
        for aim, changes in plans.items():
            cells: list[object] = [job.name, job.shape, f"{before[job]:.1f}", aim]
            if (change := changes.get(job.name)) is None:
                yield [*cells, "no change", "-", "-", "-"], False
                continue
            limit, predicted = (
                round(1000 * change["limit_cores"]),
                change["runs"]["seconds_at_advised_limit"],
            )
            measured = node.seconds_of(job, limit)
            error = predicted / measured - 1
            figures = f"{limit}m", f"{predicted:.1f}", f"{measured:.1f}", f"{error:+.0%}"
            yield [*cells, *figures], abs(error) <= _MOST_ERROR


def main() -> None:
    print(machine())
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "data").write_text(random.Random(0).randbytes(8 * 2**20).hex())
        real = stack.enter_context(RealNode(home / "node"))
        node = _Node(home, real)
        options = *real.options, "--path.pods", node.file, "--sample.interval=1s"
        daemon = stack.enter_context(Daemon(home, *options))
        server = stack.enter_context(Prometheus(home, daemon.port, interval="5s"))
        eventually(lambda: server.query("throttlewatch_exporter_build_info"))
        rows = list(_rows(home, node, server))
    header = [
        "Job",
        "Shape",
        f"Seconds at {_MILLICORES}m",
        "Sized for",
        "Limit",
        "Predicted",
        "Measured",
        "Error",
    ]
    print_table(header, (cells for cells, _ in rows))
    print(f"Within {_MOST_ERROR:.0%}: {count(is_right for _, is_right in rows)}")
    require({"every prediction is within 20%": all(is_right for _, is_right in rows)})


if __name__ == "__main__":
    main()
