"""Which workload a pod belongs to. The daemon and `audit` both ask here, so they agree."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_TEMPLATE_HASH_OWNERS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_SCHEDULED_JOB = re.compile(r"(?P<cron_job>.+)-(?P<minute>[0-9]{8})")
_PLAUSIBLE_JOB_AGE_SECONDS = 5 * 365 * 86400


class Workload(NamedTuple):
    """The kind and name of what runs pods, such as a Deployment, or of a pod with no owner."""

    kind: str
    name: str


def workload_of_controller(controller: Workload, owner: Workload | None) -> Workload:
    """A Deployment's ReplicaSet and a CronJob's Job are parts of their owner."""
    return owner if owner and owner.kind in ("Deployment", "CronJob") else controller


def workload_of_pod(
    name: str,
    owner: Workload | None,
    labels: Mapping[str, str],
    created_at: float | None,
    known: Mapping[Workload, Workload] | None = None,
) -> Workload:
    """`owner` is the pod's controller, which for a static pod is its Node.

    `known` has the workload of each controller that was read. Any other is inferred from its name,
    since the daemon would need cluster-wide reads to ask the API.
    """
    if owner is None:
        return Workload("Pod", name)
    if owner.kind == "Node":
        return Workload("StaticPod", name.removesuffix(f"-{owner.name}"))
    return (
        _by_template_hash(owner, labels)
        or (known or {}).get(owner)
        or _by_schedule(owner, created_at)
        or owner
    )


def _by_template_hash(owner: Workload, labels: Mapping[str, str]) -> Workload | None:
    """A Deployment or a Rollout names each ReplicaSet after the hash of its pod template."""
    if owner.kind == "ReplicaSet":
        for label, kind in _TEMPLATE_HASH_OWNERS.items():
            if label in labels and owner.name.endswith(suffix := f"-{labels[label]}"):
                return Workload(kind, owner.name.removesuffix(suffix))
    return None


def _by_schedule(owner: Workload, created_at: float | None) -> Workload | None:
    """A CronJob names each Job after its scheduled minute. A date like 20260131 is decades off."""
    if owner.kind == "Job" and (match := _SCHEDULED_JOB.fullmatch(owner.name)):
        scheduled = int(match["minute"]) * 60
        if abs((created_at or scheduled) - scheduled) < _PLAUSIBLE_JOB_AGE_SECONDS:
            return Workload("CronJob", match["cron_job"])
    return None
