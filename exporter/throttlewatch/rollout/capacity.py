"""The room on each node, which depends on the pods that a newcomer may preempt."""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from throttlewatch.kube.model.quantities import Amounts, parse_amounts
from throttlewatch.manifests.objects import Node, Pod
from throttlewatch.manifests.parts import amounts
from throttlewatch.resources.totals import effective
from throttlewatch.rollout.nodesets import NodeIndex

NO_BOUND = 2**62
CAPACITY_RESOURCES = ("cpu", "memory", "pods")  # the resource of each field of a Capacity


class Capacity(NamedTuple):
    """The CPU, memory and number of pods that a node can still take."""

    millicores: int
    memory_bytes: int
    pods: int

    def less(self, request: Amounts, count: int = 1) -> "Capacity":
        cpu, memory = (count * (each or 0) for each in request)
        return Capacity(self.millicores - cpu, self.memory_bytes - memory, self.pods - count)

    def slots(self, request: Amounts) -> int:
        pairs = (self.millicores, request.millicores), (self.memory_bytes, request.memory_bytes)
        fitting = (have // want for have, want in pairs if want)
        return max(0, min([self.pods, *fitting]))


class FreeCapacity:
    """Worked out for all priorities in one pass, which removes pods from the lowest upwards.

    A level is a priority that a workload can have, with the pods below it gone.
    """

    def __init__(self, index: NodeIndex, pods: Iterable[Pod], priorities: Iterable[int]) -> None:
        self._requests: dict[tuple[int, ...], Amounts] = {}
        self._priorities = sorted({-NO_BOUND, *priorities})
        free = [allocatable(node) for node in index.nodes]
        gone_at: dict[int, dict[int, list[Pod]]] = defaultdict(lambda: defaultdict(list))
        for pod in pods:
            position = index.positions.get(pod.spec.node_name)
            if position is not None and not pod.metadata.deletion_timestamp:  # or it is soon free
                free[position] = free[position].less(self.request_of(pod))
                level = max(1, bisect_right(self._priorities, pod.spec.priority))
                gone_at[level][position].append(pod)

        def rank(position: int) -> tuple[int, ...]:
            return *(-amount for amount in free[position]), position

        order = array("I", sorted(range(len(free)), key=rank))
        self._orders = [order]
        self._changes = [[(0, room)] for room in free]
        for level in range(1, len(self._priorities)):
            order = order[:] if gone_at[level] else order
            for position, gone in gone_at[level].items():
                del order[bisect_left(order, rank(position), key=rank)]
                for pod in gone:
                    free[position] = free[position].less(self.request_of(pod), -1)
                insort(order, position, key=rank)
                self._changes[position].append((level, free[position]))
            self._orders.append(order)

    def level_of(self, priority: int) -> int:
        return bisect_left(self._priorities, priority)

    def roomiest_first(self, level: int) -> Sequence[int]:
        return self._orders[level]

    def at(self, position: int, level: int) -> Capacity:
        changes = self._changes[position]
        return changes[bisect_left(changes, (level + 1,)) - 1][1]

    def request_of(self, pod: Pod) -> Amounts:
        spec = pod.spec  # whose parts replicas share
        key = id(spec.containers), id(spec.init_containers), id(spec.resources), id(spec.overhead)
        if key not in self._requests:
            self._requests[key] = effective(spec.pod_resources).requests
        return self._requests[key]


def allocatable(node: Node) -> Capacity:
    """What a manifest of a node leaves out is no bound."""
    stated = node.status.allocatable
    count = parse_amounts({"memory": stated.get("pods")}).memory_bytes
    return Capacity(*(NO_BOUND if each is None else each for each in (*amounts(stated), count)))
