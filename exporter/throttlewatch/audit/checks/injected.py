"""What a template lacks, but its pods get from an admission webhook."""

from collections.abc import Callable, Sequence

from throttlewatch.manifests.podspec import Container
from throttlewatch.rollout.workload import WorkloadSpec

_PLACEHOLDER_IMAGE = "auto"  # Istio's webhook writes the whole container


def gets(
    workload: WorkloadSpec, containers: Sequence[Container], has: Callable[[Container], bool]
) -> bool:
    """Whether one of those containers will have something. Pods that exist show it best."""
    names = {each.name for each in containers}
    return any(each.image == _PLACEHOLDER_IMAGE for each in containers) or (
        bool(workload.current_pods)
        and all(
            any(c.name in names and has(c) for c in pod.spec.containers + pod.spec.init_containers)
            for pod in workload.current_pods
        )
    )


def has_gates(workload: WorkloadSpec) -> bool:
    """A load balancer's controller adds its readiness gate to each pod."""
    pods = workload.current_pods
    return bool(workload.spec.readiness_gates) or (
        bool(pods) and all(pod.spec.readiness_gates for pod in pods)
    )


def gets_requests(workload: WorkloadSpec) -> bool:
    containers = workload.spec.containers
    if any(
        vpa.spec.controls(each.name) for vpa in workload.vertical_scalers for each in containers
    ):
        return True
    return gets(workload, containers, lambda each: any(each.resources.parsed.requests))
