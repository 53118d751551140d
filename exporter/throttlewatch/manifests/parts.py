"""What Kubernetes objects are made of: metadata, selectors, quantities and pod specs."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    SkipValidation,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from throttlewatch.kube.model import pods
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.quantities import Amounts, parse_amounts
from throttlewatch.kube.model.selectors import Requirement, Selector, equal_to
from throttlewatch.resources.runtimes import Runtime, runtime_of

HOSTNAME = "kubernetes.io/hostname"
_QUANTITY = re.compile(
    r"\+?([0-9]++\.?[0-9]*+|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?"
)


def _quantity(value: object) -> str:
    text = str(value).strip()
    if not _QUANTITY.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a quantity such as 250m or 512Mi")
    parse_amounts({"memory": text})  # which refuses what is too large
    return text


def _count_or_share(value: object) -> int | str:
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, str) and re.fullmatch("[0-9]{1,4}%", value):
        return value
    raise ValueError(f"{str(value)[:40]!r} is neither a count nor a share such as 25%")


T = TypeVar("T")
Items = Annotated[list[T], FailFast()]  # only the first error is reported
Quantities = dict[str, Annotated[str, BeforeValidator(_quantity)]]
CountOrShare = Annotated[int | str, BeforeValidator(_count_or_share)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    cause = "it should be a mapping" if first["type"] == "model_type" else cause
    return f"{'.'.join(map(str, first['loc']))}: {cause[0].lower()}{cause[1:]}"


def amounts(quantities: Quantities) -> Amounts:
    try:
        return parse_amounts(quantities)
    except ValueError:  # a CPU count that only overflows in millicores
        return Amounts(2**62, parse_amounts({"memory": quantities.get("memory")}).memory_bytes)


def scaled(value: int | str, total: int, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    hundredths = int(value[:-1]) * total
    return (hundredths + 99) // 100 if round_up else hundredths // 100


class Part(BaseModel):
    """The base of every model: camelCase keys, with unknown ones ignored."""

    # A default that is a model comes from a factory: pydantic's deep copy of it is far slower.
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, raw: Any) -> Any:
        """Templates leave keys without a value."""
        if not isinstance(raw, dict):
            return raw
        return {key: _without_nulls(value) for key, value in raw.items() if value is not None}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict) and None in value.values():
        return {key: each for key, each in value.items() if each is not None}
    return value


class Expression(Part):
    """One of a selector's matchExpressions."""

    key: str = Field(validation_alias=AliasChoices("key", "scopeName"))
    operator: str
    values: Items[str] = []

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(self.values))


class Selection(Part):
    """A label selector, a node selector term or a scope selector."""

    match_labels: dict[str, str] = {}
    match_expressions: Items[Expression] = []
    match_fields: Items[Expression] = []

    @property
    def selector(self) -> Selector:
        others = (each.requirement for each in self.match_expressions)
        return Selector((*equal_to(self.match_labels).requirements, *others))


class OwnerReference(Part):
    """A reference to another object, such as an owner."""

    kind: str
    name: str
    controller: bool = False


class Metadata(Part):
    """An object's metadata."""

    name: str = Field(default="", validation_alias=AliasChoices("name", "generateName"))
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}
    owner_references: Items[OwnerReference] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def controller(self) -> Owner | None:
        owners = (Owner(each.kind, each.name) for each in self.owner_references if each.controller)
        return next(owners, None)


class Condition(Part):
    """One of a status's conditions."""

    type: str
    status: str
    reason: str = ""
    message: str = ""


class Status(Part):
    """The status fields that we use, of all kinds together."""

    phase: str = ""
    conditions: Items[Condition] = []
    allocatable: Quantities = {}
    used: Quantities = {}
    desired_number_scheduled: Count = 0

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        return next((c for c in self.conditions if (c.type, c.status) == (kind, status)), None)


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
