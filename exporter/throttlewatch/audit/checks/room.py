"""Requests that the nodes have no room for."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.kube.model.quantities import RESOURCES, Amounts, Resource
from throttlewatch.patch.change import Named
from throttlewatch.resources.totals import effective
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.rollout.workload import Values
from throttlewatch.text import counted, cpu_quantity, memory_quantity, some

_STEPS = 100  # in which a request is lowered until it fits
_LEAST_STEP = 30  # a deeper cut is no fix to paste


def fits_no_node(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    placed = workload.spec.node_name and not subject.advised
    if placed or not workload.replicas:
        return
    if not subject.placement.eligible(workload, even_if_cordoned=True):
        if workload.kind != "DaemonSet":  # which may well wait for its kind of node
            yield Problem(
                "error",
                "No node matches its nodeSelector and affinity and has only taints that it "
                "tolerates.",
                "Correct those, or add such a node. Ignore this if an autoscaler adds one on "
                "demand.",
            )
        return
    pod = subject.inventory.admitted(workload)
    problem = _misfit(subject, pod, advised=False)
    if not problem and subject.advised:
        for name, millicores in subject.advised.items():
            pod = pod.with_cpu(name, millicores, None)  # the limit has no part in the result
        problem = _misfit(subject, pod, advised=True)
    if problem:
        yield problem


def _misfit(subject: Subject, pod: PodResources, advised: bool) -> Problem | None:
    workload, placement = subject.workload, subject.placement
    request = effective(pod).requests
    wanted = f"{'The advised' if advised else 'Its'} request of {_text(request)}"
    replicas, unavailable = workload.replicas, workload.bounds.unavailable
    # Jobs wait for room as a matter of course, and a DaemonSet has a pod for each node.
    needs_room = not workload.is_batch and workload.kind != "DaemonSet"
    needed = replicas + (not unavailable)

    def fits_empty(amounts: Amounts) -> bool:
        return any(size.slots(amounts) for size in placement.sizes(workload))

    def slots(amounts: Amounts) -> int:
        return placement.slots(workload, amounts, needed) if needs_room else needed

    def lowered() -> str | None:
        # A StatefulSet does not replace a pod that is stuck in Pending.
        if advised or workload.kind == "StatefulSet":
            return None
        return _lowered(
            subject, pod, request, lambda less: fits_empty(less) and slots(less) >= needed
        )

    if not fits_empty(request):
        size = placement.sizes(workload)[0]
        largest = Amounts(size.millicores, size.memory_bytes)
        message = (
            f"{wanted} is more than any eligible node has; the one with most CPU has "
            f"{_text(largest)}."
        )
        return Problem(
            "error", message, "Add a larger node, or lower the request if it uses less.", lowered()
        )
    if workload.kind == "DaemonSet" and (full := placement.nodes_without_room(workload, request)):
        message = f"{wanted} does not fit on {counted(len(full), 'node')} ({some(full)})."
        advice = "Lower the request, or give it a priority class that can preempt."
        return Problem("warning", message, advice)
    if (room := slots(request)) < replicas:
        message = (
            f"{wanted} fits {counted(room, 'time')} on the eligible nodes, and it has "
            f"{counted(replicas, 'replica')}."
        )
        return Problem(
            "error", message, "Add a node, or lower the request if it uses less.", lowered()
        )
    return None


def _lowered(
    subject: Subject, pod: PodResources, request: Amounts, fits: Callable[[Amounts], bool]
) -> str | None:
    """Scale every container's request alike, in as few resources as will do."""

    def scaled(amounts: Amounts, kinds: tuple[Resource, ...], step: int) -> Amounts:
        pairs = zip(RESOURCES, amounts, strict=True)
        return Amounts(*(v * step // _STEPS if v and kind in kinds else v for kind, v in pairs))

    if any(pod.resources.requests) or any(pod.resources.limits) or any(pod.overhead):
        return None
    for kinds in (*((each,) for each in RESOURCES), RESOURCES):
        if not fits(scaled(request, kinds, _LEAST_STEP)):
            continue
        step = bisect_left(
            range(1, _STEPS), True, key=lambda n: not fits(scaled(request, kinds, n))
        )
        patch: Values = {}
        containers = []
        for container in pod.containers:
            cpu, memory = requests = scaled(container.desired.requests, kinds, step)
            containers.append(
                replace(container, desired=container.desired._replace(requests=requests))
            )
            key = "containers" if container.role == "app" else "initContainers"
            path = key, Named(container.name), "resources", "requests"
            if cpu and "cpu" in kinds:
                patch[*path, "cpu"] = f"{cpu}m"
            if memory and "memory" in kinds:
                patch[*path, "memory"] = f"{memory >> 20}Mi"
        lowered = replace(pod, containers=tuple(containers))
        if subject.model.forecast(subject.workload, lowered).finishes():
            return subject.patch(patch)
    return None


def _text(amounts: Amounts) -> str:
    parts = [f"{cpu_quantity(amounts.cores)} CPU"] if amounts.cores else []
    if amounts.memory_bytes:
        parts.append(memory_quantity(amounts.memory_bytes))
    return " and ".join(parts) or "nothing"
