"""A prometheus-client collector over the latest snapshot."""

from collections.abc import Collection, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family

from throttlewatch.monitor.monitor import Monitor
from throttlewatch.web.catalogue import (
    CONTAINER_METRICS,
    NODE_METRICS,
    POD_METRICS,
    LabelledMetric,
    Metric,
    Rows,
    View,
)


def family(name: str, documentation: str, labels: Sequence[str], rows: Rows) -> Family:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    result = kind(f"throttlewatch_{name}", documentation, labels=labels)
    for values, value in rows:
        if value is not None:
            result.add_metric(values, value)
    return result


class SnapshotCollector:
    def __init__(self, monitor: Monitor, disabled_groups: Collection[str] = ()) -> None:
        self._monitor = monitor
        self._disabled = disabled_groups

    def collect(self) -> Iterator[Family]:
        if (snapshot := self._monitor.snapshot()) is None:
            return
        pods = [((pod.namespace, pod.name), pod) for pod in snapshot.pods]
        containers = [((*key, c.container or ""), c) for key, pod in pods for c in pod.containers]
        yield from self._level("node", (), NODE_METRICS, [((), snapshot)])
        yield from self._level("pod", ("namespace", "pod"), POD_METRICS, pods)
        yield from self._level(
            "container", ("namespace", "pod", "container"), CONTAINER_METRICS, containers
        )

    def _level(
        self,
        level: str,
        labels: tuple[str, ...],
        metrics: Sequence[Metric[View] | LabelledMetric[View]],
        views: Sequence[tuple[tuple[str, ...], View]],
    ) -> Iterator[Family]:
        for metric in metrics:
            if metric.group in self._disabled:
                continue
            if isinstance(metric, Metric):
                extra: tuple[str, ...] = ()
                rows = [(key, metric.value(view)) for key, view in views]
            else:
                extra = metric.labels
                rows = [(key + more, v) for key, view in views for more, v in metric.rows(view)]
            result = family(f"{level}_{metric.name}", metric.help, labels + extra, rows)
            if result.samples:
                yield result
