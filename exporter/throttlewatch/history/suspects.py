"""Which pods were throttled at all. Only this reads the history of calm pods.

The chart's recording rule lists such pods as time goes by. Where it did not run, their ratios are
scanned. Either way the result only narrows later queries, so the answers are the same.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

from throttlewatch.history.pods import SIGNIFICANT_RATIO
from throttlewatch.prometheus.client import Prometheus, Rows
from throttlewatch.prometheus.scope import NAMESPACE, PodKey, Scope, any_of, quoted
from throttlewatch.prometheus.slices import Slice, for_each
from throttlewatch.text import some

# As in the chart's _history-rules.tpl. Its series without a pod name the daemons that it saw.
RECORDED = "pod:throttlewatch_pod_cpu_significant_throttle_ratio:max30m"
RULE_INTERVAL, RULE_WINDOW = 300, 1800
_SCANNED_SECONDS_A_STEP = 1800  # some 300 million samples a query, well within a server's timeout


def is_finite(samples: str, scope: Scope) -> str:
    """PromQL for the pods with a sample other than 0: 1, or 0 if one is NaN or infinite.

    `max_over_time` and a filter such as `> 0` would both hide NaN.
    """
    return f"min by ({scope.pod_labels}) (abs(sum_over_time({samples}) != 0) < bool Inf)"


def warn_of_unknown_ratios(prometheus: Prometheus, pods: Collection[PodKey]) -> None:
    if pods:
        names = some([pod.path for pod in sorted(pods)])
        prometheus.warnings.append(f"the throttle ratio of {names} is missing, NaN or infinite")


class Suspects:
    """The pods that had a ratio above 0, by slice. It may list too many."""

    def __init__(self, prometheus: Prometheus, scope: Scope, now: float) -> None:
        self._prometheus = prometheus
        self._scope = scope
        self._now = now
        self._pods: dict[Slice, set[PodKey]] = {}
        self._without_ratio: set[PodKey] = set()

    async def find(self, slices: Sequence[Slice], advance: Callable[[], None]) -> None:
        await for_each(slices, self._add, advance)
        if not any(self._pods.values()):
            self._without_ratio = await self._limited_without_ratio()
        warn_of_unknown_ratios(self._prometheus, self._without_ratio)

    def during(self, part: Slice) -> set[PodKey]:
        return {
            pod
            for other, pods in self._pods.items()
            if other.start < part.last and part.start < other.last
            for pod in pods
        }

    async def _add(self, part: Slice) -> None:
        scope, label = self._scope, self._scope.cluster_label
        rows: Rows = []

        async def scan(series: str, start: float, end: float) -> None:
            longest = scope.steps_for_all_pods * _SCANNED_SECONDS_A_STEP
            for back in range(0, math.ceil(end - start), longest):
                seconds = min(end - back - start, longest)
                query = is_finite(f"{series}[{math.ceil(seconds) + 1}s]", scope)
                rows.extend(await self._prometheus.query(query, end - back))

        def ratios(operator: str, clusters: Iterable[str]) -> str:
            return scope.series(SIGNIFICANT_RATIO, f"{label}{operator}{quoted(any_of(clusters))}")

        # The rule sees a sample at its next evaluation, or later if the sample came late.
        end = min(self._now, part.last + RULE_WINDOW)
        settled = min(part.last, self._now - RULE_WINDOW - 2 * RULE_INTERVAL)
        # The rule does not keep a namespace that has been renamed.
        helps = part.start < settled and scope.namespace_label == NAMESPACE
        recorded = await self._recorded_clusters(part.start, end) if helps else []
        if not recorded:
            await scan(scope.series(SIGNIFICANT_RATIO), part.start, part.last)
        else:
            await scan(scope.selector(RECORDED, 'pod!=""'), part.start, end)
            await scan(ratios("!~", recorded), part.start, part.last)
            await scan(ratios("=~", recorded), settled, part.last)
            if gaps := await self._gaps(recorded, part.start, end):
                # The rule still names a daemon for a while after its samples stopped coming in.
                start = max(part.start, min(map(min, gaps.values())) - RULE_WINDOW)
                await scan(ratios("=~", gaps), start, min(settled, max(map(max, gaps.values()))))
        self._pods[part] = {scope.pod(labels) for labels, _ in rows}
        self._without_ratio.update(scope.pod(labels) for labels, finite in rows if not finite)

    async def _limited_without_ratio(self) -> set[PodKey]:
        """VictoriaMetrics stores no NaN, and a relabeling rule may drop the ratio."""
        scope, pod = self._scope, self._scope.pod_labels
        known = f"{scope.series(SIGNIFICANT_RATIO)} or {scope.series('pod_cpu_unreadable')}"
        query = f"{scope.series('container_cpu_limit_cores')} unless on ({pod}) ({known})"
        return {scope.pod(labels) for labels, _ in await self._prometheus.query(query, self._now)}

    async def _recorded_clusters(self, start: float, end: float) -> list[str]:
        lately = f"last_over_time({self._daemons_seen}[{math.ceil(end - start)}s])"
        query = f"group by ({self._scope.cluster_label}) ({lately})"
        return [self._scope.pod(k).cluster for k, _ in await self._prometheus.query(query, end)]

    async def _gaps(self, clusters: list[str], start: float, end: float) -> dict[str, list[float]]:
        """By cluster, the ends of the intervals after which the rule did not see a daemon.

        Each daemon counts, as the rule may run on only some of a cluster's servers.
        """
        label, every = self._scope.cluster_label, RULE_INTERVAL
        among = f"{label}=~{quoted(any_of(clusters))}"
        daemons = self._scope.within(()).series("exporter_build_info", among)
        scraped = f"last_over_time({daemons}[{every}s] offset {every}s)"
        seen = f"last_over_time({self._daemons_seen}[{every}s])"
        query = f"group by ({label}) ({scraped} unless on ({label}, instance) {seen})"
        first, last = math.ceil(start / every + 1) * every, end // every * every
        return {
            self._scope.pod(labels).cluster: [at - every for at, _ in points]
            for labels, points in await self._prometheus.query_range(query, first, last, every)
            if points
        }

    @property
    def _daemons_seen(self) -> str:
        return self._scope.within(()).selector(RECORDED, 'pod=""')
