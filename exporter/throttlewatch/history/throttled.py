"""What the containers of throttled pods needed, in each step in which they were throttled."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from throttlewatch.demand.policy import NEVER
from throttlewatch.history.attribution import Seen, throttled_in
from throttlewatch.history.grid import Grid
from throttlewatch.history.pods import (
    by_pod,
    in_trial,
    pods_of,
    read_owners,
    read_sets_own_limit,
    read_throttled,
)
from throttlewatch.history.workloads import WorkloadHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Labels, Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice

Points = list[tuple[float, float]]
_ByPod = dict[PodKey, dict[float, float]]  # and then by time

_LIMIT_CAUSES = 'cause=~"bursty|saturated|startup|pod_quota"'
# By our name, what a throttled pod's containers have.
_WHILE_THROTTLED = {
    "advised": "container_cpu_recommended_limit_cores",
    "advised_request": "container_cpu_recommended_request_cores",
    "own_required": "container_cpu_required_limit_cores",
    "delay": "container_cpu_throttle_delay_seconds",
    "limit": "container_cpu_limit_cores",
}
_OF_THE_POD = {
    "advised": "pod_cpu_recommended_limit_cores",
    "delay": "pod_cpu_throttle_delay_seconds",
    "limit": "pod_cpu_limit_cores",
}


class ThrottledReader:
    """Fills the levels of `workloads`, which has to make an entry for each new key."""

    def __init__(
        self,
        prometheus: Prometheus,
        scope: Scope,
        grid: Grid,
        threshold: float,
        workloads: Mapping[WorkloadKey, WorkloadHistory],
    ) -> None:
        self.throttled: set[WorkloadKey] = set()
        self._prometheus, self._scope, self._grid = prometheus, scope, grid
        self._threshold, self._workloads = threshold, workloads

    async def add_by_thresholds(self, thresholds: Mapping[WorkloadKey, float], part: Slice) -> None:
        """As if their pods had these already."""
        scope = self._scope
        rows = await self._prometheus.query(pods_of(scope, thresholds, part.whole), part.last)
        owners = {scope.pod(labels): scope.workload(labels) for labels, _ in rows}
        own = {pod: thresholds[key] for pod, key in owners.items() if key in thresholds}
        await self.add(own, part, own)

    async def add(
        self, pods: Collection[PodKey], part: Slice, instead: Mapping[PodKey, float] | None = None
    ) -> None:
        """`instead` has thresholds that take the place of the pods' own."""
        if not pods:
            return
        ratios, thresholds = await self._throttled_pods(part, self._scope.around(pods), instead)
        if not ratios:
            return
        scope = self._scope.around(ratios)

        async def fetch(metric: str, by: str, *matchers: str) -> Iterable[tuple[Labels, Points]]:
            series = scope.series(metric, *matchers)
            query = f"max by ({scope.pod_labels}, {by}) (max_over_time({series}{part.each_step}))"
            found = await part.ask(self._prometheus, query)
            return (each for each in found if scope.pod(each[0]) in ratios)

        seen: dict[PodKey, Seen] = defaultdict(lambda: defaultdict(dict))
        for name, metric in _WHILE_THROTTLED.items():
            for labels, points in await fetch(metric, "container"):
                seen[scope.pod(labels)][labels.get("container")][name] = dict(points)
        for labels, points in await fetch(
            "container_cpu_throttle_cause", "container, cause", _LIMIT_CAUSES
        ):
            seen[scope.pod(labels)][labels.get("container")][labels["cause"]] = dict(points)
        for labels, points in await fetch("pod_cpu_worst_quota_cores", "name, advice"):
            own = seen[scope.pod(labels)][labels.get("name")]
            own.setdefault("worst", {}).update(points)
            if labels.get("advice"):
                own["is_bound"] = dict(points)
        for name, metric in _OF_THE_POD.items():
            for labels, points in await fetch(metric, "pod"):
                seen[scope.pod(labels)][None][name] = dict(points)
        owners = await read_owners(self._prometheus, scope, ratios, part)
        at_pod_level = {pod for pod, own in seen.items() if "worst" in own.get(None, {})}
        sets_own_limit = await read_sets_own_limit(self._prometheus, scope, at_pod_level, part)
        for pod, by_time in ratios.items():
            owner = owners[pod]
            latest, history = max(by_time), self._workloads[owner]
            history.hit_its_own_limit |= sets_own_limit.get(pod, False)
            if latest > history.own_threshold[0]:
                history.own_threshold = latest, thresholds.get(pod, {}).get(latest)
            for moment, ratio in by_time.items():
                for container, found in throttled_in(seen[pod], moment, ratio).items():
                    for name, value in found.items():
                        levels = self._workloads[owner].containers[container].levels[name]
                        self._grid.put(levels, [(moment, value)])
                    self.throttled.add(owner)
                    if container is None and (
                        limit := seen[pod][None].get("limit", {}).get(moment)
                    ):
                        # If no later value follows, the pod's own limit has been removed.
                        known = self._workloads[owner].containers[None].settings
                        known["limit"] = max(known.get("limit", (0, 0)), (moment, limit))

    async def _throttled_pods(
        self, part: Slice, scope: Scope, instead: Mapping[PodKey, float] | None
    ) -> tuple[_ByPod, _ByPod]:
        """Their ratios and their own thresholds. A muted pod is never above its threshold."""
        # A pod has 1 until its annotations have arrived, so the latest value counts.
        query = by_pod(scope, "last", "pod_cpu_throttle_threshold_ratio", part.each_step)
        thresholds = {
            scope.pod(labels): dict(points)
            for labels, points in await part.ask(self._prometheus, query)
        }
        own = [min(each.values()) for each in thresholds.values()]
        lowest = min(instead.values() if instead else [self._threshold, *own])
        trials = await part.ask(self._prometheus, in_trial(scope, part.each_step))
        trial_steps = {scope.pod(labels): dict(points) for labels, points in trials}
        found = {}
        for pod, ratios in (await read_throttled(self._prometheus, scope, part, lowest)).items():
            its = thresholds.get(pod, {})
            if instead:
                its = dict.fromkeys(ratios, instead.get(pod, NEVER))
            its = its | dict.fromkeys(trial_steps.get(pod, ()), NEVER)
            if above := {at: r for at, r in ratios.items() if r > its.get(at, self._threshold)}:
                found[pod] = above
        return found, thresholds
