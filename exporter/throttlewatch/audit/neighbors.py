"""The pods that run, indexed by what keeps another pod away from them or draws it near."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from throttlewatch.audit.footprint import Footprint, host_ports
from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.objects import Node, Pod
from throttlewatch.audit.parts import PodTerm, Selection
from throttlewatch.kube.selectors import Requirement, Selector

_ANY = ("", "")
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

    def term(self, written: PodTerm, namespace: str, labels: Mapping[str, str]) -> Term:
        keys = written.match_label_keys, written.mismatch_label_keys
        namespaces = frozenset(written.namespaces)
        if written.namespace_selector:
            namespaces |= self._namespaces_matching(written.namespace_selector.selector)
        elif not namespaces:
            namespaces = frozenset([namespace])
        selector = narrowed(written.label_selector, labels, *keys)
        self.spend(5 + len(namespaces) // 10 + (selector.size if selector else 0))
        return Term(written.topology_key, selector, namespaces)

    def matching(self, term: Term) -> Iterator[Pod]:
        self.spend(len(term.namespaces))
        for namespace in term.namespaces if term.selector else ():
            yield from self._inventory.running.find(namespace, term.selector or Selector())

    def repelling(self, namespace: str, labels: Mapping[str, str]) -> Iterator[tuple[Pod, str]]:
        """Pods whose own anti-affinity keeps such a pod away, with its topology key."""
        for label in (_ANY, *labels.items()):
            for term, pods in self._anti_affinities.get(label, {}).items():
                self.spend(2 + (term.selector.size if term.selector else 0))
                if term.matches(namespace, labels):
                    self.spend(len(pods))
                    yield from ((pod, term.topology_key) for pod in pods)

    def holding_port(self, protocol: str, port: int) -> list[tuple[Pod, str]]:
        """With the address that each listens on."""
        found = self._ports.get((protocol, port), [])
        self.spend(len(found))
        return found

    def holding_claim(self, namespace: str, claim: str) -> list[Pod]:
        found = self._claims.get((namespace, claim), [])
        self.spend(len(found))
        return found

    def requests_on(self, node: str, resource: str) -> list[tuple[Pod, int]]:
        found = self._requests.get((node, resource), [])
        self.spend(len(found))
        return found

    def domain(self, node: str, topology_key: str) -> str | None:
        return self.nodes[node].metadata.labels.get(topology_key) if node in self.nodes else None

    def spend(self, steps: int) -> None:
        self._inventory.work.spend(steps, "play rollouts")

    def _namespaces_matching(self, selector: Selector) -> frozenset[str]:
        if selector not in self._selected:
            self.spend(len(self._namespaces) * (2 + selector.size))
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
    def _anti_affinities(self) -> dict[tuple[str, str], dict[Term, list[Pod]]]:
        """By one label that a pod needs in order to match, so that few are tried."""
        found: dict[tuple[str, str], dict[Term, list[Pod]]] = defaultdict(dict)
        for pod in self._placed:
            for written in pod.spec.affinity.repelling:
                term = self.term(written, pod.metadata.namespace, pod.metadata.labels)
                needs = term.selector.requirements if term.selector else ()
                key, _, values = next((r for r in needs if r.operator == "In"), ("", "", ()))
                for label in [(key, value) for value in values] or [_ANY]:
                    found[label].setdefault(term, []).append(pod)
        return found

    @cached_property
    def _ports(self) -> dict[tuple[str, int], list[tuple[Pod, str]]]:
        found = defaultdict(list)
        for pod in self._placed:
            for protocol, port, address in host_ports(pod.spec):
                found[protocol, port].append((pod, address))
        return found

    @cached_property
    def _claims(self) -> dict[tuple[str, str], list[Pod]]:
        found = defaultdict(list)
        for pod in self._placed:
            for claim in pod.spec.claim_names:
                found[pod.metadata.namespace, claim].append(pod)
        return found

    @cached_property
    def _requests(self) -> dict[tuple[str, str], list[tuple[Pod, int]]]:
        found = defaultdict(list)
        for pod in self._placed:
            for name, amount in Footprint.of(pod).requests.items():
                found[pod.spec.node_name, name].append((pod, amount))
        return found
