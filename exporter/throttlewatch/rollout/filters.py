"""The scheduler's filters that depend on other pods, for one new pod of one workload.

Each is a count for every node or topology domain. Other workloads' pods are counted once, and
the workload's own come and go as a rollout is played.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from throttlewatch.manifests.objects import PersistentVolumeClaim, Pod
from throttlewatch.manifests.podspec import Spread
from throttlewatch.rollout.capacity import CAPACITY_RESOURCES
from throttlewatch.rollout.footprint import Footprint, addresses_clash, host_ports, units
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.neighbors import Neighbors, PodCounts, Term, narrowed
from throttlewatch.rollout.nodesets import EVERY_NODE, NodeSet, union
from throttlewatch.rollout.placement import Placement
from throttlewatch.rollout.workload import WorkloadSpec

Cause = Literal["room", "host-port", "anti-affinity", "affinity", "spread", "volume"]
_FEW_DOMAINS = 32  # with more, it is quicker to try nodes than to rule them out


class Obstacle(NamedTuple):
    """Why a node does not take a pod."""

    cause: Cause
    what: str  # a resource, a port, a topology key or a claim


@dataclass
class Filter:
    """One rule, with the count that it judges by."""

    obstacle: Obstacle
    place: Callable[[str], str | None]  # where a node's pods count, if they do
    weight: Callable[[Footprint], int]  # what one of the workload's own pods adds
    allows: Callable[["Filter", str], bool]
    # A quick answer that holds at least the nodes that it allows, so that others need no try.
    candidates: Callable[["Filter"], NodeSet] | None = None
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, node: str, amount: int) -> None:
        if amount and (place := self.place(node)) is not None:
            self.counts[place] += amount
            if not self.counts[place]:
                del self.counts[place]

    def at(self, node: str) -> int:
        place = self.place(node)
        return 0 if place is None else self.counts[place]

    def copy(self) -> "Filter":
        return replace(self, counts=self.counts.copy())


def _empty_there(rule: Filter, node: str) -> bool:
    return not rule.at(node)


class Filters(NamedTuple):
    """The builder of one new pod's filters."""

    workload: WorkloadSpec
    new: Footprint
    inventory: Inventory
    placement: Placement
    neighbors: Neighbors
    replaced: Mapping[int, Pod]  # the pods that go, by identity

    def room(self, taken: Mapping[tuple[str, ...], int]) -> Iterator[Filter]:
        """`taken` is what other changes will take, by node and resource."""
        room_on = self.placement.room_without(self.workload, [*self.replaced.values()])

        @functools.cache
        def free(node: str, name: str) -> float:
            if name in CAPACITY_RESOURCES:
                return room_on(node)[CAPACITY_RESOURCES.index(name)]
            stated = self.neighbors.nodes[node].status.allocatable
            if name not in stated and not (stated and "/" in name):
                return math.inf  # a manifest of a node may leave it out, but not a device
            staying = self.neighbors.by_request[node, name]
            used = sum(amount for pod, amount in staying if id(pod) not in self.replaced)
            return units(name, stated.get(name, "0")) - used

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

    def _with_pods(self, rule: Filter, pods: Iterable[Pod]) -> Filter:
        for pod in pods:
            rule.add(pod.spec.node_name, id(pod) not in self.replaced)
        return rule

    def _with_counts(self, rule: Filter, groups: Iterable[PodCounts]) -> Filter:
        for group in groups:
            rule.counts.update(group.by_domain)
            for identity in group.pods.intersection(self.replaced):
                rule.add(self.replaced[identity].spec.node_name, -1)
        return rule

    def _occupied(self, rule: Filter) -> NodeSet | None:
        """The nodes of the domains that have a count, unless those are many."""
        if len(rule.counts) > _FEW_DOMAINS:
            return None
        key = rule.obstacle.what
        return union(self.placement.index.with_label(key, domain) for domain in rule.counts)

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

        holding = self.neighbors.by_host_port[protocol, port]
        rule = Filter(Obstacle("host-port", str(port)), str, weight, _empty_there)
        return self._with_pods(rule, (pod for pod, on in holding if addresses_clash(on, address)))

    def _anti_affinity(self, old: Iterable[Footprint]) -> Iterator[Filter]:
        """It works both ways: the new pod's terms, and those of the pods that are there."""
        namespace, labels = self.workload.namespace, self.new.labels
        terms = self._terms(self.new, repelling=True)
        against = {
            pod: {t.topology_key for t in self._terms(pod, True) if t.matches(namespace, labels)}
            for pod in (*old, self.new)
        }
        found: dict[str, list[PodCounts]] = {key: [] for keys in against.values() for key in keys}
        for term in terms:
            key = term.topology_key
            found.setdefault(key, []).append(self.neighbors.matching(key, term))
        for key, group in self.neighbors.repelling(namespace, labels):
            found.setdefault(key, []).append(group)

        def candidates(rule: Filter) -> NodeSet:
            return ~(self._occupied(rule) or 0)

        for key in sorted(found):

            def weight(pod: Footprint, key: str = key) -> int:
                return key in against[pod] or any(
                    term.topology_key == key and term.matches(namespace, pod.labels)
                    for term in terms
                )

            obstacle = Obstacle("anti-affinity", key)
            rule = Filter(obstacle, self._domain(key), weight, _empty_there, candidates)
            yield self._with_counts(rule, found[key])

    def _affinity(self) -> Iterator[Filter]:
        """One pod must match every term. The first of a group that matches itself goes anywhere."""
        namespace, terms = self.workload.namespace, self._terms(self.new, repelling=False)

        def wanted(namespace: str, labels: Mapping[str, str]) -> bool:
            return all(term.matches(namespace, labels) for term in terms)

        if not terms:
            return
        pods = self.neighbors.matching(terms[0].topology_key, *terms).pods
        matches_itself = wanted(namespace, self.new.labels)
        if not (pods or matches_itself or self.inventory.live):
            return  # files need not hold the pods that it looks for

        def allows(rule: Filter, node: str) -> bool:
            first = matches_itself and not rule.counts
            return rule.place(node) is not None and (first or rule.at(node) > 0)

        def candidates(rule: Filter) -> NodeSet:
            occupied = self._occupied(rule)
            return EVERY_NODE if occupied is None or (matches_itself and not occupied) else occupied

        for key in dict.fromkeys(term.topology_key for term in terms):
            rule = Filter(
                Obstacle("affinity", key),
                self._domain(key),
                lambda pod: wanted(namespace, pod.labels),
                allows,
                candidates,
            )
            yield self._with_counts(rule, [self.neighbors.matching(key, *terms)])

    def _spread(self, spread: Spread) -> Filter:
        domains = self.placement.domains(self.workload, spread)
        selector = narrowed(spread.label_selector, self.new.labels, spread.match_label_keys, [])
        if selector and not selector.requirements:
            selector = None  # unlike affinity's, an empty one counts no pod
        term = Term(spread.topology_key, selector, frozenset([self.workload.namespace]))

        def weight(pod: Footprint) -> int:
            return term.matches(self.workload.namespace, pod.labels)

        itself = weight(self.new)

        def most_allowed(rule: Filter) -> int:
            all_used = len(rule.counts) >= max(len(domains.open_nodes), spread.min_domains)
            least = min(rule.counts.values(), default=0) if all_used else 0
            return least + spread.max_skew - itself

        def allows(rule: Filter, node: str) -> bool:
            domain = domains.of_node(node)
            return domain is not None and rule.counts[domain] <= most_allowed(rule)

        def candidates(rule: Filter) -> NodeSet:
            if len(domains.open_nodes) > _FEW_DOMAINS:
                return EVERY_NODE
            most = most_allowed(rule)
            return union(domains.open_in(d) for d in domains.open_nodes if rule.counts[d] <= most)

        obstacle = Obstacle("spread", spread.topology_key)
        rule = Filter(obstacle, domains.of_node, weight, allows, candidates)
        if selector:
            rule.counts.update(self.placement.counts(self.workload.namespace, selector, domains))
            for pod in self.replaced.values():
                rule.add(pod.spec.node_name, -selector.matches(pod.metadata.labels))
        return rule

    def _claims(self) -> Iterator[Filter]:
        def nowhere_else(rule: Filter, node: str) -> bool:
            return all(each == node for each in rule.counts)

        def candidates(rule: Filter) -> NodeSet:
            return (
                self.placement.index.named(next(iter(rule.counts))) if rule.counts else EVERY_NODE
            )

        for found, one_pod in exclusive_claims(self.workload, self.inventory, self.neighbors):
            claim = found.metadata.name

            def weight(pod: Footprint, claim: str = claim) -> int:
                return claim in pod.spec.claim_names

            allows = (lambda rule, _: not rule.counts) if one_pod else nowhere_else
            holding = self.neighbors.by_claim[self.workload.namespace, claim]
            rule = Filter(Obstacle("volume", claim), str, weight, allows, candidates)
            yield self._with_pods(rule, holding)


def exclusive_claims(
    workload: WorkloadSpec, inventory: Inventory, neighbors: Neighbors
) -> Iterator[tuple[PersistentVolumeClaim, bool]]:
    """Those that one node alone can mount, and whether only one pod can."""
    for claim in inventory.claims_of(workload):
        modes, name = set(claim.spec.access_modes), claim.metadata.name
        holding = neighbors.by_claim[workload.namespace, name]
        # Storage that needs no attaching, such as NFS, is shared whatever the claim says.
        shared = len({pod.spec.node_name for pod in holding if pod.status.condition("Ready")}) > 1
        if modes == {"ReadWriteOncePod"} or (modes == {"ReadWriteOnce"} and not shared):
            yield claim, "ReadWriteOncePod" in modes
