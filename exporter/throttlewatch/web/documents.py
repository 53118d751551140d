"""A snapshot as JSON. docs/api.md describes the fields, which users depend on."""

from throttlewatch import __version__
from throttlewatch.analysis.policy import NEVER, Policy
from throttlewatch.analysis.profile import Profile
from throttlewatch.analysis.ways import Way
from throttlewatch.kube.pods import Json
from throttlewatch.monitor.snapshot import CgroupView, PodView, Snapshot


def node_document(snapshot: Snapshot, policy: Policy, node: str | None) -> Json:
    worst_first = sorted(
        snapshot.pods, key=lambda p: (-(p.significant_ratio or 0), -(p.ratio or 0))
    )
    return {
        "version": __version__,
        "node": node,
        "window_seconds": policy.window,
        "threshold": policy.threshold,
        "pods": [pod_document(pod, policy, node, detail=False) for pod in worst_first],
    }


def pod_document(pod: PodView, policy: Policy, node: str | None, detail: bool = True) -> Json:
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
        "qos": pod.qos,
        "window_seconds": policy.window,
        "throttle_ratio": pod.ratio,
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
        resources = pod.spec.resources
    diagnosis = view.diagnosis
    document = {
        "name": view.container,
        "role": view.spec.role if view.spec else None,
        "restarts": view.spec.restarts if view.spec else None,
        "throttle_ratio": view.ratio,
        "periods": round(view.window.periods),
        "throttled_periods": round(view.window.throttled_periods),
        "usage_cores": view.window.mean_cores,
        "request_cores": resources.requests.cores if resources else None,
        "limit_cores": view.settings.limit_cores,
        "period_seconds": view.settings.period_seconds,
        "memory_working_set_bytes": view.memory.working_set_bytes,
        "memory_limit_bytes": view.memory.limit_bytes,
        "cause": diagnosis.cause.value if diagnosis else None,
        "evidence": list(diagnosis.evidence) if diagnosis else [],
        "advice": diagnosis.advice._asdict() if diagnosis else None,
        "ways_out": [_way(way) for way in pod.ways_out(view)],
    }
    if detail:
        document["profile"] = (
            _profile(diagnosis.profile) if diagnosis and diagnosis.profile else None
        )
    return document


def _way(way: Way) -> Json:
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
