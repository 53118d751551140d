"""The highest values of each container in all of `--since`, outliers included.

Lowering a value rests on these. They are read for every pod, so Prometheus reduces each series to
one number, and the pods are joined to their workloads here. A join in each step costs far more.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import reduce
from typing import Literal

from throttlewatch.demand.startup import StartCost
from throttlewatch.history.grid import Grid
from throttlewatch.history.pods import named_pods
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.resources.qos import GUARANTEED

# "reserved_bursts" are those of Guaranteed pods and of Jobs, whose requests depend on them.
# "some_starts" leaves out those of short-lived pods that are gone.
Detail = Literal[
    "usage", "memory", "starts", "some_starts", "bursts", "reserved_bursts", "node_load"
]

_BURSTS = {
    "second": "container_cpu_peak_usage_cores",
    "profiled_second": "container_cpu_profiled_peak_usage_cores",
    "unthrottled": "container_cpu_unthrottled_limit_cores",
    "required": "container_cpu_required_limit_cores",
}
_LOOKS_AT_STARTS, _SHORTEST_LOOK_SECONDS = 28, 7200  # a chunk of samples is about that long
_MAY_RUN_ONCE = ("Job", "CronJob", "Pod")
_USAGE = "container_cpu_usage_seconds_total"

_ByContainer = dict[tuple[PodKey, str], float]


class PeakReader:
    """Fills `found`, by workload and container, and then by our name for the value."""

    def __init__(self, prometheus: Prometheus, grid: Grid, details: Collection[Detail]) -> None:
        self.found: dict[tuple[WorkloadKey, str], dict[str, float]] = defaultdict(dict)
        self._prometheus = prometheus
        self._grid = grid
        self._details = details
        self._owners: dict[PodKey, set[WorkloadKey]] = defaultdict(set)
        self._starts: list[tuple[PodKey, str, StartCost, bool]] = []  # and whether it runs now

    async def add(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        """For the workloads with these names, or for all."""
        pods, reserved = await self._pods(part, scope, names)
        if not pods:
            return
        if names:
            scope = scope.around(pods)
        seen = await self._add_usage(part, scope) if "usage" in self._details else set()
        if "memory" in self._details:
            await self._add_memory(part, scope)
        if "starts" in self._details:
            await self._add_starts(part, scope, part.whole)
        elif "some_starts" in self._details:
            await self._add_starts(part, scope, self._now_and_then(part))
        if "bursts" in self._details:
            await self._add_bursts(part, scope, seen)
        elif "reserved_bursts" in self._details and reserved:
            seen = {key for key in seen if key[0] in reserved}
            await self._add_bursts(part, scope.around(reserved), seen)
            if "starts" not in self._details:
                await self._add_starts(part, scope.around(reserved), part.whole)

    async def add_starts(self, part: Slice, scope: Scope, names: Collection[str]) -> None:
        if pods := (await self._pods(part, scope, names))[0]:
            await self._add_starts(part, scope.around(pods), part.whole)

    def starts(self) -> dict[tuple[WorkloadKey, str], StartCost]:
        """The costliest of each container. A bound can be far too high, so an observed start of a
        pod that still runs takes the place of all bounds."""
        every: dict[tuple[WorkloadKey, str], list[StartCost]] = defaultdict(list)
        latest: dict[tuple[WorkloadKey, str], list[StartCost]] = defaultdict(list)
        for pod, container, start, runs_now in self._starts:
            for owner in self._owners.get(pod, ()):
                every[owner, container].append(start)
                if runs_now and start.observed:
                    latest[owner, container].append(start)
        found = {}
        for key, own in every.items():
            # With a probe, a start that has no duration is still under way.
            has_probe = any(each.wall_seconds for each in own)
            if any(each.wall_seconds is not None or not has_probe for each in latest[key]):
                own = [each for each in own if each.observed]
            found[key] = reduce(_worse, own)
        return found

    async def _pods(
        self, part: Slice, scope: Scope, names: Collection[str]
    ) -> tuple[set[PodKey], set[PodKey]]:
        """All of them, and those whose requests depend on their bursts."""
        info = f"last_over_time({named_pods(scope, names)}{part.whole})"
        query = f"group by ({scope.workload_labels}, pod, qos) ({info})"
        pods, reserved = set(), set()
        for labels, _ in await self._prometheus.query(query, part.last):
            pod, owner = scope.pod(labels), scope.workload(labels)
            self._owners[pod].add(owner)
            pods.add(pod)
            if labels.get("qos") == GUARANTEED or owner.kind in _MAY_RUN_ONCE:
                reserved.add(pod)
        return pods, reserved

    async def _add_usage(self, part: Slice, scope: Scope) -> set[tuple[PodKey, str]]:
        rate = f"rate({scope.series(_USAGE)}{self._grid.rate_window(part)})"
        if part.steps > 1:  # a subquery has the same steps as the slice
            rate = f"max_over_time({rate}[{part.seconds - 1:.0f}s:{part.step:.0f}s])"
        self._keep("usage", rates := await self._by_container(rate, scope, part.last))
        return set(rates)

    async def _add_memory(self, part: Slice, scope: Scope) -> None:
        self._keep("memory", await self._highest("container_memory_working_set_bytes", part, scope))
        # The pods' counters are fewer, and tell whose containers' counters to read.
        of_pods = f"max_over_time({scope.series('pod_oom_kills_total')}{part.whole})"
        if by_pod := await self._by_container(of_pods, scope, part.last):
            if not (pods := [pod for (pod, _), count in by_pod.items() if count]):
                return
            scope = scope.around(pods)
        kills = f"max_over_time({scope.series('container_oom_kills_total')}{part.whole})"
        if killed := await self._by_container(f"{kills} != 0", scope, part.last):  # or NaN
            scope = scope.around([pod for pod, _ in killed])
            lowest = f"min_over_time({scope.series('container_memory_limit_bytes')}{part.whole})"
            limits = await self._by_container(lowest, scope, part.last)
            self._keep("oom_killed_at", {key: limits[key] for key in limits.keys() & killed})

    def _now_and_then(self, part: Slice) -> str:
        """A start's figures last as long as its pod, so this misses only short-lived pods."""
        every = round(self._grid.since / _LOOKS_AT_STARTS)
        if part.steps == 1 or every < _SHORTEST_LOOK_SECONDS:
            return part.whole
        return f"[{part.seconds:.0f}s:{every}s]"

    async def _add_starts(self, part: Slice, scope: Scope, window: str) -> None:
        query = f"max_over_time({scope.series('container_cpu_startup_seconds')}{window})"
        costs = await self._by_container(query, scope, part.last)
        durations = f"max_over_time({scope.series('container_start_duration_seconds')}{window})"
        query = f"max by ({scope.pod_labels}, container, observed, in_time) ({durations})"
        known: dict[tuple[PodKey, str], list[StartCost]] = defaultdict(list)
        for labels, wall in await self._prometheus.query(query, part.last):
            flags = (labels.get(name) == "true" for name in ("observed", "in_time"))
            known[scope.pod(labels), labels.get("container", "")].append(StartCost(0, wall, *flags))
        for key, cpu_seconds in costs.items():
            start = reduce(_worse, known.get(key) or [StartCost(0, observed=True)])
            start = start._replace(cpu_seconds=cpu_seconds)
            self._starts.append((*key, start, part.last == self._grid.now))

    async def _add_bursts(self, part: Slice, scope: Scope, seen: set[tuple[PodKey, str]]) -> None:
        """`seen` are the containers that have a usage."""
        found = {name: await self._highest(metric, part, scope) for name, metric in _BURSTS.items()}
        for name, values in found.items():
            self._keep(name, values)
        # A daemon that was upgraded only lately has not seen the daily peak second by second.
        since = self._grid.now - self._grid.seconds_to_lower
        if since <= part.last:
            old = (key for key in seen - found["second"].keys() if self._may_run_once(key[0]))
            self._keep("second_was_missing", dict.fromkeys(old, 1))
        if part.start < since <= part.last:
            window = self._grid.rate_window(part)
            usage, second = (
                f"last_over_time({scope.series(each)}{window})"
                for each in (_USAGE, _BURSTS["second"])
            )
            query = f"{usage} unless on ({scope.pod_labels}, container) {second}"
            self._keep("second_was_missing", await self._by_container(query, scope, since))

    def _may_run_once(self, pod: PodKey) -> bool:
        return any(owner.kind in _MAY_RUN_ONCE for owner in self._owners.get(pod, ()))

    async def _highest(self, metric: str, part: Slice, scope: Scope) -> _ByContainer:
        query = f"max_over_time({scope.series(metric)}{part.whole})"
        return await self._by_container(query, scope, part.last)

    async def _by_container(self, values: str, scope: Scope, at: float) -> _ByContainer:
        rows = await self._prometheus.query(
            f"max by ({scope.pod_labels}, container) ({values})", at
        )
        return {(scope.pod(labels), labels.get("container", "")): value for labels, value in rows}

    def _keep(self, name: str, values: _ByContainer) -> None:
        """The highest value wins, so a repeat does no harm."""
        for (pod, container), value in values.items():
            for owner in self._owners.get(pod, ()):
                own = self.found[owner, container]
                own[name] = max(own.get(name, 0), value)


def _worse(one: StartCost, other: StartCost) -> StartCost:
    walls = [each.wall_seconds for each in (one, other) if each.wall_seconds is not None]
    # While a start is under way, it has a CPU time and no duration yet.
    in_time = bool(walls) and all(
        each.in_time or each.wall_seconds is None for each in (one, other)
    )
    return StartCost(
        max(one.cpu_seconds, other.cpu_seconds),
        max(walls, default=None),
        one.observed and other.observed,
        in_time,
    )


async def most_cpus(prometheus: Prometheus, scope: Scope, now: float) -> float | None:
    """Of the largest node. The kubelet keeps a little back from what it offers."""
    sizes = scope.within(()).series("node_cpu_allocatable_cores")
    rows = await prometheus.query(f"max(last_over_time({sizes}[15m]))", now)
    return math.ceil(rows[0][1]) if rows else None
