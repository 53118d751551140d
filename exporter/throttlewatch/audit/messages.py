"""The scheduler's and the controllers' messages, parsed into fields.

A pod's condition and a FailedCreate Event give the cause only as prose. This is the one place that
reads it. A wording that is not known here is still shown, with general advice.
"""

import enum
import re
from typing import NamedTuple

_NODE_COUNT = re.compile(r"(?:^|, )([0-9]{1,9}) (?=[A-Za-z])")
_EXCEEDED = re.compile(
    r"exceeded quota: (?P<name>\S+), requested: (?P<requested>\S+), used: (?P<used>\S+), limited"
)


class Filter(enum.Enum):
    """A filter of the scheduler, by the words that it reports. The more specific come first."""

    RESOURCES = "Insufficient"
    VOLUME_ZONE = "volume node affinity"
    SPREAD = "topology spread"
    CORDON = "unschedulable"
    UNBOUND_CLAIM = "PersistentVolumeClaim"
    AFFINITY = "affinity"
    TAINT = "taint"


class RejectedNodes(NamedTuple):
    """The number of nodes that the scheduler rejected for one reason."""

    nodes: int
    reason: str


class Unschedulable(NamedTuple):
    """Why the scheduler found no node for a pod."""

    general_reason: str  # one that is not about particular nodes, or empty
    rejected: list[RejectedNodes]
    filters: list[Filter]


class ExceededResourceQuota(NamedTuple):
    """A ResourceQuota that refused a pod, with the quantities of each exceeded key."""

    name: str
    requested: dict[str, str]
    used: dict[str, str]


class CreateFailure(NamedTuple):
    """Why the API server refused a controller's pod."""

    reason: str
    priority_class_missing: bool
    by_resource_quota: bool
    exceeded: ExceededResourceQuota | None


def parse_unschedulable(message: str) -> Unschedulable:
    before_preemption, _, _ = message.partition(" preemption:")
    _, _, verdict = before_preemption.partition("nodes are available: ")
    verdict = verdict or message
    sentence, _, _ = verdict.partition(". ")
    general, *rest = _NODE_COUNT.split(sentence.rstrip("."))
    rejected = [
        RejectedNodes(int(count), text.removeprefix("node(s) "))
        for count, text in zip(rest[::2], rest[1::2], strict=True)
    ]
    return Unschedulable(general, rejected, [each for each in Filter if each.value in verdict])


def parse_create_failure(message: str) -> CreateFailure:
    _, _, reason = message.rpartition("is forbidden: ")
    match = _EXCEEDED.search(message)
    return CreateFailure(
        reason=reason.rstrip("."),
        priority_class_missing="no PriorityClass" in message,
        by_resource_quota="quota" in message,
        exceeded=ExceededResourceQuota(
            match["name"], _by_key(match["requested"]), _by_key(match["used"])
        )
        if match
        else None,
    )


def _by_key(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (each.partition("=") for each in text.split(","))}
