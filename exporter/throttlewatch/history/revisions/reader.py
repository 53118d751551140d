"""Reads the replicas of some workloads from Prometheus."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import get_args

from throttlewatch.history.coverage import Survey
from throttlewatch.history.pods import (
    SIGNIFICANT_RATIO,
    by_pod,
    container_of,
    in_trial,
    named_pods,
    read_window,
)
from throttlewatch.history.revisions.replicas import Kind, Replica, ReplicaHistory
from throttlewatch.history.revisions.steps import Steps, common
from throttlewatch.history.workloads import is_unnamed
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Labels, Matrix, Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice, for_each

METRICS: dict[Kind, str] = {
    kind: f"container_{kind}_{'cores' if kind.startswith('cpu') else 'bytes'}"
    for kind in get_args(Kind)
}
_USAGE, _POD_USAGE = "container_cpu_usage_seconds_total", "pod_cpu_usage_seconds_total"
_CONTAINER_CAUSE, _RATIO = "container_cpu_throttle_cause", "container_cpu_throttle_ratio"
_LEAST_CORES = 1e-6  # 0 stands for no value

_Point = tuple[Replica, Labels, int, float]  # with its step and its value


class ReplicaReader:
    """What tells of an onset is read only for `throttled`, and all values only for `changed`.

    The largest queries aggregate nothing, which Prometheus would do anew in each step.
    """

    def __init__(
        self, prometheus: Prometheus, scope: Scope, steps: Steps, data: Survey, threshold: float
    ) -> None:
        self._prometheus, self._scope = prometheus, scope
        self._steps, self._data, self._threshold = steps, data, threshold
        self._owners: dict[Replica, WorkloadKey] = {}
        self._by_name: dict[PodKey, list[Replica]] = defaultdict(list)  # the oldest first
        self._seen: dict[WorkloadKey, set[int]] = defaultdict(set)
        self._trials: dict[PodKey, set[int]] = defaultdict(set)

    async def read(
        self, throttled: Collection[WorkloadKey], changed: Collection[WorkloadKey] = ()
    ) -> dict[WorkloadKey, ReplicaHistory]:
        if not (wanted := {key for key in (*throttled, *changed) if key.kind}):
            return {}
        slices = list(filter(self._data.overall.touches, self._steps.slices))
        await self._find(wanted, slices)

        async def add(part: Slice) -> None:
            if not (pods := self._pods(wanted, part)):
                return
            await self._add_trials(pods, part)
            await self._add_causes(pods, part)
            of_changed, of_throttled = self._pods(changed, part), self._pods(throttled, part)
            await self._add_values(pods, part, "cpu_limit", METRICS["cpu_limit"])
            if of_throttled:
                await self._add_throttling(of_throttled, part)
            if of_changed:
                for kind in METRICS.keys() - {"cpu_limit"}:
                    await self._add_values(of_changed, part, kind, METRICS[kind])
                await self._add_restarts(of_changed, part)

        await for_each(slices, add)
        services = {key for key in throttled if not key.is_job}
        at_pod_level = {key for each, key in self._owners.items() if each.hit_its_own_limit()}

        async def add_usage(part: Slice) -> None:
            await self._add_usage(self._pods(services, part), part)
            if pods := self._pods(at_pod_level, part):
                await self._add_values(pods, part, "cpu_limit", "pod_cpu_limit_cores")
                await self._add_usage(pods & self._pods(services, part), part, _POD_USAGE)

        await for_each(slices, add_usage)
        return await self._histories()

    async def read_usage(
        self, workloads: Collection[WorkloadKey]
    ) -> dict[WorkloadKey, ReplicaHistory]:
        """Only what compares the revisions of calm workloads."""
        if not workloads:
            return {}
        slices = list(filter(self._data.overall.touches, self._steps.slices))
        await self._find(workloads, slices)
        await for_each(slices, lambda part: self._add_usage(self._pods(workloads, part), part))
        return await self._histories()

    async def _histories(self) -> dict[WorkloadKey, ReplicaHistory]:
        window = await read_window(self._prometheus, self._scope, self._steps.ends[-1])
        members: dict[WorkloadKey, list[Replica]] = defaultdict(list)
        unreadable = set(self._data.unreadable)
        for replica, key in self._owners.items():
            members[key].append(replica)
            if replica.pod in unreadable:  # or a limit that is missing would count as removed
                replica.containers.clear()
        return {
            key: ReplicaHistory(
                self._steps, own, self._data_begins(key), window, key.is_job, self._seen[key]
            )
            for key, own in members.items()
        }

    def _data_begins(self, key: WorkloadKey) -> int:
        spans = self._data.clusters.get(key.cluster, self._data.overall).spans
        return self._steps.index(spans[0].start + self._steps.scrape_interval) if spans else 0

    async def _find(self, wanted: Collection[WorkloadKey], slices: Sequence[Slice]) -> None:
        scope = self._scope.within(key.namespace for key in wanted)
        info = named_pods(scope, {key.name for key in wanted})
        lives: dict[tuple[WorkloadKey, PodKey, str], list[tuple[range, Labels]]] = defaultdict(list)

        async def add(part: Slice) -> None:
            query = f"last_over_time({info}{part.each_step})"
            for own, points in await part.ask(self._prometheus, query):
                if (key := scope.workload(own)) in wanted:
                    first, last = (self._steps.index(points[each][0]) for each in (0, -1))
                    life = range(first, last + 1)
                    lives[key, scope.pod(own), own.get("uid", "")].append((life, own))
                    steps = (self._steps.index(moment) for moment, _ in points)
                    self._seen[key].update(life if len(points) == len(life) else steps)

        await for_each(slices, add)
        found = [(each, key) for (key, pod, _), own in lives.items() for each in _joined(pod, own)]
        found.sort(key=lambda each: (each[0].life.start, each[0].life.stop, each[0].pod))
        self._owners = dict(found)
        for replica in self._owners:
            self._by_name[replica.pod].append(replica)

    def _pods(self, workloads: Collection[WorkloadKey], part: Slice) -> set[PodKey]:
        steps, keys = self._steps.of(part), set(workloads)
        return {r.pod for r, key in self._owners.items() if key in keys and common(r.life, steps)}

    def _points(self, pods: set[PodKey], rows: Matrix) -> Iterator[_Point]:
        """A StatefulSet gives a pod's name to the next one, which gets the step that they share."""
        for labels, points in rows:
            if (pod := self._scope.pod(labels)) not in pods or is_unnamed(labels.get("container")):
                continue
            namesakes, trial = self._by_name[pod][::-1], self._trials.get(pod, ())
            for moment, value in points:
                if (step := self._steps.index(moment)) not in trial:
                    for replica in namesakes:
                        if step in replica.life:
                            yield replica, labels, step, value
                            break

    async def _stepwise(self, pods: set[PodKey], part: Slice, query: str) -> Iterator[_Point]:
        return self._points(pods, await part.ask(self._prometheus, query))

    async def _add_trials(self, pods: set[PodKey], part: Slice) -> None:
        query = in_trial(self._scope.around(pods), part.each_step)
        for labels, points in await part.ask(self._prometheus, query):
            self._trials[self._scope.pod(labels)].update(self._steps.index(at) for at, _ in points)

    async def _add_causes(self, pods: set[PodKey], part: Slice) -> None:
        scope = self._scope.around(pods)
        query = by_pod(scope, "count", "pod_cpu_throttle_cause", part.each_step, "cause")
        found = await self._stepwise(pods, part, query)
        for replica, labels, step, _ in sorted(found, key=lambda each: each[3]):
            replica.cause[step] = labels.get("cause", "")

    async def _add_throttling(self, pods: set[PodKey], part: Slice) -> None:
        scope, window = self._scope.around(pods), part.each_step
        query = f"max_over_time({scope.series(SIGNIFICANT_RATIO)}{window}) > {self._threshold}"
        for replica, _, step, ratio in await self._stepwise(pods, part, query):
            replica.ratio[step] = max(ratio, replica.ratio.get(step, 0))
        query = by_pod(scope, "count", "pod_cpu_worst_quota_cores", window, "name")
        found = sorted(await self._stepwise(pods, part, query), key=lambda each: each[3])
        for replica, labels, step, _ in found:
            replica.worst[step] = labels.get("name", "")
        levels = (f"{level}_cpu_throttle_delay_seconds" for level in ("pod", "container"))
        query = " or ".join(by_pod(scope, "max", each, window) for each in levels)
        for replica, _, step, delay in await self._stepwise(pods, part, query):
            replica.delay[step] = delay
        await self._add_beside_worst(pods, part)

    async def _add_beside_worst(self, pods: set[PodKey], part: Slice) -> None:
        """The lean set has no ratio of a container, so its pod's stands for it."""
        causes = self._scope.around(pods).series(_CONTAINER_CAUSE, 'cause=~"bursty|saturated"')
        query = f"last_over_time({causes}{part.each_step})"
        others = set()
        for replica, labels, step, _ in await self._stepwise(pods, part, query):
            name = labels.get("container", "")
            if step in replica.ratio and replica.worst.get(step, name) != name:
                replica.beside_worst[name, step] = replica.ratio[step]
                others.add(replica.pod)
        if not others:
            return
        query = by_pod(self._scope.around(others), "max", _RATIO, part.each_step, "container")
        for replica, labels, step, ratio in await self._stepwise(others, part, query):
            if (place := (labels.get("container", ""), step)) in replica.beside_worst:
                replica.beside_worst[place] = ratio

    async def _add_values(self, pods: set[PodKey], part: Slice, kind: Kind, metric: str) -> None:
        """Most pods have one value all their life, so only the others are read step by step."""
        scope, steps = self._scope.around(pods), self._steps.of(part)
        ends: dict[tuple[PodKey, str], list[float]] = defaultdict(list)
        for function in "min", "max":
            query = by_pod(scope, function, metric, part.whole, "container")
            for labels, value in await self._prometheus.query(query, part.last):
                ends[scope.pod(labels), container_of(metric, labels)].append(value)
        varying = set()
        for (pod, container), values in ends.items():
            if pod not in pods or is_unnamed(container):
                continue
            alive = [each for each in self._by_name[pod] if common(each.life, steps)]
            if values[0] != values[-1] or alive[1:] or pod in self._trials:
                varying.add(pod)
            else:
                first = max(steps.start, alive[0].life.start)
                alive[0].values.setdefault((container, kind), {})[first] = values[0]
        if not varying:
            return
        query = by_pod(scope.around(varying), "last", metric, part.each_step, "container")
        previous = None
        for replica, labels, step, value in await self._stepwise(varying, part, query):
            setting = container_of(metric, labels), kind
            shared = step == replica.life.start and len(replica.life) > 1
            if not (shared and self._has_namesake(replica)):
                if (replica, setting, value) != previous:
                    replica.values.setdefault(setting, {})[step] = value
                previous = replica, setting, value

    async def _add_usage(self, pods: set[PodKey], part: Slice, metric: str = _USAGE) -> None:
        """Unlike `rate`, `deriv` is right for a pod that lived for a part of the step."""
        if not pods:
            return
        scope = self._scope.around(pods)
        named = {self._owners[each] for each in self._owners if each.worst}
        names = {name for each in self._owners for name in each.worst.values()}
        names.update(name for each in self._owners for name, _ in each.beside_worst)
        series = scope.series(metric)
        all_named = all(self._owners[each] in named for pod in pods for each in self._by_name[pod])
        if all_named and "" not in names:
            series = scope.series(metric, scope.at_least("container", names))
        window = part._replace(window=max(part.window, 2.5 * self._steps.scrape_interval)).each_step
        query = f"deriv({series}{window})"
        for replica, labels, step, cores in await self._stepwise(pods, part, query):
            if cores < 0:  # it has restarted
                continue
            if (container := container_of(metric, labels)) not in replica.usage:
                replica.usage[container] = array("f", bytes(4 * len(replica.life)))
                replica.containers.add(container)
            replica.usage[container][step - replica.life.start] = max(cores, _LEAST_CORES)

    async def _add_restarts(self, pods: set[PodKey], part: Slice) -> None:
        """A restarted container has a new cgroup, so its usage begins again at 0.

        Several restarts in one step count as one."""
        scope = self._scope.around(pods)
        resets = f"resets({scope.series(_USAGE)}{part.whole})"
        query = f"max by ({scope.pod_labels}, container) ({resets})"
        restarted = set()
        for labels, count in await self._prometheus.query(query, part.last):
            if (pod := scope.pod(labels)) in pods and not is_unnamed(labels.get("container")):
                for replica in self._by_name[pod]:
                    replica.containers.add(labels.get("container", ""))
                if count:
                    restarted.add(pod)
        if restarted:
            query = by_pod(scope.around(restarted), "last", _USAGE, part.each_step, "container")
            for replica, name, step, rise in _rises(await self._stepwise(restarted, part, query)):
                is_recreated = step <= replica.life.start + 1 and self._has_namesake(replica)
                if rise < 0 and not is_recreated:
                    replica.restarts.add((name, step))
        kills = by_pod(scope, "max", "pod_oom_kills_total", part.whole)
        rows = await self._prometheus.query(f"{kills} > 0", part.last)
        if killed := pods & {scope.pod(labels) for labels, _ in rows}:
            narrow = scope.around(killed)
            of_containers = by_pod(
                narrow, "last", "container_oom_kills_total", part.each_step, "container"
            )
            # The lean set has only the pod's count, which then stands for each container.
            of_pods = by_pod(narrow, "last", "pod_oom_kills_total", part.each_step)
            query = f"{of_containers} or on ({scope.pod_labels}) {of_pods}"
            for replica, labels, step, count in await self._stepwise(killed, part, query):
                for name in [labels["container"]] if "container" in labels else replica.containers:
                    replica.oom_kills.setdefault(name, {})[step] = round(count)

    def _has_namesake(self, replica: Replica) -> bool:
        return replica is not self._by_name[replica.pod][0]


def _rises(points: Iterable[_Point]) -> Iterator[tuple[Replica, str, int, float]]:
    for (replica, labels, _, before), (same, own, step, value) in pairwise(points):
        if replica is same and labels is own:
            yield replica, labels.get("container", ""), step, value - before


def _joined(pod: PodKey, rows: Sequence[tuple[range, Labels]]) -> Iterator[Replica]:
    """The rows of one UID. Until its daemon knew the revision, it had none."""
    for revision in sorted({own.get("revision", "") for _, own in rows} - {""}) or [""]:
        lives = [life for life, own in rows if own.get("revision", revision) == revision]
        latest = max(rows, key=lambda row: row[0].stop)[1]
        life = range(min(each.start for each in lives), max(each.stop for each in lives))
        node = latest.get("node") or latest.get("instance", "")
        yield Replica(pod, revision, node, life, latest.get("qos", ""))
