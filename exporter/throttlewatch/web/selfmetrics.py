"""The daemon's own metrics."""

import platform
import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import Metric as Family

from throttlewatch import __version__
from throttlewatch.kube.watch import PodWatch
from throttlewatch.monitor.sampler import Sampler
from throttlewatch.web.collector import family


def single(name: str, documentation: str, value: float | None) -> Family:
    return family(f"exporter_{name}", documentation, (), [((), value)])


def by_label(name: str, documentation: str, label: str, values: Mapping[str, float]) -> Family:
    rows = [((key,), value) for key, value in sorted(values.items())]
    return family(f"exporter_{name}", documentation, (label,), rows)


class SamplerCollector:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def collect(self) -> Iterator[Family]:
        source = self._sampler.source
        health = source.health()
        passes = {"cpu": self._sampler.last_pass, **health.slow_passes}
        now = time.monotonic()
        yield family(
            "exporter_build_info",
            "The release, and the cgroup version that it reads.",
            ("version", "python_version", "cgroup_version"),
            [((__version__, platform.python_version(), str(source.cgroup_version)), 1)],
        )
        yield by_label(
            "sample_duration_seconds",
            "How long the loop's last pass took.",
            "loop",
            {name: last.seconds for name, last in passes.items()},
        )
        yield by_label(
            "sample_age_seconds",
            "Time since the loop last finished a pass.",
            "loop",
            {name: now - last.ended_at for name, last in passes.items()},
        )
        yield single("sample_failures_total", "Samples lost to a bug.", self._sampler.failures)
        yield by_label(
            "read_errors_total",
            "Readings lost to an unreadable or malformed file.",
            "file",
            {"cpu.stat": 0, **health.read_errors},
        )
        yield single(
            "cgroups_left_out",
            "Directories not entered because the tree is too large or too deep.",
            health.left_out,
        )


class ApiCollector:
    def __init__(self, watch: PodWatch) -> None:
        self._watch = watch

    def collect(self) -> Iterator[Family]:
        yield single("api_up", "1 while the node's pods are being watched.", self._watch.up)
        yield single("api_pods", "Pods known from the API.", len(self._watch.pods))
        yield by_label(
            "api_errors_total",
            "Failed lists and watches, by HTTP status or other reason.",
            "reason",
            {"connection": 0, **self._watch.errors},
        )
