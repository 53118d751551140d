"""The daemon's JSON, for the daemon that builds it and the commands that read it.

docs/api.md describes the fields, which users depend on. A new field has a default, so that the last
release's daemons can be read during an upgrade. client/validation.py applies the bounds.
"""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from annotated_types import Interval

Ratio = Annotated[float, Interval(ge=0, le=1)]
Amount = Annotated[float, Interval(ge=0, le=2**64)]
Limit = Annotated[float, Interval(ge=1e-6, le=2**64)]
Count = Annotated[int, Interval(ge=0, le=2**64)]


def _reading(path: str) -> Any:
    """A field that the builder copies from the cgroup's Readings."""
    return field(default=None, metadata={"reading": path})


class Document:
    """A JSON object. Fields that a newer daemon adds are kept and passed on."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "allow", "allow_inf_nan": False}


def to_json(document: Any, **style: Any) -> str:
    return json.dumps(document, default=vars, **style)


@dataclass(kw_only=True)
class Advice(Document):
    """The recommended CPU limit and request."""

    limit_cores: Limit | None = None
    limit_is_upper_bound: bool = False
    limit_above_cores: Amount | None = None
    request_cores: Amount | None = None
    next_limit_cores: Limit | None = None
    is_first_estimate: bool = False
    confidence: str | None = None
    caveats: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Fix(Document):
    """One change of CPU values, and what follows from it."""

    action: str
    request_cores: Amount | None = None
    limit_cores: Amount | None = None
    pod_request_cores: Amount | None = None
    pod_limit_cores: Amount | None = None
    qos_after: str | None = None
    in_place: bool | None = None
    not_in_place_because: str | None = None
    in_place_restarts: bool = False
    fits_on_node: bool | None = None
    removes_pod_limit: bool = False
    limit_is_next_step: bool = False
    advised: bool = True
    refused_because: str | None = None
    warnings: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Point(Document):
    """The predicted throttle ratio and delay at one limit."""

    limit_cores: Amount
    throttle_ratio: Ratio
    delay_seconds: Amount | None = None


@dataclass(kw_only=True)
class Period(Document):
    """One CFS period."""

    usage_cores: Annotated[float, Interval(ge=-0.001, le=2**64)]  # rounding can pass 0
    throttled: bool


@dataclass(kw_only=True)
class Bursts(Document):
    """The bursts of work that hit the limit."""

    number: int
    regular: bool
    typical_seconds: float
    largest_seconds: float
    peak_cores: float
    typical_delay_seconds: float
    longest_delay_seconds: float


@dataclass(kw_only=True)
class Profile(Document):
    """What fast sampling found out about one CPU limit."""

    seconds: float | None = None
    age_seconds: Amount | None = None
    mean_cores: float | None = None
    parallelism: float | None = None
    stalled_share: float | None = None
    demand_hidden: bool = False
    bursts: Bursts | None = None
    least_limit_cores: float | None = None
    limit_cores: Limit | None = None
    evidence_seconds: Amount | None = None
    caveats: list[str] = field(default_factory=list)
    request_cores: Amount | None = None
    curve: list[Point] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    active_periods: Count | None = None
    throttled_periods: Count | None = None


@dataclass(kw_only=True)
class Neighbor(Document):
    """A pod that used more than its request while a container waited for a CPU."""

    namespace: str
    pod: str
    excess_cores: Amount
    request_cores: Amount | None = None


@dataclass(kw_only=True)
class Drift(Document):
    """A cgroup setting that is not what the pod asks for."""

    setting: str
    expected: str
    actual: str


@dataclass(kw_only=True)
class Expected(Document):
    """The cgroup settings that follow from the spec."""

    cpu_shares: int
    cpu_weight_linear: int
    cpu_weight_quadratic: int
    cpu_max: str
    memory_max_bytes: int | None
    memory_high_bytes: int | None
    memory_protected_bytes: int


@dataclass(kw_only=True)
class Counters(Document):
    """The kernel's totals since the cgroup was made."""

    periods: Count
    throttled_periods: Count
    usage_seconds: Amount


@dataclass(kw_only=True)
class NodeRoom(Document):
    """What bounds a resize of a pod on its node."""

    allocatable_cores: Amount | None = None
    unrequested_cores: float | None = None
    max_limit_cores: Amount | None = None  # the annotation of the pod or its namespace
    kubelet_version: tuple[int, int] | None = None
    pins_cpus: bool = False


