"""What to paste for one pod, or to do where no command would work. Nothing here is run."""

from collections.abc import Sequence
from dataclasses import replace

from throttlewatch.api.schema import Fix, Pod
from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.owners import VIRTUAL
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.patches import merge_patch
from throttlewatch.patch.values import patch_of, resources_path
from throttlewatch.resources.change import Change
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


def resize_command(pod: Pod, name: str | None, fix: Fix, options: Sequence[str]) -> str | None:
    if not fix.in_place:
        return None
    role = next((each.role for each in pod.containers if each.name == name), None)
    own, shared = resources_path("Pod", name, role), resources_path("Pod", None, None)
    cores = {
        (*own, "requests", "cpu"): fix.request_cores,
        (*own, "limits", "cpu"): fix.limit_cores,
        (*shared, "requests", "cpu"): fix.pod_request_cores,
        (*shared, "limits", "cpu"): fix.pod_limit_cores,
    }
    patch = merge_patch({path: cpu_quantity(each) for path, each in cores.items() if each})
    return Kubectl(pod.namespace, options).patch("pod", pod.pod, patch, "--subresource=resize")


def patch_yaml(change: Change) -> str:
    """A strategic merge patch of the workload, or of the pod where no template takes one."""
    _, namespace, kind, name = change.holder
    if kind in PATCHABLE:
        version = PATCHABLE[kind].resource.rpartition("/")[0] or "v1"
        head = {
            "apiVersion": version,
            "kind": kind,
            "metadata": {"name": name, "namespace": namespace},
        }
    else:
        head, change = {}, replace(change, holder=change.holder._replace(kind="Pod"))
    return to_yaml(head | merge_patch(patch_of(change).objects[0].values))


def instead_of_a_command(pod: Pod) -> str:
    if pod.namespace == "_host":
        return "This is no pod: change its limit where it is set, as in CPUQuota= or docker update."
    if not pod.workload_kind:
        return "Its owner is unknown, since the daemon has no pod spec: set this in its manifest."
    custom = f"Set this in {pod.workload_kind} {pod.workload}, which makes the pod."
    return _BY_HAND.get(pod.workload_kind, custom)
