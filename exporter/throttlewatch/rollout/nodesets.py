"""The nodes that a selector or a list of tolerations admits, found without visiting each node."""

import functools
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from throttlewatch.kube.model.selectors import Requirement, equal_to
from throttlewatch.manifests.objects import Node
from throttlewatch.manifests.parts import Selection
from throttlewatch.manifests.podspec import PodSpec, Taint

# A bit for each node, in the inventory's order. Equal sets share answers, however they are written.
NodeSet = int
EVERY_NODE: NodeSet = -1

_Taint = tuple[str, str, str]  # key, value and effect
_CORDON = ("node.kubernetes.io/unschedulable", "", "NoSchedule")
_OF_THE_NODES_STATE = "node.kubernetes.io/"
_DIGITS_TO_FLAGS = bytes.maketrans(b"01", b"\0\1")


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return functools.reduce(operator.or_, sets, 0)


class NodeIndex:
    """Nodes by label and by taint."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.names = [node.metadata.name for node in self.nodes]
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.all: NodeSet = (1 << len(self.nodes)) - 1
        self._labels: dict[str, dict[str, list[int]]] = defaultdict(dict)
        for position, node in enumerate(self.nodes):
            for key, value in node.metadata.labels.items():
                self._labels[key].setdefault(value, []).append(position)
        self.cordoned = self._at([p for p, n in enumerate(self.nodes) if n.spec.unschedulable])
        self._index_taints()
        self.with_key = functools.cache(self._with_key)
        self.with_label = functools.cache(self._with_label)
        self.values = functools.cache(self._values)
        self._matching = functools.cache(self._find_matching)
        self._with_only = functools.cache(self._find_with_only)

    def named(self, name: str) -> NodeSet:
        return 1 << self.positions[name] if name in self.positions else 0

    def flags(self, nodes: NodeSet) -> bytes:
        """For each node whether it is in the set, as itertools.compress takes it."""
        return f"{nodes:0{len(self.nodes)}b}".encode().translate(_DIGITS_TO_FLAGS)[::-1]

    def names_of(self, nodes: NodeSet) -> list[str]:
        return list(itertools.compress(self.names, self.flags(nodes))) if nodes else []

    def selected_by(self, spec: PodSpec) -> NodeSet:
        """By its nodeSelector and its required node affinity."""
        found = self._matching_all(equal_to(spec.node_selector).requirements)
        if required := spec.affinity.node_affinity.required:
            found &= union(map(self._matching_term, required.node_selector_terms))
        return found

    def tolerated_by(self, tolerations: Sequence[Taint], lenient: bool) -> NodeSet:
        """`lenient` also tolerates what Kubernetes itself taints a node for."""
        tolerated = set(self._of_state) if lenient else set()
        for each in tolerations:
            value = None if each.operator == "Exists" else each.value
            tolerated.update(self._taints.get((each.key, value, each.effect), ()))
        return self._with_only(frozenset(tolerated))

    def _index_taints(self) -> None:
        groups: dict[frozenset[_Taint], list[int]] = defaultdict(list)
        for position, node in enumerate(self.nodes):
            own = [(each.key, each.value, each.effect) for each in node.spec.taints]
            if node.spec.unschedulable:
                own.append(_CORDON)
            groups[frozenset(t for t in own if t[2] != "PreferNoSchedule")].append(position)
        self._untainted = self._at(groups.pop(frozenset(), []))
        uses = Counter(taint for group in groups for taint in group)
        self._of_state = [each for each in uses if each[0].startswith(_OF_THE_NODES_STATE)]
        # By each toleration that matches them. It may leave out the key, the value and the effect.
        self._taints: dict[tuple[str | None, ...], list[_Taint]] = defaultdict(list)
        for taint in uses:
            for toleration in itertools.product({taint[0], ""}, (taint[1], None), {taint[2], ""}):
                self._taints[toleration].append(taint)
        # Nodes with the same taints, by the rarest of them.
        self._groups: dict[_Taint, list[tuple[frozenset[_Taint], NodeSet]]] = defaultdict(list)
        for group, positions in groups.items():
            rarest = min(group, key=lambda taint: (uses[taint], taint))
            self._groups[rarest].append((group, self._at(positions)))

    def _find_with_only(self, taints: frozenset[_Taint]) -> NodeSet:
        groups = [each for taint in taints for each in self._groups.get(taint, ())]
        return self._untainted | union(nodes for group, nodes in groups if group <= taints)

    def _matching_term(self, term: Selection) -> NodeSet:
        if not (term.match_expressions or term.match_fields):
            return 0
        fields = (each.requirement for each in term.match_fields)
        return self._matching_all(term.selector.requirements) & self._matching_all(fields, True)

    def _matching_all(self, requirements: Iterable[Requirement], of_field: bool = False) -> NodeSet:
        found = self.all
        for each in requirements:
            found &= self._matching(each, of_field)
        return found

    def _find_matching(self, requirement: Requirement, of_field: bool) -> NodeSet:
        key, comparison, values = requirement
        known = not of_field or key == "metadata.name"
        having = (self.all if of_field else self.with_key(key)) if known else 0

        def with_any(values: Iterable[str]) -> NodeSet:
            return having & union(
                self.named(each) if of_field else self.with_label(key, each) for each in values
            )

        if comparison in ("In", "NotIn"):
            return with_any(values) if comparison == "In" else ~with_any(values)
        if comparison in ("Gt", "Lt"):
            present = self.positions if of_field else self._labels[key]
            return with_any(each for each in present if requirement.matches({key: each}))
        return having if comparison == "Exists" else ~having

    def _with_key(self, key: str) -> NodeSet:
        return self._at([each for group in self._labels[key].values() for each in group])

    def _with_label(self, key: str, value: str) -> NodeSet:
        return self._at(self._labels[key].get(value, []))

    def _values(self, key: str) -> list[str]:
        """Each node's, or an empty one."""
        return [node.metadata.labels.get(key, "") for node in self.nodes]

    def _at(self, positions: Sequence[int]) -> NodeSet:
        return union(1 << each for each in positions)
