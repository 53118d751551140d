"""Turns a pod's series into its immutable view. Nothing here writes."""

from collections.abc import Iterator

from throttlewatch.demand.policy import Policy, max_delay, max_limit, why_plan_is_off
from throttlewatch.demand.profile import BUSY_CORES
from throttlewatch.demand.window import Totals
from throttlewatch.monitor.naming import NamedContainer
from throttlewatch.monitor.series import Meter, PodSeries, Series
from throttlewatch.monitor.snapshot import CgroupView, PodView, Status

_LEAST_OF_THE_WINDOW_FOR_PSI = 0.2


def view_pod(pod: PodSeries, now: float, policy: Policy, expects_spec: bool) -> PodView | None:
    named = pod.named
    of_pod = pod.own
    views = [_view(pod.containers[c.name], c, now, policy, of_pod) for c in named.containers]
    containers = tuple(filter(None, views))
    own = _view(of_pod, None, now, policy, of_pod)
    if not containers and not named.cgroup_uid:
        return None
    awaited = expects_spec and named.spec is None
    # It may be muted, but an API server that stays away must not mute it for ever.
    waits = awaited and now - pod.spec_missing_since < policy.annotation_wait
    annotations = named.spec.annotations if named.spec else None if waits else {}
    # On v1 the status may yet tell of an old kill, which after a 0 would look like a new one.
    kills_awaited = awaited and own and own.readings.settings.shares
    view = PodView(
        namespace=named.namespace,
        name=named.name,
        uid=named.spec.uid if named.spec else named.cgroup_uid,
        qos=named.qos,
        spec=named.spec,
        own=own,
        containers=containers,
        restarting=tuple(_restarting(pod, now, policy)),
        oom_kills=pod.oom_kills or None if kills_awaited else pod.oom_kills,
        own_threshold=policy.own_threshold(named.namespace, annotations),
        spec_awaited=awaited,
        max_delay=max_delay(annotations) if annotations else None,
        in_trial=now <= pod.in_trial_until,
    )
    if annotations:
        most, off = max_limit(annotations), bool(why_plan_is_off(annotations))
        view = view._replace(max_limit_cores=most and most / 1000, plan_off=off)
    return view._replace(status=_status(view, policy))


def _status(pod: PodView, policy: Policy) -> Status:
    threshold = policy.threshold_for(pod.own_threshold)
    limited = pod.limited()
    above = [view.significant for view in limited if (view.ratio or 0) > threshold]
    if any(above):
        return Status.THROTTLED
    for view in (*pod.containers, pod.own):
        unreadable = view and view.ratio is None and view.readings.unreadable
        # An ordinary pod's own limit adds nothing to what its containers tell.
        if unreadable and (view is not pod.own or not pod.containers or pod.sets_own_limit):
            return Status.UNKNOWN
    if not limited:
        return Status.UNLIMITED
    if any(policy.undecided(view.window, threshold) for view in limited):
        return Status.TOO_EARLY
    return Status.NEARLY_IDLE if above else Status.WITHIN_THRESHOLD


def _restarting(pod: PodSeries, now: float, policy: Policy) -> Iterator[CgroupView]:
    """Or a pod that its liveness probe keeps killing would never alert."""
    spec = pod.named.spec
    for name, series in pod.containers.items():
        if series.meter is None and series.last_meter:
            declared = next((c for c in spec.containers if c.name == name), None) if spec else None
            if declared and declared.role in ("init", "ephemeral"):
                continue  # it is done, and will not be back
            container = NamedContainer(name, None, declared, [], needs_limit=True)
            view = _view(series, container, now, policy, pod.own, series.last_meter)
            if view and view.window.periods:
                yield view


def _view(
    series: Series,
    container: NamedContainer | None,
    now: float,
    policy: Policy,
    of_pod: Series,
    meter: Meter | None = None,
) -> CgroupView | None:
    if (meter := meter or series.meter) is None:
        return None
    readings = meter.readings
    limited = readings.limited
    if container and container.needs_limit and not limited:
        return None
    totals = series.window.totals(now)
    counts_kills = readings.memory.oom_incidents is not None or series.oom.total
    # It gets no more turns, and its last profile would stand for ever.
    profile = series.profile
    if profile and not totals.throttled_periods and (totals.mean_cores or 0) < BUSY_CORES / 2:
        profile = None
    return CgroupView(
        container=container.name if container else None,
        container_id=container.id if container else None,
        spec=container.spec if container else None,
        readings=readings,
        window=totals,
        ratio=totals.ratio if limited and readings.counters.periods is not None else None,
        significant=policy.significant(totals),
        waiting_share=_waiting_share(series, totals, of_pod, now) if container else None,
        oom_kills=series.oom.total if counts_kills else None,
        oom_score_adj=container.oom_score_adj if container else None,
        drift=series.drift.drift(now),
        limit_changed=now - series.limit_since < policy.window,
        profile=profile,
        peak_cores=None if readings.counters.usage_seconds is None else series.peaks.highest(now),
        start=series.start.cost,
        tried=series.tried,
    )


def _waiting_share(series: Series, totals: Totals, of_pod: Series, now: float) -> float | None:
    if (waiting := series.waiting) is None:
        return None
    start = now - waiting.length
    if (seconds := waiting.measured(start, now)) < _LEAST_OF_THE_WINDOW_FOR_PSI * waiting.length:
        return None
    waited = waiting.since(start) - totals.throttled_seconds  # PSI counts throttling too
    if waited > 0 and of_pod.throttled_at >= start:
        waited -= of_pod.window.totals(now).throttled_seconds
    return min(1.0, max(0.0, waited / seconds))
