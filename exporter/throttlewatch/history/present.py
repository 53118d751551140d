"""Workloads as they are now. A failed scrape ends their series, but not their pods."""

from collections import defaultdict
from dataclasses import dataclass

from throttlewatch.history.pods import (
    RATIO,
    SETTINGS,
    SIGNIFICANT_RATIO,
    Settings,
    by_workload,
    container_of,
)
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus, Rows
from throttlewatch.prometheus.scope import Scope

_STILL_CURRENT_SECONDS = 300


@dataclass(frozen=True)
class Present:
    """The running workloads, and those whose daemon is down or cannot read them."""

    ratios: dict[WorkloadKey, float]
    significant_ratios: dict[WorkloadKey, float]
    settings: dict[WorkloadKey, Settings]
    unwatched: set[WorkloadKey]
    clusters: set[str]  # those that send data

    def ratio(self, workload: WorkloadKey, threshold: float) -> float | None:
        """That of the limit which throttles it, where one does. An idle sidecar's can be higher."""
        significant = self.significant_ratios.get(workload, 0.0)
        if significant > threshold:
            return significant
        return max(significant, self.ratios[workload]) if workload in self.ratios else None

    def is_below_min_rate(self, workload: WorkloadKey, threshold: float) -> bool:
        """Its ratio is above the threshold, but from too few periods to alert."""
        return self.significant_ratios.get(workload, 0) <= threshold < self.ratios.get(workload, 0)

    def is_running(self, workload: WorkloadKey) -> bool | None:
        if workload in self.ratios:
            return True
        if workload in self.unwatched or workload.cluster not in self.clusters:
            return None
        return False


async def read_present(prometheus: Prometheus, scope: Scope, now: float) -> Present:
    pod, daemon = scope.pod_labels, f"{scope.cluster_label}, instance"
    everywhere = scope.within(())
    scraped = f"group by ({daemon}) ({everywhere.series('exporter_build_info')})"

    def current(name: str, *matchers: str) -> str:
        series = scope.series(name, *matchers)
        last = f"last_over_time({series}[{_STILL_CURRENT_SECONDS}s])"
        return f"({series} or ({last} unless on ({daemon}) {scraped}))"

    async def highest(pods: str, *labels: str) -> Rows:
        named = current("pod_info", 'workload!=""')
        known = f"group by ({scope.workload_labels}, pod) ({named})"
        itself = f'label_replace(group by ({pod}) ({pods}), "workload", "$1", "pod", "(?s)(.*)")'
        query = by_workload(scope, pods, f"{known} or on ({pod}) {itself}", *labels)
        return await prometheus.query(query, now)

    # A pod whose limit was removed has no ratio, and is not throttled. An unreadable one may be.
    unreadable = current("pod_cpu_unreadable")
    readable = f"{current('pod_info')} unless on ({pod}) {unreadable}"
    rows = await highest(f"max by ({pod}) ({current(RATIO)}) or 0 * max by ({pod}) ({readable})")
    ratios = {scope.workload(labels): value for labels, value in rows}
    rows = await highest(f"max by ({pod}) ({current(SIGNIFICANT_RATIO)}) > 0")
    significant = {scope.workload(labels): value for labels, value in rows}

    settings: dict[WorkloadKey, Settings] = defaultdict(dict)
    trials = current("pod_in_trial")
    has_trials = await prometheus.query(trials, now)
    for name, setting in SETTINGS.items():
        values = f"max by ({pod}, container) ({current(name)})"
        rows = await highest(values, "container")
        if has_trials:  # the other replicas have the workload's own values
            rows += await highest(f"{values} unless on ({pod}) {trials}", "container")
        for labels, value in rows:
            settings[scope.workload(labels)][setting, container_of(name, labels)] = value

    lately = f"last_over_time({scope.series('pod_info')}[1h])"
    down = f"{lately} and on ({daemon}) ({everywhere.selector('up')} == 0)"
    unknown = f"({down}) or ({current('pod_info')} and on ({pod}) {unreadable})"
    rows = await prometheus.query(f"group by ({scope.workload_labels}, pod) ({unknown})", now)
    unwatched = {
        scope.workload(labels | {"workload": labels.get("workload") or labels.get("pod", "")})
        for labels, _ in rows
    }
    recent = f"last_over_time({everywhere.series('pod_info')}[{_STILL_CURRENT_SECONDS}s])"
    rows = await prometheus.query(f"group by ({scope.cluster_label}) ({recent})", now)
    clusters = {scope.pod(labels).cluster for labels, _ in rows}
    return Present(ratios, significant, settings, unwatched, clusters)
