"""The fields of Kubernetes objects that the checks use, with Kubernetes' defaults."""

# ruff: noqa: RUF012  (pydantic copies defaults, and ruff cannot see that Part is its model)

import time
from datetime import datetime
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from pydantic import AliasChoices, Field, model_validator

from throttlewatch.kube.model.kinds import CUSTOM
from throttlewatch.kube.model.owners import OWNER_ANNOTATIONS, Owner, WorkloadKey
from throttlewatch.kube.model.pods import Resources
from throttlewatch.kube.model.selectors import Requirement
from throttlewatch.manifests.parts import (
    Count,
    CountOrShare,
    Items,
    Metadata,
    OwnerReference,
    Part,
    Quantities,
    Selection,
    Status,
    amounts,
)
from throttlewatch.manifests.podspec import PodSpec, Port, Taint
from throttlewatch.manifests.scaling import (
    AutoscalerSpec,
    ScaledObjectSpec,
    TargetRef,
    VerticalAutoscalerSpec,
)
from throttlewatch.manifests.strategies import Strategy, UpdateStrategy

IGNORE_ANNOTATION = "throttlewatch/audit-ignore"
HOOK_ANNOTATIONS = ("helm.sh/hook", "argocd.argoproj.io/hook")
POD_ANNOTATIONS = (
    "throttlewatch/",
    *HOOK_ANNOTATIONS,
)  # what those kept of a running pod begin with
# These own an object as a part of theirs, or only so that it is deleted with them.
_NO_OPERATORS = frozenset((
    "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "CronJob",
    "Job", "Rollout", "DeploymentConfig", "Pod", "Node", "Namespace", "ConfigMap", "Secret",
))  # fmt: skip
_REPLICA_SPECS: WeakValueDictionary[str, PodSpec] = WeakValueDictionary()


class Object(Part):
    """The fields that every Kubernetes object has, and the file it came from."""

    kind: str = ""
    metadata: Metadata = Field(default_factory=Metadata)
    status: Status = Field(default_factory=Status)
    file: str | None = Field(default=None, alias="throttlewatch/file")

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey("", self.metadata.namespace, self.kind, self.metadata.name)

    @property
    def operator(self) -> Owner | None:
        """The owner that would undo a patch. OLM and Strimzi do not mark theirs as controller."""
        owners = (
            Owner(each.kind, each.name)
            for each in sorted(self.metadata.owner_references, key=lambda o: not o.controller)
            if each.kind not in _NO_OPERATORS and (each.controller or each.kind != "Application")
        )
        return next(owners, None)


class Pod(Object):
    """A pod or a pod template."""

    spec: PodSpec = Field(default_factory=PodSpec)

    @model_validator(mode="after")
    def _save_memory(self) -> Self:
        """Most of a cluster is running pods, and replicas differ only in their node."""
        if self.status.phase and self.spec.node_name:
            kept, written = (*POD_ANNOTATIONS, *OWNER_ANNOTATIONS), self.metadata.annotations
            self.metadata.annotations = {k: v for k, v in written.items() if k.startswith(kept)}
            alike = repr(self.spec.model_dump(exclude={"node_name"}, exclude_unset=True))
            first = _REPLICA_SPECS.setdefault(alike, self.spec)
            if first is not self.spec:
                self.spec = first.model_copy(update={"node_name": self.spec.node_name})
        return self

    def older_than(self, seconds: float) -> bool:
        created = self.metadata.creation_timestamp
        return not created or time.time() - created.timestamp() > seconds


class WorkloadRef(TargetRef):
    """The Deployment from which a Rollout takes its pod template."""

    scale_down: str = "never"


class ControllerSpec(Part):
    """The spec of any kind that has a pod template."""

    replicas: Count | None = Field(
        default=None, validation_alias=AliasChoices("replicas", "parallelism")
    )
    strategy: Strategy = Field(default_factory=Strategy)
    update_strategy: UpdateStrategy = Field(default_factory=UpdateStrategy)
    ttl_seconds_after_finished: Count | None = None
    active_deadline_seconds: Any = None
    concurrency_policy: Any = None
    schedule: Any = None
    completions: Any = None
    paused: Any = None
    workload_ref: WorkloadRef | None = None
    template: Pod = Field(default_factory=Pod)
    job_template: "Controller | None" = None


