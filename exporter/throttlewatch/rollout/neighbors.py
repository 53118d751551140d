"""The pods that run, indexed by what keeps another pod away from them or draws it near."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from throttlewatch.kube.model.selectors import Requirement, Selector
from throttlewatch.manifests.objects import Node, Pod
from throttlewatch.manifests.parts import Selection
from throttlewatch.manifests.podspec import PodTerm
from throttlewatch.rollout.capacity import CAPACITY_RESOURCES
from throttlewatch.rollout.footprint import Footprint, host_ports
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.placement import KEPT_ANSWERS

_ANY = ("", "")
_FEW_NAMESPACES = 4
_NAME_LABEL = "kubernetes.io/metadata.name"


class Term(NamedTuple):
    """A pod affinity term, with its owner's namespace and labels filled in."""

    topology_key: str
    selector: Selector | None  # None matches no pod
    namespaces: frozenset[str]

    def matches(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return bool(
            namespace in self.namespaces and self.selector and self.selector.matches(labels)
        )


class PodCounts(NamedTuple):
    """Some pods by identity, and their number in each topology domain."""

    pods: frozenset[int]
    by_domain: Counter[str]


def narrowed(
    selection: Selection | None, labels: Mapping[str, str], same: list[str], other: list[str]
) -> Selector | None:
    """With matchLabelKeys and mismatchLabelKeys."""
    more = (
        Requirement(key, operator, (labels[key],))
        for operator, keys in (("In", same), ("NotIn", other))
        for key in keys
        if key in labels
    )
    return Selector((*selection.selector.requirements, *more)) if selection else None


class Neighbors:
    """The placed pods of one inventory. Those that are ending are as good as gone."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.nodes: dict[str, Node] = {node.metadata.name: node for node in inventory.nodes}
        self._placed = [
            pod
            for pod in inventory.pods
            if pod.spec.node_name in self.nodes and not pod.metadata.deletion_timestamp
        ]
        self._selected: dict[Selector, frozenset[str]] = {}
        self.matching = lru_cache(KEPT_ANSWERS)(self._matching)
        self._holding = lru_cache(KEPT_ANSWERS)(self._find_holding)

    def term(self, written: PodTerm, namespace: str, labels: Mapping[str, str]) -> Term:
        keys = written.match_label_keys, written.mismatch_label_keys
        namespaces = frozenset(written.namespaces)
        if written.namespace_selector:
            namespaces |= self._namespaces_matching(written.namespace_selector.selector)
        elif not namespaces:
            namespaces = frozenset([namespace])
        selector = narrowed(written.label_selector, labels, *keys)
        return Term(written.topology_key, selector, namespaces)

    def repelling(
        self, namespace: str, labels: Mapping[str, str]
    ) -> Iterator[tuple[str, PodCounts]]:
        """By topology key, the pods whose own anti-affinity keeps such a pod away."""
        for label in (_ANY, *labels.items()):
            for scope in (namespace, None):
                for term in self._terms_by_label.get((scope, *label), ()):
                    if term.matches(namespace, labels):
                        yield term.topology_key, self._holding(term)

    def domain(self, node: str, topology_key: str) -> str | None:
        return self.nodes[node].metadata.labels.get(topology_key) if node in self.nodes else None

    def _matching(self, key: str, first: Term, *others: Term) -> PodCounts:
        """The pods that match every term, by the domains of `key`."""
        find, selector = self._inventory.running.find, first.selector
        pods = [p for each in first.namespaces for p in find(each, selector)] if selector else []
        for term in others:
            pods = [p for p in pods if term.matches(p.metadata.namespace, p.metadata.labels)]
        return self._counted(pods, key)

    def _find_holding(self, term: Term) -> PodCounts:
        return self._counted(self._anti_affinities[term], term.topology_key)

    def _counted(self, pods: Iterable[Pod], key: str) -> PodCounts:
        domains = {id(pod): self.domain(pod.spec.node_name, key) for pod in pods}
        return PodCounts(frozenset(domains), Counter(d for d in domains.values() if d is not None))

    def _namespaces_matching(self, selector: Selector) -> frozenset[str]:
        if selector not in self._selected:
            self._selected[selector] = frozenset(
                name for name, labels in self._namespaces.items() if selector.matches(labels)
            )
        return self._selected[selector]

    @cached_property
    def _namespaces(self) -> dict[str, dict[str, str]]:
        names = {pod.metadata.namespace for pod in self._placed}
        names |= {workload.namespace for workload in self._inventory.workloads}
        described = self._inventory.of_kind("Namespace", "")
        labels = {each.metadata.name: each.metadata.labels for each in described}
        return {name: {**labels.get(name, {}), _NAME_LABEL: name} for name in names}

    @cached_property
    def _anti_affinities(self) -> dict[Term, list[Pod]]:
        found = defaultdict(list)
        for pod in self._placed:
            for written in pod.spec.affinity.repelling:
                found[self.term(written, pod.metadata.namespace, pod.metadata.labels)].append(pod)
        return found

    @cached_property
    def _terms_by_label(self) -> dict[tuple[str | None, str, str], list[Term]]:
        """By namespace and the rarest label that a matching pod needs, so that few are tried."""
        needs = {
            term: [each for each in term.selector.requirements if each.operator == "In"]
            for term in self._anti_affinities
            if term.selector
        }
        uses = Counter(each for own in needs.values() for each in own)
        found = defaultdict(list)
        for term, own in needs.items():
            key, _, values = min(own, key=uses.__getitem__, default=("", "", ("",)))
            for scope in term.namespaces if len(term.namespaces) <= _FEW_NAMESPACES else [None]:
                for value in set(values):
                    found[scope, key, value].append(term)
        return found

    @cached_property
    def by_host_port(self) -> defaultdict[tuple[str, int], list[tuple[Pod, str]]]:
        """By protocol and port, with the address that each listens on."""
        found = defaultdict(list)
        for pod in self._placed:
            for protocol, port, address in host_ports(pod.spec):
                found[protocol, port].append((pod, address))
        return found

    @cached_property
    def by_claim(self) -> defaultdict[tuple[str, str], list[Pod]]:
        """By namespace and claim."""
        found = defaultdict(list)
        for pod in self._placed:
            for claim in pod.spec.claim_names:
                found[pod.metadata.namespace, claim].append(pod)
        return found

    @cached_property
    def by_request(self) -> defaultdict[tuple[str, str], list[tuple[Pod, int]]]:
        """By node and a resource such as a GPU, with the amount."""
        found = defaultdict(list)
        for pod in self._placed:
            for name, amount in Footprint.of(pod).requests.items():
                if name not in CAPACITY_RESOURCES:
                    found[pod.spec.node_name, name].append((pod, amount))
        return found
