"""The order in which a controller replaces pods."""

from collections.abc import Iterable, Iterator

from throttlewatch.manifests.objects import Controller
from throttlewatch.manifests.parts import scaled
from throttlewatch.rollout.workload import Bounds, WorkloadSpec


class BatchedBounds(Bounds):
    """Bounds under which no old pod goes until the whole surge is ready."""


def bounds_of(workload: WorkloadSpec, replicas: int) -> Bounds:
    if workload.strategy and workload.strategy.type == "Recreate":
        return Bounds(surge=0, unavailable=replicas)
    source = workload.source
    if (
        isinstance(source, Controller)
        and source.kind == "Rollout"
        and not source.spec.strategy.has_bounds
    ):
        return BatchedBounds(*workload.bounds)
    update = workload.update_strategy
    if workload.kind == "DaemonSet" and update and update.type == "RollingUpdate":
        surge = scaled(update.rolling_update.max_surge, replicas, round_up=True)
        return Bounds(surge, unavailable=int(not surge))
    return workload.bounds


def old_pods_left(old: int, replicas: int, bounds: Bounds) -> Iterator[int]:
    """For each new pod in turn, the old ones that the controller keeps until it is ready."""
    return (old_pods_kept(old, replicas, bounds, ready) for ready in range(replicas))


def old_pods_kept(old: int, replicas: int, bounds: Bounds, ready: int) -> int:
    batch = _batch(bounds)
    return min(old, max(0, replicas - bounds.unavailable - ready // batch * batch))


def turning_points(replicas: int, bounds: Bounds, kept: Iterable[int]) -> set[int]:
    """The numbers of ready new pods at either end, and around where so many old ones are kept."""
    batch = _batch(bounds)
    points = (0, replicas - 1, *(replicas - bounds.unavailable - each for each in kept))
    ends = ((point // batch + more) * batch - 1 for point in points for more in (0, 1, 2))
    return {min(max(0, each), replicas - 1) for each in ends} if replicas else set()


def _batch(bounds: Bounds) -> int:
    return max(1, bounds.surge) if isinstance(bounds, BatchedBounds) else 1
