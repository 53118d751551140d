"""A pod's spec: its containers, their probes, and where it may run."""

# ruff: noqa: RUF012  (pydantic copies defaults, and ruff cannot see that Part is its model)

from typing import Any, Literal

from pydantic import AliasChoices, Field, SkipValidation, model_validator

from throttlewatch.kube.model import pods
from throttlewatch.manifests.parts import Count, Items, Part, Quantities, Selection, amounts
from throttlewatch.resources.runtimes import Runtime, runtime_of

HOSTNAME = "kubernetes.io/hostname"


class ResourceRequirements(Part):
    """The `resources` of a container or a pod."""

    requests: Quantities = {}
    limits: Quantities = {}

    @property
    def parsed(self) -> pods.Resources:
        return pods.Resources(amounts(self.requests), amounts(self.limits))


class Action(Part):
    """A hook's exec or sleep action."""

    command: Items[str] = []
    seconds: Count = 0


class Hook(Part):
    """A lifecycle hook."""

    exec: Action | None = None
    sleep: Action | None = None


class Lifecycle(Part):
    """A container's lifecycle hooks."""

    pre_stop: Hook | None = None


class Port(Part):
    """A port of a container or a Service."""

    name: str = ""
    port: int = Field(default=0, validation_alias=AliasChoices("containerPort", "port"))
    target_port: int | str | None = None
    protocol: str = "TCP"
    host_port: int = 0
    host_ip: str = Field(default="", alias="hostIP")


class Probe(Part):
    """A container's probe, with Kubernetes' defaults."""

    # A variable in place of a number must not keep the rest of the workload from being read.
    initial_delay_seconds: Any = 0
    period_seconds: Any = 10
    failure_threshold: Any = 3

    @property
    def last_chance_seconds(self) -> int | None:
        """The first try may come as soon as the initial delay has passed."""
        numbers = self.initial_delay_seconds, self.failure_threshold or 3, self.period_seconds or 10
        if not all(type(each) is int and 0 <= each < 2**31 for each in numbers):
            return None
        delay, tries, period = numbers
        return int(delay + (tries - 1) * period)


class Container(Part):
    """A container in a pod's spec."""

    name: str
    image: str = ""
    command: Items[str] = []
    args: Items[str] = []
    ports: Items[Port] = []
    resources: ResourceRequirements = Field(default_factory=ResourceRequirements)
    runtime: SkipValidation[Runtime] = Field(default=Runtime(), alias="throttlewatch/runtime")
    restart_policy: str = ""
    readiness_probe: Part | None = None
    startup_probe: Probe | None = None
    liveness_probe: Probe | None = None
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)

    @model_validator(mode="before")
    @classmethod
    def _read_runtime(cls, raw: Any) -> Any:
        return raw | {"throttlewatch/runtime": runtime_of(raw)} if isinstance(raw, dict) else raw

    @property
    def restarting_probe(self) -> tuple[str, Probe] | None:
        """The one that ends a slow start."""
        if self.startup_probe:
            return "startupProbe", self.startup_probe
        return ("livenessProbe", self.liveness_probe) if self.liveness_probe else None


class Taint(Part):
    """A node's taint, or a pod's toleration."""

    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class NodeTerms(Part):
    """Node selector terms, of which one must match."""

    node_selector_terms: Items[Selection] = []


class NodeAffinity(Part):
    """A pod's node affinity."""

    required: NodeTerms | None = Field(
        default=None, alias="requiredDuringSchedulingIgnoredDuringExecution"
    )


class PodTerm(Part):
    """The pods that a pod must, or must not, share a topology domain with."""

    topology_key: str
    label_selector: Selection | None = None
    namespaces: Items[str] = []
    namespace_selector: Selection | None = None
    match_label_keys: Items[str] = []
    mismatch_label_keys: Items[str] = []


class PodAffinity(Part):
    """A pod's affinity or anti-affinity to other pods."""

    required: Items[PodTerm] = Field(
        default=[], alias="requiredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Part):
    """A pod's affinity rules."""

    node_affinity: NodeAffinity = Field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None

    @property
    def attracting(self) -> list[PodTerm]:
        return self.pod_affinity.required if self.pod_affinity else []

    @property
    def repelling(self) -> list[PodTerm]:
        return self.pod_anti_affinity.required if self.pod_anti_affinity else []


class Spread(Part):
    """A topology spread constraint."""

    topology_key: str
    max_skew: Count = 1
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: Selection | None = None
    match_label_keys: Items[str] = []
    min_domains: Count = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"

    @property
    def strict(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"


class Named(Part):
    """An entry of which only the name is used."""

    name: str = ""


class ClaimReference(Part):
    """A volume's PersistentVolumeClaim."""

    claim_name: str = ""


class Volume(Part):
    """A pod's volume."""

    persistent_volume_claim: ClaimReference | None = None


class PodSpec(Part):
    """The spec of a pod or a pod template."""

    containers: Items[Container] = []
    init_containers: Items[Container] = []
    resources: ResourceRequirements = Field(default_factory=ResourceRequirements)
    overhead: Quantities = {}
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None
    readiness_gates: Items[Part] = []
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Field(default_factory=Affinity)
    tolerations: Items[Taint] = []
    topology_spread_constraints: Items[Spread] = []
    priority_class_name: str = ""
    priority: int = 0
    restart_policy: str = "Always"
    scheduler_name: str = "default-scheduler"
    scheduling_gates: Items[Named] = []
    host_network: bool = False
    volumes: Items[Volume] = []

    @property
    def roles(self) -> list[tuple[Container, pods.Role]]:
        """Every container, in the order in which they start."""
        first: list[tuple[Container, pods.Role]] = [
            (each, "sidecar" if each.restart_policy == "Always" else "init")
            for each in self.init_containers
        ]
        return first + [(each, "app") for each in self.containers]

    @property
    def lasting_containers(self) -> list[Container]:
        return [*self.containers, *(each for each, role in self.roles if role == "sidecar")]

    @property
    def pod_resources(self) -> pods.PodResources:
        return pods.PodResources(
            containers=tuple(
                pods.Container(c.name, role, c.resources.parsed) for c, role in self.roles
            ),
            resources=self.resources.parsed,
            priority_class=self.priority_class_name or None,
            overhead=amounts(self.overhead),
            has_deadline=self.active_deadline_seconds is not None,
        )

    @property
    def claim_names(self) -> list[str]:
        claims = (each.persistent_volume_claim for each in self.volumes)
        return [each.claim_name for each in claims if each]

    @property
    def pinned(self) -> bool:
        """Whether it names the one node that it runs on."""
        return bool(self.node_name) or HOSTNAME in self.node_selector
