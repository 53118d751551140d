"""The little that a table keeps of each pod, since a cluster can have tens of thousands."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from throttlewatch.api.schema import Advice, Pod
from throttlewatch.demand.cause import Cause
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.monitor.snapshot import Status
from throttlewatch.remedy.cluster import Cluster
from throttlewatch.remedy.evidence import Evidence, Needs
from throttlewatch.remedy.live import evidence_now, is_troubled, needs_in
from throttlewatch.remedy.recommend import recommend
from throttlewatch.remedy.values import Options
from throttlewatch.remedy.workload import CpuValues, Workload, from_cpu_values

UNDECIDED = (Status.UNKNOWN, Status.TOO_EARLY)
_WITHOUT_REPLICAS = (None, "Pod", "StaticPod")


class Recommended(NamedTuple):
    """The limit for all the listed replicas."""

    limit_cores: float
    is_next_step: bool
    is_doubtful: bool


class Row(NamedTuple):
    """A pod, with the figures of the container or pod-level limit that matters most."""

    namespace: str
    pod: str
    workload_kind: str
    workload: str
    status: str | None
    throttled: bool
    throttle_ratio: float | None
    significant_throttle_ratio: float | None
    trend: bytes  # levels from 0 to 7
    measured_seconds: float | None
    window_seconds: float
    container: str | None  # None is the pod's own cgroup
    usage_cores: float | None
    request_cores: float | None
    limit_cores: float | None
    required_limit_cores: float | None
    cause: str | None
    advice: Advice | None
    delay_seconds: float | None
    needs: Needs  # of all its containers, since another replica may lead with another
    recommended: Recommended | None = None

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey("", self.namespace, self.workload_kind, self.workload)

    @property
    def shown_ratio(self) -> float | None:
        """That of the alert, and not a higher one of a nearly idle sidecar."""
        return self.significant_throttle_ratio if self.throttled else self.throttle_ratio

    @property
    def has_backlog(self) -> bool:
        """It is always throttled, so its delay has no figure."""
        return bool(self.cause == "saturated" and self.advice and self.advice.limit_is_upper_bound)


class Replicas(NamedTuple):
    """The listed pods of one workload."""

    worst: Row  # with the advice that serves them all
    pods: int
    throttled: int
    undecided: int


def row_of(pod: Pod) -> Row:
    cgroup = pod.bottleneck
    alone = pod.workload_kind in _WITHOUT_REPLICAS
    history = (ratio for ratio in pod.throttle_history if ratio is not None)
    return Row(
        namespace=sys.intern(pod.namespace),
        pod=pod.pod,
        workload_kind="Pod" if alone else sys.intern(pod.workload_kind or ""),
        workload=pod.pod if alone else sys.intern(pod.workload or ""),
        status=pod.status and sys.intern(pod.status),
        throttled=pod.throttled,
        throttle_ratio=pod.throttle_ratio,
        significant_throttle_ratio=pod.significant_throttle_ratio,
        trend=bytes(min(7, int(ratio * 7 + 0.9)) for ratio in history),
        measured_seconds=pod.measured_seconds,
        window_seconds=pod.window_seconds,
        container=cgroup.name and sys.intern(cgroup.name),
        usage_cores=cgroup.usage_cores,
        request_cores=cgroup.request_cores,
        limit_cores=cgroup.limit_cores,
        required_limit_cores=cgroup.required_limit_cores,
        cause=pod.cause,
        advice=cgroup.advice,
        delay_seconds=pod.delay_seconds,
        needs={
            n: own for n, own in needs_in(pod).items() if is_troubled(own) or own.required_limit
        },
    )


def with_recommendations(rows: Sequence[Row]) -> list[Row]:
    replicas: dict[WorkloadKey, list[Needs]] = defaultdict(list)
    for row in rows:
        replicas[row.key].append(row.needs)
    evidence = {key: evidence_now(own) for key, own in replicas.items()}
    return [row._replace(recommended=_recommended(row, evidence[row.key])) for row in rows]


def _recommended(row: Row, evidence: Evidence) -> Recommended | None:
    name = row.container
    if not (row.cause and name in evidence and evidence[name].need.limit):
        return None
    values = from_cpu_values(None, [CpuValues(name, row.request_cores, row.limit_cores)])
    found = recommend(Workload(row.key, values, values), evidence, Cluster(), Options())
    if not (found.change and (limit := found.change.limits_of(name)[1])):
        return None
    # The step for a start rests on no profile, so it has no confidence to be low.
    is_doubtful = evidence[name].need.is_doubtful and row.cause != Cause.STARTUP
    return Recommended(limit / 1000, found.is_step(name), is_doubtful)


def by_ratio(pod: Pod | Row) -> tuple[float, bool, float, str]:
    ratio = -1 if pod.throttle_ratio is None else pod.throttle_ratio
    needs_a_look = pod.cause == "contention" or pod.status == Status.UNKNOWN
    return -(pod.significant_throttle_ratio or 0), not needs_a_look, -ratio, pod.name


ORDERS: dict[str, Callable[[Row], Any]] = {
    "ratio": by_ratio,
    "delay": lambda row: (
        -(math.inf if row.has_backlog else row.delay_seconds or 0),
        by_ratio(row),
    ),
    "usage": lambda row: (-(row.usage_cores or 0), by_ratio(row)),
    "name": lambda row: (row.namespace, row.pod),
}


def by_workload(rows: Iterable[Row], order: str) -> list[Replicas]:
    groups: dict[WorkloadKey, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.key].append(row)
    workloads = [
        _replicas(groups[key])
        for key in sorted(groups, key=lambda k: (k.namespace, k.name, k.kind))
    ]
    if order != "name":
        workloads.sort(key=lambda each: ORDERS[order](each.worst))
    return workloads


def _replicas(rows: list[Row]) -> Replicas:
    # A replica below its own threshold can have a higher ratio than one above it.
    worst = min(rows, key=lambda row: (not row.throttled, by_ratio(row)))
    alike = [row for row in rows if row.container == worst.container]
    advice = worst.advice
    if recommended := worst.recommended:  # the advice of the replica that sets the limit
        own = (row.advice for row in alike if row.advice)
        advice = next((each for each in own if each.limit_cores == recommended.limit_cores), advice)
    statuses = [row.status for row in rows]
    return Replicas(
        worst._replace(
            advice=advice,
            required_limit_cores=max(row.required_limit_cores or 0 for row in alike) or None,
            status=next((each for each in UNDECIDED if each in statuses), worst.status),
        ),
        pods=len(rows),
        throttled=sum(row.throttled for row in rows),
        undecided=sum(status in UNDECIDED for status in statuses),
    )
