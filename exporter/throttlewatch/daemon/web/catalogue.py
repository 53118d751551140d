"""Every container, pod, run and node metric, in one place. docs/metrics.md is tested against it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from throttlewatch.daemon.web.metric import LabelledMetric, Level, Metric, Rows
from throttlewatch.demand.profile import Busiest
from throttlewatch.kube.model.labels import series_label
from throttlewatch.kube.model.owners import revision_of
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.monitor.snapshot import CgroupView, EndedRun, PodView, Snapshot, Status
from throttlewatch.resources.allocation import Allocation

_DELAY = "Wall time that the CPU limit adds to work at the 99th percentile, while it is throttled."
OPTIONAL_GROUPS = ("advice", "memory", "pressure", "resources")
# The lean set keeps a part of these two groups, so that part has a name of its own.
_LEAN_PARTS = {"memory": "pod_oom_kills", "resources": "requests"}
_LONGEST_SAMPLE_SECONDS = 1.0
_NOT_LEAN = ("details", "memory", "pressure", "resources")


def groups_left_out(disabled: Collection[str], lean: bool, interval: float) -> set[str]:
    """The lean set is what the alert, report, plan and the Cluster dashboard read."""
    parts = (part for group, part in _LEAN_PARTS.items() if group in disabled)
    left_out = {*disabled, *parts, *(_NOT_LEAN if lean else ())}
    if interval > _LONGEST_SAMPLE_SECONDS:  # it would hide short jobs from `plan`
        left_out.add("peak_usage")
    return left_out


def levels(snapshot: Snapshot, labels: Sequence[str] = ()) -> list[Level[Any]]:
    pods = snapshot.pods
    of_pods = [_pod_info(labels) if each.name == "info" else each for each in POD_METRICS]
    return [
        Level("node", (), NODE_METRICS, [()], [snapshot]),
        Level("pod", ("namespace", "pod"), of_pods, [(p.namespace, p.name) for p in pods], pods),
        Level(
            "container",
            ("namespace", "pod", "container"),
            CONTAINER_METRICS,
            [(p.namespace, p.name, c.container or "") for p in pods for c in p.containers],
            [container for pod in pods for container in pod.containers],
        ),
        Level(
            "run",
            ("namespace", "pod", "container", "workload_kind", "workload"),
            RUN_METRICS,
            [(r.pod.namespace, r.pod.name, r.container, *r.pod.workload) for r in snapshot.runs],
            snapshot.runs,
        ),
    ]


def _of_own_cgroup(metric: Metric[CgroupView]) -> Metric[PodView]:
    def value(pod: PodView) -> float | None:
        return metric.value(pod.own) if pod.own else None

    return Metric(metric.name, f"{metric.help} Of the pod's own cgroup.", value, metric.group)


def _pod_info(keys: Sequence[str]) -> LabelledMetric[PodView]:
    def rows(pod: PodView) -> Rows:
        kind, workload = pod.spec.workload if pod.spec else ("", "")
        own = pod.spec.labels if pod.spec else {}
        values = pod.qos or "", workload, kind, revision_of(own), *(own.get(k, "") for k in keys)
        return [((pod.uid, *values), 1)] if pod.uid else ()

    labels = "uid", "qos", "workload", "workload_kind", "revision", *map(series_label, keys)
    return LabelledMetric("info", "The pod's UID, QoS class, owner and revision.", labels, rows)


def _limit_at_fault(pod: PodView) -> Rows:
    if not pod.limit_is_at_fault or (view := pod.bottleneck) is None:
        return ()
    labels = ("container", view.container) if view.container else ("pod", "")
    bound = view.diagnosis and view.diagnosis.advice.limit_is_upper_bound
    return [((*labels, "upper_bound" if bound else ""), view.limit_cores)]


def _cause(view: CgroupView | None) -> Rows:
    return [((view.diagnosis.cause.value,), 1)] if view and view.diagnosis else ()


def _busiest(view: CgroupView) -> Busiest | None:
    return view.profile.confident_busiest if view.profile else None


def _start_duration(view: CgroupView) -> Rows:
    if (start := view.start) is None or start.wall_seconds is None:
        return ()
    return [((str(start.observed).lower(), str(start.in_time).lower()), start.wall_seconds)]


def _drift(view: CgroupView | None, most: int | None = None) -> Rows:
    return [((each.setting,), 1) for each in view.drift[:most]] if view and view.drift else ()


def _of_the_node(
    name: str, documentation: str, amounts: Callable[[Allocation], Amounts]
) -> tuple[Metric[Snapshot], Metric[Snapshot]]:
    return (
        Metric(
            f"cpu_{name}_cores", documentation, lambda s: amounts(s.allocation).cores, "requests"
        ),
        Metric(
            f"memory_{name}_bytes",
            documentation,
            lambda s: amounts(s.allocation).memory_bytes,
            "resources",
        ),
    )


_AT_BOTH_LEVELS: tuple[Metric[CgroupView], ...] = (
    Metric(
        "cpu_periods_total",
        "CFS periods in which it ran under its CPU limit.",
        lambda c: c.readings.counters.periods if c.readings.limited else None,
        "details",
    ),
    Metric(
        "cpu_throttled_periods_total",
        "CFS periods with any throttling, however brief.",
        lambda c: c.readings.counters.throttled_periods if c.readings.limited else None,
        "details",
    ),
    Metric(
        "cpu_throttled_seconds_total",
        "Time throttled, summed over CPUs.",
        lambda c: c.readings.counters.throttled_seconds if c.readings.limited else None,
        "details",
    ),
    Metric(
        "cpu_usage_seconds_total", "CPU time used.", lambda c: c.readings.counters.usage_seconds
    ),
    Metric(
        "cpu_limit_cores",
        "CPU limit as the kernel enforces it.",
        lambda c: c.readings.settings.limit_cores,
    ),
    Metric(
        "cpu_weight", "cpu.weight, on cgroup v2.", lambda c: c.readings.settings.weight, "resources"
    ),
    Metric(
        "cpu_shares", "cpu.shares, on cgroup v1.", lambda c: c.readings.settings.shares, "resources"
    ),
    Metric(
        "memory_working_set_bytes",
        "Memory in use less inactive file cache.",
        lambda c: c.readings.memory.working_set_bytes,
        "memory",
    ),
    Metric(
        "memory_limit_bytes",
        "Memory limit as the kernel enforces it.",
        lambda c: c.readings.memory.limit_bytes,
        "memory",
    ),
)

CONTAINER_METRICS: tuple[Metric[CgroupView] | LabelledMetric[CgroupView], ...] = (
    Metric(
        "cpu_throttle_ratio",
        "Throttled periods over periods in the window.",
        lambda c: c.ratio,
        "details",
    ),
    *_AT_BOTH_LEVELS,
    LabelledMetric(
        "cpu_throttle_cause",
        "Why it is throttled, or waits for a CPU.",
        ("cause",),
        _cause,
        "advice",
    ),
    Metric(
        "cpu_recommended_limit_cores",
        "A CPU limit that is expected to end the throttling.",
        lambda c: c.diagnosis.advice.confident_limit_cores if c.diagnosis else None,
        "advice",
    ),
    Metric(
        "cpu_required_limit_cores",
        "The CPU limit that keeps the demand last profiled under the threshold.",
        lambda c: c.profile.required_limit_cores if c.profile else None,
        "advice",
    ),
    Metric(
        "cpu_tried_limit_cores",
        "The CPU limit that ended its throttling in a trial, for some minutes afterwards.",
        lambda c: c.tried.limit_millicores / 1000 if c.tried else None,
        "advice",
    ),
    Metric(
        "cpu_tried_request_cores",
        "The CPU request that its usage needed under that limit.",
        lambda c: c.tried.request_millicores / 1000 or None if c.tried else None,
        "advice",
    ),
    Metric(
        "cpu_unthrottled_limit_cores",
        "The CPU limit that would not throttle the demand last profiled at all.",
        lambda c: busiest.unthrottled_limit_cores if (busiest := _busiest(c)) else None,
        "advice",
    ),
    Metric(
        "cpu_profiled_peak_usage_cores",
        "The highest usage in one second of the last profile.",
        lambda c: busiest.second_cores if (busiest := _busiest(c)) else None,
        "advice",
    ),
    Metric(
        "cpu_peak_usage_cores",
        "The highest usage in one sample of the window, outside its starts.",
        lambda c: c.peak_cores and round(c.peak_cores, 4),
        "peak_usage",
    ),
    Metric(
        "cpu_startup_seconds",
        "CPU time from its last start until Ready, or an upper bound.",
        lambda c: c.start.cpu_seconds if c.start else None,
    ),
    LabelledMetric(
        "start_duration_seconds",
        "Wall time of its last start, where it has a probe or the start was not observed.",
        ("observed", "in_time"),
        _start_duration,
    ),
    Metric("cpu_throttle_delay_seconds", _DELAY, lambda c: c.delay_seconds, "advice"),
    LabelledMetric(
        "cpu_noisy_neighbor_cores",
        "CPU that another pod used beyond its request while this container waited.",
        ("neighbor_namespace", "neighbor_pod"),
        lambda c: [((each.namespace, each.pod), each.excess_cores) for each in c.neighbors],
        "advice",
    ),
    Metric(
        "cpu_recommended_request_cores",
        "A CPU request that covers its demand.",
        lambda c: c.diagnosis.advice.confident_request_cores if c.diagnosis else None,
        "advice",
    ),
    Metric(
        "cpu_burst_allowance_seconds",
        "Unused CFS quota that may carry over, where that is turned on.",
        lambda c: c.readings.settings.burst_seconds or None,
        "details",
    ),
    Metric(
        "cpu_request_cores",
        "CPU request in force, from the pod.",
        lambda c: c.spec.resources.requests.cores if c.spec else None,
        "requests",
    ),
    Metric(
        "memory_request_bytes",
        "Memory request in force, from the pod. It is 0 where there is none.",
        lambda c: c.spec.resources.requests.memory_bytes or 0 if c.spec else None,
        "memory",
    ),
    Metric(
        "cpu_held_seconds_total",
        "Time throttled by its own limit or its pod's, summed over CPUs.",
        lambda c: c.readings.waits.held_seconds,
        "pressure",
    ),
    Metric(
        "cpu_pressure_waiting_seconds_total",
        "PSI: time in which some task waited for a CPU, throttling included.",
        lambda c: c.readings.waits.pressure_some_seconds,
        "pressure",
    ),
    Metric(
        "memory_pressure_waiting_seconds_total",
        "PSI: time in which some task waited for memory.",
        lambda c: c.readings.memory.pressure_some_seconds,
        "pressure",
    ),
    Metric(
        "memory_high_bytes",
        "memory.high: above it the kernel slows allocation.",
        lambda c: c.readings.memory.high_bytes,
        "memory",
    ),
    Metric(
        "memory_min_bytes",
        "memory.min: never reclaimed.",
        lambda c: c.readings.memory.min_bytes,
        "memory",
    ),
    Metric(
        "memory_low_bytes",
        "memory.low: reclaimed last.",
        lambda c: c.readings.memory.low_bytes,
        "memory",
    ),
    Metric(
        "memory_high_events_total",
        "Times it was slowed and made to reclaim at memory.high.",
        lambda c: (
            c.readings.memory.high_events
            if c.readings.memory.high_bytes or c.readings.memory.high_events
            else None
        ),
        "memory",
    ),
    Metric("oom_score_adj", "By the kubelet's rule.", lambda c: c.oom_score_adj, "resources"),
    LabelledMetric(
        "cgroup_drift",
        "A setting that is not what the pod asks for.",
        ("setting",),
        lambda c: _drift(c, most=max(1, 4 - len(c.neighbors)) if c.profile or c.neighbors else 6),
        "resources",
    ),
    Metric("oom_kills_total", "OOM incidents, across restarts.", lambda c: c.oom_kills, "memory"),
    LabelledMetric(
        "info",
        "The container's id.",
        ("container_id",),
        lambda c: [((c.container_id,), 1)] if c.container_id else (),
        "details",
    ),
)

POD_METRICS: tuple[Metric[PodView] | LabelledMetric[PodView], ...] = (
    Metric(
        "cpu_throttle_ratio",
        "Highest throttle ratio among the pod's own CPU limit and its containers'.",
        lambda p: p.ratio,
    ),
    Metric(
        "cpu_significant_throttle_ratio",
        "Highest throttle ratio among the CPU limits that reach the minimum rate, else 0.",
        lambda p: p.significant_ratio,
    ),
    Metric(
        "cpu_throttle_threshold_ratio",
        "The pod's own alert threshold; 1 where it must not alert.",
        lambda p: p.own_threshold,
    ),
    Metric(
        "cpu_max_delay_seconds",
        "The delay for which its limits are sized, where the pod names one.",
        lambda p: p.max_delay,
    ),
    Metric(
        "cpu_max_limit_cores",
        "The highest CPU limit that may be proposed, where an annotation names one.",
        lambda p: p.max_limit_cores,
    ),
    Metric(
        "plan_off",
        "1 where an annotation tells plan to leave its workload alone.",
        lambda p: 1 if p.plan_off else None,
    ),
    Metric(
        "in_trial",
        "1 while a trial resizes it, and for some minutes afterwards.",
        lambda p: 1 if p.in_trial else None,
    ),
    Metric(
        "cpu_unreadable",
        "1 while its CPU counters or limits cannot be read, so that it has no ratio.",
        lambda p: 1 if p.status is Status.UNKNOWN else None,
    ),
    LabelledMetric(
        "cpu_worst_quota_cores",
        "The CPU limit that throttles the pod most, while it is throttled.",
        ("level", "name", "advice"),
        _limit_at_fault,
    ),
    LabelledMetric(
        "cpu_throttle_cause",
        "The cause for the container or limit that needs a change most.",
        ("cause",),
        lambda p: _cause(p.bottleneck) if p.is_diagnosed else (),
        "advice",
    ),
    Metric(
        "cpu_recommended_limit_cores",
        "A limit for spec.resources that is expected to end the throttling.",
        lambda p: p.own_advice.confident_limit_cores,
        "advice",
    ),
    Metric("cpu_throttle_delay_seconds", _DELAY, lambda p: p.delay_seconds, "advice"),
    *map(_of_own_cgroup, _AT_BOTH_LEVELS),
    Metric(
        "cpu_contention_share_ratio",
        "Its part of the pods' CPU if every pod wants all it can get.",
        lambda p: p.cpu_share,
        "resources",
    ),
    Metric(
        "eviction_rank",
        "1 goes first under memory pressure.",
        lambda p: p.eviction_rank,
        "memory",
    ),
    LabelledMetric(
        "cgroup_drift",
        "A setting of the pod's own cgroup that is not what it asks for.",
        ("setting",),
        lambda p: _drift(p.own, most=2 - (p.delay_seconds is not None)),  # 21 series in all
        "resources",
    ),
    Metric(
        "oom_kills_total",
        "OOM incidents in the pod, across container restarts.",
        lambda p: p.oom_kills,
        "pod_oom_kills",
    ),
    _pod_info(()),
)

RUN_METRICS: tuple[Metric[EndedRun], ...] = (
    Metric("duration_seconds", "Wall time of a job's pod that has ended.", lambda r: r.run.seconds),
    Metric("cpu_usage_seconds", "CPU time that the run used.", lambda r: r.run.cpu_seconds),
    Metric(
        "cpu_limited_seconds",
        "Length of the CFS periods in which the run hit its CPU limit.",
        lambda r: r.run.limited_seconds,
    ),
    Metric(
        "cpu_paused_seconds",
        "Wall time for which its CPU limit paused the run.",
        lambda r: r.run.paused_seconds,
    ),
    Metric("cpu_limit_cores", "The run's CPU limit.", lambda r: r.run.limit_cores),
)

NODE_METRICS: tuple[Metric[Snapshot] | LabelledMetric[Snapshot], ...] = (
    *_of_the_node("allocatable", "What the node offers to pods.", lambda a: a.allocatable),
    *_of_the_node("requests", "Of the pods that have not finished.", lambda a: a.requests),
    *_of_the_node("limits", "Of the pods that have not finished.", lambda a: a.limits),
    *_of_the_node("unrequested", "The room left for requests.", lambda a: a.unrequested),
    LabelledMetric[Snapshot](
        "pods",
        "Pods that have not finished.",
        ("qos",),
        lambda s: [((qos,), n) for qos, n in (s.allocation.pods_by_qos or {}).items()],
        "resources",
    ),
    Metric[Snapshot](
        "qos_mismatches",
        "Pods whose status names another QoS class than their resources give.",
        lambda s: s.allocation.qos_mismatches,
        "resources",
    ),
    Metric[Snapshot](
        "memory_high_livelock_risk",
        "1 where memory.high is in use on a kernel before 5.9.",
        lambda s: None if s.livelock_risk is None else int(s.livelock_risk),
        "memory",
    ),
)
