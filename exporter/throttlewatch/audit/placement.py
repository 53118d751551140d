"""Where the scheduler may put a pod. Workloads with the same constraints share each answer."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.objects import Node, Pod
from throttlewatch.audit.parts import PodSpec, Spread, Taint, amounts
from throttlewatch.audit.workload import AuditedWorkload, pod_of
from throttlewatch.kube.quantities import Amounts, parse_amounts
from throttlewatch.kube.selectors import Selector, equal_to
from throttlewatch.resources.totals import effective

T = TypeVar("T")

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_OF_THE_NODES_STATE = "node.kubernetes.io/"
_NO_BOUND = 2**62


class Room(NamedTuple):
    """The CPU, memory and number of pods that a node can still take."""

    millicores: int
    memory_bytes: int
    pods: int

    def less(self, request: Amounts, count: int = 1) -> "Room":
        cpu, memory = (count * (each or 0) for each in request)
        return Room(self.millicores - cpu, self.memory_bytes - memory, self.pods - count)

    def slots(self, request: Amounts) -> int:
        pairs = (self.millicores, request.millicores), (self.memory_bytes, request.memory_bytes)
        fitting = (have // want for have, want in pairs if want)
        return max(0, min([self.pods, *fitting]))


class Domains(NamedTuple):
    """The topology domains that count in one spread constraint."""

    of_node: dict[str, str]
    open_nodes: dict[str, list[str]]  # for each domain, those that take the pod now
    cordoned: list[str]  # nodes whose domain has no open one
    open_count: int


class Placement:
    """The scheduler's filters, applied to the nodes of one inventory."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._signatures: dict[int, str] = {}
        self._answers: dict[Hashable, Any] = {}

    def eligible(self, workload: AuditedWorkload, even_if_cordoned: bool = False) -> list[Node]:
        spec = workload.spec
        # A DaemonSet's pods tolerate what Kubernetes itself taints a node for.
        lenient = even_if_cordoned or workload.kind == "DaemonSet"

        def find() -> list[Node]:
            return [
                n for n in self._nodes(spec) if _selects(spec, n) and _tolerates(spec, n, lenient)
            ]

        return self._once(("eligible", self._signature(spec), lenient), find)

    def without_label(self, workload: AuditedWorkload, key: str) -> list[str]:
        nodes = self.eligible(workload, even_if_cordoned=True)

        def find() -> list[str]:
            self._spend(len(nodes))
            return [node.metadata.name for node in nodes if key not in node.metadata.labels]

        return self._once(("without", id(nodes), key), find)

    def sizes(self, workload: AuditedWorkload) -> set[Room]:
        """Of the eligible nodes when empty."""
        nodes = self.eligible(workload, even_if_cordoned=True)
        sizes = self._once(("sizes", id(nodes)), lambda: {self._empty[id(node)] for node in nodes})
        self._spend(2 * len(sizes))  # for the caller, which tries each
        return sizes

    def slots(self, workload: AuditedWorkload, request: Amounts, enough: int) -> int:
        """How many such pods fit in place of its own, counted up to `enough`."""
        rooms, total = self._rooms(workload), 0
        changed = self._without_own(workload, rooms, workload.pods)
        for room in _own_first(changed, rooms):
            self._spend(3)
            if (total := total + room.slots(request)) >= enough:
                break
        return total

    def domains(self, workload: AuditedWorkload, spread: Spread) -> Domains:
        spec = workload.spec
        others = spec.topology_spread_constraints
        keys = tuple(each.topology_key for each in others if each.strict == spread.strict)

        def find() -> Domains:
            of_node: dict[str, str] = {}
            open_nodes: dict[str, list[str]] = defaultdict(list)
            usable = {id(node) for node in self.eligible(workload)}
            self._spend(len(keys) * len(self._inventory.nodes))
            for node in self._nodes(spec):
                if (
                    all(key in node.metadata.labels for key in keys)
                    and (spread.node_affinity_policy == "Ignore" or _selects(spec, node))
                    and (spread.node_taints_policy == "Ignore" or _tolerates(spec, node, False))
                ):
                    domain = of_node[node.metadata.name] = node.metadata.labels[spread.topology_key]
                    open_nodes[domain] += [node.metadata.name] if id(node) in usable else []
            closed = (
                node.metadata.name for node in self._inventory.nodes if node.spec.unschedulable
            )
            cordoned = [
                name for name in closed if name in of_node and not open_nodes[of_node[name]]
            ]
            return Domains(of_node, dict(open_nodes), cordoned, sum(map(bool, open_nodes.values())))

        policies = spread.topology_key, spread.node_affinity_policy, spread.node_taints_policy
        domains = self._once(("domains", self._signature(spec), keys, policies), find)
        self._spend(len(domains.open_nodes) // 10)  # for the caller, which may search them
        return domains

    def counts(self, namespace: str, selector: Selector, domains: Domains) -> Counter[str]:
        def find() -> Counter[str]:
            nodes = (
                pod.spec.node_name for pod in self._inventory.running.find(namespace, selector)
            )
            return Counter(domains.of_node[node] for node in nodes if node in domains.of_node)

        return self._once(("counts", namespace, selector, id(domains)), find)

    def nodes_without_room(self, workload: AuditedWorkload, request: Amounts) -> list[str]:
        rooms = self._rooms(workload)
        self._spend(2 * len(rooms))
        rooms = rooms | self._without_own(workload, rooms, workload.pods)
        return sorted(node for node, room in rooms.items() if not room.slots(request))

    def open_nodes(self, workload: AuditedWorkload) -> list[str]:
        """The eligible ones, roomiest first."""
        rooms = self._rooms(workload)
        return self._once(("open", id(rooms)), lambda: list(rooms))

    def room_without(self, workload: AuditedWorkload, pods: Sequence[Pod]) -> Mapping[str, Room]:
        """On the eligible nodes, once those pods are gone."""
        rooms = self._rooms(workload)
        return ChainMap(self._without_own(workload, rooms, pods), rooms)

    def _without_own(
        self, workload: AuditedWorkload, rooms: dict[str, Room], pods: Sequence[Pod]
    ) -> dict[str, Room]:
        changed: dict[str, Room] = {}
        for pod in pods:
            if (node := pod.spec.node_name) in rooms and self._stays(pod, workload):
                changed[node] = changed.get(node, rooms[node]).less(self._requests[id(pod)], -1)
        return changed

    def _rooms(self, workload: AuditedWorkload) -> dict[str, Room]:
        """Roomiest first, so that counting can mostly stop early."""
        nodes = self.eligible(workload)

        def find() -> dict[str, Room]:
            rooms = {node.metadata.name: self._empty[id(node)] for node in nodes}
            for node in rooms:
                self._spend(2 + 3 * len(self._on_node[node]))
                for pod in self._on_node[node]:
                    if self._stays(pod, workload):
                        rooms[node] = rooms[node].less(self._requests[id(pod)])
            return {
                node: rooms[node] for node in sorted(rooms, key=rooms.__getitem__, reverse=True)
            }

        return self._once(("rooms", id(nodes), self._preempts_below(workload)), find)

    def _stays(self, pod: Pod, workload: AuditedWorkload) -> bool:
        return pod.spec.priority >= self._preempts_below(workload)

    def _preempts_below(self, workload: AuditedWorkload) -> int:
        inventory = self._inventory
        own = inventory.classes.get(workload.spec.priority_class_name, inventory.default_class)
        return -_NO_BOUND if own.preemption_policy == "Never" else own.value

    @cached_property
    def _on_node(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            if not pod.metadata.deletion_timestamp:  # or its room is about to be free
                found[pod.spec.node_name].append(pod)
        return found

    @cached_property
    def _requests(self) -> dict[int, Amounts]:
        return {id(pod): effective(pod_of(pod.spec)).requests for pod in self._inventory.pods}

    @cached_property
    def _empty(self) -> dict[int, Room]:
        return {id(node): _allocatable(node) for node in self._inventory.nodes}

    def _nodes(self, spec: PodSpec) -> Iterator[Node]:
        """Every node, counting the work of matching `spec` against it."""
        terms = spec.affinity.node_affinity.required
        steps = (
            8
            + len(spec.node_selector)
            + sum(
                3 + 2 * term.selector.size + sum(2 + len(each.values) for each in term.match_fields)
                for term in (terms.node_selector_terms if terms else ())
            )
        )
        for node in self._inventory.nodes:
            self._spend(steps + (1 + len(node.spec.taints)) * (1 + len(spec.tolerations) // 4))
            yield node

    def _signature(self, spec: PodSpec) -> str:
        if id(spec) not in self._signatures:
            deciding = spec.node_selector, spec.affinity.node_affinity.required, spec.tolerations
            self._signatures[id(spec)] = repr(deciding)
        return self._signatures[id(spec)]

    def _spend(self, steps: int) -> None:
        self._inventory.work.spend(steps, "fit pods on nodes")

    def _once(self, key: Hashable, find: Callable[[], T]) -> T:
        if key not in self._answers:
            self._answers[key] = find()
        answer: T = self._answers[key]
        return answer


def _own_first(changed: dict[str, Room], rooms: dict[str, Room]) -> Iterator[Room]:
    yield from changed.values()
    yield from (room for node, room in rooms.items() if node not in changed)


def _allocatable(node: Node) -> Room:
    """What a manifest of a node leaves out is no bound."""
    stated = node.status.allocatable
    count = parse_amounts({"memory": stated.get("pods")}).memory_bytes
    return Room(*(_NO_BOUND if each is None else each for each in (*amounts(stated), count)))


def _selects(spec: PodSpec, node: Node) -> bool:
    labels, fields = node.metadata.labels, {"metadata.name": node.metadata.name}
    required = spec.affinity.node_affinity.required
    return equal_to(spec.node_selector).matches(labels) and (
        required is None
        or any(
            (term.match_expressions or term.match_fields)
            and term.selector.matches(labels)
            and all(each.requirement.matches(fields) for each in term.match_fields)
            for term in required.node_selector_terms
        )
    )


def _tolerates(spec: PodSpec, node: Node, lenient: bool) -> bool:
    taints = [*node.spec.taints, *[_CORDON] * node.spec.unschedulable]
    return all(
        taint.effect == "PreferNoSchedule"
        or (lenient and taint.key.startswith(_OF_THE_NODES_STATE))
        or _tolerated(taint, spec.tolerations)
        for taint in taints
    )


def _tolerated(taint: Taint, tolerations: Sequence[Taint]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or each.value == taint.value)
        for each in tolerations
    )
