"""kubectl commands for a fix. They are printed, never run."""

from collections.abc import Sequence

from throttlewatch.api.schema import Cgroup, Fix, Pod
from throttlewatch.kube.model.owners import VIRTUAL
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.text import cpu_quantity

_BY_HAND = {
    "Pod": "Nothing owns this pod: change its manifest, and create it again.",
    "StaticPod": "Change its manifest in the kubelet's folder on the node.",
    "Job": "A Job's template cannot change: set this in its manifest for the next run.",
    VIRTUAL: (
        "Its workload lives in a virtual cluster, and this pod is only a copy on the host. Set "
        "this in the workload there, which 'vcluster connect' gives you a context for."
    ),
}


def spec_patch(cgroup: Cgroup, fix: Fix) -> Json:
    own: Json = {"requests": {"cpu": _quantity(fix.request_cores)}}
    if fix.limit_cores or fix.action == "remove_limit":
        own["limits"] = {"cpu": _quantity(fix.limit_cores)}
    if cgroup.name is None:
        return {"resources": own}
    key = "initContainers" if cgroup.role in ("init", "sidecar") else "containers"
    patch: Json = {key: [{"name": cgroup.name, "resources": own}]}
    for kind, cores in (("requests", fix.pod_request_cores), ("limits", fix.pod_limit_cores)):
        if cores:
            patch.setdefault("resources", {})[kind] = {"cpu": _quantity(cores)}
    return patch


def workload_command(pod: Pod, cgroup: Cgroup, fix: Fix) -> str | None:
    if cgroup.role == "ephemeral":
        return None
    owner = pod.workload_kind or "", pod.workload or ""
    return Kubectl(pod.namespace).patch_template(*owner, spec_patch(cgroup, fix))


def resize_command(pod: Pod, cgroup: Cgroup, fix: Fix, options: Sequence[str]) -> str | None:
    if not fix.in_place:
        return None
    patch = {"spec": spec_patch(cgroup, fix)}
    return Kubectl(pod.namespace, options).patch("pod", pod.pod, patch, "--subresource=resize")


def instead_of_a_command(pod: Pod) -> str:
    if pod.namespace == "_host":
        return "This is no pod: change its limit where it is set, as in CPUQuota= or docker update."
    if not pod.workload_kind:
        return "Its owner is unknown, since the daemon has no pod spec: set this in its manifest."
    custom = f"Set this in {pod.workload_kind} {pod.workload}, which makes the pod."
    return _BY_HAND.get(pod.workload_kind, custom)


def _quantity(cores: float | None) -> str | None:
    return cpu_quantity(cores) if cores else None
