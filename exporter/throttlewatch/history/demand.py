"""What each container of a workload needed over time, across its replicas and rollouts.

Throttled pods are few, so their series are fetched as they are, and those of their workloads step
by step. Of all other workloads, only the number of pods and the peaks are read.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from throttlewatch.demand.policy import NAMESPACE_ANNOTATIONS, Policy
from throttlewatch.history.coverage import Span, Survey, survey
from throttlewatch.history.grid import Grid
from throttlewatch.history.latest import read_latest
from throttlewatch.history.peaks import Detail, PeakReader, most_cpus
from throttlewatch.history.pods import (
    by_pod,
    by_workload,
    in_trial,
    named_pods,
    read_owners,
)
from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.saturation import Limits, read_lower_limits
from throttlewatch.history.suspects import Suspects
from throttlewatch.history.throttled import Points, ThrottledReader
from throttlewatch.history.workloads import ContainerHistory, WorkloadHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.sizes import sized
from throttlewatch.prometheus.slices import Slice, for_each

_STEPS_AT_A_TIME, _FEW_STEPS = 6, 100
_OF_PROFILES = {
    "required": "container_cpu_required_limit_cores",
    "unthrottled": "container_cpu_unthrottled_limit_cores",
}
_OF_TRIALS = {
    "tried": "container_cpu_tried_limit_cores",
    "tried_request": "container_cpu_tried_request_cores",
}


class Demand:
    """Reads the history of the throttled workloads, or of all."""

    def __init__(self, prometheus: Prometheus, scope: Scope, grid: Grid, threshold: float) -> None:
        self.grid = grid
        self.workloads: dict[WorkloadKey, WorkloadHistory] = defaultdict(self._blank)
        self.threshold = threshold
        self.daemon_threshold = Policy().threshold  # what the required limits are sized for
        self.node_cpus: float | None = None
        self.is_partial = False  # the part that Prometheus left out may hold the peaks
        self.revisions = Revisions(scope, grid, threshold)
        self.saturated_under: Limits = {}  # before --since
        self._prometheus = prometheus
        self._scope = scope
        self._throttled: set[WorkloadKey] = set()
        self._has_other_aims = False  # than the daemons' threshold, so more of the curve is needed

    @property
    def replacement_seconds(self) -> int:
        """Pods that are all replaced within this time have been rolled out."""
        return max(2, round(min(3600, self.grid.since / 12) / self.grid.step)) * (self.grid.step)

    async def read(
        self,
        data: Survey,
        *,
        suspects: Suspects | None = None,
        everything: bool = False,
        also: Collection[str] = (),
        details: Collection[Detail] = (),
        changes: bool = False,
        muted: Collection[WorkloadKey] = (),
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        """Only throttled workloads, unless they are named in `also`, or with `everything`.

        With `changes`, also those that a lowered value has harmed. `muted` get their revisions.
        """
        prometheus, slices = self._prometheus, [*filter(data.overall.touches, self.grid.slices)]
        if suspects is None:
            suspects = Suspects(prometheus, self._scope, self.grid.now)
            await suspects.find(slices, advance)
        reader = self._throttled_reader()
        await for_each(slices, lambda part: reader.add(suspects.during(part), part), advance)
        self._throttled = reader.throttled
        delayed = await self._with_a_max_delay()
        self._has_other_aims = bool(also or delayed)
        troubled = self._throttled | delayed
        await self.revisions.add(prometheus, data, troubled.union(muted), changes)
        if everything:
            await self.revisions.add_recent(prometheus, data, troubled)
        troubled.update(self.revisions.harms)
        names = {*also, *(each.name for each in troubled)}
        scope = self._scope
        if not (everything or also):
            scope = scope.within(each.namespace for each in troubled)
        counted = () if everything or also else self._count_replicas(troubled)
        if names or everything:
            await self._add_workloads(slices, scope, names, everything, details, advance, counted)
        self.saturated_under = await read_lower_limits(prometheus, scope, self.grid, self.workloads)
        self.is_partial = bool(prometheus.warnings)

    async def read_more(
        self,
        prometheus: Prometheus,
        data: Survey,
        calm: Collection[WorkloadKey],
        thresholds: Mapping[WorkloadKey, float],
    ) -> None:
        """Over a new connection. Adds calm workloads, and judges others by new thresholds."""
        self._prometheus, slices = prometheus, [*filter(data.overall.touches, self.grid.slices)]
        self._has_other_aims = True
        for key in thresholds.keys() & self.workloads.keys():
            for own in self.workloads[key].containers.values():
                for name in own.levels.keys() - _OF_PROFILES.keys() - _OF_TRIALS.keys():
                    del own.levels[name]
        reader = self._throttled_reader()
        await for_each(slices if thresholds else (), partial(reader.add_by_thresholds, thresholds))
        wanted = {*calm, *thresholds}
        jobs = [key for key in wanted if key.is_job and key not in self.revisions.runs]
        await self.revisions.add(prometheus, data, jobs)
        names = {key.name for key in wanted}
        await self._add_workloads(slices, self._scope, names, False, ["usage"], lambda: None)
        self.is_partial |= bool(prometheus.warnings)

    def _throttled_reader(self) -> ThrottledReader:
        return ThrottledReader(
            self._prometheus, self._scope, self.grid, self.threshold, self.workloads
        )

    def _count_replicas(self, workloads: Collection[WorkloadKey]) -> set[str]:
        """Those that have been read already spare two large queries. Returns their names."""
        grid, back = self.grid, self.replacement_seconds // self.grid.step
        for key in self.revisions.histories.keys() & workloads:
            own, history = self.workloads[key], self.revisions.histories[key]
            for replica in history.replicas:
                first, last = (grid.holding(history.steps.ends[replica.life[n]]) for n in (0, -1))
                for step in range(first, last + 1):
                    own.pods[step] += 1
                    own.survivors[step] += step - back >= first or first == 0
            own.qos = history.steps.ends[history.life[-1]], history.present.qos
        unread = {key.name for key in workloads if key.kind and key not in self.revisions.histories}
        return {key.name for key in workloads} - unread

    async def _add_workloads(
        self,
        slices: Sequence[Slice],
        scope: Scope,
        names: Collection[str],
        everything: bool,
        details: Collection[Detail],
        advance: Callable[[], None],
        counted: Collection[str] = (),
    ) -> None:
        """`counted` are the names whose pods are known."""
        uncounted = set(names).difference(counted)
        peaks = PeakReader(self._prometheus, self.grid, details)
        chosen = () if everything else names
        starting = self._throttled_at_a_start().intersection(names)

        async def add(part: Slice) -> None:
            if uncounted:
                await self._add_pods(part, scope, uncounted)
            if everything:
                await self._add_other_pods(part, scope, names)
            if "node_load" in details:
                await self._add_node_load(part, scope, chosen)
            if details:
                await peaks.add(part, scope, chosen)
            if starting and "starts" not in details:
                await peaks.add_starts(part, scope, starting)

        pieces = slices
        if everything or "node_load" in details:
            pieces = [each for part in slices for each in part.pieces(scope.steps_for_all_pods)]
        await for_each(pieces, add, advance)
        if names:
            self.daemon_threshold = await self._daemon_threshold()
            self._has_other_aims |= self.threshold < self.daemon_threshold
            await for_each(slices, lambda part: self._add_needs(part, scope, names))
        if "starts" in details or "some_starts" in details:
            self.node_cpus = await most_cpus(self._prometheus, scope, self.grid.now)
        for (key, container), found in peaks.found.items():
            self.workloads[key].containers[container].peaks |= found
        for (key, container), start in peaks.starts().items():
            self.workloads[key].containers[container].start = start
        last_seen = {
            key: self.grid.latest(each.pods)
            for key, each in self.workloads.items()
            if any(each.pods) and (everything or key.name in names)
        }
        await for_each(slices, lambda part: self._add_settings(part, last_seen))
        for history in self.workloads.values():
            history.drop_unnamed_containers()

    def _throttled_at_a_start(self) -> set[str]:
        return {
            key.name
            for key in self._throttled
            if any("startup" in own.levels for own in self.workloads[key].containers.values())
        }

    async def _with_a_max_delay(self) -> set[WorkloadKey]:
        """Their limits may have to rise although they are under the threshold."""
        scope = self._scope
        delays = by_pod(scope, "last", "pod_cpu_max_delay_seconds", "[1h]")
        if not (rows := await self._prometheus.query(delays, self.grid.now)):
            return set()
        pods = [scope.pod(labels) for labels, _ in rows]
        hour = Slice(self.grid.now, self.grid.now, 3600, 3600)
        return {*(await read_owners(self._prometheus, scope, pods, hour)).values()}

    async def _daemon_threshold(self) -> float:
        thresholds = self._scope.within(()).series("exporter_threshold_ratio")
        rows = await self._prometheus.query(f"max(last_over_time({thresholds}[1h]))", self.grid.now)
        return rows[0][1] if rows else Policy().threshold

    def _blank(self) -> WorkloadHistory:
        empty = self.grid.empty
        containers: dict[str | None, ContainerHistory] = defaultdict(
            lambda: ContainerHistory(defaultdict(empty))
        )
        return WorkloadHistory(empty(), empty(), empty(), empty(), containers)

    async def _add_pods(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        for key, points in await self._count_pods(part, scope, names):
            if key.name in names:
                self.grid.put(self.workloads[key].pods, points)
        info = named_pods(scope, names)
        earlier = f"last_over_time({info}{part.each_step} offset {self.replacement_seconds}s)"
        survivors = f"{_present(scope, info, part)} and on ({scope.pod_labels}, uid) {earlier}"
        query = f"count by ({scope.workload_labels}) ({survivors})"
        for labels, points in await part.ask(self._prometheus, query):
            self.grid.put(self.workloads[scope.workload(labels)].survivors, points)

    async def _add_other_pods(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        """Several steps at a time, which tells well enough for how long a calm workload ran."""
        coarse = part.coarser(_STEPS_AT_A_TIME) if part.steps > _FEW_STEPS else part
        backs = [n * part.step for n in range(round(coarse.step / part.step))]
        for key, points in await self._count_pods(coarse, scope, ()):
            if key.name not in names:
                filled = ((at - back, count) for at, count in points for back in backs)
                within = ((at, count) for at, count in filled if part.first <= at <= part.last)
                self.grid.put(self.workloads[key].pods, within)

    async def _count_pods(
        self, part: Slice, scope: Scope, names: Collection[str]
    ) -> list[tuple[WorkloadKey, Points]]:
        present = _present(scope, named_pods(scope, names), part)
        found = []
        for labels, points in await part.ask(
            self._prometheus, f"count by ({scope.workload_labels}, qos) ({present})"
        ):
            found.append((key := scope.workload(labels), points))
            if "qos" in labels and (not names or key.name in names):
                history = self.workloads[key]
                history.qos = max(history.qos, (points[-1][0], labels["qos"]))
        return found

    async def _add_node_load(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        query = _node_load(scope, named_pods(scope, names), self.grid.rate_window(part))
        for labels, points in await part.ask(self._prometheus, query):
            self.grid.put(self.workloads[scope.workload(labels)].node_load, points)

    async def _add_needs(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        pod, workload, step = scope.pod_labels, scope.workload_labels, part.each_step
        info = named_pods(scope, names)
        query = f"group by ({pod}) (last_over_time({info}{part.whole}))"
        if not (rows := await self._prometheus.query(query, part.last)):
            return
        scope = scope.around([scope.pod(labels) for labels, _ in rows])
        known = f"group by ({workload}, pod) (last_over_time({info}{step}))"
        tried = by_pod(scope, "last", _OF_TRIALS["tried"], part.whole)
        of_trials = _OF_TRIALS if await self._prometheus.query(tried, part.last) else {}
        for name, metric in (_OF_PROFILES | of_trials).items():
            if name == "unthrottled" and not self._has_other_aims:
                continue
            highest = f"max_over_time({scope.series(metric)}{step})"
            if name in _OF_PROFILES:
                highest += f" unless on ({pod}) {in_trial(scope, step)}"
            query = by_workload(scope, highest, known, "container")
            for labels, points in await part.ask(self._prometheus, query):
                containers = self.workloads[scope.workload(labels)].containers
                self.grid.put(containers[labels.get("container", "")].levels[name], points)
        delays = by_pod(scope, "last", "pod_cpu_max_delay_seconds", step)
        at_all = by_pod(scope, "last", "pod_cpu_max_delay_seconds", part.whole)
        if await self._prometheus.query(at_all, part.last):
            query = by_workload(scope, f"{delays} + 1e-6", known)  # 0 is a value too
            for labels, points in await part.ask(self._prometheus, query):
                self.grid.put(self.workloads[scope.workload(labels)].max_delay, points)

    async def _add_settings(self, part: Slice, last_seen: Mapping[WorkloadKey, float]) -> None:
        wanted = {key for key, at in last_seen.items() if part.first <= at <= part.last}
        for key, name, setting, value in await read_latest(
            self._prometheus, self._scope, wanted, part
        ):
            containers, annotated = self.workloads[key].containers, self.workloads[key].annotated
            if setting in NAMESPACE_ANNOTATIONS:
                annotated[setting] = min(annotated.get(setting, value), value)
            elif name is not None or name in containers:
                known = containers[name].settings
                known[setting] = max(known.get(setting, (0, 0)), (part.last, value))


def _present(scope: Scope, info: str, part: Slice) -> str:
    """A pod that two jobs scrape counts once."""
    labels = f"{scope.workload_labels}, pod, uid, qos"
    return f"group by ({labels}) (last_over_time({info}{part.each_step}))"


def _node_load(scope: Scope, info: str, window: str) -> str:
    everywhere, daemon = scope.within(()), f"{scope.cluster_label}, instance"
    # Each replica of a pair of Prometheus servers has every pod, unless they are deduplicated.
    pods = f"rate({everywhere.series('pod_cpu_usage_seconds_total')}{window})"
    used = f"sum by ({daemon}) (max by ({daemon}, {scope.namespace_label}, pod) ({pods}))"
    size = f"last_over_time({everywhere.series('node_cpu_allocatable_cores')}{window})"
    load = f"({used} / max by ({daemon}) ({size}))"
    placed = f"last_over_time({info}{window}) * on ({daemon}) group_left () {load}"
    return f"max by ({scope.workload_labels}) ({placed})"


async def read_demand(
    prometheus: Prometheus,
    scope: Scope,
    since: float,
    threshold: float,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    everything: bool = False,
    also: Collection[str] = (),
    details: Collection[Detail] = (),
    changes: bool = False,
) -> tuple[Demand, Survey]:
    """With the time that the data covers. Raises UserError where there is none."""
    now = await prometheus.clock()
    scope = await sized(prometheus, scope, now)
    slices, done = Grid.of(now, since).slices, itertools.count(1)
    pieces = sum(len(part.pieces(scope.steps_for_all_pods)) for part in slices)
    total = 3 * len(slices) + (pieces if everything or "node_load" in details else len(slices))

    def advance() -> None:
        progress(min(next(done), total - 1), total)

    data = await survey(prometheus, scope, slices, Span(now - since, now), advance)
    demand = Demand(prometheus, scope, Grid.of(now, since, data.scrape_interval), threshold)
    await demand.read(
        data, everything=everything, also=also, details=details, changes=changes, advance=advance
    )
    return demand, data


async def workloads_in_trial(prometheus: Prometheus, scope: Scope, now: float) -> set[WorkloadKey]:
    lately = Slice(now, now, 300, 300)
    rows = await prometheus.query(in_trial(scope, lately.whole), now)
    pods = [scope.pod(labels) for labels, _ in rows]
    return {*(await read_owners(prometheus, scope, pods, lately)).values()} if pods else set()


async def known_workloads(prometheus: Prometheus, scope: Scope, now: float) -> set[WorkloadKey]:
    """Those that have had a pod lately."""
    named = scope.series("pod_info", 'workload!=""')
    query = f"group by ({scope.workload_labels}) (last_over_time({named}[15m]))"
    return {scope.workload(labels) for labels, _ in await prometheus.query(query, now)}
