"""The latest snapshot as prometheus-client families. Scrapes take the shortcut in encoder.py."""

from collections.abc import Collection, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family

from throttlewatch.monitor.monitor import Monitor
from throttlewatch.web.catalogue import Metric, Rows, levels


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
        snapshot = self._monitor.snapshot()
        for level in levels(snapshot) if snapshot else ():
            views = list(zip(level.keys, level.views, strict=True))
            for metric in level.metrics:
                if metric.group in self._disabled:
                    continue
                if isinstance(metric, Metric):
                    extra: tuple[str, ...] = ()
                    rows = [(key, metric.value(view)) for key, view in views]
                else:
                    extra = metric.labels
                    rows = [(key + more, v) for key, view in views for more, v in metric.rows(view)]
                name = f"{level.name}_{metric.name}"
                if (result := family(name, metric.help, level.labels + extra, rows)).samples:
                    yield result
