"""Gathers the facts for each view's diagnosis from the series behind it. Nothing here writes."""

from typing import NamedTuple

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.cause import (
    STARTUP_SECONDS,
    Advice,
    Cause,
    Diagnosis,
    Throttling,
    diagnose,
    diagnose_contention,
)
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.window import Totals
from throttlewatch.monitor.series import PodSeries, Series
from throttlewatch.monitor.snapshot import CgroupView, PodView
from throttlewatch.remedy.fixes import fixes_for, pod_advice
from throttlewatch.resources.kubelet import Kubelet

LATELY_SECONDS = 30.0
_SLICES = 10

_Diagnoses = dict[str | None, Diagnosis]  # by container, and under None the pod's own


class HitLimit(NamedTuple):
    """A CPU limit whose ratio is above the threshold."""

    view: CgroupView
    other: CgroupView | None  # the pod's or container's limit that throttles the same threads
    totals: Totals  # the worse of the two, since the limit last changed


def hit_limits(pod: PodView, state: PodSeries, now: float, policy: Policy) -> list[HitLimit]:
    """For a pod that has no diagnoses yet."""
    if not pod.ratio:
        return []
    found = []
    bottleneck = pod.bottleneck
    heirs = [view for view in pod.containers if view.readings.limited and pod.inherits(view)]
    for view in pod.limited():
        if view in heirs or (view is pod.own and view is not bottleneck and not pod.sets_own_limit):
            continue
        other = None
        if view is pod.own:
            other = max(heirs, key=lambda heir: heir.ratio or 0, default=None)
        elif pod.own and pod.own.readings.limited:
            other = pod.own
        length = min(policy.window, max(1e-6, now - state.series_of(view.container).limit_since))
        # The pod's limit throttles a calm sidecar too, which is not the sidecar's doing.
        counted = (view, other) if view is bottleneck or view is pod.own else (view,)
        levels = [state.series_of(v.container).window.totals(now, length) for v in counted if v]
        totals = max(levels, key=lambda level: (policy.significant(level), level.ratio))
        if totals.ratio > policy.threshold_for(pod.own_threshold) and view.limit_cores:
            totals = totals._replace(usage_seconds=levels[0].usage_seconds)
            found.append(HitLimit(view, other, totals))
    return found


def diagnosed(
    pod: PodView,
    state: PodSeries,
    frame: Frame,
    policy: Policy,
    room_millicores: int | None,
    kubelet: Kubelet,
) -> PodView:
    """With its history, causes, advice and fixes."""
    if pod.ratio:
        highest = max(pod.limited(), key=lambda view: view.ratio or 0)
        window = state.series_of(highest.container).window
        pod = pod._replace(history=window.ratios(frame.time, _SLICES))
    hits = hit_limits(pod, state, frame.time, policy)
    threshold = policy.threshold_for(pod.own_threshold)
    found = {
        hit.view.container: diagnose(_facts(hit, pod, state, frame, policy))
        for hit in hits
        if policy.significant(hit.totals) or not policy.undecided(hit.totals, threshold)
    }
    for view in pod.containers:
        if any(hit.view is view for hit in hits):
            continue
        if None in found and pod.inherits(view):
            found[view.container] = Diagnosis(found[None].cause, found[None].evidence)
        elif view.waiting_share and (contention := _contention(pod, view, view.waiting_share)):
            found[view.container] = contention
    return _with_diagnoses(pod, found, room_millicores, kubelet) if found else pod


def _facts(
    hit: HitLimit, pod: PodView, state: PodSeries, frame: Frame, policy: Policy
) -> Throttling:
    view, other, totals = hit
    series = state.series_of(view.container)
    lately = series.window.totals(frame.time, max(1e-6, min(LATELY_SECONDS, totals.seconds)))
    members = [view] if view.container else pod.containers
    return Throttling(
        totals=totals,
        limit_cores=view.limit_cores or 0,
        significant=policy.significant(totals),
        lately_cores=lately.mean_cores,
        only_at_startup=_only_at_startup(
            [state.series_of(v.container) for v in (view, other) if v],
            [v.spec.started_at for v in members if v.spec and v.spec.started_at],
            totals,
            frame,
        ),
        is_pod_limit=view is pod.own and pod.sets_own_limit,
        profile=series.profile,
    )


def _with_diagnoses(
    pod: PodView, found: _Diagnoses, room_millicores: int | None, kubelet: Kubelet
) -> PodView:
    advice = {name: each.advice for name, each in found.items()}
    whole = pod_advice(pod.spec, advice) if pod.spec else advice.get(None, Advice())
    if own := found.get(None):
        # The pod's trace shows only the demand that its containers' own limits let through.
        more = own.advice._replace(limit_cores=whole.limit_cores, request_cores=whole.request_cores)
        found = found | {None: own._replace(advice=more)}

    def completed(view: CgroupView) -> CgroupView:
        diagnosis = found.get(view.container)
        if diagnosis is None or (view.container and diagnosis.cause is Cause.POD_QUOTA):
            return view._replace(diagnosis=diagnosis)
        spec = pod.spec if view.spec or not view.container else None
        fixes = fixes_for(
            spec, view.spec, diagnosis, view.limit_cores, room_millicores, whole, kubelet
        )
        return view._replace(diagnosis=diagnosis, fixes=tuple(fixes))

    return pod._replace(
        own=pod.own and completed(pod.own),
        containers=tuple(map(completed, pod.containers)),
        restarting=tuple(map(completed, pod.restarting)),
        own_advice=whole,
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


def _contention(pod: PodView, view: CgroupView, waiting: float) -> Diagnosis | None:
    windows = [each.window for each in (view, pod.own) if each and each.window.seconds]
    waiting -= sum(totals.throttled_seconds / totals.seconds for totals in windows)
    request = view.spec.resources.requests.cores if view.spec else None
    return diagnose_contention(waiting, view.window.mean_cores or 0, request)
