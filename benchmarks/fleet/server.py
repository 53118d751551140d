"""A real Prometheus that holds a made-up fleet, and what a command costs it."""

import contextlib
import gc
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.fleet.blocks import write_blocks
from benchmarks.fleet.made_up import NOW, Fleet
from benchmarks.standard_node import cpu_seconds
from tests.support.daemon import clean_environment
from tests.support.prometheus import Prometheus, gateway
from throttlewatch.history.suspects import RECORDED

_RULES = Path(__file__).parents[2] / "deploy/prometheus/rules.yaml"
# No compaction, whose CPU would count as the command's.
_OPTIONS = ("--storage.tsdb.max-block-duration=2h", "--web.enable-admin-api")


class Run(NamedTuple):
    """One command's answer and cost."""

    answer: dict[str, Any]
    cpu_seconds: float  # Prometheus's
    own_cpu_seconds: float
    queries: int


class Server:
    """Commands see a clock that stands at the end of the history, so their answers can be equal."""

    def __init__(self, prometheus: Any, fleet: Fleet) -> None:
        self.prometheus = prometheus
        self.fleet = fleet

    @contextlib.contextmanager
    def stopped_clock(self) -> Iterator[tuple[str, list[str]]]:
        """Its address, and the queries that have passed."""
        queries: list[str] = []

        def intercept(request: Any) -> tuple[int, bytes] | None:
            queries.append(request.form["query"])
            if "time" in request.form or "start" in request.form:
                form = request.form
            else:
                form = request.form | {"time": NOW}
            return self._post(urllib.parse.urlsplit(request.path).path, form)

        with gateway(self.prometheus.url, intercept) as url:
            yield url, queries

    def run(self, *words: str, source: Path | None = None) -> Run:
        """`source` is a folder with another version of the package."""
        pid = self.prometheus.process.pid
        environment = clean_environment(HOME=str(self.prometheus.log.parent))
        if source:
            environment["PYTHONPATH"] = str(source)
        with self.stopped_clock() as (url, queries):
            before, own = cpu_seconds(pid), _children_cpu_seconds()
            options = f"--prometheus={url}", f"--since={self.fleet.seconds}s", "--output=json"
            command = [sys.executable, "-m", "throttlewatch", words[0], *options, *words[1:]]
            out = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True)
            cost = cpu_seconds(pid) - before
        return Run(json.loads(out.stdout), cost, _children_cpu_seconds() - own, len(queries))

    def forget_recorded(self, matchers: str = "", **times: int) -> None:
        """As if the rule had not run, for these series or from `start` to `end`."""
        form = {"match[]": f"{RECORDED}{{{matchers}}}", **times}
        if (reply := self._post("/api/v1/admin/tsdb/delete_series", form))[0] != 204:
            raise RuntimeError(reply)

    def recorded_and_evaluated(self) -> list[Any]:
        """The made-up results of the rule, and what Prometheus makes of the shipped one."""
        groups = yaml.safe_load(_RULES.read_text())["groups"]
        [rule] = (r for group in groups for r in group["rules"] if r.get("record") == RECORDED)
        times = self.fleet.evaluations
        form = {"start": times[0], "end": times[-1], "step": times.step}
        queries = f"last_over_time({RECORDED}[1s]) + 0", rule["expr"]
        replies = (self._post("/api/v1/query_range", form | {"query": each}) for each in queries)
        return [json.loads(body)["data"]["result"] for _, body in replies]

    def _post(self, path: str, form: dict[str, Any]) -> tuple[int, bytes]:
        request = urllib.parse.urlencode(form).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(self.prometheus.url + path, request) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read()


@contextlib.contextmanager
def serving(home: Path, pods: int, seconds: int) -> Iterator[Server]:
    directory, start = home / f"{pods}-pods-{seconds}s", time.process_time()
    gc.disable()  # millions of tuples, and no cycles
    try:
        fleet = Fleet(pods, seconds)
        samples = write_blocks(directory / "tsdb", fleet.series)
    finally:
        gc.enable()
    print(
        f"{pods:,} pods at a time for {seconds // 3600} hours: {len(fleet.truth.workloads):,} "
        f"workloads, {fleet.truth.pods:,} pods, {len(fleet.series):,} series and {samples:,} "
        f"samples, made in {time.process_time() - start:.0f} CPU s\n",
        flush=True,
    )
    fleet.series.clear()
    with Prometheus(directory, options=_OPTIONS) as prometheus:
        yield Server(prometheus, fleet)


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
