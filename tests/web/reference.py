"""A snapshot as prometheus-client's families: the reference for our encoder."""

from throttlewatch.daemon.web.catalogue import levels
from throttlewatch.daemon.web.metric import Metric
from throttlewatch.daemon.web.selfmetrics import family


class SnapshotCollector:
    def __init__(self, monitor, disabled_groups=()):
        self._monitor = monitor
        self._disabled = disabled_groups

    def collect(self):
        for level in levels(self._monitor.snapshot()):
            views = list(zip(level.keys, level.views, strict=True))
            for metric in level.metrics:
                if metric.group in self._disabled:
                    continue
                if isinstance(metric, Metric):
                    extra = ()
                    rows = [(key, metric.value(view)) for key, view in views]
                else:
                    extra = metric.labels
                    rows = [(key + more, v) for key, view in views for more, v in metric.rows(view)]
                name = f"{level.name}_{metric.name}"
                if (result := family(name, metric.help, level.labels + extra, rows)).samples:
                    yield result
