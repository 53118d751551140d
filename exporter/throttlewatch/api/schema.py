"""A daemon's JSON, checked. Fields that a newer daemon adds are kept and passed on."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from throttlewatch.kube.client import ApiError


class Document(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    @classmethod
    def checked(cls, raw: Any) -> Self:
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise ApiError(0, f"its answer is not a throttlewatch daemon's ({field})") from None


class Advice(Document):
    limit_cores: float | None = None
    limit_is_upper_bound: bool = False
    limit_above_cores: float | None = None
    request_cores: float | None = None


class Fix(Document):
    action: str
    request_cores: float | None = None
    limit_cores: float | None = None
    pod_request_cores: float | None = None
    pod_limit_cores: float | None = None
    qos_after: str | None = None
    in_place: bool | None = None
    not_in_place_because: str | None = None
    in_place_restarts: bool = False
    fits_on_node: bool | None = None


class Point(Document):
    limit_cores: float
    throttle_ratio: float


class Period(Document):
    usage_cores: float
    throttled: bool


class Profile(Document):
    demand_hidden: bool = False
    curve: list[Point] = []
    periods: list[Period] = []


class Drift(Document):
    setting: str
    expected: str
    actual: str


class Cgroup(Document):
    name: str | None = None
    role: str | None = None
    restarts: int | None = None
    started_at: float | None = None
    throttle_ratio: float | None = None
    usage_cores: float | None = None
    request_cores: float | None = None
    limit_cores: float | None = None
    limit_changed: bool = False
    period_seconds: float | None = None
    memory_working_set_bytes: int | None = None
    memory_request_bytes: int | None = None
    memory_limit_bytes: int | None = None
    drift: list[Drift] = []
    cause: str | None = None
    evidence: list[str] = []
    advice: Advice | None = None
    ways_out: list[Fix] = []
    profile: Profile | None = None


class Pod(Document):
    namespace: str
    pod: str
    uid: str | None = None
    node: str | None = None
    workload: str | None = None
    workload_kind: str | None = None
    labels: dict[str, str] | None = None
    qos: str | None = None
    eviction_rank: int | None = None
    eviction_exempt: bool | None = None
    cpu_contention_share: float | None = None
    window_seconds: float
    time: float = 0.0
    throttle_ratio: float | None = None
    throttle_history: list[float | None] = []
    significant_throttle_ratio: float | None = None
    threshold: float
    muted: bool = False
    cause: str | None = None
    worst_container: str | None = None
    oom_kills: int | None = None
    pod_cgroup: Cgroup | None = None
    containers: list[Cgroup] = []

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def held_back(self) -> bool:
        return (self.significant_throttle_ratio or 0) > self.threshold

    @property
    def cgroups(self) -> list[Cgroup]:
        return [self.pod_cgroup, *self.containers] if self.pod_cgroup else self.containers

    @property
    def focus(self) -> Cgroup:
        """The cgroup whose limit matters most."""
        found = (each for each in self.cgroups if each.name == self.worst_container)
        return next(found, self.cgroups[0] if self.cgroups else Cgroup())


class Node(Document):
    node: str | None = None
    pods: list[Pod]
