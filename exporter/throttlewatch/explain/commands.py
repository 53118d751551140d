"""kubectl commands for a way out. They are printed, never run."""

import json
import re
import shlex
from collections.abc import Sequence

from throttlewatch.client.documents import Cgroup, Pod, Way
from throttlewatch.kube.pods import Json
from throttlewatch.text import cpu_quantity

_TEMPLATE = ("spec", "template", "spec")
# The kinds whose pod template takes a strategic merge patch: the resource, and where the spec is.
PATCHABLE = {
    "Deployment": ("apps/v1/deployments", _TEMPLATE),
    "StatefulSet": ("apps/v1/statefulsets", _TEMPLATE),
    "DaemonSet": ("apps/v1/daemonsets", _TEMPLATE),
    "ReplicaSet": ("apps/v1/replicasets", _TEMPLATE),
    "ReplicationController": ("replicationcontrollers", _TEMPLATE),
    "CronJob": ("batch/v1/cronjobs", ("spec", "jobTemplate", *_TEMPLATE)),
}
_BY_HAND = {
    "Pod": "Nothing owns this pod: change its manifest, and create it again.",
    "StaticPod": "Change its manifest in the kubelet's folder on the node.",
    "Job": "A Job's template cannot change: set this in its manifest for the next run.",
}
_NAME = re.compile(r"[A-Za-z0-9][\w.:-]*", re.ASCII)


def spec_patch(cgroup: Cgroup, way: Way) -> Json:
    own: Json = {"requests": {"cpu": _quantity(way.request_cores)}}
    if way.limit_cores or way.action == "remove_limit":
        own["limits"] = {"cpu": _quantity(way.limit_cores)}
    if cgroup.name is None:
        return {"resources": own}
    key = "initContainers" if cgroup.role in ("init", "sidecar") else "containers"
    patch: Json = {key: [{"name": cgroup.name, "resources": own}]}
    for kind, cores in (("requests", way.pod_request_cores), ("limits", way.pod_limit_cores)):
        if cores:
            patch.setdefault("resources", {})[kind] = {"cpu": _quantity(cores)}
    return patch


def workload_command(pod: Pod, cgroup: Cgroup, way: Way, options: Sequence[str]) -> str | None:
    if pod.workload_kind not in PATCHABLE or cgroup.role == "ephemeral":
        return None
    patch = spec_patch(cgroup, way)
    for key in reversed(PATCHABLE[pod.workload_kind][1]):
        patch = {key: patch}
    return _patch(pod.workload_kind.lower(), pod.workload or "", pod.namespace, patch, options)


def resize_command(pod: Pod, cgroup: Cgroup, way: Way, options: Sequence[str]) -> str | None:
    if not way.in_place:
        return None
    patch = {"spec": spec_patch(cgroup, way)}
    return _patch("pod", pod.pod, pod.namespace, patch, [*options, "--subresource=resize"])


def instead_of_a_command(pod: Pod) -> str:
    if pod.namespace == "_host":
        return "This is no pod: change the quota where it is set, as in CPUQuota= or docker update."
    if not pod.workload_kind:
        return "Its owner is unknown, since the daemon has no pod spec: set this in its manifest."
    custom = f"Set this in {pod.workload_kind} {pod.workload}, which makes the pod."
    return _BY_HAND.get(pod.workload_kind, custom)


def _patch(kind: str, name: str, namespace: str, patch: Json, options: Sequence[str]) -> str | None:
    # The API allows no other names, and quoting would not keep one from being read as an option.
    if not _NAME.fullmatch(name) or not _NAME.fullmatch(namespace):
        return None
    text = json.dumps(patch, separators=(",", ":"))
    return shlex.join(["kubectl", "-n", namespace, "patch", kind, name, *options, "-p", text])


def _quantity(cores: float | None) -> str | None:
    return cpu_quantity(cores) if cores else None
