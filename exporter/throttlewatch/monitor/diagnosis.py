"""Gathers the facts for each view's diagnosis from the series behind it. Nothing here writes."""

from collections.abc import Mapping
from typing import NamedTuple

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import (
    CONTENDED_FROM,
    Cause,
    Diagnosis,
    Throttling,
    diagnose,
    diagnose_contention,
)
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.window import Totals
from throttlewatch.kube.model.pods import Pod
from throttlewatch.monitor.contention import Contention, Victim
from throttlewatch.monitor.series import PodSeries
from throttlewatch.monitor.snapshot import CgroupView, PodView
from throttlewatch.monitor.starts import only_at_starts

_DRAINED_SECONDS = 5.0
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
        since = state.series_of(view.container).limit_since
        length = min(policy.window, max(1e-6, now - since))
        # The pod's limit throttles a calm sidecar too, which is not the sidecar's doing.
        counted = (view, other) if view is bottleneck or view is pod.own else (view,)
        series = [state.series_of(each.container) for each in counted if each]
        last = max(each.throttled_at for each in series)
        if now - last > max(_DRAINED_SECONDS, last - since):
            continue  # what a new limit throttled only at first was the old one's backlog
        levels = [each.window.totals(now, length) for each in series]
        totals = max(levels, key=lambda level: (policy.significant(level), level.ratio))
        if totals.ratio > policy.threshold_for(pod.own_threshold) and view.limit_cores:
            totals = totals._replace(usage_seconds=levels[0].usage_seconds)
            found.append(HitLimit(view, other, totals))
    return found


def is_troubled(pod: PodView) -> bool:
    """Others have nothing for `diagnosed` to find."""
    return any(v.ratio or (v.waiting_share or 0) >= CONTENDED_FROM for v in pod.cgroups())


def diagnosed(
    pod: PodView,
    state: PodSeries,
    frame: Frame,
    policy: Policy,
    contention: Contention,
) -> PodView:
    """With its history, causes and advice."""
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
    victims = {
        v.container: victim for v in pod.containers if (victim := contention.victim(v, state))
    }
    for view in pod.containers:
        victim, own = victims.get(view.container), found.get(view.container)
        if any(hit.view is view for hit in hits):
            if victim and own and own.cause is Cause.NEGLIGIBLE:
                found[view.container] = _contention(view, victim)
        elif None in found and pod.inherits(view):
            found[view.container] = Diagnosis(found[None].cause, found[None].evidence)
        elif victim:
            found[view.container] = _contention(view, victim)
    if victims:
        named = (
            v._replace(neighbors=victims[v.container].neighbors) if v.container in victims else v
            for v in pod.containers
        )
        pod = pod._replace(containers=tuple(named))
    return _with_diagnoses(pod, found) if found else pod


def _facts(
    hit: HitLimit, pod: PodView, state: PodSeries, frame: Frame, policy: Policy
) -> Throttling:
    view, other, totals = hit
    series = state.series_of(view.container)
    lately = series.window.totals(frame.time, max(1e-6, min(LATELY_SECONDS, totals.seconds)))
    members = [view] if view.container else [*pod.containers, *pod.restarting]
    specs = [each.spec for each in members if each.spec]
    is_run = bool(pod.spec and pod.spec.workload.is_job)
    start = None
    if not is_run or any(each.restarting_probe for each in specs):  # a run's start is its work
        levels = [state.series_of(each.container) for each in (view, other) if each]
        start = only_at_starts(specs, levels, state, totals, frame)
    return Throttling(
        totals=totals,
        limit_cores=view.limit_cores or 0,
        significant=policy.significant(totals),
        lately_cores=lately.mean_cores,
        start=start,
        being_created=_being_created(view, pod),
        is_pod_limit=view is pod.own and pod.sets_own_limit,
        profile=series.profile if series.profile and series.profile.explains_throttling else None,
        is_run=is_run,
    )


def _with_diagnoses(pod: PodView, found: _Diagnoses) -> PodView:
    advice = {name: each.advice for name, each in found.items()}
    whole = _pod_advice(pod.spec, advice) if pod.spec else advice.get(None, Advice())
    whole = whole._replace(is_first_estimate=any(a.is_first_estimate for a in advice.values()))
    steps = {name: _as_a_step(each) for name, each in advice.items()}
    whole_step = _pod_advice(pod.spec, steps) if pod.spec else None
    if own := found.get(None):
        # The pod's trace shows only the demand that its containers' own limits let through.
        step = whole_step.limit_cores if whole_step else own.advice.next_limit_cores
        whole = own.advice._replace(
            limit_cores=whole.limit_cores,
            limit_is_upper_bound=whole.limit_is_upper_bound,
            next_limit_cores=step if step != whole.limit_cores else own.advice.next_limit_cores,
            request_cores=whole.request_cores,
            caveats=whole.caveats or own.advice.caveats,
            is_first_estimate=whole.is_first_estimate,
        )
        found = found | {None: own._replace(advice=whole)}
    if pod.spec and not pod.sets_own_limit:
        whole = Advice()

    def completed(view: CgroupView) -> CgroupView:
        return view._replace(diagnosis=found.get(view.container))

    return pod._replace(
        own=pod.own and completed(pod.own),
        containers=tuple(map(completed, pod.containers)),
        restarting=tuple(map(completed, pod.restarting)),
        own_advice=whole,
        is_diagnosed=True,
    )


def _as_a_step(advice: Advice) -> Advice:
    if advice.next_limit_cores in (None, advice.limit_cores):
        return advice
    return advice._replace(limit_cores=advice.next_limit_cores, limit_is_upper_bound=True)


def _pod_advice(pod: Pod, advice: Mapping[str | None, Advice]) -> Advice:
    """For spec.resources: room for every container's advice at once. None names the pod's own."""
    own, more, requests = advice.get(None, Advice()), 0, 0
    for container in pod.containers:
        its, (request, limit) = advice.get(container.name, Advice()), container.desired
        if limit.millicores and its.limit_cores:
            more += max(0, round(its.limit_cores * 1000) - limit.millicores)
        if container.role != "init":
            requests += max(request.millicores or 0, round((its.request_cores or 0) * 1000))
    present = pod.resources.limits.millicores
    numbered = [each for each in advice.values() if each.limit_cores]
    return Advice(
        max(own.limit_cores or 0, (present + more) / 1000 if present and more else 0) or None,
        request_cores=max(own.request_cores or 0, requests / 1000 if more else 0) or None,
        limit_is_upper_bound=any(each.limit_is_upper_bound for each in numbered),
        caveats=tuple(dict.fromkeys(caveat for each in numbered for caveat in each.caveats)),
    )


def _contention(view: CgroupView, victim: Victim) -> Diagnosis:
    request = view.spec.resources.requests.cores if view.spec else None
    used = view.window.mean_cores or 0
    return diagnose_contention(
        victim.waiting_share, used, request, victim.neighbors if view.spec else None
    )


def _being_created(view: CgroupView, pod: PodView) -> bool:
    """The runtime works in its cgroups before the pod's status knows the container."""
    if pod.spec is None:
        return False
    if view.container:
        return view.spec is None or not (view.spec.id or view.spec.restarts)
    awaited = any(not (c.id or c.restarts) for c in pod.spec.containers if c.role != "ephemeral")
    return awaited and not any(each.spec and each.spec.id for each in pod.containers)
