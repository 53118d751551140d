"""The time for which Prometheus really has data. No data must not read as no throttling."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.pods import by_pod
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope, any_of, quoted
from throttlewatch.prometheus.slices import Slice, for_each
from throttlewatch.prometheus.sources import DAEMON, Source

_HIDING_PODS = 'reason=~"no_pod_cgroups|no_pod_names"'
_MISSED_SCRAPES = 2.5  # one failed scrape is no gap, since the ratio has a window of its own
_LONG_OUTAGE_SECONDS = 300  # a new node or an upgrade fails scrapes for less


class NoDataError(UserError):
    """The source has nothing for the scope. `elsewhere` if it has series outside of it."""

    def __init__(self, message: str, elsewhere: bool) -> None:
        super().__init__(message)
        self.elsewhere = elsewhere


class Span(NamedTuple):
    """From one Unix time to another."""

    start: float
    end: float


@dataclass(frozen=True)
class Coverage:
    """When the pods of a scope had samples, or would have had them if they had been running."""

    asked: Span
    spans: list[Span]

    @property
    def seconds(self) -> float:
        return sum(span.end - span.start for span in self.spans)

    @property
    def complete(self) -> bool:
        """Remote write delivers the newest samples late."""
        length = self.asked.end - self.asked.start
        return length - self.seconds <= min(60, length / 20)

    @property
    def gaps(self) -> list[Span]:
        edges = [self.asked.start, *(edge for span in self.spans for edge in span), self.asked.end]
        return [Span(*gap) for gap in zip(edges[::2], edges[1::2], strict=True) if gap[0] < gap[1]]

    def touches(self, part: Slice) -> bool:
        return any(s.start <= part.last and s.end >= part.first - part.window for s in self.spans)


class Survey(NamedTuple):
    """The coverage of a scope as a whole, of each cluster, and of each namespace that it names."""

    overall: Coverage
    clusters: dict[str, Coverage]
    namespaces: dict[str, Coverage]
    scrape_interval: float
    unreadable: list[PodKey]  # they had samples, but for a time no ratio
    blind: list[str]  # nodes whose daemon could not see or name their pods
    down: list[str]  # nodes that failed their scrapes for long
    source: Source

    @property
    def complete(self) -> bool:
        parts = self.overall, *self.clusters.values(), *self.namespaces.values()
        return all(p.complete for p in parts) and not (self.unreadable or self.blind or self.down)


class _Step(NamedTuple):
    end: float
    length: float
    samples: float


class _Scrapes:
    """Gathers what was scraped, a slice at a time."""

    def __init__(self, prometheus: Prometheus, scope: Scope, source: Source, jobs: str) -> None:
        self.pods: dict[tuple[str, str], list[_Step]] = defaultdict(list)  # by cluster, namespace
        self.heartbeats: dict[str, list[_Step]] = defaultdict(list)  # by cluster
        self.unreadable: Counter[PodKey] = Counter()
        self.blind: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self.with_pods: set[str] = set()  # clusters in which the pods' series are known to arrive
        self._prometheus, self._scope, self._source = prometheus, scope, source
        everywhere, targets = scope.within(()), (f"job=~{quoted(jobs)}", *source.target_matchers)
        self._up = everywhere.selector("up", *targets)
        own = self._own_heartbeat = source.heartbeat_metric != "up"
        self.heartbeat = everywhere.selector(source.heartbeat_metric) if own else self._up

    async def add(self, part: Slice) -> None:
        scope, source, prometheus = self._scope, self._source, self._prometheus
        label, node = scope.cluster_label, f"{scope.cluster_label}, node, instance"
        query = f"max by ({label}) (sum_over_time({self.heartbeat}{part.each_step})) > 0"
        beats = {scope.pod(k).cluster: points for k, points in await part.ask(prometheus, query)}
        # Reading all pods' samples tells nothing new of a cluster that was scraped throughout, or
        # whose heartbeat comes in the same scrapes. `up` has gaps where a job had another name.
        told = (c for c in beats if self._own_heartbeat or len(beats[c]) == part.steps)
        known = [c for c in told if c in self.with_pods]
        others = [f"{label}!~{quoted(any_of(known))}"] if known else []
        pods = scope.selector(source.pod_metric, *source.pod_matchers, *others)
        by = label + (f", {scope.namespace_label}" if scope.namespaces else "")
        query = f"max by ({by}) (count_over_time({pods}{part.each_step}))"
        few = len(known) == len(beats) and (known or self._own_heartbeat)
        pieces = [part] if few else part.pieces(scope.steps_for_all_pods)
        counts = [row for piece in pieces for row in await piece.ask(prometheus, query)]
        scrapes = (f"{each}_over_time({self._up}{part.whole})" for each in ("count", "sum"))
        failed = await prometheus.query(f"min by ({node}) ({' - '.join(scrapes)}) > 0", part.last)
        unreadable, blind = [], []
        if source is DAEMON:
            query = by_pod(scope, "count", "pod_cpu_unreadable", part.whole)
            unreadable = await prometheus.query(query, part.last)
            hidden = scope.within(()).series("exporter_blind", _HIDING_PODS)
            query = f"max by ({node}) (sum_over_time({hidden}{part.whole})) > 0"
            blind = await prometheus.query(query, part.last)

        self.unreadable.update({scope.pod(labels): round(n) for labels, n in unreadable})
        for total, rows in (self.blind, blind), (self.failed, failed):
            for labels, n in rows:
                name = labels.get(label), labels.get("node") or labels.get("instance")
                total["/".join(filter(None, name))] += round(n)
        for cluster, points in beats.items():
            self.heartbeats[cluster] += (_Step(end, part.window, n) for end, n in points)
        for cluster in known:
            for namespace in scope.namespaces or [""]:
                self.pods.setdefault((cluster, namespace), [])
        for labels, points in counts:
            if steps := [_Step(end, part.window, n) for end, n in points if n]:
                self.pods[scope.pod(labels)[:2]] += steps


async def survey(
    prometheus: Prometheus,
    scope: Scope,
    slices: Sequence[Slice],
    asked: Span,
    advance: Callable[[], None] = lambda: None,
    source: Source = DAEMON,
) -> Survey:
    """Raises NoDataError where there is no data at all."""
    scope = scope if source is DAEMON else scope.for_cadvisor
    targets = f"last_over_time({scope.within(()).selector(source.target_metric)}[10m])"
    rows = await prometheus.query(f"group by (job) ({targets})", asked.end)
    jobs = filter(None, [source.usual_jobs, any_of(labels.get("job", "") for labels, _ in rows)])
    found = _Scrapes(prometheus, scope, source, "|".join(jobs))
    pods = scope.selector(source.pod_metric, *source.pod_matchers)
    query = f"group by ({scope.cluster_label}, {scope.namespace_label}) ({pods})"
    rows = await prometheus.query(query, asked.end)
    namespaces = Counter(scope.pod(labels).cluster for labels, _ in rows)
    found.with_pods = {name for name, n in namespaces.items() if n >= len(set(scope.namespaces))}
    await for_each(slices, found.add, advance)
    await _require_data(prometheus, scope, source, {name for _, name in found.pods})

    beats = [step for cluster, _ in found.pods for step in found.heartbeats[cluster]]
    newest = max(step.end for step in beats or chain(*found.pods.values()))
    series = found.heartbeat if beats else pods
    # Single samples have no interval, and show next to nothing.
    interval = await scrape_interval(prometheus, scope, series, newest, slices[0].step) or 1.0
    # A namespace that has no pod for a time, as between a CronJob's runs, lacks no data.
    spans = {
        key: _spans(sorted(steps), interval) + _spans(sorted(found.heartbeats[key[0]]), interval)
        for key, steps in found.pods.items()
    }

    def of(keys: Iterable[tuple[str, str]]) -> Coverage:
        found = (span for key in keys for span in spans[key])
        return Coverage(asked, _joined(found, asked, _MISSED_SCRAPES * interval))

    long = min(_LONG_OUTAGE_SECONDS, (asked.end - asked.start) / 4) / interval
    return Survey(
        of(spans),
        {name: of(k for k in spans if k[0] == name) for name in sorted({k[0] for k in spans})},
        {name: of(k for k in spans if k[1] == name) for name in scope.namespaces},
        interval,
        sorted(pod for pod, samples in found.unreadable.items() if samples > _MISSED_SCRAPES),
        sorted(node for node, samples in found.blind.items() if samples > _MISSED_SCRAPES),
        sorted(node for node, n in found.failed.items() if n > max(long, _MISSED_SCRAPES)),
        source,
    )


def _spans(steps: Sequence[_Step], interval: float) -> list[Span]:
    """A step beside an empty one counts only for as long as its samples took."""
    runs: list[list[_Step]] = []
    for step in steps:
        if not runs or step.end - step.length > runs[-1][-1].end + 0.01:
            runs.append([])
        runs[-1].append(step)

    def filled(step: _Step) -> float:
        return min(step.length, step.samples * interval)

    def span(first: _Step, last: _Step) -> Span:
        end = last.end if first is last else last.end - last.length + filled(last)
        return Span(first.end - filled(first), end)

    return [span(run[0], run[-1]) for run in runs]


def _joined(spans: Iterable[Span], asked: Span, slack: float) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if end <= asked.start:
            continue
        if start - slack <= (joined[-1].end if joined else asked.start):
            earlier = joined.pop() if joined else Span(asked.start, end)
            start, end = earlier.start, max(end, earlier.end)
        joined.append(Span(start, asked.end if end + slack >= asked.end else end))
    return joined


async def scrape_interval(
    prometheus: Prometheus, scope: Scope, series: str, moment: float, step: float
) -> float | None:
    """That of the cluster which is scraped least often, from the samples of one series."""
    window = f"[{step + 900:.0f}s]"
    counts = f"count_over_time({series}{window}) > 1"
    sparsest = f"bottomk(1, topk by ({scope.cluster_label}) (1, {counts}))"
    for labels, _ in await prometheus.query(sparsest, moment):
        names = [scope.cluster_label, "job", "instance", scope.namespace_label, "pod"]
        matchers = ", ".join(f"{name}={quoted(labels.get(name, ''))}" for name in names)
        metric = series.partition("{")[0]
        found = await prometheus.samples(f"{metric}{{{matchers}}}{window}", moment)
        pauses = [b[0] - a[0] for _, points in found for a, b in pairwise(points)]
        if pauses:
            return max(0.1, round(statistics.median_low(pauses), 1))
    return None


async def _require_data(
    prometheus: Prometheus, scope: Scope, source: Source, namespaces: set[str]
) -> None:
    if namespaces and namespaces >= set(scope.namespaces):
        return
    lacks, label = f"{prometheus.name} has no", scope.cluster_label
    pods = "pods" if source is DAEMON else "CPU-limited pods"
    rows = await prometheus.query(f"group by ({label}) ({source.pod_metric})")
    clusters = sorted(labels.get(label, "") for labels, _ in rows)
    if clusters and not namespaces and scope.cluster not in (None, *clusters):
        hint = (
            f"check --cluster; it has: {', '.join(filter(None, clusters))}"
            if any(clusters)
            else "its pods have no such label, so leave --cluster out or give --cluster-label"
        )
        raise NoDataError(
            f"{lacks} {pods} with {label}={quoted(scope.cluster or '')}; {hint}", True
        )
    if scope.namespaces and (clusters or namespaces):
        missing = ", ".join(name for name in scope.namespaces if name not in namespaces)
        message = f"{lacks} {pods} of namespace {missing} in this time; check -n"
        raise UserError(message) if namespaces else NoDataError(message, True)
    if source is DAEMON:
        raise NoDataError(
            f"{lacks} throttlewatch pods in this time; 'throttlewatch doctor' finds out why",
            False,
        )
    raise NoDataError(
        f"{lacks} {source.pod_metric} from cAdvisor in this time; either no pod has a CPU limit, "
        "or it does not scrape the kubelets' /metrics/cadvisor, or it drops that metric",
        False,
    )
