"""What has been read of one workload's history."""

import math
import re
from dataclasses import dataclass, field

from throttlewatch.demand.policy import PLAN_ANNOTATION
from throttlewatch.demand.startup import StartCost
from throttlewatch.history.grid import Levels
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.remedy.running import ROUNDING
from throttlewatch.remedy.workload import CpuValues, from_cpu_values
from throttlewatch.text import cpu_quantity

_SHORT_ID = re.compile("[0-9a-f]{12}")


def is_unnamed(container: str | None) -> bool:
    """One that is being created has only its id."""
    return bool(_SHORT_ID.fullmatch(container or ""))


@dataclass
class ContainerHistory:
    """One container of a workload, as the highest value among the replicas in each step.

    `levels` has: required, unthrottled, tried, tried_request, and for steps in which it was
    throttled: ratio, throttled_at, ends_throttling, bound, advised_request, delay, and each cause.
    """

    levels: dict[str, "Levels[float]"]
    settings: dict[str, tuple[float, float]] = field(default_factory=dict)  # when, and the value
    peaks: dict[str, float] = field(default_factory=dict)  # see peaks.py
    start: StartCost | None = None

    @property
    def last_seen(self) -> float:
        return max((moment for moment, _ in self.settings.values()), default=0)

    @property
    def last_limit(self) -> float:
        throttled_at = filter(None, reversed(self.levels.get("throttled_at", ())))
        return self.setting("limit") or next(throttled_at, 0)

    def setting(self, name: str) -> float | None:
        """The latest request or limit. One that ended before the others has been removed."""
        moment, value = self.settings.get(name, (0, None))
        return value if moment == self.last_seen else None


@dataclass
class WorkloadHistory:
    """A workload's pods in each step, and its containers. The pod's own limit is under None."""

    pods: "Levels[float]"
    survivors: "Levels[float]"  # pods that already ran a little earlier
    node_load: "Levels[float]"  # of the busiest of its nodes, from 0 to 1
    max_delay: "Levels[float]"  # its annotation
    containers: dict[str | None, ContainerHistory]
    own_threshold: tuple[float, float | None] = (0, None)  # the latest, while it was throttled
    qos: tuple[float, str] = (0, "")  # the latest
    annotated: dict[str, float] = field(default_factory=dict)  # the metric of each annotation
    hit_its_own_limit: bool = False  # the one in spec.resources

    @property
    def annotations(self) -> dict[str, str]:
        """Those of its latest pods that hold `plan` back."""
        return {
            key: "off" if key == PLAN_ANNOTATION else cpu_quantity(value)
            for key, value in self.annotated.items()
        }

    def latest_values(self) -> PodResources:
        latest = max((each.last_seen for each in self.containers.values()), default=0)
        values = []
        for name, own in sorted(self.containers.items(), key=lambda each: each[0] or ""):
            if own.last_seen < latest and (name or own.settings):
                continue  # the container, or the pod's own limit, has been removed
            limit = own.setting("limit")
            if not limit and not (name and latest):  # only the limit that throttled it is known
                limit = own.last_limit
            request = own.setting("request")
            values.append(CpuValues(name, round(request or 0, 4), round(limit or 0, 4)))
        named = [each for each in values if each.name]
        return from_cpu_values(self.qos[1], values if self._sets_own_limit(named) else named)

    def _sets_own_limit(self, containers: list[CpuValues]) -> bool:
        """An ordinary pod has the sum of its containers' limits, and hits it as it is created."""
        if self.hit_its_own_limit or None not in self.containers or not containers:
            return True
        own = self.containers[None]
        is_advised = any(any(own.levels.get(name, ())) for name in ("ends_throttling", "bound"))
        total = sum((each.limit or math.inf) - ROUNDING / 1000 for each in containers)
        return is_advised or own.last_limit < total

    def drop_unnamed_containers(self) -> None:
        """Such a one would pass for an injected sidecar."""
        unnamed = [name for name in self.containers if is_unnamed(name)]
        for name in unnamed if len(unnamed) < len(self.containers) else ():
            del self.containers[name]