class Controller(Object):
    """An object that creates pods, such as a Deployment or a Job."""

    spec: ControllerSpec = Field(default_factory=lambda: ControllerSpec())
    # Kept for custom kinds only, whose JSON patch depends on which fields exist.
    written_spec: Any = Field(default=None, alias="throttlewatch/spec")

    @model_validator(mode="before")
    @classmethod
    def _keep_spec(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and str(raw.get("kind")) in CUSTOM:
            return raw | {"throttlewatch/spec": raw.get("spec")}
        return raw


class ServiceSpec(Part):
    """A Service's spec."""

    type: str = "ClusterIP"
    cluster_ip: str = Field(default="", alias="clusterIP")
    selector: dict[str, str] = {}
    ports: Items[Port] = []
    publish_not_ready_addresses: bool = False


class Service(Object):
    """A Service, which sends requests to the pods that it selects."""

    spec: ServiceSpec = Field(default_factory=ServiceSpec)


class PodDisruptionBudgetSpec(Part):
    """A PodDisruptionBudget's spec."""

    selector: Selection | None = None
    min_available: CountOrShare | None = None
    max_unavailable: CountOrShare | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class PodDisruptionBudget(Object):
    """A PodDisruptionBudget (PDB), which limits evictions."""

    spec: PodDisruptionBudgetSpec = Field(default_factory=PodDisruptionBudgetSpec)


class NodeSpec(Part):
    """A node's spec."""

    unschedulable: bool = False
    taints: Items[Taint] = []


class Node(Object):
    """A node, with its labels, taints and allocatable resources."""

    spec: NodeSpec = Field(default_factory=NodeSpec)


class PriorityClass(Object):
    """A PriorityClass, which decides which pods preempt which."""

    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class ResourceQuotaSpec(Part):
    """A ResourceQuota's spec."""

    hard: Quantities = {}
    scopes: Items[str] = []
    scope_selector: Selection = Field(default_factory=Selection)

    @property
    def scope_terms(self) -> list[Requirement]:
        plain = (Requirement(scope, "Exists") for scope in self.scopes)
        return [*plain, *(each.requirement for each in self.scope_selector.match_expressions)]


class ResourceQuota(Object):
    """A ResourceQuota, which caps the totals of a namespace."""

    spec: ResourceQuotaSpec = Field(default_factory=ResourceQuotaSpec)


class LimitRangeItem(Part):
    """A LimitRange's defaults and bounds for containers, or for pods."""

    type: str = ""
    default: Quantities = {}
    default_request: Quantities = {}
    max: Quantities = {}
    min: Quantities = {}
    max_limit_request_ratio: Quantities = {}

    @property
    def defaults(self) -> Resources:
        """As the API server completes them when it stores a LimitRange."""
        limits = self.max | self.default
        return Resources(amounts(self.min | limits | self.default_request), amounts(limits))


class LimitRangeSpec(Part):
    """A LimitRange's spec."""

    limits: Items[LimitRangeItem] = []


class LimitRange(Object):
    """A LimitRange, which sets defaults and bounds in a namespace."""

    spec: LimitRangeSpec = Field(default_factory=LimitRangeSpec)


class Autoscaler(Object):
    """A HorizontalPodAutoscaler (HPA)."""

    spec: AutoscalerSpec


class ScaledObject(Object):
    """KEDA's autoscaler, which makes and owns an HPA."""

    spec: ScaledObjectSpec


Scaler = Autoscaler | ScaledObject


class VerticalAutoscaler(Object):
    """A VerticalPodAutoscaler (VPA), which sets the requests of new pods."""

    spec: VerticalAutoscalerSpec = Field(default_factory=VerticalAutoscalerSpec)


class ClaimSpec(Part):
    """A PersistentVolumeClaim's spec."""

    access_modes: Items[str] = []
    storage_class_name: str = ""


class PersistentVolumeClaim(Object):
    """A PersistentVolumeClaim, whose access modes say which pods can share it."""

    spec: ClaimSpec = Field(default_factory=ClaimSpec)


class Event(Object):
    """A Kubernetes Event."""

    involved_object: OwnerReference | None = None
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None


class Kind(NamedTuple):
    """A kind's resource in the API, and its model."""

    resource: str
    model: type[Object]


KINDS = {
    "Deployment": Kind("apps/v1/deployments", Controller),
    "StatefulSet": Kind("apps/v1/statefulsets", Controller),
    "DaemonSet": Kind("apps/v1/daemonsets", Controller),
    "ReplicaSet": Kind("apps/v1/replicasets", Controller),
    "ReplicationController": Kind("replicationcontrollers", Controller),
    "CronJob": Kind("batch/v1/cronjobs", Controller),
    "Job": Kind("batch/v1/jobs", Controller),
    "Rollout": Kind("argoproj.io/v1alpha1/rollouts", Controller),
    "DeploymentConfig": Kind("apps.openshift.io/v1/deploymentconfigs", Controller),
    "Pod": Kind("pods", Pod),
    "Service": Kind("services", Service),
    "PodDisruptionBudget": Kind("policy/v1/poddisruptionbudgets", PodDisruptionBudget),
    "ResourceQuota": Kind("resourcequotas", ResourceQuota),
    "LimitRange": Kind("limitranges", LimitRange),
    "HorizontalPodAutoscaler": Kind("autoscaling/v2/horizontalpodautoscalers", Autoscaler),
    "ScaledObject": Kind("keda.sh/v1alpha1/scaledobjects", ScaledObject),
    "VerticalPodAutoscaler": Kind(
        "autoscaling.k8s.io/v1/verticalpodautoscalers", VerticalAutoscaler
    ),
    "PersistentVolumeClaim": Kind("persistentvolumeclaims", PersistentVolumeClaim),
    "Namespace": Kind("namespaces", Object),
    "Event": Kind("events", Event),
    "Node": Kind("nodes", Node),
    "PriorityClass": Kind("scheduling.k8s.io/v1/priorityclasses", PriorityClass),
}
CLUSTER_WIDE = ("Node", "PriorityClass", "Namespace")
OPTIONAL = (*CUSTOM, "ScaledObject", "VerticalPodAutoscaler")  # a cluster may well lack these
