"""The queries about pods and their workloads that every reader of history shares."""

from collections.abc import Collection

from throttlewatch.demand.policy import Policy
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Labels, Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice

RATIO = "pod_cpu_throttle_ratio"
# The same, but 0 under the minimum throttling rate. It tells what counts as throttled.
SIGNIFICANT_RATIO = "pod_cpu_significant_throttle_ratio"
SETTINGS = {
    "container_cpu_request_cores": "request",
    "container_cpu_limit_cores": "limit",
    "pod_cpu_limit_cores": "limit",
}

Settings = dict[tuple[str, str], float]  # by "request" or "limit", and container ("" for the pod)


def by_pod(scope: Scope, function: str, metric: str, window: str, *labels: str) -> str:
    """PromQL for one of our metrics over a window. A pod that two jobs scrape counts once."""
    by = ", ".join([scope.pod_labels, *labels])
    return f"max by ({by}) ({function}_over_time({scope.series(metric)}{window}))"


def in_trial(scope: Scope, window: str) -> str:
    """Such a pod has other limits than its workload, and works off a backlog."""
    return by_pod(scope, "max", "pod_in_trial", window)


def by_workload(scope: Scope, values: str, owners: str, *labels: str, take: str = "max") -> str:
    """PromQL for one of the pods' values. `owners` has their workloads' labels."""
    pod = scope.pod_labels
    owner = f"topk by ({pod}) (1, {owners})"  # a pod's name may have had two
    joined = f"({values}) * on ({pod}) group_left (workload_kind, workload) ({owner})"
    return f"{take} by ({', '.join([scope.workload_labels, *labels])}) ({joined})"


def pods_of(scope: Scope, workloads: Collection[WorkloadKey], window: str) -> str:
    """PromQL for the pods that these workloads, and perhaps others, had in the window."""
    matchers = (
        scope.at_least("workload", (each.name for each in workloads)),
        scope.at_least("workload_kind", (each.kind for each in workloads)),
    )
    info = scope.within(each.namespace for each in workloads).series("pod_info", *matchers)
    return f"group by ({scope.workload_labels}, pod) (last_over_time({info}{window}))"


def named_pods(scope: Scope, workloads: Collection[str]) -> str:
    """The info series of these workloads and perhaps others, or with none given, of all."""
    chosen = scope.at_least("workload", workloads) if workloads else 'workload!=""'
    return scope.series("pod_info", chosen)


def container_of(metric: str, labels: Labels) -> str:
    """A pod's series may have been given the exporter's own `container` when it was scraped."""
    return labels.get("container", "") if metric.startswith("container_") else ""


async def read_throttled(
    prometheus: Prometheus, scope: Scope, part: Slice, threshold: float
) -> dict[PodKey, dict[float, float]]:
    """Each pod's highest ratio, in the steps in which that was above the threshold."""
    query = f"{by_pod(scope, 'max', SIGNIFICANT_RATIO, part.each_step)} > {threshold}"
    return {scope.pod(labels): dict(points) for labels, points in await part.ask(prometheus, query)}


async def read_sets_own_limit(
    prometheus: Prometheus, scope: Scope, pods: Collection[PodKey], part: Slice
) -> dict[PodKey, bool]:
    """For those whose own cgroup was the worst. One that had no container is left out.

    An ordinary pod's cgroup has the sum of its containers' limits. It is the worst only in scrapes
    without a container, as when the pod is being created, and in one before that has a ratio.
    """
    if not pods:
        return {}
    scope = scope.around(pods)
    worst = scope.series("pod_cpu_worst_quota_cores", 'level="pod"')
    hit = f"max by ({scope.pod_labels}) (count_over_time({worst}{part.whole}))"
    scrapes = by_pod(scope, "count", "pod_cpu_limit_cores", part.whole)
    with_containers = by_pod(scope, "count", "container_cpu_usage_seconds_total", part.whole)
    rows = await prometheus.query(f"{hit} - ({scrapes} - {with_containers})", part.last)
    return {scope.pod(labels): excess > 1 for labels, excess in rows if scope.pod(labels) in pods}


async def read_window(prometheus: Prometheus, scope: Scope, now: float) -> float:
    """The time over which the daemons take a throttle ratio."""
    windows = scope.within(()).series("exporter_window_seconds")
    rows = await prometheus.query(f"max(last_over_time({windows}[15m]))", now)
    return rows[0][1] if rows else Policy().window


async def read_owners(
    prometheus: Prometheus, scope: Scope, pods: Collection[PodKey], part: Slice
) -> dict[PodKey, WorkloadKey]:
    """A pod whose workload is unknown stands for itself."""
    named = scope.around(pods).series("pod_info", 'workload!=""')
    query = f"max by ({scope.workload_labels}, pod) (count_over_time({named}{part.whole}))"
    rows = await prometheus.query(query, part.last)
    # Where a pod's name had two owners, the one seen longer comes last and wins.
    rows.sort(key=lambda row: (row[1], scope.workload(row[0])))
    known = {scope.pod(labels): scope.workload(labels) for labels, _ in rows}
    return {p: known.get(p, WorkloadKey(p.cluster, p.namespace, "", p.name)) for p in pods}
