"""Which pods were throttled at all. Only this reads the history of calm pods.

The chart's recording rule lists such pods as time goes by. Where it did not run, their ratios are
scanned. Either way the result only narrows later queries, so the answers are the same.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from throttlewatch.history.present import SIGNIFICANT_RATIO
from throttlewatch.prometheus.client import Prometheus, Rows
from throttlewatch.prometheus.scope import PodKey, Scope, any_of, quoted
from throttlewatch.prometheus.slices import Slice, for_each

# As in the chart's _history-rules.tpl. Its series without a pod name the daemons that it saw.
RECORDED = "pod:throttlewatch_pod_cpu_significant_throttle_ratio:max30m"
RULE_INTERVAL, RULE_WINDOW = 300, 1800
_SCANNED_SECONDS_A_STEP = 1800  # some 300 million samples a query, well within a server's timeout


class Suspects:
    """The highest ratio of each pod that had one above 0, by slice. It may list too many."""

    def __init__(self, prometheus: Prometheus, scope: Scope, now: float) -> None:
        self._prometheus = prometheus
        self._scope = scope
        self._now = now
        self._peaks: dict[Slice, dict[PodKey, float]] = {}

    async def find(self, slices: Sequence[Slice], advance: Callable[[], None]) -> None:
        await for_each(slices, self._add, advance)

    def during(self, part: Slice, above: float = 0) -> set[PodKey]:
        return {
            pod
            for other, peaks in self._peaks.items()
            if other.start < part.last and part.start < other.last
            for pod, peak in peaks.items()
            if peak > above
        }

    async def _add(self, part: Slice) -> None:
        scope, label = self._scope, self._scope.cluster_label
        rows: Rows = []

        async def scan(series: str, start: float, end: float) -> None:
            longest = scope.steps_for_all_pods * _SCANNED_SECONDS_A_STEP
            for back in range(0, math.ceil(end - start), longest):
                seconds = min(end - back - start, longest)
                highest = f"max_over_time({series}[{math.ceil(seconds) + 1}s]) > 0"
                query = f"max by ({scope.pod_labels}) ({highest})"
                rows.extend(await self._prometheus.query(query, end - back))

        def ratios(operator: str, clusters: Iterable[str]) -> str:
            return scope.series(SIGNIFICANT_RATIO, f"{label}{operator}{quoted(any_of(clusters))}")

        # The rule sees a sample at its next evaluation, or later if the sample came late.
        end = min(self._now, part.last + RULE_WINDOW)
        settled = min(part.last, self._now - RULE_WINDOW - 2 * RULE_INTERVAL)
        recorded = await self._recorded_clusters(part.start, end) if part.start < settled else []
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
        peaks: dict[PodKey, float] = {}
        for labels, value in rows:
            pod = scope.pod(labels)
            peaks[pod] = max(value, peaks.get(pod, 0))
        self._peaks[part] = peaks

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
