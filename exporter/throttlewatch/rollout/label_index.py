"""Finds what a label selector matches without trying every item."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from throttlewatch.kube.model.selectors import Selector

T = TypeVar("T")


class LabelIndex(Generic[T]):
    """Items by namespace and label."""

    def __init__(self, entries: Iterable[tuple[str, Mapping[str, str], T]]) -> None:
        self._by: dict[tuple[str, ...], list[tuple[Mapping[str, str], T]]] = defaultdict(list)
        for namespace, labels, item in entries:
            entry = labels, item
            for pair in ((), *labels.items()):
                self._by[(namespace, *pair)].append(entry)

    def find(self, namespace: str, selector: Selector) -> list[T]:
        candidates = self._by.get((namespace,), [])
        for key, operator, values in selector.requirements:
            if operator == "In":
                groups = [self._by.get((namespace, key, v), []) for v in dict.fromkeys(values)]
                if sum(map(len, groups)) < len(candidates):
                    candidates = [entry for group in groups for entry in group]
        return [item for labels, item in candidates if selector.matches(labels)]
