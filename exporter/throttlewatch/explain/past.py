"""A pod and its workload's replicas as Prometheus saw them at one time."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from throttlewatch.api.schema import Advice, Cgroup, Pod
from throttlewatch.demand import advice
from throttlewatch.demand.cause import Cause
from throttlewatch.demand.policy import Policy
from throttlewatch.explain.replicas import Replicas, by_harm
from throttlewatch.explain.target import Target
from throttlewatch.kube.model.owners import Owner
from throttlewatch.monitor.snapshot import Status
from throttlewatch.prometheus.client import Labels, Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope, at_least, quoted
from throttlewatch.prometheus.slices import FEWEST_STEPS, cut
from throttlewatch.remedy.fixes import offers_now, ways_out
from throttlewatch.remedy.live import evidence_now, needs_in, workload_in
from throttlewatch.text import cpu_quantity, milliseconds

LOOKBACK_SECONDS = 300  # as Prometheus's own
_SAME_SCRAPE_SECONDS = 0.1
_LONGEST_RANGE_SECONDS = 7 * 86400
_DEFAULTS = Policy()
_RATIO = "pod_cpu_significant_throttle_ratio"
_METRICS = (
    _RATIO,
    "pod_cpu_throttle_ratio",
    "pod_cpu_throttle_threshold_ratio",
    "pod_cpu_throttle_cause",
    "pod_cpu_worst_quota_cores",
    "pod_cpu_limit_cores",
    "pod_cpu_recommended_limit_cores",
    "pod_cpu_throttle_delay_seconds",
    "pod_cpu_unreadable",
    "container_cpu_throttle_ratio",
    "container_cpu_throttle_cause",
    "container_cpu_limit_cores",
    "container_cpu_request_cores",
    "container_cpu_recommended_limit_cores",
    "container_cpu_recommended_request_cores",
    "container_cpu_required_limit_cores",
    "container_cpu_throttle_delay_seconds",
    "container_cpu_usage_seconds_total",
)

Scrape = dict[tuple[str, str | None], tuple[Labels, float]]  # by metric and container


def utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


class Past:
    """Reads one namespace's pods from the `since` seconds before `end`."""

    def __init__(self, prometheus: Prometheus, scope: Scope, end: float, since: float) -> None:
        self._prometheus = prometheus
        self._scope = scope
        self._end = end
        self._since = since

    async def find(self, target: Target, exactly: bool) -> Replicas | None:
        """At `end` if it is asked for `exactly` and ran then, or else when last throttled."""
        known = await self._owners(target)
        named = {pod for pod, workload in known.items() if target.names(pod.name, workload)}
        if not named:
            return None
        found = await self._at(named, self._end) if exactly else []
        if not found and (moment := await self._last_throttled(named)):
            found = await self._at(named, moment)
        if not found:
            return None
        pod = by_harm(found)[0]
        if target.kind is None and pod.workload and pod.workload_kind != "Pod":
            kin = await self._owners(Target(pod.namespace, pod.workload_kind, pod.workload))
            own = Owner(pod.workload_kind or "", pod.workload)
            others = {each for each, workload in kin.items() if workload == own} - named
            found += await self._at(others, self._end if exactly else pod.time)
        return Replicas(pod, by_harm([each for each in found if each.namespace == pod.namespace]))

    async def _owners(self, target: Target) -> dict[PodKey, Owner | None]:
        scope = self._scope.within([target.namespace] if target.namespace else [])
        matcher = f"pod={quoted(target.name)}"
        if target.kind:  # a ReplicaSet's or a Job's name is its workload's and one part more
            matcher = at_least("workload", {target.name, target.name.rpartition("-")[0]} - {""})
        found: dict[PodKey, Owner | None] = {}
        for back in range(0, math.ceil(self._since), _LONGEST_RANGE_SECONDS):
            seconds = math.ceil(min(self._since - back, _LONGEST_RANGE_SECONDS))
            seen = f"last_over_time({scope.series('pod_info', matcher)}[{seconds}s])"
            query = f"group by ({scope.workload_labels}, pod) ({seen})"
            for labels, _ in await self._prometheus.query(query, self._end - back):
                _, _, kind, name = scope.workload(labels)
                pod = scope.pod(labels)
                found[pod] = found.get(pod) or (Owner(kind, name) if name else None)
        return found

    async def _last_throttled(self, pods: Collection[PodKey]) -> float | None:
        """A time with advice tells most. A pod that was never throttled gives its last sample."""
        scope = self._scope.around(pods)
        for metric, above in (
            ("container_cpu_recommended_limit_cores", 0.0),
            ("pod_cpu_worst_quota_cores", 0.0),  # the ratio can outlast the limit that was hit
            (_RATIO, _DEFAULTS.threshold),
            ("pod_info", 0.0),
        ):
            series = scope.series(metric)
            step = max(60, min(7200, round(self._since / FEWEST_STEPS)))
            for part in cut(self._end, self._since, step, FEWEST_STEPS):
                query = f"max(max_over_time({series}{part.each_step})) > {above}"
                if steps := await part.ask(self._prometheus, query):
                    rows = await self._prometheus.samples(
                        series + part.each_step, steps[0][1][-1][0]
                    )
                    times = (at for _, points in rows for at, value in points if value > above)
                    if moment := max(times, default=None):
                        return moment
        return None

    async def _at(self, pods: Collection[PodKey], moment: float) -> list[Pod]:
        """Each pod as its last scrape before `moment` had it."""
        if not pods:
            return []
        scope = self._scope.around(pods)

        async def samples(metric: str) -> list[tuple[Labels, list[tuple[float, float]]]]:
            selector = f"{scope.series(metric)}[{LOOKBACK_SECONDS}s]"
            rows = await self._prometheus.samples(selector, moment + 0.001)
            return [row for row in rows if row[1] and scope.pod(row[0]) in pods]

        rows = sorted(await samples("pod_info"), key=lambda row: row[1][-1][0])
        latest = {scope.pod(labels): (labels, points[-1][0]) for labels, points in rows}
        if not latest:
            return []
        scrapes: dict[PodKey, Scrape] = defaultdict(dict)
        answers = await asyncio.gather(*map(samples, _METRICS))
        for metric, answer in zip(_METRICS, answers, strict=True):
            for labels, points in answer:
                pod, (at, value) = scope.pod(labels), points[-1]
                if pod in latest and at >= latest[pod][1] - _SAME_SCRAPE_SECONDS:
                    value = _rate(points) if metric.endswith("_total") else value
                    if math.isfinite(value):
                        scrapes[pod][metric, labels.get("container")] = labels, value
        return [
            _pod(pod.namespace, labels, at, scrapes[pod]) for pod, (labels, at) in latest.items()
        ]


