"""Pods' workloads without the daemon: from kube-state-metrics, or else from the pods' names."""

import re
from collections.abc import Collection

from throttlewatch.kube.model import owners
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope, at_least

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # the alphabet of generated names and template hashes
_POD_NAMES = (
    ("CronJob", re.compile(rf"(.+)-[23][0-9]{{7}}(?:-[0-9]+)?-{_RANDOM}{{5}}")),
    ("Deployment", re.compile(rf"(.+)-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}")),
    ("", re.compile(rf"(.+)-{_RANDOM}{{5}}")),  # a DaemonSet and a Job look alike
    ("StatefulSet", re.compile(r"(.+)-(?:0|[1-9][0-9]{0,3})")),
)
_CONTROLLERS = {
    "ReplicaSet": ("kube_replicaset_owner", "replicaset", ("Deployment", "Rollout")),
    "Job": ("kube_job_owner", "job_name", ("CronJob",)),
}


def guess_workload(pod: PodKey) -> WorkloadKey:
    for kind, pattern in _POD_NAMES:
        if match := pattern.fullmatch(pod.name):
            return WorkloadKey(pod.cluster, pod.namespace, kind, match[1])
    return WorkloadKey(pod.cluster, pod.namespace, "", pod.name)


async def read_owners(
    prometheus: Prometheus, scope: Scope, pods: Collection[PodKey], window: str, moment: float
) -> dict[PodKey, WorkloadKey]:
    """Only for the pods that kube-state-metrics knows."""

    async def owned(
        metric: str, label: str, names: Collection[PodKey]
    ) -> dict[PodKey, owners.Owner]:
        if not names:
            return {}
        matchers = at_least(label, (each.name for each in names)), 'owner_is_controller!="false"'
        series = scope.within(each.namespace for each in names).selector(metric, *matchers)
        by = f"{scope.cluster_label}, namespace, {label}, owner_kind, owner_name"
        query = f"max by ({by}) (count_over_time({series}{window}))"
        found = {}
        for labels, _ in sorted(await prometheus.query(query, moment), key=lambda row: row[1]):
            kind, name = labels.get("owner_kind", ""), labels.get("owner_name", "")
            key = scope.pod(labels)._replace(name=labels.get(label, ""))
            found[key] = owners.Owner("" if kind == "<none>" else kind, name)
        return {key: owner for key, owner in found.items() if key in names}

    direct = await owned("kube_pod_owner", "pod", set(pods))
    workloads = {
        pod: owners.workload_of_pod(pod.name, owner if owner.kind else None, {}, None)
        for pod, owner in direct.items()
    }
    for kind, (metric, label, kinds_above) in _CONTROLLERS.items():
        controllers = {p: p._replace(name=o.name) for p, o in direct.items() if o.kind == kind}
        above = await owned(metric, label, set(controllers.values()))
        for pod, controller in controllers.items():
            if owner := above.get(controller):
                workloads[pod] = owner if owner.kind in kinds_above else direct[pod]
            elif (guess := guess_workload(pod)).kind in kinds_above:
                workloads[pod] = owners.Owner(guess.kind, guess.name)
    return {pod: WorkloadKey(pod.cluster, pod.namespace, *each) for pod, each in workloads.items()}
