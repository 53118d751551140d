"""The standard node through two equal rounds of containers that come and go. What stays behind?

Python keeps freed memory for reuse, so the first round raises the resident size to what its peak
needs. Only a leak raises it again in the second.
"""

import argparse
import gzip
import os
import re
import statistics
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.report import machine, print_table, require
from benchmarks.standard_node import (
    AS_PROMETHEUS,
    CONTAINERS,
    SCRAPE_SECONDS,
    StandardNode,
    charged_mib,
    chart_memory_mib,
    resident_mib,
)
from tests.support.cluster import Cluster
from tests.support.network import private_network
from tests.support.programs import get

_PODS_A_SECOND = 4.6
_PODS_AT_A_TIME = 92  # a count and not an age, so that both rounds have the same peak
_CONTAINERS_A_POD = 10
_THROTTLED_EVERY = 20
_START_SECONDS, _PAUSE_SECONDS = 70, 15
# Events for gone pods are dropped within 60 s. Those of the others then leave at one in 10 s, and
# their connection to the API server idles for 15 s after the last.
_SETTLE_SECONDS = 120
# Over the default round this finds a leak of 400 bytes a container.
_MOST_GROWTH = 0.03
# So that passing pods are also traced, alerted on and given Events.
_EAGER = (
    "--trace.budget=12",
    "--alert.min-rate=0.03",
    "--alert.for=0s",
    "--alert.keep-firing-for=0s",
)


class State(NamedTuple):
    """What the daemon holds at one moment."""

    files: int
    sockets: int
    series_of_pods: int
    other_series: int
    resident_mib: float


class Round(NamedTuple):
    """One round of churn."""

    pods_scraped: int
    most_charged_mib: float


def state_of(daemon: Any) -> State:
    """The median of a few counts: a slow pass opens a file, and the watch reconnects, at times."""
    pid, counts = daemon.process.pid, []
    for _ in range(5):
        links = [os.path.realpath(entry) for entry in Path(f"/proc/{pid}/fd").iterdir()]
        sockets = sum("socket:" in link for link in links)
        counts.append((len(links) - sockets, sockets))
        time.sleep(2)
    files, sockets = (statistics.median_low(each) for each in zip(*counts, strict=True))
    samples = daemon.scrape().samples
    of_pods = sum("pod" in sample.labels for sample in samples)
    return State(files, sockets, of_pods, len(samples) - of_pods, round(resident_mib(pid), 1))


def churn(node: StandardNode, daemon: Any, numbers: range) -> Round:
    alive: deque[str] = deque()
    seen: set[str] = set()
    most, empty = 0.0, _CONTAINERS_A_POD - len(CONTAINERS)
    due = scraped = time.monotonic()
    for number in numbers:
        # Lost time is not made up for: a burst would give this round a peak of its own.
        due = max(due + 1 / _PODS_A_SECOND, time.monotonic())
        alive.append(f"passing-{number:05}")
        node.add(alive[-1], not number % _THROTTLED_EVERY, empty=empty)
        if len(alive) > _PODS_AT_A_TIME:
            node.remove(alive.popleft())
        if due - scraped >= SCRAPE_SECONDS:
            scraped = due
            text = gzip.decompress(get(f"{daemon.url}/metrics", AS_PROMETHEUS)[2]).decode()
            seen.update(re.findall(r"passing-[0-9]+", text))
            most = max(most, charged_mib(daemon.process.pid))
        time.sleep(max(0, due - time.monotonic()))
    for name in alive:
        node.remove(name)
    return Round(len(seen), most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=7500, help="in each round")
    pods = parser.parse_args().containers // _CONTAINERS_A_POD
    with (
        tempfile.TemporaryDirectory() as home,
        private_network(),
        Cluster(Path(home)) as cluster,
        StandardNode(Path(home), cluster, "soak").running(1) as node,
        node.daemon(*_EAGER) as daemon,
    ):
        time.sleep(_START_SECONDS)
        start = state_of(daemon)
        first = churn(node, daemon, range(pods))
        time.sleep(_PAUSE_SECONDS)
        between = state_of(daemon)
        second = churn(node, daemon, range(pods, 2 * pods))
        time.sleep(_SETTLE_SECONDS)
        end = state_of(daemon)
        left = [each for each in daemon.scrape().samples if "passing-" in str(each.labels)]
        alerts = sum(line["event"] == "alert firing" for line in daemon.logs())
        failures = daemon.scrape()["exporter_sample_failures_total"]
    growth = end.resident_mib / between.resident_mib - 1
    peak, limit = max(first.most_charged_mib, second.most_charged_mib), chart_memory_mib("limits")
    print(
        f"{machine()}. Scrapes saw {first.pods_scraped + second.pods_scraped} of {2 * pods} pods; "
        f"{alerts} alerts fired; {failures:.0f} samples failed. The second round added "
        f"{growth:.1%}. With the kernel's memory for its descriptors it took {peak:.0f} MiB.\n"
    )
    print_table(
        ["", "Files", "Sockets", "Series of pods", "Other series", "Resident MiB"],
        [["Start", *start], ["After one round", *between], ["After two rounds", *end]],
    )
    require(
        {
            "no sample failed": not failures,
            "files are back": end.files <= start.files,
            "sockets are back": end.sockets <= start.sockets,
            "series are back": not left and end.other_series == start.other_series,
            # Which of the throttled pods have advice at one moment is chance.
            "the other pods' series are as before": (
                abs(end.series_of_pods / start.series_of_pods - 1) <= 0.01
            ),
            f"the second round adds under {_MOST_GROWTH:.0%}": growth < _MOST_GROWTH,
            # An OOM kill loses the window and the pending alerts, just when the node is busiest.
            f"its peak is at most 3/4 of the chart's limit, {limit} MiB": peak <= 0.75 * limit,
        }
    )


if __name__ == "__main__":
    main()
