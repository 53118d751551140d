"""A proposed change to a pod's CPU values, and the pod that results."""

from typing import NamedTuple

from throttlewatch.kube.model.pods import PodResources


class CpuChange(NamedTuple):
    """New CPU values for a container, or for spec.resources if `container` is None."""

    container: str | None
    request_millicores: int | None
    limit_millicores: int | None  # None removes the limit
    pod_request_millicores: int | None = None  # spec.resources must follow; None keeps it
    pod_limit_millicores: int | None = None

    @classmethod
    def from_cores(cls, container: str | None, *cores: float | None) -> "CpuChange":
        """The values are in the order of the fields."""
        return cls(container, *(round(each * 1000) if each else None for each in cores))

    def applied_to(self, pod: PodResources) -> PodResources:
        return pod.with_cpu(
            None,
            self.pod_request_millicores or pod.resources.requests.millicores,
            self.pod_limit_millicores or pod.resources.limits.millicores,
        ).with_cpu(self.container, self.request_millicores, self.limit_millicores)
