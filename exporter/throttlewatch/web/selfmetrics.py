"""The daemon's own metrics."""

import platform
import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import Metric as Family

from throttlewatch import __version__
from throttlewatch.alerting.alerter import Alerter
from throttlewatch.kube.watch import PodWatch
from throttlewatch.monitor.profiling import Tracing
from throttlewatch.monitor.sampler import Sampler
from throttlewatch.web.collector import family


def single(name: str, documentation: str, value: float | None) -> Family:
    return family(f"exporter_{name}", documentation, (), [((), value)])


def by_label(name: str, documentation: str, label: str, values: Mapping[str, float]) -> Family:
    rows = [((key,), value) for key, value in sorted(values.items())]
    return family(f"exporter_{name}", documentation, (label,), rows)


class SamplerCollector:
    def __init__(self, sampler: Sampler, tracing: Tracing) -> None:
        self._tracing = tracing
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
        yield by_label(
            "traced_quotas",
            "Throttled quotas that are being sampled fast, or wait for their turn.",
            "state",
            {"tracing": len(self._tracing.requests), "waiting": self._tracing.waiting},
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


class AlertCollector:
    def __init__(self, alerter: Alerter) -> None:
        self._alerter = alerter

    def collect(self) -> Iterator[Family]:
        state, replicas, events = self._alerter.state, self._alerter.replicas, self._alerter.events
        yield by_label(
            "alerts",
            "Pods whose alert is pending or firing, as the daemon judges them.",
            "state",
            {"pending": state.pending, "firing": len(state.firing())},
        )
        if events:
            yield by_label("events_total", "Events, by their fate.", "result", events.results)
        if not replicas:
            return
        yield by_label(
            "alertmanager_up",
            "1 if the last push to this replica was accepted.",
            "alertmanager",
            {replica.url: replica.up for replica in replicas if replica.up is not None},
        )
        yield by_label(
            "alertmanager_queued_alerts",
            "Alerts that wait to be pushed.",
            "alertmanager",
            {replica.url: len(replica.queue) for replica in replicas},
        )
        yield by_label(
            "alertmanager_errors_total",
            "Failed pushes.",
            "alertmanager",
            {replica.url: replica.errors for replica in replicas},
        )
        yield by_label(
            "alertmanager_dropped_alerts_total",
            "Alerts pushed out of a full queue.",
            "alertmanager",
            {replica.url: replica.dropped for replica in replicas},
        )
