"""Pods, log links and the node as a recording stores them. Keys at their default are left out."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter

from throttlewatch.kube.loglinks import LogLink
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Container, Pod, Resources, Role
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.kube.node import Node, Version

_Amount = Annotated[int, Field(ge=0, lt=2**63)] | None
_Amounts = tuple[_Amount, _Amount]  # millicores, bytes
_Resources = tuple[_Amounts, _Amounts]  # requests, limits
_NO_AMOUNTS = (None, None)

StoredLink = tuple[str, str, str, str | None, str | None, int]
StoredNode = tuple[str, _Amounts, _Amounts, str | None]


@dataclass
class StoredContainer:
    """A container in a recording."""

    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    name: str
    role: Role = "app"
    desired: _Resources = (_NO_AMOUNTS, _NO_AMOUNTS)
    in_force: _Resources | None = None
    id: str | None = None
    previous_id: str | None = None
    started_at: float | None = None
    restarts: int = 0
    oom_killed_ids: tuple[str, ...] = ()
    resize_restarts: bool = False
    previous_started_at: float | None = None
    restarting_probe: str | None = None
    probe_allows_seconds: Annotated[float, Field(ge=0, lt=2**63)] = 0.0
    probe_delays_ready: bool = False
    ready_at: float | None = None


@dataclass
class StoredPod:
    """A pod in a recording."""

    namespace: str
    name: str
    uid: str
    cgroup_uid: str
    workload: tuple[str, str]  # kind, name
    containers: tuple[StoredContainer, ...] = ()
    qos: str | None = None
    resources: _Resources = (_NO_AMOUNTS, _NO_AMOUNTS)
    annotations: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    node_name: str | None = None
    priority: int = 0
    priority_class: str | None = None
    overhead: _Amounts = _NO_AMOUNTS
    has_deadline: bool = False
    finished: bool = False
    resize_infeasible: bool = False


_POD = TypeAdapter(StoredPod)


def encode_pod(pod: Pod) -> Any:
    fields = _stored_fields(pod, StoredPod)
    fields.update(
        workload=(pod.workload.kind, pod.workload.name),
        containers=tuple(map(_encode_container, pod.containers)),
        resources=_encode_resources(pod.resources),
        overhead=_encode_amounts(pod.overhead),
    )
    return _POD.dump_python(StoredPod(**fields), exclude_defaults=True)


def decode_pod(stored: StoredPod) -> Pod:
    fields, (kind, name) = _stored_fields(stored, StoredPod), stored.workload
    fields.update(
        workload=Owner(kind=kind, name=name),
        containers=tuple(map(_decode_container, stored.containers)),
        resources=_decode_resources(stored.resources),
        overhead=_decode_amounts(stored.overhead),
    )
    return Pod(**fields)


def encode_link(link: LogLink) -> StoredLink:
    return link.namespace, link.pod, link.container, link.short_id, link.pod_uid, link.restarts


def decode_link(stored: StoredLink) -> LogLink:
    names = "namespace", "pod", "container", "short_id", "pod_uid", "restarts"
    fields: dict[str, Any] = dict(zip(names, stored, strict=True))
    return LogLink(**fields)


def encode_node(node: Node) -> StoredNode:
    return node.name, _encode_amounts(node.capacity), _encode_amounts(node.allocatable), node.kernel


def decode_node(stored: StoredNode, kubelet_version: Version | None) -> Node:
    name, capacity, allocatable, kernel = stored
    return Node(
        name=name,
        capacity=_decode_amounts(capacity),
        allocatable=_decode_amounts(allocatable),
        kernel=kernel,
        kubelet_version=kubelet_version,
    )


def _encode_container(container: Container) -> StoredContainer:
    fields = _stored_fields(container, StoredContainer)
    fields.update(
        desired=_encode_resources(container.desired),
        in_force=container.in_force and _encode_resources(container.in_force),
    )
    return StoredContainer(**fields)


def _decode_container(stored: StoredContainer) -> Container:
    fields = _stored_fields(stored, StoredContainer)
    fields.update(
        desired=_decode_resources(stored.desired),
        in_force=stored.in_force and _decode_resources(stored.in_force),
    )
    return Container(**fields)


def _stored_fields(source: object, shape: type[StoredPod | StoredContainer]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in shape.__dataclass_fields__}


def _encode_resources(resources: Resources) -> _Resources:
    return _encode_amounts(resources.requests), _encode_amounts(resources.limits)


def _decode_resources(stored: _Resources) -> Resources:
    requests, limits = map(_decode_amounts, stored)
    return Resources(requests=requests, limits=limits)


def _encode_amounts(amounts: Amounts) -> _Amounts:
    return amounts.millicores, amounts.memory_bytes


def _decode_amounts(stored: _Amounts) -> Amounts:
    millicores, memory_bytes = stored
    return Amounts(millicores=millicores, memory_bytes=memory_bytes)
