"""The parts of a pod that we use. Everything else, env and args above all, is dropped here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from throttlewatch.kube.model.owners import Owner, workload_of_pod
from throttlewatch.kube.model.quantities import Amounts, parse_amounts

Json = dict[str, Any]
Role = Literal["app", "init", "sidecar", "ephemeral"]

_ANNOTATION_PREFIX = "throttlewatch/"
_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000


class Resources(NamedTuple):
    """The requests and limits of a container or a pod."""

    requests: Amounts = Amounts()
    limits: Amounts = Amounts()

    def defaulted(self) -> "Resources":
        """At admission a missing request becomes the limit."""
        return Resources(self.requests.filled_from(self.limits), self.limits)

    def with_cpu(self, request: int | None, limit: int | None) -> "Resources":
        return Resources(
            self.requests._replace(millicores=request), self.limits._replace(millicores=limit)
        )


@dataclass(frozen=True, slots=True)
class Container:
    """One container of a pod, with its resources and its status."""

    name: str
    role: Role = "app"
    desired: Resources = field(default_factory=Resources)
    in_force: Resources | None = None  # differs from `desired` while a resize is under way
    id: str | None = None
    previous_id: str | None = None
    started_at: float | None = None  # Unix time
    restarts: int = 0
    oom_killed_ids: tuple[str, ...] = ()
    resize_restarts: bool = False  # when its CPU changes in place
    previous_started_at: float | None = None
    restarting_probe: str | None = None  # the one that ends a slow start
    probe_allows_seconds: float = 0.0
    probe_delays_ready: bool = False  # a readinessProbe or a startupProbe
    ready_at: float | None = None  # when its pod last became Ready

    @property
    def has_probe(self) -> bool:
        return self.probe_delays_ready or bool(self.restarting_probe)

    @property
    def resources(self) -> Resources:
        return self.in_force or self.desired


@dataclass(frozen=True, slots=True, kw_only=True)
class PodResources:
    """What a pod or a pod template asks for, and what decides which ResourceQuotas count it."""

    containers: tuple[Container, ...] = ()
    resources: Resources = field(default_factory=Resources)  # spec.resources
    overhead: Amounts = field(default_factory=Amounts)
    priority_class: str | None = None
    has_deadline: bool = False

    def with_values(self, container: str | None, values: Resources) -> Self:
        """Changes a container's values, or for None those of spec.resources."""
        if container is None:
            return replace(self, resources=values)
        containers = (
            replace(c, desired=values) if c.name == container else c for c in self.containers
        )
        return replace(self, containers=tuple(containers))

    def with_cpu(self, container: str | None, request: int | None, limit: int | None) -> Self:
        present = self.values_by_name.get(container, Resources())
        return self.with_values(container, present.with_cpu(request, limit))

    @property
    def values_by_name(self) -> dict[str | None, Resources]:
        """The containers' desired values, and under None those of spec.resources."""
        found: dict[str | None, Resources] = {each.name: each.desired for each in self.containers}
        return found | {None: self.resources}


@dataclass(frozen=True, slots=True)
class Pod(PodResources):
    """A pod as the API describes it, reduced to the fields that we use."""

    namespace: str
    name: str
    uid: str
    cgroup_uid: str  # a static pod's cgroup is named after its manifest's hash
    workload: Owner
    qos: str | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)  # ours only
    labels: Mapping[str, str] = field(default_factory=dict)
    node_name: str | None = None
    priority: int = 0
    finished: bool = False
    resize_infeasible: bool = False

    @property
    def critical(self) -> bool:
        """IsCriticalPod in the kubelet's pkg/kubelet/types."""
        return self.workload.kind == "StaticPod" or self.priority >= _SYSTEM_CRITICAL_PRIORITY


