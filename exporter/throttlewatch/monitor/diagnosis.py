"""Gathers the facts for each view's diagnosis from the series behind it."""

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.cause import (
    STARTUP_SECONDS,
    Diagnosis,
    Throttling,
    diagnose,
    diagnose_contention,
)
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.window import Totals
from throttlewatch.kube.pods import Pod
from throttlewatch.monitor.series import Series
from throttlewatch.monitor.snapshot import CgroupView, PodView
from throttlewatch.monitor.views import PodSeries
from throttlewatch.remedy.fixes import pod_advice

_LATELY_SECONDS = 30.0
_PRESSURE_MARKS = 5
_SLICES = 10


def throttled_quotas(
    pod: PodView, state: PodSeries, now: float, policy: Policy
) -> list[tuple[CgroupView, CgroupView | None, Totals]]:
    """The limits to change, each with the other quota that stalls it and the worse counts."""
    if not pod.ratio:
        return []
    found = []
    worst = pod.worst
    heirs = [view for view in pod.containers if view.limited and pod.inherits(view)]
    for view in pod.quotas():
        if view in heirs or (view is pod.own and view is not worst and not pod.sets_own_limit):
            continue
        other = None
        if view is pod.own:
            other = max(heirs, key=lambda heir: heir.ratio or 0, default=None)
        elif pod.own and pod.own.limited:
            other = pod.own
        series = state.series_of(view)
        series.note_quota(now)
        length = min(policy.window, max(1e-6, now - series.quota_since))
        # The pod's quota stalls a calm sidecar too, which is not the sidecar's doing.
        counted = (view, other) if view is worst or view is pod.own else (view,)
        levels = [state.series_of(v).window.totals(now, length) for v in counted if v]
        totals = max(levels, key=lambda level: (policy.above_floor(level), level.ratio))
        if totals.ratio > policy.aim(pod.own_threshold) and view.settings.limit_cores:
            found.append((view, other, totals._replace(usage_seconds=levels[0].usage_seconds)))
    return found


def with_diagnoses(pod: PodView, state: PodSeries, frame: Frame, policy: Policy) -> PodView:
    if pod.ratio:
        highest = max(pod.quotas(), key=lambda view: view.ratio or 0)
        pod = pod._replace(history=state.series_of(highest).window.ratios(frame.time, _SLICES))
    found: dict[str | None, Diagnosis] = {}
    for view, other, totals in throttled_quotas(pod, state, frame.time, policy):
        series = state.series_of(view)
        lately = series.window.totals(frame.time, max(1e-6, min(_LATELY_SECONDS, totals.seconds)))
        members = [view] if view.container else pod.containers
        found[view.container] = diagnose(
            Throttling(
                totals,
                view.settings.limit_cores or 0,
                policy.above_floor(totals),
                lately.mean_cores,
                _only_at_startup(
                    [state.series_of(v) for v in (view, other) if v],
                    [v.spec.started_at for v in members if v.spec and v.spec.started_at],
                    totals,
                    frame,
                ),
                view is pod.own and pod.sets_own_limit,
                series.profile,
            )
        )
    for view in pod.containers:
        series = state.series_of(view)
        waiting = _waiting_share(series, frame.time, policy.window)
        if view.container in found:
            continue
        if None in found and pod.inherits(view):
            found[view.container] = Diagnosis(found[None].cause, found[None].evidence)
        elif waiting and (contention := _contention(pod, view, waiting)):
            found[view.container] = contention
    if not found:
        return pod
    if pod.spec and None in found:
        found[None] = _with_room_for_containers(pod.spec, found)

    def diagnosed(view: CgroupView) -> CgroupView:
        return view._replace(diagnosis=found.get(view.container))

    return pod._replace(
        own=pod.own and diagnosed(pod.own),
        containers=tuple(map(diagnosed, pod.containers)),
        restarting=tuple(map(diagnosed, pod.restarting)),
    )


def _with_room_for_containers(spec: Pod, found: dict[str | None, Diagnosis]) -> Diagnosis:
    """The pod's trace shows only the demand that its containers' own limits let through."""
    own = found[None]
    needed = pod_advice(spec, {name: each.advice for name, each in found.items()})
    return own._replace(
        advice=own.advice._replace(
            limit_cores=needed.limit_cores, request_cores=needed.request_cores
        )
    )


def _only_at_startup(
    levels: list[Series], starts: list[float], totals: Totals, frame: Frame
) -> bool:
    if not starts:
        return False
    age = frame.unix_time - max(starts)
    if not -STARTUP_SECONDS < age < totals.seconds + STARTUP_SECONDS:
        return False

    def throttled(seconds: float) -> float:
        if seconds <= 0:
            return 0.0
        seconds = min(seconds, totals.seconds)
        return max(s.window.totals(frame.time, seconds).throttled_periods for s in levels)

    earlier = totals.throttled_periods - throttled(age + 5)
    return throttled(age - STARTUP_SECONDS) + earlier <= 0.1 * totals.throttled_periods


def _waiting_share(series: Series, now: float, window: float) -> float | None:
    if series.meter is None:
        return None
    cgroup, marks = series.meter.cgroup, series.pressure
    # "full" leaves out threads that only wait for each other.
    total = cgroup.waits.pressure_full_seconds
    if total is None and (total := cgroup.waits.pressure_some_seconds) is None:
        return None
    if marks and (marks[-1][1] is not cgroup or marks[-1][2] > total):
        marks.clear()
    if not marks or now - marks[-1][0] >= window / _PRESSURE_MARKS:
        marks.append((now, cgroup, total))
        del marks[: -_PRESSURE_MARKS - 1]
    span = now - marks[0][0]
    return min(1.0, (total - marks[0][2]) / span) if span >= window / _PRESSURE_MARKS else None


def _contention(pod: PodView, view: CgroupView, waiting: float) -> Diagnosis | None:
    windows = [each.window for each in (view, pod.own) if each and each.window.seconds]
    waiting -= sum(totals.throttled_seconds / totals.seconds for totals in windows)
    request = view.spec.resources.requests.cores if view.spec else None
    return diagnose_contention(waiting, view.window.mean_cores or 0, request)
