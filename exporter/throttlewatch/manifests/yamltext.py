"""YAML and JSON documents from untrusted text, within limits, and the line of any value in them."""

import bisect
import contextlib
import itertools
import json
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import yaml

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000  # in one document
_CHARACTERS_PER_VALUE = 32  # so a long text counts as many values

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}  # no dates
_LONGEST_NUMBER = 40  # characters; converting a longer one takes quadratic time
_DOCUMENT_START = re.compile(r"^(?:%(?:YAML|TAG) .*\n){0,8}---(?!\S)", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_JSON_PUNCTUATION = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode
_skip = json.JSONDecoder(object_pairs_hook=len).raw_decode  # checks objects, and keeps none

Path = Sequence[str | int]
Spend = Callable[[int, str], None]  # is told the steps and the activity, and may raise to end it


def unlimited(steps: int, activity: str) -> None:
    pass


class Document(NamedTuple):
    """One document's value, and the nearest line that can be found for a path in it."""

    value: Any
    line_of: Callable[[Path], int]
    text: str = ""  # with its comments; empty for JSON


class LazyList:
    """A JSON array that is decoded an item at a time. Whole, it takes many times its size."""

    def __init__(self, text: str, starts: Sequence[int]) -> None:
        self._text, self._starts = text, starts

    def __iter__(self) -> Iterator[Any]:
        return (_decode(self._text, start)[0] for start in self._starts)


class TextError(ValueError):
    """A fault in the text, with its line."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Loader(yaml.composer.Composer, yaml.constructor.SafeConstructor, yaml.resolver.Resolver):
    """PyYAML's composer with limits, on libyaml's parser. The one in C overflows the stack."""

    def __init__(self, text: str, first_line: int, spend: Spend) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.constructor.SafeConstructor.__init__(self)
        yaml.resolver.Resolver.__init__(self)
        parser = _PARSER(text)
        self.check_event, self.get_event = parser.check_event, parser.get_event
        self.peek_event: Any = parser.peek_event
        self._first_line, self._spend = first_line, spend
        self._depth = self._values = self._aliased = self._charged = 0
        self._sizes: dict[str, int] = {}  # in values, of each anchor that has ended

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        self._spend(15, "parse YAML")
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(event)
            return super().compose_node(parent, index)
        if self._depth >= MAX_DEPTH and not isinstance(event, yaml.ScalarEvent):
            raise TextError(self._line(event), f"it is nested deeper than {MAX_DEPTH} levels")
        if event.anchor:  # YAML and kubectl allow a name to be used again, and PyYAML does not
            self.anchors.pop(event.anchor, None)
            self._sizes.pop(event.anchor, None)
        self._values += 1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._sizes[event.anchor] = self._values - before
        return node

    def _line(self, event: yaml.Event) -> int:
        return self._first_line + (event.start_mark.line if event.start_mark else 0)

    def _count_alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._sizes or event.anchor not in self.anchors:
            raise TextError(self._line(event), f"the alias *{event.anchor} has no anchor before it")
        self._values += self._sizes[event.anchor]
        self._aliased += self._sizes[event.anchor]
        if self._aliased > MAX_ALIASED_VALUES:
            raise TextError(
                self._line(event), f"its aliases expand to over {MAX_ALIASED_VALUES:,} values"
            )

    def construct_document(self, node: yaml.Node) -> Any:
        self._spend(10 * (self._aliased - self._charged), "expand YAML aliases")
        self._charged = self._aliased
        return self.construct_object(node)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """The library shifts all entries for each << key, and copies those that it merges."""
        if merges := sum(key.value == "<<" for key, _ in node.value):
            self._spend(merges * len(node.value) // 1000, "merge YAML mappings")
            super().flatten_mapping(node)
            self._spend(len(node.value), "merge YAML mappings")

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Unknown tags are ignored, since other tools' files have them."""
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node)
        if node.tag in _TYPED and len(node.value) < _LONGEST_NUMBER:
            with contextlib.suppress(ValueError, LookupError):
                return self.yaml_constructors[node.tag](self, node)
        return node.value


