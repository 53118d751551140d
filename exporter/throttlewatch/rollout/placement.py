"""Where the scheduler may put a pod. Workloads that may use the same nodes share each answer."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import compress

from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.manifests.objects import Pod
from throttlewatch.manifests.podspec import Spread
from throttlewatch.rollout.capacity import NO_BOUND, Capacity, FreeCapacity, allocatable
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.nodesets import NodeIndex, NodeSet
from throttlewatch.rollout.workload import WorkloadSpec

KEPT_ANSWERS = 128  # of each sort, since one can be as large as the cluster


class Domains:
    """The topology domains that count in one spread constraint."""

    def __init__(self, index: NodeIndex, key: str, counted: NodeSet, usable: NodeSet) -> None:
        self._index, self._key, self._usable = index, key, counted & usable
        self._counted, self._values = index.flags(counted), index.values(key)
        in_use = Counter(compress(self._values, index.flags(self._usable)))
        # For each domain, the number of nodes that take the pod now.
        self.open_nodes = dict.fromkeys(compress(self._values, self._counted), 0) | in_use
        self.open_count = len(in_use)
        # The nodes whose domain has no open one.
        closed = index.names_of(counted & index.cordoned)
        self.cordoned = [name for name in closed if self.of_node(name) not in in_use]

    def of_node(self, name: str) -> str | None:
        position = self._index.positions.get(name)
        return self._values[position] if position is not None and self._counted[position] else None

    def open_in(self, domain: str) -> NodeSet:
        return self._usable & self._index.with_label(self._key, domain)

    def sole_node(self, domain: str | None) -> str | None:
        """The domain's open node, if it has just one."""
        if domain is None or self.open_nodes[domain] != 1:
            return None
        return self._index.names[self.open_in(domain).bit_length() - 1]


class RankedNodes:
    """Nodes that take a pod, roomiest first."""

    def __init__(self, index: NodeIndex, order: Sequence[int], nodes: NodeSet) -> None:
        self._index, self._nodes = index, nodes
        self._positions = list(compress(order, map(index.flags(nodes).__getitem__, order)))
        self.names = list(map(index.names.__getitem__, self._positions))
        self._ranks = lru_cache(16)(self._find_ranks)

    def ranks_among(self, nodes: NodeSet) -> Sequence[int]:
        """The places in `names` of those nodes."""
        return self._ranks(nodes & self._nodes)

    def _find_ranks(self, nodes: NodeSet) -> Sequence[int]:
        ranks = range(len(self.names))
        if nodes == self._nodes:
            return ranks
        return list(compress(ranks, map(self._index.flags(nodes).__getitem__, self._positions)))


