"""The latest requests and limits of workloads, from the pods that each had last."""

from collections.abc import Collection

from throttlewatch.history.present import container_of
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.slices import Slice

_METRICS = {
    "container_cpu_request_cores": "request",
    "container_cpu_limit_cores": "limit",
    "container_cpu_usage_seconds_total": "seen",
    "pod_cpu_limit_cores": "limit",
}


async def read_latest(
    prometheus: Prometheus, scope: Scope, workloads: Collection[WorkloadKey], part: Slice
) -> list[tuple[WorkloadKey, str | None, str, float]]:
    """For those last seen in this slice: the container or None, the value's name and the value."""
    if not workloads:
        return []
    matchers = (
        scope.at_least("workload", (each.name for each in workloads)),
        scope.at_least("workload_kind", (each.kind for each in workloads)),
    )
    info = scope.within(each.namespace for each in workloads).series("pod_info", *matchers)
    seen = f"group by ({scope.workload_labels}, pod) (last_over_time({info}{part.each_step}))"
    if part.steps > 1:  # a subquery has the same steps as the slice
        seen = f"max_over_time(({seen} * time())[{part.seconds:.0f}s:{part.step:.0f}s])"
    rows = [
        (scope.workload(k), scope.pod(k), at) for k, at in await prometheus.query(seen, part.last)
    ]
    last = {key: at for key, _, at in sorted(rows, key=lambda row: row[2]) if key in workloads}
    if not (owners := {pod: key for key, pod, at in rows if last.get(key) == at}):
        return []
    narrow, found = scope.around(owners), []
    for metric, name in _METRICS.items():
        values = f"last_over_time({narrow.series(metric)}{part.whole})"
        query = f"max by ({scope.pod_labels}, container) ({values})"
        for labels, value in await prometheus.query(query, part.last):
            if key := owners.get(scope.pod(labels)):
                found.append((key, container_of(metric, labels) or None, name, value))
    return found