@dataclass(kw_only=True)
class Cgroup(Document):
    """A container's cgroup, or a pod's own."""

    name: str | None = None
    role: str | None = None
    restarts: int | None = None
    started_at: float | None = None
    throttle_ratio: Ratio | None = None
    periods: Count | None = None
    throttled_periods: Count | None = None
    usage_cores: Amount | None = None
    measured_seconds: Amount | None = None
    unreadable: bool = False
    request_cores: Amount | None = None
    limit_cores: Limit | None = _reading("settings.limit_cores")
    limit_changed: bool = False
    period_seconds: Limit | None = _reading("settings.period_seconds")
    memory_working_set_bytes: Count | None = _reading("memory.working_set_bytes")
    memory_request_bytes: Count | None = None
    memory_limit_bytes: Count | None = _reading("memory.limit_bytes")
    memory_high_bytes: Count | None = _reading("memory.high_bytes")
    memory_high_events: Count | None = _reading("memory.high_events")
    memory_pressure_seconds: Amount | None = _reading("memory.pressure_some_seconds")
    oom_kills: int | None = None
    oom_score_adj: int | None = None
    drift: list[Drift] = field(default_factory=list)
    required_limit_cores: Limit | None = None
    delay_seconds: Amount | None = None
    waiting_share: Ratio | None = None
    noisy_neighbors: list[Neighbor] = field(default_factory=list)
    cause: str | None = None
    evidence: list[str] = field(default_factory=list)
    advice: Advice | None = None
    ways_out: list[Fix] = field(default_factory=list)
    tried_limit_cores: Limit | None = None
    profile: Profile | None = None  # this and the rest only where one pod was asked for
    counters: Counters | None = None
    expected: Expected | None = None


@dataclass(kw_only=True)
class Problem(Document):
    """A reason not to trust that a daemon would see throttling."""

    reason: str
    message: str


@dataclass(kw_only=True)
class Pod(Document):
    """A pod with its cgroups."""

    namespace: str
    pod: str
    uid: str | None = None
    node: str | None = None
    cluster: str | None = None
    workload: str | None = None
    workload_kind: str | None = None
    revision: str | None = None
    labels: dict[str, str] | None = None
    qos: str | None = None
    computed_qos: str | None = None
    priority: int | None = None
    eviction_rank: int | None = None
    eviction_ranked_pods: int | None = None
    eviction_exempt: bool | None = None
    cpu_contention_share: Ratio | None = None
    window_seconds: Amount
    measured_seconds: Amount | None = None
    time: Amount = 0.0
    age_seconds: Amount | None = None
    status: str | None = None
    throttle_ratio: Ratio | None = None
    throttle_history: list[Ratio | None] = field(default_factory=list)
    significant_throttle_ratio: Ratio | None = None
    threshold: Ratio
    muted: bool = False
    delay_seconds: Amount | None = None
    cause: str | None = None
    worst_container: str | None = None
    oom_kills: int | None = None
    pod_cgroup: Cgroup | None = None
    containers: list[Cgroup] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # its node's, where it alone is asked for
    node_room: NodeRoom | None = None  # likewise

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def throttled(self) -> bool:
        return (self.significant_throttle_ratio or 0) > self.threshold

    @property
    def cgroups(self) -> list[Cgroup]:
        return [self.pod_cgroup, *self.containers] if self.pod_cgroup else self.containers

    @property
    def bottleneck(self) -> Cgroup:
        """The cgroup that the daemon chose as such, and names in `worst_container`."""
        found = (each for each in self.cgroups if each.name == self.worst_container)
        return next(found, self.cgroups[0] if self.cgroups else Cgroup())


@dataclass(kw_only=True)
class CgroupWords(Document):
    """The sentences about one cgroup."""

    name: str | None
    usage: str
    heading: str | None = None
    meaning: str | None = None
    evidence: list[str] = field(default_factory=list)
    low_confidence: str | None = None


@dataclass(kw_only=True)
class FixWords(Document):
    """A fix in words, and as text to paste."""

    container: str | None
    action: str
    text: str
    warning: str | None = None
    not_checked: str | None = None
    yaml: str | None = None
    workload_command: str | None = None
    instead_of_a_command: str | None = None
    in_place: str | None = None
    resize_command: str | None = None


@dataclass(kw_only=True)
class Words(Document):
    """What the page says of one pod."""

    verdict: str
    warnings: list[str]
    cgroups: list[CgroupWords]
    fixes: list[FixWords]
    on_its_node: list[str]
    in_cluster: bool
    explain_command: str | None
    plan_command: str | None
    try_command: str | None = None


@dataclass(kw_only=True)
class PodWithWords(Pod):
    """One pod, as the page asks for it."""

    words: Words


@dataclass(kw_only=True)
class Node(Document):
    """A node with its pods."""

    version: str | None = None
    node: str | None = None
    cluster: str | None = None
    window_seconds: Amount | None = None
    measured_seconds: Amount | None = None
    age_seconds: Amount | None = None
    threshold: Ratio | None = None
    causes: dict[str, str] = field(default_factory=dict)
    cpu: dict[str, float | None] = field(default_factory=dict)
    memory: dict[str, float | None] = field(default_factory=dict)
    memory_high_livelock_risk: bool | None = None
    problems: list[Problem] = field(default_factory=list)
    pods: list[Pod]


@dataclass(kw_only=True)
class Failure(Document):
    """The body of a 404 or a 503."""

    error: str
    problems: list[Problem] = field(default_factory=list)
