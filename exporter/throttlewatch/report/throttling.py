"""What each workload went through while it was throttled.

Every sample counts, so a pod that lives between two steps is seen. Only throttled pods come back
from Prometheus, and they are joined with their workloads here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from throttlewatch.history.pods import (
    SETTINGS,
    Settings,
    by_pod,
    container_of,
    read_owners,
    read_sets_own_limit,
    read_throttled,
)
from throttlewatch.history.suspects import Suspects
from throttlewatch.history.workloads import is_unnamed
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice

_WORST = "pod_cpu_worst_quota_cores"


@dataclass
class Tally:
    """One workload's throttling."""

    pods_by_step: Counter[float] = field(default_factory=Counter)
    peak_ratio: float = 0
    last_step: float = 0
    last_pods: set[PodKey] = field(default_factory=set)
    last_settings: Settings = field(default_factory=dict)
    causes: Counter[str] = field(default_factory=Counter)
    containers: Counter[str] = field(default_factory=Counter)  # "" for the pod's own limit
    delay_seconds: float | None = None
    # By container and then by a limit that throttled it.
    last_step_by_limit: dict[str, dict[float, float]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    @property
    def container(self) -> str:
        return max(sorted(self.containers), key=self.containers.__getitem__, default="")

    @property
    def cause(self) -> str | None:
        return max(sorted(self.causes), key=self.causes.__getitem__, default=None)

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
        prometheus, scope = self._prometheus, self._scope
        if not (suspects := self._suspects.during(part)):
            return
        ratios = await read_throttled(prometheus, scope.around(suspects), part, self._threshold)
        if not ratios:
            return

        async def read(function: str, metric: str, label: str) -> list[tuple[PodKey, str, float]]:
            """These metrics exist only for throttled pods, so the query is a cheap one."""
            query = by_pod(scope.around(ratios), function, metric, part.whole, label)
            rows = await prometheus.query(query, part.last)
            return [(scope.pod(k), k.get(label, ""), v) for k, v in rows if scope.pod(k) in ratios]

        owners = await read_owners(prometheus, scope, ratios, part)
        causes = await read("count", "pod_cpu_throttle_cause", "cause")
        containers = await read("count", _WORST, "name")
        delays = await read("max", "pod_cpu_throttle_delay_seconds", "pod")
        limits = await read("max", _WORST, "name") + await read("min", _WORST, "name")  # if resized
        at_pod_level = {pod for pod, container, _ in containers if not container}
        instead = await self._containers_being_created(at_pod_level, part)

        tallies = {pod: self.tallies[owner] for pod, owner in owners.items()}
        for pod, by_step in ratios.items():
            for step, ratio in by_step.items():
                tallies[pod].add_step(pod, step, ratio)
        for pod, cause, samples in causes:
            tallies[pod].causes[cause] += round(samples)
        for pod, container, samples in containers:
            tallies[pod].containers[container or instead.get(pod, "")] += round(samples)
        for pod, _, delay in delays:  # stores keep different numbers of digits
            tallies[pod].delay_seconds = max(round(delay, 4), tallies[pod].delay_seconds or 0)
        for pod, container, limit in limits:
            if container or pod not in instead:
                steps = tallies[pod].last_step_by_limit[container]
                steps[limit] = max(*ratios[pod], steps.get(limit, 0))

    async def _containers_being_created(self, pods: set[PodKey], part: Slice) -> dict[PodKey, str]:
        """For a pod that sets no limit of its own, the container with the most of its limit."""
        sets_own_limit = await read_sets_own_limit(self._prometheus, self._scope, pods, part)
        if not (ordinary := {pod for pod, own in sets_own_limit.items() if not own}):
            return {}
        scope = self._scope.around(ordinary)
        query = by_pod(scope, "max", "container_cpu_limit_cores", part.whole, "container")
        rows = await self._prometheus.query(query, part.last)
        found = sorted((limit, k.get("container", ""), scope.pod(k)) for k, limit in rows)
        return {pod: name for _, name, pod in found if pod in ordinary and not is_unnamed(name)}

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
        for name, setting in SETTINGS.items():
            query = by_pod(scope, "last", name, part.each_step, "container")
            for labels, points in await part.ask(self._prometheus, query):
                key, found = (setting, container_of(name, labels)), scope.pod(labels)
                for step, value in points:
                    if tally := wanted.get((found, step)):  # a repeat after a split does no harm
                        tally.last_settings[key] = max(value, tally.last_settings.get(key, 0))
