"""What is known of a workload's present values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Container, PodResources, Resources, Role
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.patch.managers import Manager
from throttlewatch.remedy.evidence import millicores
from throttlewatch.resources.change import Change
from throttlewatch.resources.qos import BURSTABLE, GUARANTEED

if TYPE_CHECKING:  # the daemon never has a manifest, and need not load their models
    from throttlewatch.manifests import podspec
    from throttlewatch.rollout.workload import WorkloadSpec

_NOT_SCALABLE = ("", "Pod", "StaticPod", "DaemonSet", "Job", "CronJob")


class Workload(NamedTuple):
    """A workload, with its manifest where the cluster or the user's files have it."""

    key: WorkloadKey
    values: PodResources  # what a new pod would get
    running: PodResources  # what its pods have, which differs until a change has rolled out
    replicas: int = 1
    spec: "WorkloadSpec | None" = None
    written: PodResources | None = None  # the values in `spec`, before admission
    manager: Manager | None = None
    guessed: tuple[str, ...] = ()  # injected containers whose memory values are unknown
    # Why nothing of it may change, by container: as when its spec is not what runs.
    overridden: Mapping[str | None, str] | None = None
    inherited: Mapping[str, str] = {}  # annotations of its namespace, or of the pods that run
    kubectl_options: Sequence[str] = ()  # that reach its cluster

    @property
    def is_scalable(self) -> bool:
        return self.key.kind not in _NOT_SCALABLE

    @property
    def runs_once(self) -> bool:
        return self.spec.runs_once if self.spec else self.key.is_job

    @property
    def annotations(self) -> dict[str, str]:
        return {**self.inherited, **(self.spec.annotations if self.spec else {})}

    def container(self, name: str | None) -> "podspec.Container | None":
        declared = (
            (*self.spec.spec.init_containers, *self.spec.spec.containers) if self.spec else ()
        )
        return next((each for each in declared if each.name == name), None)

    def is_injected(self, name: str | None) -> bool:
        return bool(name and self.spec and not self.container(name))

    def limit(self, name: str | None) -> int | None:
        return self.values.values_by_name[name].limits.millicores

    def limited_at(self, name: str | None) -> str | None:
        """A container without a limit of its own is held to that of spec.resources."""
        return name if self.limit(name) else None

    def running_limit(self, name: str | None) -> int | None:
        return self.running.values_by_name.get(name, Resources()).limits.millicores

    def changed_to(self, after: PodResources) -> Change:
        holder = self.key._replace(cluster="", kind=self.key.kind or "Pod")
        if self.spec and self.spec.template_source:
            holder = self.spec.template_source.key
        return Change(holder, self.values, after, self.written)


class CpuValues(NamedTuple):
    """A container's request and limit in cores, or for None those of spec.resources."""

    name: str | None
    request: float | None
    limit: float | None
    role: Role = "app"


def from_cpu_values(qos: str | None, values: Iterable[CpuValues]) -> PodResources:
    """For want of a spec. One byte stands in for memory, so that the pod has its QoS class."""
    containers, shared = [], Resources()
    for each in values:
        request, limit = millicores(each.request), millicores(each.limit)
        if qos == GUARANTEED:
            own = Resources(Amounts(request or limit, 1), Amounts(limit, 1))
        else:
            own = Resources(Amounts(request or 0, 1 if qos == BURSTABLE else None), Amounts(limit))
        if each.name is None:
            shared = own
        else:
            containers.append(Container(each.name, each.role, own))
    return PodResources(containers=tuple(containers), resources=shared)
