"""The pods that a workload has had, step by step, and the load that they carried."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from throttlewatch.demand.cause import Cause
from throttlewatch.history.grid import Levels
from throttlewatch.history.revisions.steps import Steps, common
from throttlewatch.prometheus.scope import PodKey

Kind = Literal["cpu_request", "cpu_limit", "memory_request", "memory_limit"]
Setting = tuple[str, Kind]  # with its container, which is "" for the pod itself

WARM_UP_SECONDS = 300


@dataclass(eq=False)
class Replica:
    """One pod of one revision. Its dictionaries go by step, and leave out those of a trial."""

    pod: PodKey
    revision: str
    node: str
    life: range
    qos: str = ""
    containers: set[str] = field(default_factory=set)
    values: dict[Setting, dict[int, float]] = field(default_factory=dict)  # where each begins
    usage: dict[str, "Levels[float]"] = field(default_factory=dict)  # by container, over `life`
    ratio: dict[int, float] = field(default_factory=dict)  # only above the threshold
    worst: dict[int, str] = field(default_factory=dict)  # the container whose limit throttled
    beside_worst: dict[tuple[str, int], float] = field(default_factory=dict)  # the others' ratios
    cause: dict[int, str] = field(default_factory=dict)
    delay: dict[int, float] = field(default_factory=dict)
    restarts: set[tuple[str, int]] = field(default_factory=set)  # with the container
    oom_kills: dict[str, dict[int, int]] = field(default_factory=dict)  # so far, by container

    def value(self, setting: Setting, step: int) -> float | None:
        if not (known := self.values.get(setting)):
            return None
        return known[max((each for each in known if each <= step), default=min(known))]

    def throttled(self, container: str) -> list[int]:
        return [
            step
            for step in self.ratio
            if self.worst.get(step, container) == container
            or (container, step) in self.beside_worst
        ]

    def hit_its_own_limit(self) -> bool:
        """An ordinary pod has the sum of its containers' limits, and hits it as it is created."""
        causes = {self.cause.get(step) for step, name in self.worst.items() if not name}
        if self.containers:
            return bool(causes & {Cause.POD_QUOTA, None})
        return bool(causes - {Cause.STARTUP})  # a sandbox shows no containers

    def ratio_of(self, container: str, step: int) -> float:
        return self.beside_worst.get((container, step), self.ratio[step])

    def throttled_outside_starts(self, container: str) -> list[int]:
        return [step for step in self.throttled(container) if self.cause.get(step) != Cause.STARTUP]


class Load(NamedTuple):
    """The mean usage of a container, in cores."""

    each: float
    replicas: int

    @property
    def total(self) -> float:
        return self.each * self.replicas


@dataclass(eq=False)
class ReplicaHistory:
    """All replicas of one workload, the oldest first."""

    steps: Steps
    replicas: list[Replica]
    data_begins: int  # the first step for which Prometheus has any pod
    window: float  # the daemons', by which a throttle ratio lags
    is_job: bool
    seen: set[int]  # the steps in which any replica was scraped
    # The hour around a rollout in short steps, by the step in which it began.
    close_ups: dict[int, "ReplicaHistory"] = field(default_factory=dict)

    @cached_property
    def life(self) -> range:
        return range(self.replicas[0].life.start, max(each.life.stop for each in self.replicas))

    @cached_property
    def firsts(self) -> dict[Replica, Replica]:
        """For each replica, the one with which its revision began, or came back."""
        found: dict[Replica, Replica] = {}
        spans: dict[str, tuple[Replica, int]] = {}
        for each in self.replicas:
            first, end = spans.get(each.revision, (each, -1))
            if each.life.start > end or not each.revision:
                first = each
            found[each], spans[each.revision] = first, (first, max(end, each.life.stop))
        return found

    @cached_property
    def newest(self) -> dict[int, Replica]:
        """The youngest pod of the youngest revision, in each step that has a replica."""
        in_order = sorted(self.replicas, key=lambda each: self.firsts[each].life.start)
        return dict(sorted({step: each for each in in_order for step in each.life}.items()))

    @property
    def present(self) -> Replica:
        return self.newest[self.life[-1]]

    @cached_property
    def counts(self) -> Counter[int]:
        return Counter(step for each in self.replicas for step in each.life)

    @cached_property
    def worst_container(self) -> str:
        """The one that was throttled most."""
        named = Counter(name for each in self.replicas for name in each.worst.values())
        return max(sorted(named or self.present.containers), key=named.__getitem__, default="")

    def alive(self, steps: range) -> list[Replica]:
        return [each for each in self.replicas if common(each.life, steps)]

    def throttled(self, container: str) -> list[int]:
        return sorted({step for each in self.replicas for step in each.throttled(container)})

    def throttled_outside_starts(self, container: str) -> list[int]:
        return sorted({s for r in self.replicas for s in r.throttled_outside_starts(container)})

    def limit(self, container: str, step: int, replica: Replica | None = None) -> float:
        """Of the newest replica, unless one is given."""
        replica = replica or self.newest.get(step)
        return (replica and replica.value((container, "cpu_limit"), step)) or math.inf

    def load(
        self,
        container: str,
        steps: range,
        replicas: Iterable[Replica] | None = None,
        warm: bool = True,
    ) -> Load | None:
        """With `warm`, the first minutes of each pod are left out."""
        used = seconds = 0.0
        for each in self._with_usage if replicas is None else replicas:
            if each.life.stop <= steps.start or each.life.start >= steps.stop:
                continue
            if not (usage := each.usage.get(container)):
                continue
            own = common(steps, each.life)
            for step in range(max(own.start, self._warm_from[each] if warm else 0), own.stop):
                if cores := usage[step - each.life.start]:
                    used += cores * self.steps.lengths[step]
                    seconds += self.steps.lengths[step]
        if not seconds:
            return None
        counts = filter(None, map(self.counts.__getitem__, steps))
        return Load(used / seconds, statistics.median_low(counts))

    def loads(self, container: str, steps: range, seconds: float) -> list[Load]:
        pieces = self.steps.pieces(steps, seconds)
        return [load for each in pieces if (load := self.load(container, each))]

    @cached_property
    def _with_usage(self) -> list[Replica]:
        return [each for each in self.replicas if each.usage]

    @cached_property
    def _warm_from(self) -> dict[Replica, int]:
        found = {}
        for each in self.replicas:
            seconds = min(WARM_UP_SECONDS, self.steps.seconds(each.life) / 2)
            step = self.steps.onward(each.life.start, seconds).stop
            if each.life.start <= self.data_begins:  # it may have run for long
                step = each.life.start
            while step in each.life and each.cause.get(step) == Cause.STARTUP:
                step += 1
            found[each] = step
        return found


def by_node(replicas: Sequence[Replica]) -> dict[str, list[Replica]]:
    return {node: [r for r in replicas if r.node == node] for node in {r.node for r in replicas}}
