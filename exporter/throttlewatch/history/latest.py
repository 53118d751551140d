"""The latest requests and limits of workloads, from the pods that each had last."""

from collections.abc import Collection

from throttlewatch.demand.policy import MAX_LIMIT_ANNOTATION, PLAN_ANNOTATION
from throttlewatch.history.pods import SETTINGS, by_pod, container_of, in_trial, pods_of
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.slices import Slice

_METRICS = SETTINGS | {
    "container_cpu_usage_seconds_total": "seen",
    "pod_cpu_max_limit_cores": MAX_LIMIT_ANNOTATION,
    "pod_plan_off": PLAN_ANNOTATION,
}


async def read_latest(
    prometheus: Prometheus, scope: Scope, workloads: Collection[WorkloadKey], part: Slice
) -> list[tuple[WorkloadKey, str | None, str, float]]:
    """For those last seen in this slice: the container or None, the value's name and the value."""
    if not workloads:
        return []
    seen = pods_of(scope, workloads, part.each_step)
    if part.steps > 1:  # a subquery has the same steps as the slice
        seen = f"max_over_time(({seen} * time())[{part.seconds:.0f}s:{part.step:.0f}s])"
    rows = [
        (scope.workload(k), scope.pod(k), at) for k, at in await prometheus.query(seen, part.last)
    ]
    last = {key: at for key, _, at in sorted(rows, key=lambda row: row[2]) if key in workloads}
    if not (owners := {pod: key for key, pod, at in rows if last.get(key) == at}):
        return []
    narrow, found = scope.around(owners), []
    trials = await prometheus.query(in_trial(narrow, part.each_step), part.last)
    tried = {scope.pod(labels) for labels, _ in trials}
    with_others = {key for pod, key in owners.items() if pod not in tried}
    owners = {pod: key for pod, key in owners.items() if pod not in tried or key not in with_others}
    for metric, name in _METRICS.items():
        query = by_pod(narrow, "last", metric, part.whole, "container")
        for labels, value in await prometheus.query(query, part.last):
            if key := owners.get(scope.pod(labels)):
                found.append((key, container_of(metric, labels) or None, name, value))
    return found
