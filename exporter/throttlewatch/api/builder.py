"""A snapshot as JSON. docs/api.md describes the fields, which users depend on."""

from collections.abc import Callable

from throttlewatch import __version__
from throttlewatch.demand.policy import NEVER, Policy
from throttlewatch.demand.profile import Profile
from throttlewatch.kube.pods import Json, Pod
from throttlewatch.kube.quantities import Amounts
from throttlewatch.monitor.snapshot import CgroupView, PodView, Snapshot
from throttlewatch.remedy.fixes import Fix
from throttlewatch.resources.allocation import Allocation
from throttlewatch.resources.expected import (
    cpu_max,
    expected,
    linear_weight,
    memory_high,
    quadratic_weight,
)
from throttlewatch.resources.qos import qos_class
from throttlewatch.resources.totals import effective, in_force


def node_document(
    snapshot: Snapshot, policy: Policy, node: str | None, namespace: str | None = None
) -> Json:
    worst_first = sorted(
        (pod for pod in snapshot.pods if namespace in (None, pod.namespace)),
        key=lambda p: (-(p.significant_ratio or 0), -(p.ratio or 0)),
    )
    return {
        "version": __version__,
        "node": node,
        "window_seconds": policy.window,
        "threshold": policy.threshold,
        "cpu": _fullness(snapshot.allocation, "cores", lambda amounts: amounts.cores),
        "memory": _fullness(snapshot.allocation, "bytes", lambda amounts: amounts.memory_bytes),
        "memory_high_livelock_risk": snapshot.livelock_risk,
        "pods": [pod_document(pod, snapshot, policy, node, detail=False) for pod in worst_first],
    }


def _fullness(node: Allocation, unit: str, pick: Callable[[Amounts], float | None]) -> Json:
    names = "allocatable", "requests", "limits", "unrequested"
    return {f"{name}_{unit}": pick(getattr(node, name)) for name in names}


def pod_document(
    pod: PodView, snapshot: Snapshot, policy: Policy, node: str | None, detail: bool = True
) -> Json:
    kind, workload = pod.spec.workload if pod.spec else (None, None)
    culprit, worst = pod.culprit, pod.worst
    diagnosis = culprit.diagnosis if culprit else None
    focus = culprit or worst
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "uid": pod.uid,
        "node": node,
        "workload": workload,
        "workload_kind": kind,
        "labels": dict(pod.spec.labels) if pod.spec else None,
        "qos": pod.qos,
        "computed_qos": qos_class(pod.spec) if pod.spec else None,
        "priority": pod.spec.priority if pod.spec else None,
        "eviction_rank": pod.standing.eviction_rank,
        "eviction_exempt": pod.spec.critical if pod.spec else None,
        "cpu_contention_share": pod.standing.cpu_share,
        "window_seconds": policy.window,
        "time": snapshot.unix_time,
        "throttle_ratio": pod.ratio,
        "throttle_history": list(pod.history),
        "significant_throttle_ratio": pod.significant_ratio,
        "threshold": policy.aim(pod.own_threshold),
        "muted": pod.own_threshold == NEVER,
        "cause": diagnosis.cause.value if diagnosis else None,
        "worst_container": focus.container if focus else None,
        "oom_kills": pod.oom_kills,
        "pod_cgroup": pod.own and _cgroup(pod, pod.own, detail),
        "containers": [_cgroup(pod, view, detail) for view in (*pod.containers, *pod.restarting)],
    }


def _cgroup(pod: PodView, view: CgroupView, detail: bool) -> Json:
    resources = view.spec.resources if view.spec else None
    if view is pod.own and pod.spec:
        resources = effective(pod.spec, in_force)
    diagnosis = view.diagnosis
    document = {
        "name": view.container,
        "role": view.spec.role if view.spec else None,
        "restarts": view.spec.restarts if view.spec else None,
        "started_at": view.spec.started_at if view.spec else None,
        "throttle_ratio": view.ratio,
        "periods": round(view.window.periods),
        "throttled_periods": round(view.window.throttled_periods),
        "usage_cores": view.window.mean_cores,
        "request_cores": resources.requests.cores if resources else None,
        "limit_cores": view.settings.limit_cores,
        "limit_changed": view.limit_changed,
        "period_seconds": view.settings.period_seconds,
        "memory_working_set_bytes": view.memory.working_set_bytes,
        "memory_request_bytes": resources.requests.memory_bytes if resources else None,
        "memory_limit_bytes": view.memory.limit_bytes,
        "memory_high_bytes": view.memory.high_bytes,
        "memory_high_events": view.memory.high_events,
        "memory_pressure_seconds": view.memory.pressure_some_seconds,
        "oom_kills": view.oom_kills,
        "oom_score_adj": view.oom_score_adj,
        "drift": [difference._asdict() for difference in view.drift],
        "cause": diagnosis.cause.value if diagnosis else None,
        "evidence": list(diagnosis.evidence) if diagnosis else [],
        "advice": diagnosis.advice._asdict() if diagnosis else None,
        "ways_out": [_way(way, view) for way in pod.ways_out(view)],
    }
    if detail:
        document["profile"] = (
            _profile(diagnosis.profile) if diagnosis and diagnosis.profile else None
        )
        known = view.spec or view is pod.own
        document["expected"] = (
            _expected(pod.spec, view, pod.standing.node) if pod.spec and known else None
        )
    return document


def _expected(pod: Pod, view: CgroupView, node: Allocation) -> Json:
    wanted = expected(pod, view.spec, in_force)
    period = round((view.settings.period_seconds or 0.1) * 1e6)
    ceiling = view.spec and (wanted.own_memory_limit_bytes or node.allocatable.memory_bytes)
    return {
        "cpu_shares": wanted.shares,
        "cpu_weight_linear": linear_weight(wanted.shares),
        "cpu_weight_quadratic": quadratic_weight(wanted.shares),
        "cpu_max": cpu_max(wanted.limit_millicores, period),
        "memory_max_bytes": wanted.memory_limit_bytes,
        "memory_high_bytes": memory_high(wanted.memory_request_bytes, ceiling) if ceiling else None,
        "memory_protected_bytes": wanted.memory_request_bytes,
    }


def _way(way: Fix, view: CgroupView) -> Json:
    def cores(millicores: int | None) -> float | None:
        return millicores / 1000 if millicores else None

    return {
        "action": way.action,
        "request_cores": cores(way.request_millicores),
        "limit_cores": cores(way.limit_millicores),
        "pod_request_cores": cores(way.pod_request_millicores),
        "pod_limit_cores": cores(way.pod_limit_millicores),
        "qos_after": way.qos_after,
        "in_place": way.no_resize_because is None if way.qos_after else None,
        "not_in_place_because": way.no_resize_because,
        "in_place_restarts": bool(view.spec and view.spec.resize_restarts),
        "fits_on_node": way.fits_on_node,
    }


def _profile(profile: Profile) -> Json:
    return {
        "seconds": profile.seconds,
        "mean_cores": profile.mean_cores,
        "parallelism": profile.parallelism,
        "stalled_share": profile.stalled_share,
        "demand_hidden": profile.demand_hidden,
        "bursts": profile.bursts._asdict() if profile.bursts else None,
        "least_limit_cores": profile.least_cores,
        "curve": [
            {"limit_cores": limit, "throttle_ratio": ratio} for limit, ratio in profile.curve
        ],
        "periods": [{"usage_cores": used, "throttled": held} for used, held in profile.periods],
    }