def documents(
    text: str, spend: Spend = unlimited, lazy: bool = False
) -> Iterator[Document | TextError]:
    """A fault in YAML costs only its own document. `lazy` gives a List's items as a LazyList."""
    if text.lstrip()[:1] in ("{", "["):
        try:
            return iter(list(_Json(text).documents(lazy)))
        except json.JSONDecodeError as error:
            as_yaml = list(_yaml_documents(text, spend))
            if "\n---" not in text and any(isinstance(each, TextError) for each in as_yaml):
                return iter([TextError(error.lineno, f"broken JSON: {error.msg}")])
            return iter(as_yaml)
        except (RecursionError, ValueError):
            pass  # as YAML, it is refused with a line
    return _yaml_documents(text, spend)


class _Json:
    """Documents one after another, as jq prints them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}

    def documents(self, lazy: bool) -> Iterator[Document]:
        end = 0
        while (start := self._past(_SPACE, end)) < len(self._text):
            if lazy:
                _, end = _skip(self._text, start)
                value = self._lazy_value(start)
            else:
                value, end = _decode(self._text, start)
            yield Document(value, partial(self._line_of, start))

    def _lazy_value(self, start: int) -> Any:
        text = self._text
        if text[start] == "[":
            return LazyList(text, [value for _, value in self._members_of(start).values()])
        members = {key: value for key, (_, value) in self._members_of(start).items()}
        kind = _decode(text, members["kind"])[0] if "kind" in members else None
        items = members.get("items", start)
        if isinstance(kind, str) and kind.endswith("List") and text[items] == "[":
            return {"kind": kind, "items": self._lazy_value(items)}
        return _decode(text, start)[0]

    def _members_of(self, value: int) -> dict[str | int, tuple[int, int]]:
        if value not in self._members:
            self._members[value] = dict(self._scan(value))
        return self._members[value]

    def _line_of(self, value: int, path: Path) -> int:
        start = value
        for step in path:
            if step not in self._members_of(value):
                break
            start, value = self._members[value][step]
        return bisect.bisect(self._line_ends, start) + 1

    def _scan(self, position: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
        """Where each member of an object or an array begins, and where its value does."""
        text, opening, end = self._text, self._text[position], position + 1
        for index in itertools.count() if opening in "[{" else ():
            start = value = self._past(_JSON_PUNCTUATION, end)
            if text[start] in "]}":
                return
            key = index
            if opening == "{":
                key, end = _decode(text, start)
                value = self._past(_JSON_PUNCTUATION, end)
            _, end = _skip(text, value)
            yield key, (start, value)

    @cached_property
    def _line_ends(self) -> Sequence[int]:
        return array("I", (found.start() for found in re.finditer("\n", self._text)))

    def _past(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self._text, position)
        return found.end() if found else position


def _yaml_documents(text: str, spend: Spend) -> Iterator[Document | TextError]:
    """A parser cannot go on after a fault, so each document gets its own."""
    starts = (found.start() for found in _DOCUMENT_START.finditer(text))
    line = 1
    for start, end in itertools.pairwise(itertools.chain([0], starts, [len(text)])):
        part = text[start:end]
        spend(20, "parse YAML")
        try:
            yield from _parsed(part, line, spend)
        except TextError as error:
            yield error
        line += part.count("\n")


def _parsed(text: str, first_line: int, spend: Spend) -> Iterator[Document]:
    try:
        loader = _Loader(text, first_line, spend)
        while loader.check_node():
            node: Any = loader.get_node()
            line_of = partial(_yaml_line, node, first_line)
            yield Document(loader.construct_document(node), line_of, text)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        begun = first_line + error.context_mark.line if error.context_mark else line
        context = f" ({error.context} from line {begun})" if begun != line else ""
        raise TextError(line, f"broken YAML: {error.problem}{context}") from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = first_line + text.count("\n", 0, found.start() if found else 0)
        raise TextError(line, "it holds a control character, so it is not YAML text") from None


def _yaml_line(node: yaml.Node, first_line: int, path: Path) -> int:
    start = node
    with contextlib.suppress(StopIteration, IndexError):
        for step in path:
            if isinstance(node, yaml.MappingNode):
                start, node = next((k, v) for k, v in reversed(node.value) if k.value == step)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                start = node = node.value[step]
            else:
                break
    return first_line + int(start.start_mark.line)
