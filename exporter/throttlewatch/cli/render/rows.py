"""The little that a table keeps of each pod, since a cluster can have tens of thousands."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from throttlewatch.api.schema import Advice, Pod
from throttlewatch.monitor.snapshot import Status

UNDECIDED = (Status.UNKNOWN, Status.TOO_EARLY)
_WITHOUT_REPLICAS = (None, "Pod", "StaticPod")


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

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.pod}"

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
    )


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
    groups: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.namespace, row.workload, row.workload_kind].append(row)
    workloads = [_replicas(groups[key]) for key in sorted(groups)]
    if order != "name":
        workloads.sort(key=lambda each: ORDERS[order](each.worst))
    return workloads


def _replicas(rows: list[Row]) -> Replicas:
    # A replica below its own threshold can have a higher ratio than one above it.
    worst = min(rows, key=lambda row: (not row.throttled, by_ratio(row)))
    alike = [row for row in rows if row.container == worst.container]
    if (advice := worst.advice) and _is_exact(advice):
        others = (row.advice for row in alike if row.advice and _is_exact(row.advice))
        advice = max(others, key=lambda each: each.limit_cores or 0)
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


def _is_exact(advice: Advice) -> bool:
    """As in the alert: a bound or a doubtful value says nothing of what the replicas need."""
    return bool(advice.limit_cores) and not advice.limit_is_upper_bound and not advice.caveats
