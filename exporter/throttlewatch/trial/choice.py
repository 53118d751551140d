"""Which replica and container to try."""

from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.api import schema
from throttlewatch.client.sources import Source
from throttlewatch.errors import UserError
from throttlewatch.explain.target import Target
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.client.tunnel import is_ready
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Json, parse_pod
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.text import some
from throttlewatch.trial.note import has_note, leftover, restore_command


class Choice(NamedTuple):
    """One container of one replica, as the API and its daemon have it."""

    raw: Json
    seen: schema.Pod
    container: str
    siblings: Sequence[schema.Pod]  # the other ready replicas that a daemon reports
    replicas: Sequence[Json]  # all that are ready, this one included
    running: int  # replicas, ready or not

    @property
    def workload(self) -> Owner:
        return parse_pod(self.raw).workload


async def pods_of(cluster: Cluster, namespace: str, workload: Owner) -> list[Json]:
    pods = cluster.each(resource_path("pods", namespace))
    return [pod async for pod in pods if parse_pod(pod).workload == workload]


def check_no_other_trial(cluster: Cluster, pods: Sequence[Json]) -> None:
    for pod in filter(has_note, pods):
        if "deletionTimestamp" not in pod["metadata"]:
            command = restore_command(cluster.kubeconfig, pod["metadata"]["namespace"])
            raise UserError(f"{leftover(pod)}; to put it back, run: {command}")


async def choose(
    cluster: Cluster, source: Source, target: Target, container: str | None, calm_too: bool
) -> Choice:
    """Raises UserError where no replica will do."""
    namespace, title = (
        target.namespace or cluster.namespace,
        f"{target.kind or 'pod'}/{target.name}",
    )
    every = [(raw, parse_pod(raw)) for raw in await cluster.all(resource_path("pods", namespace))]
    named = {pod.name: pod for _, pod in every if target.names(pod.name, pod.workload)}
    if not named:
        raise UserError(
            f"found no pod of {title} in namespace {namespace}; 'throttlewatch top -A' lists them"
        )
    first = next(iter(named.values()))
    own = {pod.name: raw for raw, pod in every if pod.workload == first.workload}
    check_no_other_trial(cluster, [*own.values()])
    names = [each.name for each in first.containers]
    if container and container not in names:
        raise UserError(f"{title} has no container {container}; it has {some(names, 10)}")
    own = {name: raw for name, raw in own.items() if _is_running(raw)}
    ready = {name: raw for name, raw in own.items() if is_ready(raw)}
    if not ready.keys() & named.keys():
        raise UserError(f"no replica of {title} is ready; see 'kubectl describe pod'")
    seen = [pod for pod in (await source.pods(namespace, Selector())).pods if pod.pod in ready]
    if not (measured := [pod for pod in seen if pod.pod in named]):
        raise UserError(f"no daemon reports a ready replica of {title}; run 'throttlewatch doctor'")
    offered = [(pod, cgroup) for pod in measured for cgroup in _limited(pod, container)]
    if not offered:
        raise UserError(
            f"{f'container {container}' if container else title} has no CPU limit that its node "
            "enforces. It may have pinned CPUs, or only a limit for the whole pod"
        )
    throttled = [(pod, cgroup) for pod, cgroup in offered if _is_throttled(pod, cgroup)]
    if not throttled and not calm_too:
        raise UserError(
            f"no ready replica of {title} is throttled by a container's limit now; try it under "
            "load, or give --limit"
        )
    if not throttled and len({cgroup.name for _, cgroup in offered}) > 1:
        raise UserError(f"{title} has several containers with a limit; choose one with -c")
    pod, cgroup = max(throttled or offered, key=lambda each: _severity(each[1]))
    siblings = [each for each in seen if each is not pod]
    detailed = await source.pod(namespace, pod.pod)
    return Choice(
        ready[pod.pod], detailed, cgroup.name or "", siblings, [*ready.values()], len(own)
    )


def _is_running(pod: Json) -> bool:
    has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return not has_ended and "deletionTimestamp" not in pod["metadata"]


def _limited(pod: schema.Pod, container: str | None) -> list[schema.Cgroup]:
    return [each for each in pod.containers if each.limit_cores and container in (None, each.name)]


def _is_throttled(pod: schema.Pod, cgroup: schema.Cgroup) -> bool:
    """On some kernels the pod's cgroup counts what its container's limit causes."""
    is_above = cgroup.name == pod.worst_container or (cgroup.throttle_ratio or 0) > pod.threshold
    return pod.throttled and is_above


def _severity(cgroup: schema.Cgroup) -> tuple[float, float]:
    return round(cgroup.throttle_ratio or 0, 2), cgroup.usage_cores or 0
