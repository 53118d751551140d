"""What a PodDisruptionBudget (PDB) covers, counted as the disruption controller counts it."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from throttlewatch.manifests.objects import Pod, PodDisruptionBudget
from throttlewatch.manifests.parts import scaled
from throttlewatch.rollout.workload import WorkloadSpec

_WITHOUT_A_SCALE = ("Pod", "Job", "CronJob", "DaemonSet")
# Any other custom kind may or may not have the scale subresource.
_WITH_A_SCALE = (
    "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Rollout",
    "DeploymentConfig",
)  # fmt: skip


class Margin(NamedTuple):
    """How many pods a PDB has when all is well, and how many of them it needs."""

    available: int
    needed: int

    @property
    def evictions(self) -> int:
        return max(0, self.available - self.needed)


class Coverage(NamedTuple):
    """The pods that one PDB selects, and how many of them it needs."""

    pdb: PodDisruptionBudget
    pods: Mapping[WorkloadSpec, Sequence[Pod]]  # those that were read
    by_template: Set[WorkloadSpec]  # whose every new pod it selects
    in_part: Set[WorkloadSpec]  # of which it selects some pods, such as the primary
    now: Margin
    scaled_down: Margin  # with every autoscaler at its minimum
    ready: int
    scalable: bool  # or it can only be a minAvailable count


def coverage(
    pdb: PodDisruptionBudget,
    by_template: Sequence[WorkloadSpec],
    matching: Sequence[tuple[WorkloadSpec, Pod]],
) -> Coverage:
    """A label can also be put on some pods later, as operators mark a primary."""
    pods: dict[WorkloadSpec, list[Pod]] = {workload: [] for workload in by_template}
    for workload, pod in matching:
        pods.setdefault(workload, []).append(pod)
    # A pod that runs once cannot be counted on.
    pods = {workload: own for workload, own in pods.items() if not workload.runs_once} or pods
    whole, spec = set(by_template), pdb.spec
    has_scale = not any(workload.kind in _WITHOUT_A_SCALE for workload in pods)

    def margin(replicas: Mapping[WorkloadSpec, int]) -> Margin:
        available = sum(replicas[w] if w in whole else len(own) for w, own in pods.items())
        expected = sum(replicas.values())
        relative = spec.max_unavailable is not None or isinstance(spec.min_available, str)
        if relative and not has_scale:
            return Margin(available, available)  # it cannot tell how many to expect
        if spec.max_unavailable is not None:
            spare = scaled(spec.max_unavailable, expected, round_up=True)
            return Margin(available, max(0, expected - spare))
        return Margin(available, scaled(spec.min_available or 0, expected, round_up=True))

    return Coverage(
        pdb,
        pods,
        whole,
        in_part={w for w, own in pods.items() if w not in whole and len(own) < len(w.members)},
        now=margin({workload: workload.replicas for workload in pods}),
        scaled_down=margin({workload: workload.min_replicas for workload in pods}),
        ready=sum(bool(pod.status.condition("Ready")) for own in pods.values() for pod in own),
        scalable=all(each in whole and each.kind in _WITH_A_SCALE for each in pods),
    )