class Placement:
    """The scheduler's filters, applied to the nodes of one inventory."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        kept = lru_cache(KEPT_ANSWERS)
        self._admitted = kept(self._find_admitted)
        self._sizes = kept(self._find_sizes)
        self._ranked = kept(self._find_ranked)
        self._domains = kept(Domains)
        self._names = kept(NodeIndex.names_of)
        self._by_node = kept(self._count_by_node)
        self.counts = kept(self._count_by_domain)

    @cached_property
    def index(self) -> NodeIndex:
        return NodeIndex(self._inventory.nodes)

    def eligible(self, workload: WorkloadSpec, even_if_cordoned: bool = False) -> NodeSet:
        # A DaemonSet's pods tolerate what Kubernetes itself taints a node for.
        lenient = even_if_cordoned or workload.kind == "DaemonSet"
        selected, tolerated = self._admitted(workload, lenient)
        return selected & tolerated

    def without_label(self, workload: WorkloadSpec, key: str) -> list[str]:
        nodes = self.eligible(workload, even_if_cordoned=True)
        return self._names(self.index, nodes & ~self.index.with_key(key))

    def sizes(self, workload: WorkloadSpec) -> list[Capacity]:
        """Of the eligible nodes when empty, largest first."""
        return self._sizes(self.eligible(workload, even_if_cordoned=True))

    def new_nodes(self, like: NodeSet) -> set[Capacity]:
        """The room on a new node like one of these, beside the pods of DaemonSets."""
        return set(compress(self._beside_daemons, self.index.flags(like)))

    def slots(self, workload: WorkloadSpec, request: Amounts, enough: int) -> int:
        """How many such pods fit in place of its own, counted up to `enough`."""
        changed, room_on = self._freed(workload, workload.pods), self.room_without(workload, ())
        total = sum(room.slots(request) for room in changed.values())
        for node in (each for each in self.open_nodes(workload).names if each not in changed):
            room = room_on(node)
            if total >= enough or (request.millicores and room.millicores < request.millicores):
                break
            total += room.slots(request)
        return min(total, enough)

    def domains(self, workload: WorkloadSpec, spread: Spread) -> Domains:
        index, (selected, tolerated) = self.index, self._admitted(workload, False)
        counted = selected if spread.node_affinity_policy == "Honor" else index.all
        if spread.node_taints_policy == "Honor":
            counted &= tolerated
        for each in workload.spec.topology_spread_constraints:
            if each.strict == spread.strict:
                counted &= index.with_key(each.topology_key)
        return self._domains(index, spread.topology_key, counted, self.eligible(workload))

    def nodes_without_room(self, workload: WorkloadSpec, request: Amounts) -> list[str]:
        nodes, room_on = self.open_nodes(workload).names, self.room_without(workload, workload.pods)
        return sorted(node for node in nodes if not room_on(node).slots(request))

    def open_nodes(self, workload: WorkloadSpec) -> RankedNodes:
        level = self._free.level_of(self._preempts_below(workload))
        return self._ranked(self.eligible(workload), level)

    def room_without(
        self, workload: WorkloadSpec, pods: Sequence[Pod]
    ) -> Callable[[str], Capacity]:
        """On an eligible node, once those pods are gone."""
        changed, free = self._freed(workload, pods), self._free
        level = free.level_of(self._preempts_below(workload))
        return lambda node: changed.get(node) or free.at(self.index.positions[node], level)

    def _freed(self, workload: WorkloadSpec, pods: Sequence[Pod]) -> dict[str, Capacity]:
        """The room on the nodes of those pods, without them."""
        changed: dict[str, Capacity] = {}
        eligible, priority = self.eligible(workload), self._preempts_below(workload)
        free, level = self._free, self._free.level_of(priority)
        for pod in pods:
            node = pod.spec.node_name
            if eligible & self.index.named(node) and pod.spec.priority >= priority:
                room = changed.get(node) or free.at(self.index.positions[node], level)
                changed[node] = room.less(free.request_of(pod), -1)
        return changed

    def _preempts_below(self, workload: WorkloadSpec) -> int:
        inventory = self._inventory
        own = inventory.classes.get(workload.spec.priority_class_name, inventory.default_class)
        return -NO_BOUND if own.preemption_policy == "Never" else max(-NO_BOUND, own.value)

    @cached_property
    def _free(self) -> FreeCapacity:
        classes = (self._inventory.default_class, *self._inventory.classes.values())
        priorities = (max(-NO_BOUND, each.value) for each in classes)
        return FreeCapacity(self.index, self._inventory.pods, priorities)

    @cached_property
    def _empty(self) -> list[Capacity]:
        return [allocatable(node) for node in self.index.nodes]

    @cached_property
    def _beside_daemons(self) -> list[Capacity]:
        free = list(self._empty)
        for pod in self._inventory.pods:
            position, owner = self.index.positions.get(pod.spec.node_name), pod.metadata.controller
            if position is not None and owner and owner.kind == "DaemonSet":
                free[position] = free[position].less(self._free.request_of(pod))
        return free

    def _find_admitted(self, workload: WorkloadSpec, lenient: bool) -> tuple[NodeSet, NodeSet]:
        tolerated = self.index.tolerated_by(workload.tolerations, lenient)
        return self.index.selected_by(workload.spec), tolerated

    def _find_sizes(self, nodes: NodeSet) -> list[Capacity]:
        return sorted(set(compress(self._empty, self.index.flags(nodes))), reverse=True)

    def _find_ranked(self, nodes: NodeSet, level: int) -> RankedNodes:
        return RankedNodes(self.index, self._free.roomiest_first(level), nodes)

    def _count_by_node(self, namespace: str, selector: Selector) -> Counter[str]:
        pods = self._inventory.running.find(namespace, selector)
        return Counter(pod.spec.node_name for pod in pods)

    def _count_by_domain(
        self, namespace: str, selector: Selector, domains: Domains
    ) -> Counter[str]:
        found: Counter[str] = Counter()
        for node, count in self._by_node(namespace, selector).items():
            if (domain := domains.of_node(node)) is not None:
                found[domain] += count
        return found
