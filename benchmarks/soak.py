"""The standard node while 50,000 containers come and go in 18 minutes. What stays behind?"""

import argparse
import gzip
import os
import re
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

from benchmarks.report import machine, print_table, require
from benchmarks.standard_node import (
    AS_PROMETHEUS,
    CONTAINERS,
    SCRAPE_SECONDS,
    StandardNode,
    resident_mib,
)
from tests.support.cluster import Cluster
from tests.support.network import private_network
from tests.support.programs import get

_LIFE_SECONDS = 20  # so that a scrape sees each
# Events for gone pods are dropped within 60 s. Those of the others then leave at one in 10 s, and
# their connection to the API server idles for 15 s after the last.
_START_SECONDS, _SETTLE_SECONDS = 70, 120
_CONTAINERS_A_POD = 10
_THROTTLED_EVERY = 20
# So that passing pods are also traced, alerted on and given Events.
_EAGER = (
    "--trace.budget=12",
    "--alert.min-rate=0.03",
    "--alert.for=0s",
    "--alert.keep-firing-for=0s",
)


def _state(moment: str, daemon: Any, pause: float = 0.0) -> list[Any]:
    """The median of a few counts: a slow pass opens a file, and the watch reconnects, at times."""
    pid, counts = daemon.process.pid, []
    for _ in range(5):
        links = [os.path.realpath(entry) for entry in Path(f"/proc/{pid}/fd").iterdir()]
        counts.append((len(links), sum("socket:" in link for link in links)))
        time.sleep(pause)
    descriptors, sockets = sorted(counts)[len(counts) // 2]
    samples = daemon.scrape().samples
    of_pods = sum("pod" in sample.labels for sample in samples)
    return [
        moment,
        descriptors - sockets,
        sockets,
        of_pods,
        len(samples) - of_pods,
        round(resident_mib(pid), 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=18)
    parser.add_argument("--containers", type=int, default=50_000)
    arguments = parser.parse_args()
    pods, seconds = arguments.containers // _CONTAINERS_A_POD, 60 * arguments.minutes
    with (
        tempfile.TemporaryDirectory() as home,
        private_network(),
        Cluster(Path(home)) as cluster,
        StandardNode(Path(home), cluster, "soak").running(1) as node,
        node.daemon(*_EAGER) as daemon,
    ):
        time.sleep(_START_SECONDS)
        rows = [_state("Start", daemon, pause=2)]
        alive: deque[tuple[float, str]] = deque()
        seen: set[str] = set()
        empty = _CONTAINERS_A_POD - len(CONTAINERS)
        started = scraped = time.monotonic()
        for number in range(pods):
            time.sleep(max(0, started + number * seconds / pods - time.monotonic()))
            alive.append((now := time.monotonic(), f"passing-{number}"))
            node.add(alive[-1][1], not number % _THROTTLED_EVERY, empty=empty)
            while now - alive[0][0] > _LIFE_SECONDS:
                node.remove(alive.popleft()[1])
            if now - scraped >= SCRAPE_SECONDS:
                scraped = now
                text = gzip.decompress(get(f"{daemon.url}/metrics", AS_PROMETHEUS)[2]).decode()
                seen.update(re.findall(r"passing-[0-9]+", text))
            if now - started >= len(rows) * seconds / 6:
                rows.append(_state(f"Minute {(now - started) / 60:.0f}", daemon))
        for _, name in alive:
            node.remove(name)
        time.sleep(_SETTLE_SECONDS)
        rows.append(_state("End", daemon, pause=2))
        left = [each for each in daemon.scrape().samples if "passing-" in str(each.labels)]
        alerts = sum(line["event"] == "alert firing" for line in daemon.logs())
        failures = daemon.scrape()["exporter_sample_failures_total"]
    print(
        f"{machine()}. Scrapes saw {len(seen)} of {pods} pods; "
        f"{alerts} alerts fired; {failures:.0f} samples failed.\n"
    )
    print_table(["", "Files", "Sockets", "Series of pods", "Other series", "Resident MiB"], rows)
    start, early, *_, late, end = rows
    require(
        {
            "files are back": end[1] <= start[1],
            "sockets are back": end[2] <= start[2],
            "series are back": not left and end[4] == start[4],
            # Which of the throttled pods have advice at one moment is chance.
            "the other pods' series are as before": abs(end[3] - start[3]) <= 0.01 * start[3],
            "memory does not grow": late[5] <= 1.1 * early[5],
            "memory is back within 20%": end[5] <= 1.2 * start[5],
        }
    )


if __name__ == "__main__":
    main()