def parse_pod(raw: Json) -> Pod:
    """Raises ValueError for anything that is not a pod."""
    try:
        return _pod(raw)
    except KeyError as error:
        raise ValueError(f"it has no {error.args[0]}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"a field has the wrong type ({error})") from None


def _pod(raw: Json) -> Pod:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    annotations = metadata.get("annotations") or {}
    statuses = {
        entry["name"]: entry
        for key in ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
        for entry in status.get(key) or ()
    }
    roles: dict[str, Role] = {
        "initContainers": "init",
        "containers": "app",
        "ephemeralContainers": "ephemeral",
    }
    static_uid = annotations.get("kubernetes.io/config.mirror") or annotations.get(
        "kubernetes.io/config.hash"
    )
    # The kubelet's own copy of a static pod has no owner reference.
    owner = Owner("Node", spec.get("nodeName") or "") if static_uid else _controller(metadata)
    labels = {_text(k): _text(v) for k, v in (metadata.get("labels") or {}).items()}
    created_at = _unix_time(metadata.get("creationTimestamp"))
    ready_at = _ready_at(status)
    return Pod(
        namespace=_text(metadata.get("namespace", "default")),
        name=_text(metadata["name"]),
        uid=_text(metadata["uid"]),
        cgroup_uid=_text(static_uid or metadata["uid"]),
        workload=workload_of_pod(
            _text(metadata["name"]), owner, labels, created_at, None, annotations
        ),
        containers=tuple(
            _container(entry, role, statuses.get(entry["name"], {}), ready_at)
            for key, role in roles.items()
            for entry in spec.get(key) or ()
        ),
        qos=status.get("qosClass") and _text(status["qosClass"]),
        resources=parse_resources(spec.get("resources")),
        annotations={
            key: str(value)[:256]
            for key, value in annotations.items()
            if key.startswith(_ANNOTATION_PREFIX)
        },
        labels=labels,
        node_name=spec.get("nodeName") and _text(spec["nodeName"]),
        priority=int(spec.get("priority") or 0),
        priority_class=spec.get("priorityClassName") and _text(spec["priorityClassName"]),
        overhead=parse_amounts(spec.get("overhead")),
        has_deadline=spec.get("activeDeadlineSeconds") is not None,
        finished=status.get("phase") in ("Succeeded", "Failed"),
        resize_infeasible=any(
            (condition.get("type"), condition.get("reason")) == ("PodResizePending", "Infeasible")
            for condition in status.get("conditions") or ()
        ),
    )


def _ready_at(status: Json) -> float | None:
    """A readiness gate delays Ready, but not ContainersReady."""
    conditions = {each.get("type"): each for each in status.get("conditions") or ()}
    ready = conditions.get("ContainersReady") or conditions.get("Ready") or {}
    return _unix_time(ready.get("lastTransitionTime")) if ready.get("status") == "True" else None


def _container(spec: Json, role: Role, status: Json, ready_at: float | None) -> Container:
    state = status.get("state") or {}
    last_end = (status.get("lastState") or {}).get("terminated") or {}
    ends = (last_end, {"containerID": status.get("containerID"), **(state.get("terminated") or {})})
    probe = next((name for name in ("startupProbe", "livenessProbe") if spec.get(name)), None)
    return Container(
        name=_text(spec["name"]),
        role="sidecar" if role == "init" and spec.get("restartPolicy") == "Always" else role,
        desired=parse_resources(spec.get("resources")),
        in_force=parse_resources(status["resources"]) if status.get("resources") else None,
        id=_container_id(status),
        previous_id=_container_id(last_end),
        started_at=_unix_time((state.get("running") or {}).get("startedAt")),
        previous_started_at=_unix_time((state.get("terminated") or last_end).get("startedAt")),
        restarting_probe=probe,
        probe_allows_seconds=_probe_seconds(spec[probe]) if probe else 0.0,
        probe_delays_ready=bool(spec.get("readinessProbe") or spec.get("startupProbe")),
        ready_at=ready_at,
        restarts=int(status.get("restartCount") or 0),
        resize_restarts={"resourceName": "cpu", "restartPolicy": "RestartContainer"}
        in (spec.get("resizePolicy") or ()),
        oom_killed_ids=tuple(
            killed
            for end in ends
            if end.get("reason") == "OOMKilled" and (killed := _container_id(end))
        ),
    )


def _controller(metadata: Json) -> Owner | None:
    for owner in metadata.get("ownerReferences") or ():
        if owner.get("controller"):
            return Owner(_text(owner["kind"]), _text(owner["name"]))
    return None


def _probe_seconds(probe: Json) -> float:
    """The most, with Kubernetes' defaults: the first try can come a period late."""
    failures = int(probe.get("failureThreshold") or 3) * int(probe.get("periodSeconds") or 10)
    return float(int(probe.get("initialDelaySeconds") or 0) + failures)


def parse_resources(raw: Json | None) -> Resources:
    raw = raw or {}
    return Resources(parse_amounts(raw.get("requests")), parse_amounts(raw.get("limits")))


def _container_id(status: Json) -> str | None:
    return _text(status.get("containerID") or "").rpartition("://")[2] or None


def _unix_time(stamp: str | None) -> float | None:
    return datetime.fromisoformat(stamp).timestamp() if stamp else None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, got {type(value).__name__}")
    return value.encode(errors="backslashreplace").decode()
