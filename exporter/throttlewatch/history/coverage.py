"""The time for which Prometheus really has data. No data must not read as no throttling."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.prometheus import Prometheus
from throttlewatch.history.scope import Pod, Scope, quoted
from throttlewatch.history.slices import Slice, for_each

_HIDING_PODS = 'reason=~"no_pod_cgroups|no_pod_names"'
_MISSED_SCRAPES = 2.5  # one failed scrape is no gap, since the ratio has a window of its own


class Span(NamedTuple):
    """From one Unix time to another."""

    start: float
    end: float


@dataclass(frozen=True)
class Coverage:
    """When any pod in a scope had samples."""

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
    unreadable: list[Pod]  # they had samples, but for a time no ratio
    blind: list[str]  # nodes whose daemon could not see or name their pods


class _Step(NamedTuple):
    end: float
    length: float
    samples: float


async def survey(
    prometheus: Prometheus,
    scope: Scope,
    slices: Sequence[Slice],
    asked: Span,
    advance: Callable[[], None],
) -> Survey:
    """Raises UserError where there is no data at all."""
    groups: dict[tuple[str, str], list[_Step]] = defaultdict(list)
    unreadable: Counter[Pod] = Counter()
    blind: Counter[str] = Counter()
    by = scope.cluster_label + (", namespace" if scope.namespaces else "")

    async def count(part: Slice) -> None:
        query = f"max by ({by}) (count_over_time({scope.series('pod_info')}{part.each_step}))"
        counts = await part.ask(prometheus, query)
        failed = f"count_over_time({scope.series('pod_cpu_unreadable')}{part.whole})"
        rows = await prometheus.query(f"max by ({scope.pod_labels}) ({failed})", part.last)
        unreadable.update({scope.pod(labels): round(samples) for labels, samples in rows})
        hidden = scope.within(()).series("exporter_blind", _HIDING_PODS)
        daemon = f"{scope.cluster_label}, node, instance"
        query = f"max by ({daemon}) (sum_over_time({hidden}{part.whole}))"
        for labels, samples in await prometheus.query(f"{query} > 0", part.last):
            node = labels.get(scope.cluster_label), labels.get("node") or labels.get("instance")
            blind["/".join(filter(None, node))] += round(samples)
        for labels, points in counts:
            steps = (_Step(end, part.window, samples) for end, samples in points if samples)
            groups[scope.pod(labels)[:2]] += steps

    await for_each(slices, count, advance)
    await _require_data(prometheus, scope, {name for (_, name), steps in groups.items() if steps})
    newest = max(step.end for steps in groups.values() for step in steps)
    interval = await _scrape_interval(prometheus, scope, newest, slices[0].step)
    spans = {key: _spans(sorted(steps), interval) for key, steps in groups.items()}

    def of(keys: Iterable[tuple[str, str]]) -> Coverage:
        found = (span for key in keys for span in spans[key])
        return Coverage(asked, _joined(found, asked, _MISSED_SCRAPES * interval))

    return Survey(
        of(spans),
        {name: of(k for k in spans if k[0] == name) for name in sorted({k[0] for k in spans})},
        {name: of(k for k in spans if k[1] == name) for name in scope.namespaces},
        interval,
        sorted(pod for pod, samples in unreadable.items() if samples > _MISSED_SCRAPES),
        sorted(node for node, samples in blind.items() if samples > _MISSED_SCRAPES),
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


async def _scrape_interval(
    prometheus: Prometheus, scope: Scope, moment: float, step: float
) -> float:
    """That of the cluster which is scraped least often, from the samples of one pod."""
    window = f"[{step + 900:.0f}s]"
    counts = f"count_over_time({scope.series('pod_info')}{window}) > 1"
    sparsest = f"bottomk(1, topk by ({scope.cluster_label}) (1, {counts}))"
    for labels, _ in await prometheus.query(sparsest, moment):
        names = (name for name in (scope.cluster_label, "namespace", "pod") if name in labels)
        matchers = ", ".join(f"{name}={quoted(labels[name])}" for name in names)
        found = await prometheus.samples(f"throttlewatch_pod_info{{{matchers}}}{window}", moment)
        pauses = [b[0] - a[0] for _, points in found for a, b in pairwise(points)]
        if pauses:
            return max(0.1, round(statistics.median_low(pauses), 1))
    return 1.0  # single samples, which show next to nothing


async def _require_data(prometheus: Prometheus, scope: Scope, namespaces: set[str]) -> None:
    if namespaces and namespaces >= set(scope.namespaces):
        return
    lacks, label = f"{prometheus.name} has no", scope.cluster_label
    rows = await prometheus.query(f"group by ({label}) (throttlewatch_pod_info)")
    clusters = sorted(labels.get(label, "") for labels, _ in rows)
    if clusters and not namespaces and scope.cluster not in (None, *clusters):
        hint = (
            f"check --cluster; it has: {', '.join(filter(None, clusters))}"
            if any(clusters)
            else "its pods have no such label, so leave --cluster out or give --cluster-label"
        )
        raise UserError(f"{lacks} pods with {label}={quoted(scope.cluster or '')}; {hint}")
    if scope.namespaces and (clusters or namespaces):
        missing = ", ".join(name for name in scope.namespaces if name not in namespaces)
        raise UserError(f"{lacks} pods of namespace {missing} in this time; check -n")
    raise UserError(
        f"{lacks} throttlewatch pods in this time; check on its Targets page that it scrapes "
        "the daemons, as docs/install.md describes"
    )
