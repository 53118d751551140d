"""A snapshot as the documents of the schema."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from throttlewatch import __version__
from throttlewatch.api import schema, words
from throttlewatch.cgroup.readings import CpuCounters
from throttlewatch.daemon.advice import NodeAdvice, is_in_trouble
from throttlewatch.daemon.web.pod_words import with_words
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.policy import NEVER, Policy
from throttlewatch.demand.profile import Profile
from throttlewatch.kube.model.owners import revision_of
from throttlewatch.kube.model.pods import Pod
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.monitor.node import pins_cpus
from throttlewatch.monitor.sampler import SAMPLER_LOOP
from throttlewatch.monitor.snapshot import CgroupView, PodView, Snapshot
from throttlewatch.remedy.fixes import Offer, ways_out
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
from throttlewatch.runtime.loops import LoopHealth

_STUCK_FROM_SECONDS = 30.0
_READINGS = {
    each.name: operator.attrgetter(each.metadata["reading"])
    for each in dataclasses.fields(schema.Cgroup)
    if "reading" in each.metadata
}


class Builder(NamedTuple):
    """Makes the documents for one snapshot."""

    snapshot: Snapshot
    policy: Policy
    node_name: str | None = None
    loops: Sequence[LoopHealth] = ()
    cluster: str | None = None

    def node(self, namespace: str | None = None) -> schema.Node:
        snapshot, advice = self.snapshot, NodeAdvice(self.snapshot)
        worst_first = sorted(
            (pod for pod in snapshot.pods if namespace in (None, pod.namespace)),
            key=lambda p: (-(p.significant_ratio or 0), -(p.ratio or 0)),
        )
        return schema.Node(
            version=__version__,
            node=self.node_name,
            cluster=self.cluster,
            window_seconds=self.policy.window,
            measured_seconds=snapshot.measured_seconds,
            age_seconds=self._age(),
            threshold=self.policy.threshold,
            causes=words.MEANINGS,
            cpu=_fullness(snapshot.allocation, "cores", lambda amounts: amounts.cores),
            memory=_fullness(snapshot.allocation, "bytes", lambda amounts: amounts.memory_bytes),
            memory_high_livelock_risk=snapshot.livelock_risk,
            problems=self.problems(),
            pods=[self._pod(pod, advice.offers(pod), detail=False) for pod in worst_first],
        )

    def pod(self, namespace: str, name: str, worded: bool = False) -> schema.Pod | None:
        for pod in self.snapshot.pods:
            if (pod.namespace, pod.name) == (namespace, name):
                offers = NodeAdvice(self.snapshot).offers(pod)
                document = self._pod(pod, offers, detail=True)
                ranks = [each.eviction_rank for each in self.snapshot.pods if each.eviction_rank]
                document.eviction_ranked_pods = max(ranks, default=None)
                document.age_seconds = self._age()
                document.node_room = self._node_room(pod)
                return with_words(document, offers, self._watches_a_cluster) if worded else document
        return None

    def _node_room(self, pod: PodView) -> schema.NodeRoom:
        return schema.NodeRoom(
            allocatable_cores=self.snapshot.allocation.allocatable.cores,
            unrequested_cores=self.snapshot.allocation.unrequested.cores,
            max_limit_cores=pod.max_limit_cores,
            kubelet_version=self.snapshot.kubelet.version,
            pins_cpus=pins_cpus(self.snapshot.pods),
        )

    @property
    def _watches_a_cluster(self) -> bool:
        return any(loop.name == "pods" for loop in self.loops)

    def _age(self) -> float | None:
        """Of the last sample, by the daemon's own clock."""
        ages = (loop.success_age_seconds for loop in self.loops if loop.name == SAMPLER_LOOP)
        return next((round(max(0.0, age), 1) for age in ages), None)

    def problems(self) -> list[schema.Problem]:
        found = [(each.reason.value, each.message) for each in self.snapshot.blindness]
        for loop in self.loops:
            if loop.overdue_seconds > _STUCK_FROM_SECONDS:
                state = f"has been stuck for {loop.overdue_seconds:.0f} s"
            elif loop.failing:
                state = "is failing"
            else:
                continue
            effect = ", so these figures are old" * (loop.name == SAMPLER_LOOP)
            found.append(("loop", f"the daemon's {loop.name} loop {state}{effect}; see its log"))
        return [schema.Problem(reason=reason, message=message) for reason, message in found]

    def _pod(self, pod: PodView, offers: Sequence[Offer], detail: bool) -> schema.Pod:
        spec, bottleneck = pod.spec, pod.bottleneck
        measured = [bottleneck] if bottleneck else pod.cgroups()
        return schema.Pod(
            namespace=pod.namespace,
            pod=pod.name,
            uid=pod.uid,
            node=self.node_name,
            cluster=self.cluster,
            workload=spec.workload.name if spec else None,
            workload_kind=spec.workload.kind if spec else None,
            revision=revision_of(spec.labels) or None if spec else None,
            labels=dict(spec.labels) if spec else None,
            qos=pod.qos,
            computed_qos=qos_class(spec) if spec else None,
            priority=spec.priority if spec else None,
            eviction_rank=pod.eviction_rank,
            eviction_exempt=spec.critical if spec else None,
            cpu_contention_share=pod.cpu_share,
            window_seconds=self.policy.window,
            measured_seconds=max((view.window.seconds for view in measured), default=0.0),
            time=self.snapshot.unix_time,
            status=pod.status.value,
            throttle_ratio=pod.ratio,
            throttle_history=list(pod.history),
            significant_throttle_ratio=pod.significant_ratio,
            threshold=self.policy.threshold_for(pod.own_threshold),
            muted=pod.own_threshold == NEVER,
            delay_seconds=pod.delay_seconds,
            cause=bottleneck.cause if bottleneck else None,
            worst_container=bottleneck.container if bottleneck else None,
            oom_kills=pod.oom_kills,
            pod_cgroup=self._cgroup(pod, pod.own, offers, detail) if pod.own else None,
            containers=[
                self._cgroup(pod, v, offers, detail) for v in (*pod.containers, *pod.restarting)
            ],
            problems=self.problems() if detail else [],
        )

    def _cgroup(
        self, pod: PodView, view: CgroupView, offers: Sequence[Offer], detail: bool
    ) -> schema.Cgroup:
        spec, diagnosis = view.spec, view.diagnosis
        resources = spec.resources if spec else None
        if view is pod.own and pod.spec:
            resources = effective(pod.spec, in_force)
        document = schema.Cgroup(
            name=view.container,
            role=spec.role if spec else None,
            restarts=spec.restarts if spec else None,
            started_at=spec.started_at if spec else None,
            throttle_ratio=view.ratio,
            periods=round(view.window.periods),
            throttled_periods=round(view.window.throttled_periods),
            usage_cores=None
            if view.readings.counters.usage_seconds is None
            else view.window.mean_cores,
            measured_seconds=view.window.seconds,
            unreadable=view.readings.unreadable,
            request_cores=resources.requests.cores if resources else None,
            limit_changed=view.limit_changed,
            memory_request_bytes=resources.requests.memory_bytes if resources else None,
            oom_kills=view.oom_kills,
            oom_score_adj=view.oom_score_adj,
            drift=[schema.Drift(**difference._asdict()) for difference in view.drift],
            required_limit_cores=view.profile.required_limit_cores if view.profile else None,
            delay_seconds=view.delay_seconds,
            waiting_share=view.waiting_share,
            noisy_neighbors=[schema.Neighbor(**each._asdict()) for each in view.neighbors],
            cause=view.cause,
            evidence=list(diagnosis.evidence) if diagnosis else [],
            advice=_advice(diagnosis.advice) if diagnosis else None,
            ways_out=ways_out(offers, view.container) if offers and is_in_trouble(view) else [],
            tried_limit_cores=view.tried.limit_millicores / 1000 if view.tried else None,
            **{name: value(view.readings) for name, value in _READINGS.items()},
        )
        if detail:
            document.counters = _counters(view.readings.counters)
        if detail and view.profile:
            document.profile = _profile(view.profile, self.snapshot.time)
        if detail and pod.spec and (spec or view is pod.own):
            document.expected = _expected(pod.spec, view, self.snapshot.allocation)
        return document


