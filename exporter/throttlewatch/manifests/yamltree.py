"""One YAML document with the place of each value in its text. PyYAML's nodes forget aliases."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

MAX_DEPTH = 100
MAX_VALUES = 3_000_000  # in one document, which then takes most of a GiB
MAX_ALIASED_VALUES = 500_000  # in one file
_CHARACTERS_PER_VALUE = 32  # so a long text counts as many values
_LONGEST_NUMBER = 40  # characters; converting a longer one takes quadratic time
TOO_DEEP = f"it is nested deeper than {MAX_DEPTH} levels"
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}  # no dates
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SCALARS: Any = yaml.SafeLoader("")


class TextError(ValueError):
    """A fault in the text, with its line."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(eq=False, slots=True)
class Node:
    """A value as it is written. Its start is that of its anchor or tag, if it has one."""

    kind: Literal["scalar", "mapping", "list", "alias"]
    line: int
    start: int
    end: int
    anchor: str | None = None
    style: str = ""  # a scalar's quote or block indicator, or "flow"
    value: Any = None
    size: int = 1  # in values, with aliases expanded
    height: int = 0  # in levels, with aliases expanded
    children: list["Node"] = field(default_factory=list)  # a mapping's keys and values in turn
    target: "Node | None" = None

    @property
    def entries(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def entry(self, step: str | int) -> tuple["Node", "Node"] | None:
        """A key and its value, or an item twice. It follows aliases and merge keys."""
        holder = self.target or self
        if holder.kind == "list" and isinstance(step, int) and step < len(holder.children):
            return holder.children[step], holder.children[step]
        if holder.kind != "mapping":
            return None
        own = (entry for entry in reversed(holder.entries) if entry[0].value == step)
        merged = (each.entry(step) for each in holder.merged())
        return next(filter(None, itertools.chain(own, merged)), None)

    def merged(self) -> Iterator["Node"]:
        for key, value in self.entries:
            if _is_merge(key):
                listed = isinstance(value.value, list)
                yield from (value.target or value).children if listed else [value]

    def line_of(self, path: Sequence[str | int]) -> int:
        """As far as the path exists."""
        start = node = self
        for step in path:
            if not (entry := node.entry(step)):
                break
            start, node = entry
        return start.line


class Composer:
    """Builds nodes from libyaml's events, within limits. libyaml's own overflows the stack."""

    def __init__(self) -> None:
        self._aliased = 0

    def compose(self, text: str, first_line: int) -> Node | None:
        """None if the text has only comments. Raises TextError."""
        self._events: Iterator[Any] = yaml.parse(text, _PARSER)
        self._anchors: dict[str, Node] = {}
        self._first_line, self._values, self._aliased_here = first_line, 0, 0
        try:
            roots = [self._node(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent)]
        except yaml.MarkedYAMLError as error:
            line = first_line + (error.problem_mark.line if error.problem_mark else 0)
            begun = first_line + error.context_mark.line if error.context_mark else line
            context = f" ({error.context} from line {begun})" if begun != line else ""
            raise TextError(line, f"broken YAML: {error.problem}{context}") from None
        except yaml.reader.ReaderError as error:
            line = first_line + text.count("\n", 0, text.find(chr(error.character)))
            raise TextError(line, "it holds a control character, so it is not YAML text") from None
        if len(roots) > 1:
            raise TextError(roots[1].line, "its documents are not separated by --- lines")
        self._aliased += self._aliased_here  # one that was refused costs the others nothing
        return roots[0] if roots else None

    def _node(self, event: Any, depth: int) -> Node:
        line = self._first_line + event.start_mark.line
        self._values += 1
        if self._values > MAX_VALUES:
            raise TextError(line, f"it has over {MAX_VALUES:,} values; split it, or give JSON")
        node = Node("scalar", line, event.start_mark.index, event.end_mark.index, event.anchor)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(node, str(event.anchor), depth)
        if isinstance(event, yaml.ScalarEvent):
            node.style, node.value = event.style or "", _scalar(event)
            node.size += len(event.value) // _CHARACTERS_PER_VALUE
        else:
            self._fill(node, event, depth)
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _fill(self, node: Node, start: Any, depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise TextError(node.line, TOO_DEEP)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            node.children.append(self._node(event, depth + 1))
        node.size += sum(each.size for each in node.children)
        node.height = 1 + max((each.height for each in node.children), default=0)
        node.style = "flow" if start.flow_style else ""
        end: Any = event.end_mark
        node.end = end.index if start.flow_style else node.children[-1].end
        if isinstance(start, yaml.MappingStartEvent):
            node.kind, node.value = "mapping", _mapping(node)
        else:
            node.kind, node.value = "list", [each.value for each in node.children]

    def _alias(self, node: Node, anchor: str, depth: int) -> Node:
        if not (target := self._anchors.get(anchor)):
            raise TextError(node.line, f"the alias *{anchor} has no anchor before it")
        self._aliased_here += target.size
        if self._aliased + self._aliased_here > MAX_ALIASED_VALUES:
            raise TextError(node.line, f"its aliases expand to over {MAX_ALIASED_VALUES:,} values")
        if depth + target.height > MAX_DEPTH:
            raise TextError(node.line, TOO_DEEP)
        node.kind, node.target, node.value = "alias", target, target.value
        node.size, node.height = target.size, target.height
        return node


def is_plain_text(text: str) -> bool:
    tag: str = _SCALARS.resolve(yaml.ScalarNode, text, (True, False))
    return tag == "tag:yaml.org,2002:str"


def _scalar(event: yaml.ScalarEvent) -> Any:
    """Unknown tags are ignored, since other tools' files have them."""
    tag = event.tag or _SCALARS.resolve(yaml.ScalarNode, event.value, event.implicit)
    if tag in _TYPED and len(event.value) < _LONGEST_NUMBER:
        with contextlib.suppress(ValueError, LookupError):
            return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, event.value))
    return event.value


def _mapping(node: Node) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for each in reversed(list(node.merged())):
        if not isinstance(each.value, dict):
            raise TextError(each.line, "broken YAML: expected a mapping to merge")
        found |= each.value
    for key, value in node.entries:
        if isinstance(key.value, dict | list):
            raise TextError(key.line, "broken YAML: a key is a mapping or a list, as in a template")
        if not _is_merge(key):
            found[key.value] = value.value
    return found


def _is_merge(key: Node) -> bool:
    return key.value == "<<" and not key.style
