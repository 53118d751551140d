"""What a PodDisruptionBudget (PDB) covers, counted as the disruption controller counts it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from throttlewatch.audit.objects import Pod, PodDisruptionBudget
from throttlewatch.audit.parts import scaled
from throttlewatch.audit.workload import AuditedWorkload

_WITHOUT_A_SCALE = ("Pod", "Job", "CronJob", "DaemonSet")


class Coverage(NamedTuple):
    """The pods that one PDB selects, and how many of them it needs."""

    pdb: PodDisruptionBudget
    pods: Mapping[AuditedWorkload, Sequence[Pod]]  # those that exist
    available: int  # when all is well
    needed: int
    ready: int
    scalable: bool  # or it can only be a minAvailable count


def coverage(
    pdb: PodDisruptionBudget,
    by_template: Sequence[AuditedWorkload],
    matching: Sequence[tuple[AuditedWorkload, Pod]],
) -> Coverage:
    """A label can also be put on some pods later, as operators mark a primary."""
    pods: dict[AuditedWorkload, list[Pod]] = {workload: [] for workload in by_template}
    for workload, pod in matching:
        pods.setdefault(workload, []).append(pod)
    # A pod that runs once cannot be counted on.
    pods = {workload: own for workload, own in pods.items() if not workload.runs_once} or pods
    whole, spec = set(by_template), pdb.spec
    available = sum(w.replicas if w in whole else len(own) for w, own in pods.items())
    expected = sum(workload.replicas for workload in pods)
    scalable = not any(workload.kind in _WITHOUT_A_SCALE for workload in pods)
    if not scalable and (spec.max_unavailable is not None or isinstance(spec.min_available, str)):
        needed = available  # it cannot tell how many to expect, and allows nothing
    elif spec.max_unavailable is not None:
        needed = max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
    else:
        needed = scaled(spec.min_available or 0, expected, round_up=True)
    ready = sum(bool(pod.status.condition("Ready")) for own in pods.values() for pod in own)
    return Coverage(pdb, pods, available, needed, ready, scalable and whole >= pods.keys())
