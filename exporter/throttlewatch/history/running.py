"""What runs now, in every cluster: CPU values, and the HPAs that kube-state-metrics shows."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from throttlewatch.history.pods import by_pod, by_workload, in_trial
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.prometheus.client import Labels, Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.remedy.workload import CpuValues, from_cpu_values

_HPA = "kube_horizontalpodautoscaler"
_LATELY = "[15m]"


class RunningScaler(NamedTuple):
    """An HPA, with its targets in percent of the request."""

    name: str
    targets: list[tuple[str, int]]  # by resource, sorted


class Running(NamedTuple):
    """Also of the clusters that --cluster leaves out, which may share the files."""

    values: dict[WorkloadKey, PodResources]
    scalers: dict[WorkloadKey, RunningScaler]  # by their workload
    clusters_with_scalers: set[str]  # of the others, nothing is known

    @property
    def clusters(self) -> set[str]:
        return {each.cluster for each in self.values} - {""}


async def read_running(prometheus: Prometheus, scope: Scope, now: float) -> Running:
    scope = replace(scope, cluster=None)
    owners = f"last_over_time({scope.series('pod_info')}{_LATELY})"
    found: dict[WorkloadKey, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for side in "request", "limit":
        own = by_pod(scope, "last", f"container_cpu_{side}_cores", _LATELY, "container")
        untried = f"{own} unless on ({scope.pod_labels}) {in_trial(scope, _LATELY)}"
        query = " or ".join(by_workload(scope, e, owners, "container") for e in (untried, own))
        for labels, cores in await prometheus.query(query, now):
            found[scope.workload(labels)][labels.get("container", "")][side] = round(cores, 4)
    values = {
        key: from_cpu_values(
            None, (CpuValues(name, v.get("request"), v.get("limit")) for name, v in own.items())
        )
        for key, own in found.items()
    }
    return Running(values, *await _read_scalers(prometheus, scope, now))


async def _read_scalers(
    prometheus: Prometheus, scope: Scope, now: float
) -> tuple[dict[WorkloadKey, RunningScaler], set[str]]:
    def identity(labels: Labels) -> tuple[str, str, str]:
        # Without honorLabels, `namespace` is that of kube-state-metrics itself.
        namespace = labels.get("exported_namespace") or labels.get("namespace", "")
        cluster = labels.get(scope.cluster_label, "")
        return cluster, namespace, labels.get("horizontalpodautoscaler", "")

    each_hpa = f"{scope.cluster_label}, namespace, exported_namespace, horizontalpodautoscaler"
    query = f'{_HPA}_spec_target_metric{{metric_target_type="utilization"}}'
    targets = defaultdict(list)
    for labels, percent in await prometheus.query(
        f"max by ({each_hpa}, metric_name, container) ({query})", now
    ):
        targets[identity(labels)].append((labels.get("metric_name", ""), round(percent)))
    query = f"group by ({each_hpa}, scaletargetref_kind, scaletargetref_name) ({_HPA}_info)"
    found = {}
    for labels, _ in await prometheus.query(query, now):
        cluster, namespace, name = own = identity(labels)
        kind, workload = (labels.get(f"scaletargetref_{key}", "") for key in ("kind", "name"))
        found[WorkloadKey(cluster, namespace, kind, workload)] = RunningScaler(
            name, sorted(set(targets[own]))
        )
    return found, {key.cluster for key in found if key.name}