def _fullness(
    node: Allocation, unit: str, pick: Callable[[Amounts], float | None]
) -> dict[str, float | None]:
    names = "allocatable", "requests", "limits", "unrequested"
    return {f"{name}_{unit}": pick(getattr(node, name)) for name in names}


def _counters(counters: CpuCounters) -> schema.Counters | None:
    if counters.periods is None or counters.usage_seconds is None:
        return None
    return schema.Counters(
        periods=counters.periods,
        throttled_periods=counters.throttled_periods or 0,
        usage_seconds=counters.usage_seconds,
    )


def _expected(pod: Pod, view: CgroupView, node: Allocation) -> schema.Expected:
    wanted = expected(pod, view.spec, in_force)
    period = round((view.readings.settings.period_seconds or 0.1) * 1e6)
    ceiling = view.spec and (wanted.own_memory_limit_bytes or node.allocatable.memory_bytes)
    return schema.Expected(
        cpu_shares=wanted.shares,
        cpu_weight_linear=linear_weight(wanted.shares),
        cpu_weight_quadratic=quadratic_weight(wanted.shares),
        cpu_max=cpu_max(wanted.limit_millicores, period),
        memory_max_bytes=wanted.memory_limit_bytes,
        memory_high_bytes=memory_high(wanted.memory_request_bytes, ceiling) if ceiling else None,
        memory_protected_bytes=wanted.memory_request_bytes,
    )


def _advice(advice: Advice) -> schema.Advice:
    fields = advice._asdict()
    fields["caveats"] = list(advice.caveats)
    return schema.Advice(**fields, confidence=advice.confidence)


def _profile(profile: Profile, now: float) -> schema.Profile:
    tells_delay = profile.delay_seconds is not None or not profile.subject.throttled
    return schema.Profile(
        seconds=profile.seconds,
        age_seconds=round(max(0.0, now - profile.pictured_at), 1),
        mean_cores=profile.mean_cores,
        parallelism=profile.parallelism,
        stalled_share=profile.stalled_share,
        demand_hidden=profile.demand_hidden,
        bursts=schema.Bursts(**profile.bursts._asdict()) if profile.bursts else None,
        least_limit_cores=profile.least_cores,
        limit_cores=profile.limit_cores,
        evidence_seconds=profile.evidence.seconds if profile.evidence else None,
        caveats=list(profile.caveats),
        request_cores=profile.request_cores,
        curve=[
            schema.Point(
                limit_cores=at, throttle_ratio=ratio, delay_seconds=delay if tells_delay else None
            )
            for at, ratio, delay in profile.curve
        ],
        periods=[schema.Period(usage_cores=used, throttled=hit) for used, hit in profile.periods],
        active_periods=round(profile.counted.periods),
        throttled_periods=round(profile.counted.throttled_periods),
    )
