"""One YAML document with the place of each value in its text. PyYAML's nodes forget aliases."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from throttlewatch.patch.paths import EditError

_MAX_DEPTH = 100
_MAX_ALIASED_VALUES = 1_000_000
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}  # no dates
_SCALARS: Any = yaml.SafeLoader("")


@dataclass(eq=False)
class Node:
    """A value as it is written. Its start is that of its anchor or tag, if it has one."""

    kind: Literal["scalar", "mapping", "list", "alias"]
    start: int
    end: int
    anchor: str | None = None
    style: str = ""  # a scalar's quote or block indicator, or "flow"
    value: Any = None
    size: int = 1  # in values, with aliases expanded
    children: list["Node"] = field(default_factory=list)  # a mapping's keys and values in turn
    target: "Node | None" = None

    @property
    def entries(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def child(self, step: str | int) -> "Node | None":
        """It follows merge keys."""
        if isinstance(step, int):
            return self.children[step] if step < len(self.children) else None
        own = (value for key, value in reversed(self.entries) if key.value == step)
        return next(own, None) or next(filter(None, (m.child(step) for m in self.merged())), None)

    def merged(self) -> Iterator["Node"]:
        for key, value in self.entries:
            if _is_merge(key):
                each = (
                    (value.target or value).children if isinstance(value.value, list) else [value]
                )
                yield from (one.target or one for one in each if isinstance(one.value, dict))


def parse(text: str, first_line: int = 1) -> Node | None:
    """None if the text has only comments."""
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        composer = _Composer(events)
        roots = [composer.node(each, 0) for each in events if isinstance(each, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise EditError(f"its YAML is broken in line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise EditError("it holds a control character, so it is not YAML text") from None
    if len(roots) > 1:
        raise EditError("its documents are not separated by ---")
    return roots[0] if roots else None


class _Composer:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def node(self, event: Any, depth: int) -> Node:
        node = Node("scalar", event.start_mark.index, event.end_mark.index, event.anchor)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(node, str(event.anchor))
        if isinstance(event, yaml.ScalarEvent):
            node.style, node.value = event.style or "", _scalar(event)
        elif depth > _MAX_DEPTH:
            raise EditError(f"it is nested deeper than {_MAX_DEPTH} levels")
        else:
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                node.children.append(self.node(inner, depth + 1))
            node.size += sum(each.size for each in node.children)
            node.style = "flow" if event.flow_style else ""
            last: Any = inner.end_mark
            node.end = last.index if event.flow_style else node.children[-1].end
            if isinstance(event, yaml.MappingStartEvent):
                node.kind, node.value = "mapping", _mapping(node)
            else:
                node.kind, node.value = "list", [each.value for each in node.children]
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _alias(self, node: Node, anchor: str) -> Node:
        if not (target := self._anchors.get(anchor)):
            raise EditError(f"the alias *{anchor} has no anchor before it")
        self._aliased += target.size
        if self._aliased > _MAX_ALIASED_VALUES:
            raise EditError(f"its aliases expand to over {_MAX_ALIASED_VALUES:,} values")
        node.kind, node.target, node.value, node.size = "alias", target, target.value, target.size
        return node


def is_plain_text(text: str) -> bool:
    tag: str = _SCALARS.resolve(yaml.ScalarNode, text, (True, False))
    return tag == "tag:yaml.org,2002:str"


def _scalar(event: yaml.ScalarEvent) -> Any:
    tag = event.tag or _SCALARS.resolve(yaml.ScalarNode, event.value, event.implicit)
    if tag in _TYPED and len(event.value) < 40:  # a long number takes quadratic time
        with contextlib.suppress(ValueError, LookupError):
            return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, event.value))
    return event.value


def _mapping(node: Node) -> dict[Any, Any]:
    if any(isinstance(key.value, dict | list) for key, _ in node.entries):
        raise EditError("one of its keys is a mapping or a list, as in a template")
    found: dict[Any, Any] = {}
    for each in reversed(list(node.merged())):
        found |= each.value
    return found | {key.value: value.value for key, value in node.entries if not _is_merge(key)}


def _is_merge(key: Node) -> bool:
    return key.value == "<<" and not key.style
