"""The standard node while 10,000 containers come and go in 30 minutes. What stays behind?"""

import argparse
import gzip
import os
import re
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

from benchmarks.report import machine, print_table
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
_SETTLE_SECONDS = 30


def _state(moment: str, daemon: Any) -> list[object]:
    """The least of a few counts: a slow pass holds a descriptor for an instant."""
    pid, counts = daemon.process.pid, []
    for _ in range(5):
        counts.append(len(os.listdir(f"/proc/{pid}/fd")))
        time.sleep(0.03)
    series = sum("pod" in sample.labels for sample in daemon.scrape().samples)
    return [moment, min(counts), series, f"{resident_mib(pid):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--containers", type=int, default=10_000)
    arguments = parser.parse_args()
    pods, seconds = arguments.containers // len(CONTAINERS), 60 * arguments.minutes
    with (
        tempfile.TemporaryDirectory() as home,
        private_network(),
        Cluster(Path(home)) as cluster,
        StandardNode(Path(home), cluster, "soak").running(1) as node,
        node.daemon() as daemon,
    ):
        time.sleep(2 * _SETTLE_SECONDS)
        rows = [_state("Start", daemon)]
        alive: deque[tuple[float, str]] = deque()
        seen: set[str] = set()
        started = scraped = time.monotonic()
        for number in range(pods):
            time.sleep(max(0, started + number * seconds / pods - time.monotonic()))
            alive.append((now := time.monotonic(), f"passing-{number}"))
            node.add(alive[-1][1])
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
        rows.append(_state("End", daemon))
        failures = daemon.scrape()["exporter_sample_failures_total"]
    print(f"{machine()}. Scrapes saw {len(seen)} of {pods} pods; {failures:.0f} samples failed.\n")
    print_table(["", "Descriptors", "Series of pods", "Resident MiB"], rows)


if __name__ == "__main__":
    main()
