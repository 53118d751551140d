"""The scheduler's filters that depend on other pods, for one new pod of one workload.

Each is a count for every node or topology domain. Other workloads' pods are counted once, and
the workload's own come and go as a rollout is played.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from throttlewatch.audit.footprint import Footprint, addresses_clash, host_ports, units
from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.neighbors import Neighbors, Term, narrowed
from throttlewatch.audit.objects import PersistentVolumeClaim, Pod
from throttlewatch.audit.parts import Spread
from throttlewatch.audit.placement import Placement
from throttlewatch.audit.workload import AuditedWorkload

Cause = Literal["room", "host-port", "anti-affinity", "affinity", "spread", "volume"]
_IN_ROOM = ("cpu", "memory", "pods")


class Obstacle(NamedTuple):
    """Why a node does not take a pod."""

    cause: Cause
    what: str  # a resource, a port, a topology key or a claim


@dataclass
class Filter:
    """One rule, with the count that it judges by."""

    obstacle: Obstacle
    place: Callable[[str], Hashable | None]  # where a node's pods count, if they do
    weight: Callable[[Footprint], int]  # what one of the workload's own pods adds
    allows: Callable[["Filter", str], bool]
    counts: Counter[Hashable] = field(default_factory=Counter)

    def add(self, node: str, amount: int) -> None:
        if amount and (place := self.place(node)) is not None:
            self.counts[place] += amount
            if not self.counts[place]:
                del self.counts[place]

    def at(self, node: str) -> int:
        return self.counts[self.place(node)]

    def copy(self) -> "Filter":
        return replace(self, counts=self.counts.copy())


def _empty_there(rule: Filter, node: str) -> bool:
    return not rule.at(node)


class Filters(NamedTuple):
    """The builder of one new pod's filters."""

    workload: AuditedWorkload
    new: Footprint
    inventory: Inventory
    placement: Placement
    neighbors: Neighbors
    replaced: Mapping[int, Pod]  # the pods that go, by identity

    def room(self, taken: Mapping[tuple[str, ...], int]) -> Iterator[Filter]:
        """`taken` is what other changes will take, by node and resource."""
        rooms = self.placement.room_without(self.workload, [*self.replaced.values()])

        @functools.cache
        def free(node: str, name: str) -> float:
            if name in _IN_ROOM:
                return rooms[node][_IN_ROOM.index(name)]
            stated = self.neighbors.nodes[node].status.allocatable
            if name not in stated and not (stated and "/" in name):
                return math.inf  # a manifest of a node may leave it out, but not a device
            staying = self.neighbors.requests_on(node, name)
            taken = sum(amount for pod, amount in staying if id(pod) not in self.replaced)
            return units(name, stated.get(name, "0")) - taken

        for name, amount in self.new.requests.items():

            def allows(rule: Filter, node: str, name: str = name, amount: int = amount) -> bool:
                return rule.at(node) + amount <= free(node, name) - taken.get((node, name), 0)

            def weight(pod: Footprint, name: str = name) -> int:
                return pod.requests.get(name, 0)

            yield Filter(Obstacle("room", name), str, weight, allows)

    def between_pods(self, old: Iterable[Footprint]) -> Iterator[Filter]:
        spec = self.new.spec
        yield from (self._host_port(*each) for each in host_ports(spec))
        yield from self._anti_affinity(old)
        yield from self._affinity()
        yield from (self._spread(each) for each in spec.topology_spread_constraints if each.strict)
        yield from self._claims()

    def _counting(self, rule: Filter, pods: Iterable[Pod]) -> Filter:
        for pod in pods:
            rule.add(pod.spec.node_name, id(pod) not in self.replaced)
        return rule

    def _domain(self, key: str) -> Callable[[str], str | None]:
        return lambda node: self.neighbors.domain(node, key)

    def _terms(self, pod: Footprint, repelling: bool) -> list[Term]:
        written = pod.spec.affinity.repelling if repelling else pod.spec.affinity.attracting
        return [self.neighbors.term(each, self.workload.namespace, pod.labels) for each in written]

    def _host_port(self, protocol: str, port: int, address: str) -> Filter:
        def weight(pod: Footprint) -> int:
            return any(
                each[:2] == (protocol, port) and addresses_clash(each[2], address)
                for each in host_ports(pod.spec)
            )

        holding = self.neighbors.holding_port(protocol, port)
        rule = Filter(Obstacle("host-port", str(port)), str, weight, _empty_there)
        return self._counting(rule, (pod for pod, on in holding if addresses_clash(on, address)))

    def _anti_affinity(self, old: Iterable[Footprint]) -> Iterator[Filter]:
        """It works both ways: the new pod's terms, and those of the pods that are there."""
        namespace, labels = self.workload.namespace, self.new.labels
        terms = self._terms(self.new, repelling=True)
        against = {
            pod: {t.topology_key for t in self._terms(pod, True) if t.matches(namespace, labels)}
            for pod in (*old, self.new)
        }
        found: dict[str, list[Pod]] = {key: [] for keys in against.values() for key in keys}
        for term in terms:
            found.setdefault(term.topology_key, []).extend(self.neighbors.matching(term))
        for pod, key in self.neighbors.repelling(namespace, labels):
            found.setdefault(key, []).append(pod)
        for key in sorted(found):

            def weight(pod: Footprint, key: str = key) -> int:
                return key in against[pod] or any(
                    term.topology_key == key and term.matches(namespace, pod.labels)
                    for term in terms
                )

            rule = Filter(Obstacle("anti-affinity", key), self._domain(key), weight, _empty_there)
            yield self._counting(rule, found[key])

    def _affinity(self) -> Iterator[Filter]:
        """One pod must match every term. The first of a group that matches itself goes anywhere."""
        namespace, terms = self.workload.namespace, self._terms(self.new, repelling=False)

        def wanted(namespace: str, labels: Mapping[str, str]) -> bool:
            self.neighbors.spend(3 * len(terms))
            return all(term.matches(namespace, labels) for term in terms)

        if not terms:
            return
        pods = [
            pod
            for pod in self.neighbors.matching(terms[0])
            if wanted(pod.metadata.namespace, pod.metadata.labels)
        ]
        matches_itself = wanted(namespace, self.new.labels)
        if not (pods or matches_itself or self.inventory.live):
            return  # files need not hold the pods that it looks for

        def allows(rule: Filter, node: str) -> bool:
            first = matches_itself and not rule.counts
            return rule.place(node) is not None and (first or rule.at(node) > 0)

        for key in dict.fromkeys(term.topology_key for term in terms):
            rule = Filter(
                Obstacle("affinity", key),
                self._domain(key),
                lambda pod: wanted(namespace, pod.labels),
                allows,
            )
            yield self._counting(rule, pods)

    def _spread(self, spread: Spread) -> Filter:
        domains = self.placement.domains(self.workload, spread)
        selector = narrowed(spread.label_selector, self.new.labels, spread.match_label_keys, [])
        if selector and not selector.requirements:
            selector = None  # unlike affinity's, an empty one counts no pod
        term = Term(spread.topology_key, selector, frozenset([self.workload.namespace]))

        def weight(pod: Footprint) -> int:
            return term.matches(self.workload.namespace, pod.labels)

        itself = weight(self.new)

        def allows(rule: Filter, node: str) -> bool:
            all_used = len(rule.counts) >= max(len(domains.open_nodes), spread.min_domains)
            self.neighbors.spend(all_used * len(rule.counts) // 20)
            least = min(rule.counts.values(), default=0) if all_used else 0
            return node in domains.of_node and rule.at(node) + itself - least <= spread.max_skew

        rule = Filter(Obstacle("spread", spread.topology_key), domains.of_node.get, weight, allows)
        return self._counting(rule, self.neighbors.matching(term))

    def _claims(self) -> Iterator[Filter]:
        def nowhere_else(rule: Filter, node: str) -> bool:
            return all(each == node for each in rule.counts)

        for found, one_pod in exclusive_claims(self.workload, self.inventory, self.neighbors):
            claim = found.metadata.name

            def weight(pod: Footprint, claim: str = claim) -> int:
                return claim in pod.spec.claim_names

            allows = (lambda rule, _: not rule.counts) if one_pod else nowhere_else
            holding = self.neighbors.holding_claim(self.workload.namespace, claim)
            yield self._counting(Filter(Obstacle("volume", claim), str, weight, allows), holding)


def exclusive_claims(
    workload: AuditedWorkload, inventory: Inventory, neighbors: Neighbors
) -> Iterator[tuple[PersistentVolumeClaim, bool]]:
    """Those that one node alone can mount, and whether only one pod can."""
    if not (names := workload.spec.claim_names):
        return
    claims = inventory.of_kind("PersistentVolumeClaim", workload.namespace)
    neighbors.spend(len(claims) * len(names) // 10)
    for claim in (each for each in claims if each.metadata.name in names):
        modes, name = set(claim.spec.access_modes), claim.metadata.name
        holding = neighbors.holding_claim(workload.namespace, name)
        # Storage that needs no attaching, such as NFS, is shared whatever the claim says.
        shared = len({pod.spec.node_name for pod in holding if pod.status.condition("Ready")}) > 1
        if modes == {"ReadWriteOncePod"} or (modes == {"ReadWriteOnce"} and not shared):
            yield claim, "ReadWriteOncePod" in modes
