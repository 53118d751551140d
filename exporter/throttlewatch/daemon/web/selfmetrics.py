"""The daemon's own metrics."""

import platform
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family

from throttlewatch import __version__
from throttlewatch.cgroup.kernel import Source
from throttlewatch.daemon.alerting.alerter import Alerter
from throttlewatch.daemon.web.metric import Rows
from throttlewatch.kube.client.watch import PodWatch
from throttlewatch.kube.namespaces import NamespaceWatch
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.sampler import SAMPLER_LOOP
from throttlewatch.monitor.snapshot import BlindReason
from throttlewatch.runtime.logs import LogOutput
from throttlewatch.runtime.loops import Supervisor

_READING_LOOPS = (SAMPLER_LOOP, "limits", "memory", "names")  # the others run on demand


class Collector(NamedTuple):
    """Lets a registry collect from one of the functions below."""

    collect: Callable[[], Iterator[Family]]


def family(name: str, documentation: str, labels: Sequence[str], rows: Rows) -> Family:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    result = kind(f"throttlewatch_{name}", documentation, labels=labels)
    for values, value in rows:
        if value is not None:
            result.add_metric(values, value)
    return result


def single(name: str, documentation: str, value: float | None) -> Family:
    return family(f"exporter_{name}", documentation, (), [((), value)])


def by_label(name: str, documentation: str, label: str, values: Mapping[str, float]) -> Family:
    rows = [((key,), value) for key, value in sorted(values.items())]
    return family(f"exporter_{name}", documentation, (label,), rows)


def loop_metrics(supervisor: Supervisor, log_output: LogOutput | None) -> Iterator[Family]:
    """The heartbeats and failures of all threads and tasks."""
    loops = supervisor.health()
    failures = Counter[str]()
    overdue: dict[str, float] = {}
    for loop in loops:  # each Alertmanager replica has loops of the same name
        failures[loop.name] += loop.failures
        overdue[loop.name] = max(overdue.get(loop.name, 0.0), loop.overdue_seconds)
    reading = [loop for loop in loops if loop.name in _READING_LOOPS]
    yield by_label("loop_failures_total", "Failures in the loop's work.", "loop", failures)
    yield by_label(
        "loop_heartbeat_overdue_seconds",
        "How long the loop has been stuck; about 0 while it runs.",
        "loop",
        overdue,
    )
    yield by_label(
        "sample_duration_seconds",
        "How long the loop's last pass took.",
        "loop",
        {loop.name: loop.pass_seconds for loop in reading},
    )
    yield by_label(
        "sample_age_seconds",
        "Time since the loop last finished a pass without a failure.",
        "loop",
        {loop.name: loop.success_age_seconds for loop in reading},
    )
    yield single("sample_failures_total", "Samples lost to a bug.", failures[SAMPLER_LOOP])
    yield single(
        "log_lines_dropped_total",
        "Log lines lost because the log could not be written.",
        log_output.dropped if log_output else None,
    )


def sampler_metrics(source: Source, monitor: Monitor, started_at: float) -> Iterator[Family]:
    """What the daemon sees of its node, and what it cannot."""
    health, snapshot = source.health(), monitor.snapshot()
    blind = {each.reason for each in snapshot.blindness} if snapshot else None
    yield family(
        "exporter_build_info",
        "The release, and the cgroup version that it reads.",
        ("version", "python_version", "cgroup_version"),
        [((__version__, platform.python_version(), str(source.cgroup_version)), 1)],
    )
    yield by_label(
        "start_time_seconds",
        "When it started. In a pod the host is the pod, which tells a restart from an upgrade.",
        "host",
        {socket.gethostname(): started_at},
    )
    yield single("window_seconds", "The window's length.", monitor.policy.window)
    yield single(
        "threshold_ratio", "The ratio for which it sizes limits.", monitor.policy.threshold
    )
    yield single(
        "measured_seconds",
        "How much of the window has been observed since the daemon started.",
        snapshot.measured_seconds if snapshot else 0,
    )
    yield by_label(
        "blind",
        "1 where throttling on this node would go unseen, for this reason.",
        "reason",
        {} if blind is None else {reason.value: reason in blind for reason in BlindReason},
    )
    yield by_label(
        "traced_quotas",
        "Throttled CPU limits that are being sampled fast, or wait for their turn.",
        "state",
        {"tracing": len(monitor.profiler.requests), "waiting": monitor.profiler.waiting},
    )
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


def api_metrics(watch: PodWatch, namespaces: NamespaceWatch | None) -> Iterator[Family]:
    """The state of the watch on pods."""
    yield single("api_up", "1 while the node's pods are being watched.", watch.up)
    yield single(
        "api_namespaces_up",
        "1 while namespaces are being watched for the labels of --labels.allow.",
        namespaces.up if namespaces else None,
    )
    yield single("api_pods", "Pods known from the API.", len(watch.pods))
    yield by_label(
        "api_errors_total",
        "Failed lists and watches, by HTTP status or other reason.",
        "reason",
        {"connection": 0, **watch.errors},
    )


def alert_metrics(alerter: Alerter) -> Iterator[Family]:
    """The state of alerts, and of their delivery."""
    state, replicas, events = alerter.state, alerter.replicas, alerter.events
    yield by_label(
        "alerts",
        "Pods whose alert is pending or firing, as the daemon judges them.",
        "state",
        {"pending": state.pending, "firing": len(state.firing())},
    )
    if events:
        yield by_label("events_total", "Kubernetes Events, by result.", "result", events.results)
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
