"""A pod's requests and limits as one figure, as component-helpers/resource adds them up."""

from collections.abc import Callable, Iterable, Sequence

from throttlewatch.kube.model.pods import Container, Pod, PodResources, Resources
from throttlewatch.kube.model.quantities import RESOURCES, Amounts

Pick = Callable[[Container], Resources]


def desired(container: Container) -> Resources:
    return container.desired.defaulted()


def in_force(container: Container) -> Resources:
    return container.resources.defaulted()


def effective(pod: PodResources, pick: Pick = desired) -> Resources:
    """A limit is the sum of those that are set, so it may bound nothing; see `enforced`."""
    picked = [(c.role, pick(c)) for c in pod.containers if c.role != "ephemeral"]
    requests, limits = [], []
    for resource in RESOURCES:
        overhead = pod.overhead.of(resource)
        request = peak([(role, each.requests.of(resource) or 0) for role, each in picked])
        limit = peak([(role, each.limits.of(resource) or 0) for role, each in picked])
        own_request, own_limit = (
            pod.resources.requests.of(resource),
            pod.resources.limits.of(resource),
        )
        if own_request is None:  # as admission fills it in
            own_request = request or own_limit or 0
        limit = own_limit or limit
        requests.append(own_request + (overhead or 0))
        limits.append(limit and limit + (overhead or 0))
    return Resources(Amounts(*requests), Amounts(*limits))


def enforced(pod: PodResources, pick: Pick = desired) -> Resources:
    """For the pod's cgroup: one container without a limit, an init container too, removes it."""
    requests, limits = effective(pod, pick)
    declared = [pick(c).limits for c in pod.containers if c.role != "ephemeral"]
    kept = (
        limits.of(resource)
        if pod.resources.limits.of(resource) or all(each.of(resource) for each in declared)
        else None
        for resource in RESOURCES
    )
    return Resources(requests, Amounts(*kept))


def reserved(pod: Pod) -> Resources:
    """During a resize the scheduler counts the larger request, and kubectl the new limit."""

    def pick(container: Container) -> Resources:
        new, old = desired(container), in_force(container).requests
        return new._replace(requests=old if pod.resize_infeasible else _larger(new.requests, old))

    return effective(pod, pick)


def added(amounts: Iterable[Amounts]) -> Amounts:
    millicores = memory = 0
    for each in amounts:
        millicores += each.millicores or 0
        memory += each.memory_bytes or 0
    return Amounts(millicores, memory)


def peak(containers: Sequence[tuple[str, int]]) -> int:
    """An init container runs alone, but for the sidecars declared before it."""
    running = most = 0
    for role, amount in containers:
        if role == "init":
            most = max(most, running + amount)
        else:
            running += amount
    return max(most, running)


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return Amounts(*(max(a or 0, b or 0) for a, b in zip(one, other, strict=True)))
