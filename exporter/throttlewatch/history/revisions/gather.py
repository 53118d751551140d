"""What is read of the workloads that were throttled, or whose values have changed."""

from collections.abc import Collection

from throttlewatch.history.coverage import Survey
from throttlewatch.history.grid import Grid
from throttlewatch.history.revisions.candidates import (
    released_since,
    still_running,
    with_new_values,
)
from throttlewatch.history.revisions.reader import ReplicaReader
from throttlewatch.history.revisions.releases import SPAN_SECONDS, in_need_of_a_close_up
from throttlewatch.history.revisions.replicas import ReplicaHistory
from throttlewatch.history.revisions.steps import Steps
from throttlewatch.history.revisions.values import Harm, harms
from throttlewatch.history.runs import RunReader
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.remedy.evidence import Runs


class Revisions:
    """By workload. `recent` has only the last day, of calm workloads that had a rollout in it."""

    def __init__(self, scope: Scope, grid: Grid, threshold: float) -> None:
        self.histories: dict[WorkloadKey, ReplicaHistory] = {}
        self.recent: dict[WorkloadKey, ReplicaHistory] = {}
        self.running: dict[WorkloadKey, float] = {}  # read only with `changes`
        self.runs: dict[WorkloadKey, Runs] = {}
        self.harms: dict[WorkloadKey, list[Harm]] = {}
        self._scope, self._grid, self._threshold = scope, grid, threshold

    async def add(
        self,
        prometheus: Prometheus,
        data: Survey,
        throttled: Collection[WorkloadKey],
        changes: bool = False,
    ) -> None:
        """With `changes`, also the calm workloads whose values may have changed."""
        scope, steps = self._scope, Steps(self._grid, data.scrape_interval)
        changed: set[WorkloadKey] = set()
        if changes:
            self.running = await still_running(prometheus, scope, data)
            changed = await with_new_values(prometheus, scope, self._grid, data, self.running)
        reader = ReplicaReader(prometheus, scope, steps, data, self._threshold)
        found = await reader.read(throttled, changed)
        self.histories = found | self.histories
        for key, history in found.items():
            await self._add_close_ups(prometheus, data, key, history)
        slices = list(filter(data.overall.touches, self._grid.slices))
        jobs = {key: each for key, each in found.items() if key.is_job and key in throttled}
        self.runs |= await RunReader(prometheus, scope, slices).read(jobs)
        if changes and not prometheus.warnings:  # a missing sample looks like a changed value
            self.harms = {key: own for key, each in found.items() if (own := [*harms(each)])}

    async def _add_close_ups(
        self, prometheus: Prometheus, data: Survey, key: WorkloadKey, history: ReplicaHistory
    ) -> None:
        for step in in_need_of_a_close_up(history):
            end = min(self._grid.now, history.steps.ends[step] + SPAN_SECONDS)
            hour = Steps(Grid.of(end, 2 * SPAN_SECONDS, data.scrape_interval), data.scrape_interval)
            reader = ReplicaReader(prometheus, self._scope, hour, data, self._threshold)
            if close_up := (await reader.read_usage([key])).get(key):
                history.close_ups[step] = close_up

    async def add_recent(
        self, prometheus: Prometheus, data: Survey, throttled: Collection[WorkloadKey]
    ) -> None:
        """Before a value is lowered: the peaks of a cheaper revision do not speak for the next."""
        grid, scope = self._grid, self._scope
        released = await released_since(
            prometheus, scope, grid.now - grid.seconds_to_lower, grid.now
        )
        since = min(grid.since, grid.seconds_to_lower + 2 * SPAN_SECONDS)
        steps = Steps(grid.last(since), data.scrape_interval)
        reader = ReplicaReader(prometheus, scope, steps, data, self._threshold)
        self.recent = await reader.read_usage(released - set(throttled))
