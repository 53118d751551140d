"""What is known of the cluster around one workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.resources.change import Change


class NotChecked(NamedTuple):
    """Something that could speak against a change, and why it is unknown."""

    what: str
    why: str


class Obstacle(NamedTuple):
    """Something that stands against a change."""

    message: str
    fix: str = ""  # a command may follow on a second line
    blocks: bool = True  # or it is only a warning

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".rstrip()


class UnknownScaler(NamedTuple):
    """Why an autoscaler's target cannot be moved with the request, and what to do."""

    why: str
    fix: str


MODEL = "admission, the rollout and autoscalers"


@dataclass
class Cluster:
    """This one has no model of admission and rollouts, and says so. specs.py has one that does."""

    node_load: float | None = None  # the peak of the workload's busiest node, from 0 to 1
    unknown_scaler: UnknownScaler | None = None
    not_checked: Sequence[NotChecked] = (NotChecked(MODEL, "they need the cluster or -f"),)

    def why_a_limit_is_needed(self, change: Change) -> str | None:
        return None

    def within_ratio(self, values: PodResources) -> PodResources:
        """With requests as high as a LimitRange's maxLimitRequestRatio asks."""
        return values

    def obstacles(self, change: Change) -> list[Obstacle]:
        return []