def _rate(points: list[tuple[float, float]]) -> float:
    (start, first), (end, last) = points[0], points[-1]
    return (last - first) / (end - start) if end > start and last >= first else math.nan


def _pod(namespace: str, info: Labels, moment: float, scrape: Scrape) -> Pod:
    def value(metric: str) -> float | None:
        return scrape.get((metric, None), ({}, None))[1]

    worst, worst_limit = scrape.get(("pod_cpu_worst_quota_cores", None), ({}, 0))
    if ended := worst.get("name"):  # a container that has ended has no series of its own
        scrape.setdefault(("container_cpu_limit_cores", ended), (worst, worst_limit))
        if cause := scrape.get(("pod_cpu_throttle_cause", None)):
            scrape.setdefault(("container_cpu_throttle_cause", ended), cause)
    names = sorted({name for _, name in scrape if name})
    significant, threshold = value(_RATIO), value("pod_cpu_throttle_threshold_ratio")
    ratio = value("pod_cpu_throttle_ratio")
    pod = Pod(
        namespace=namespace,
        pod=info["pod"],
        uid=info.get("uid"),
        node=info.get("node"),
        workload=info.get("workload"),
        workload_kind=info.get("workload_kind"),
        revision=info.get("revision"),
        qos=info.get("qos"),
        window_seconds=_DEFAULTS.window,
        time=moment,
        throttle_ratio=significant if ratio is None else ratio,
        significant_throttle_ratio=significant,
        threshold=_DEFAULTS.threshold if threshold in (None, 1) else threshold or 0,
        muted=threshold == 1,
        delay_seconds=value("pod_cpu_throttle_delay_seconds"),
        cause=scrape.get(("pod_cpu_throttle_cause", None), ({}, None))[0].get("cause"),
        worst_container=worst.get("name") if worst else next(iter(names), None),
        containers=[_cgroup(name, scrape, worst) for name in names],
    )
    if worst.get("level") == "pod":
        pod.pod_cgroup = _cgroup(None, scrape, worst)
    pod.status = Status.UNKNOWN if value("pod_cpu_unreadable") else _status(pod)
    offers = offers_now(workload_in([pod]), evidence_now([needs_in(pod)]))
    for cgroup in pod.cgroups:
        cgroup.ways_out = ways_out(offers, cgroup.name)
    return pod


def _status(pod: Pod) -> Status:
    if pod.throttled:
        return Status.THROTTLED
    if pod.throttle_ratio is None:
        limited = any(each.limit_cores for each in pod.containers)
        return Status.UNKNOWN if limited else Status.UNLIMITED
    return Status.NEARLY_IDLE if pod.throttle_ratio > pod.threshold else Status.WITHIN_THRESHOLD


def _cgroup(name: str | None, scrape: Scrape, worst: Labels) -> Cgroup:
    level = "container" if name else "pod"

    def value(metric: str) -> float | None:
        return scrape.get((f"{level}_cpu_{metric}", name), ({}, None))[1]

    cause = scrape.get((f"{level}_cpu_throttle_cause", name), ({}, None))[0].get("cause")
    limit, advised = value("limit_cores"), value("recommended_limit_cores")
    request, delay = value("recommended_request_cores"), value("throttle_delay_seconds")
    is_bound = worst.get("name") == name and bool(worst.get("advice"))
    step = min(advice.next_step(limit), advised or math.inf) if limit and is_bound else None
    cgroup = Cgroup(
        name=name,
        throttle_ratio=value("throttle_ratio"),
        usage_cores=value("usage_seconds_total"),
        request_cores=value("request_cores"),
        limit_cores=limit,
        required_limit_cores=value("required_limit_cores"),
        delay_seconds=delay,
        cause=cause,
    )
    known = next((each for each in Cause if each == cause), None)
    if known is None or (name and known is Cause.POD_QUOTA):
        return cgroup
    cgroup.advice = Advice(
        limit_cores=advised,
        limit_is_upper_bound=is_bound,
        request_cores=request,
        next_limit_cores=step,
    )
    if delay:
        cgroup.evidence.append(f"The limit added {milliseconds(delay)} at the 99th percentile.")
    if advised:
        most = "at most " * is_bound
        cgroup.evidence.append(f"It needed a limit of {most}{cpu_quantity(advised)}.")
    return cgroup
