"""What each workload went through while it was throttled.

Every sample counts, so a pod that lives between two steps is seen. Only throttled pods come back
from Prometheus, and they are joined with their workloads here.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.history.present import SETTINGS, SIGNIFICANT_RATIO, Settings, container_of
from throttlewatch.history.suspects import Suspects
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice


class _Figure(NamedTuple):
    metric: str
    function: str  # "max", "min" or "count", over time and then over the workload's throttled pods
    label: str | None = None  # there is one value for each value of this label


# Each costs one query a slice. These metrics exist only for throttled pods, so it is a cheap one.
_FIGURES = {
    "cause": _Figure("pod_cpu_throttle_cause", "count", "cause"),
    "container": _Figure("pod_cpu_worst_quota_cores", "count", "name"),
    "throttling_limit": _Figure("pod_cpu_worst_quota_cores", "max", "name"),
    "lowest_limit": _Figure("pod_cpu_worst_quota_cores", "min", "name"),
    "delay": _Figure("pod_cpu_throttle_delay_seconds", "max"),
}
_COMBINE: dict[str, Callable[[float, float], float]] = {
    "max": max,
    "min": min,
    "count": operator.add,
}


@dataclass
class Tally:
    """One workload's throttling. `figures` is by name, then by the label's value or ""."""

    pods_by_step: Counter[float] = field(default_factory=Counter)
    peak_ratio: float = 0
    last_step: float = 0
    last_pods: set[PodKey] = field(default_factory=set)
    last_settings: Settings = field(default_factory=dict)
    figures: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    # By container and then by a limit that throttled it.
    last_step_by_limit: dict[str, dict[float, float]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def commonest(self, figure: str) -> str:
        counts = self.figures[figure]
        return max(sorted(counts), key=counts.__getitem__, default="")

    def add_step(self, pod: PodKey, step: float, ratio: float) -> None:
        self.pods_by_step[step] += 1
        self.peak_ratio = max(self.peak_ratio, ratio)
        if step > self.last_step:
            self.last_step, self.last_pods = step, set()
        if step == self.last_step:
            self.last_pods.add(pod)


class Throttling:
    """Gathers a Tally for each throttled workload, a slice at a time."""

    def __init__(
        self, prometheus: Prometheus, scope: Scope, threshold: float, suspects: Suspects
    ) -> None:
        self.tallies: dict[WorkloadKey, Tally] = defaultdict(Tally)
        self._prometheus = prometheus
        self._scope = scope
        self._threshold = threshold
        self._suspects = suspects

    async def add(self, part: Slice) -> None:
        if not (suspects := self._suspects.during(part)):
            return
        query = self._throttled(self._scope.around(suspects), part.each_step)
        if not (ratios := await part.ask(self._prometheus, query)):
            return
        last_steps = {self._scope.pod(labels): points[-1][0] for labels, points in ratios if points}
        scope = self._scope.around(last_steps)
        owners = await self._owners(scope, part)
        found = {}
        for name, (metric, function, label) in _FIGURES.items():
            by = ", ".join(filter(None, [scope.pod_labels, label]))
            query = f"max by ({by}) ({function}_over_time({scope.series(metric)}{part.whole}))"
            found[name] = await self._prometheus.query(query, part.last)

        tallies = {}
        for labels, points in ratios:
            pod = scope.pod(labels)
            owner = owners.get(pod) or WorkloadKey(pod.cluster, pod.namespace, "", pod.name)
            tallies[pod] = self.tallies[owner]
            for step, ratio in points:
                tallies[pod].add_step(pod, step, ratio)
        for name, (_, function, label) in _FIGURES.items():
            for labels, value in found[name]:
                if tally := tallies.get(scope.pod(labels)):
                    values, key = tally.figures[name], labels.get(label or "", "")
                    values[key] = _COMBINE[function](values[key], value) if key in values else value
        for labels, limit in found["throttling_limit"] + found["lowest_limit"]:  # it may be resized
            if (pod := scope.pod(labels)) in last_steps:
                steps = tallies[pod].last_step_by_limit[labels.get("name", "")]
                steps[limit] = max(last_steps[pod], steps.get(limit, 0))

    async def add_last_settings(self, workloads: Iterable[WorkloadKey], part: Slice) -> None:
        """The request and limit of those that were last throttled in this slice."""
        wanted = {
            (pod, tally.last_step): tally
            for tally in map(self.tallies.__getitem__, workloads)
            if part.first <= tally.last_step <= part.last
            for pod in tally.last_pods
        }
        if not wanted:
            return
        steps = [step for _, step in wanted]
        part = part._replace(first=min(steps), last=max(steps))
        scope = self._scope.around([pod for pod, _ in wanted])
        pod, throttled = scope.pod_labels, self._throttled(scope, part.each_step)
        for name, setting in SETTINGS.items():
            values = f"last_over_time({scope.series(name)}{part.each_step})"
            query = f"max by ({pod}, container) ({values} and on ({pod}) {throttled})"
            for labels, points in await part.ask(self._prometheus, query):
                key, found = (setting, container_of(name, labels)), scope.pod(labels)
                for step, value in points:
                    if tally := wanted.get((found, step)):  # a repeat after a split does no harm
                        tally.last_settings[key] = max(value, tally.last_settings.get(key, 0))

    def _throttled(self, scope: Scope, window: str) -> str:
        highest = f"max_over_time({scope.series(SIGNIFICANT_RATIO)}{window})"
        return f"max by ({scope.pod_labels}) ({highest} > {self._threshold})"

    async def _owners(self, scope: Scope, part: Slice) -> dict[PodKey, WorkloadKey]:
        named = scope.series("pod_info", 'workload!=""')
        query = f"max by ({scope.workload_labels}, pod) (count_over_time({named}{part.whole}))"
        rows = await self._prometheus.query(query, part.last)
        # Where a pod's name had two owners, the one seen longer comes last and wins.
        rows.sort(key=lambda row: (row[1], scope.workload(row[0])))
        return {scope.pod(labels): scope.workload(labels) for labels, _ in rows}
