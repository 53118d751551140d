"""YAML and JSON documents from untrusted text, within limits, and the line of any value in them."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from throttlewatch.audit.work import WorkLimit

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000  # in one file
_CHARACTERS_PER_VALUE = 32  # so a long text counts as many values

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}  # no dates
_LONGEST_NUMBER = 40  # characters; converting a longer one takes quadratic time
Path = Sequence[str | int]


class TextError(ValueError):
    """A fault in the text, with its line."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Loader(yaml.composer.Composer, yaml.constructor.SafeConstructor, yaml.resolver.Resolver):
    """PyYAML's composer with limits, on libyaml's parser. The one in C overflows the stack."""

    def __init__(self, text: str, work: WorkLimit) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.constructor.SafeConstructor.__init__(self)
        yaml.resolver.Resolver.__init__(self)
        parser = _PARSER(text)
        self.check_event, self.get_event = parser.check_event, parser.get_event
        self.peek_event: Any = parser.peek_event
        self._work = work
        self._depth = self._values = self._aliased = self._charged = 0
        self._sizes: dict[str, int] = {}  # in values, of each anchor that has ended

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        self._work.spend(15, "parse YAML")
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(event)
            return super().compose_node(parent, index)
        if self._depth >= MAX_DEPTH and not isinstance(event, yaml.ScalarEvent):
            raise TextError(_line(event), f"it is nested deeper than {MAX_DEPTH} levels")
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

    def _count_alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._sizes or event.anchor not in self.anchors:
            raise TextError(_line(event), f"the alias *{event.anchor} has no anchor before it")
        self._values += self._sizes[event.anchor]
        self._aliased += self._sizes[event.anchor]
        if self._aliased > MAX_ALIASED_VALUES:
            raise TextError(
                _line(event), f"its aliases expand to over {MAX_ALIASED_VALUES:,} values"
            )

    def construct_document(self, node: yaml.Node) -> Any:
        self._work.spend(10 * (self._aliased - self._charged), "expand YAML aliases")
        self._charged = self._aliased
        return self.construct_object(node)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """The library shifts all entries for each << key, and copies those that it merges."""
        if merges := sum(key.value == "<<" for key, _ in node.value):
            self._work.spend(merges * len(node.value) // 1000, "merge YAML mappings")
            super().flatten_mapping(node)
            self._work.spend(len(node.value), "merge YAML mappings")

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


def documents(text: str, work: WorkLimit) -> list[Any]:
    if text.lstrip()[:1] in ("{", "["):
        try:
            return list(_json_documents(text))
        except json.JSONDecodeError as error:
            try:
                return list(_yaml_documents(text, work))
            except TextError:
                raise TextError(error.lineno, f"broken JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            pass  # as YAML, it is refused with a line
    return list(_yaml_documents(text, work))


def line_of(text: str, path: Path) -> int:
    """`path` begins with the document's number. The nearest line that can be found is given."""
    number, *steps = path
    line = 1
    with contextlib.suppress(TextError, yaml.YAMLError, StopIteration):
        loader = _Loader(text, WorkLimit())
        nodes: Iterator[Any] = iter(lambda: loader.check_node() and loader.get_node(), False)
        node = next(each for index, each in enumerate(nodes) if index == number)
        line = _line(node)
        for step in steps:
            if isinstance(node, yaml.MappingNode):
                start, node = next((k, v) for k, v in reversed(node.value) if k.value == step)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                start = node = node.value[step]
            else:
                break
            line = _line(start)
    return line


def _line(place: yaml.Event | yaml.Node) -> int:
    return place.start_mark.line + 1 if place.start_mark else 1


def _json_documents(text: str) -> Iterator[Any]:
    """One after another, as jq prints them."""
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    position = 0
    while (position := space.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        document, position = decoder.raw_decode(text, position)
        yield document


def _yaml_documents(text: str, work: WorkLimit) -> Iterator[Any]:
    try:
        loader = _Loader(text, work)
        while loader.check_node():
            yield loader.get_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} from line {begun})" if begun != line else ""
        raise TextError(line, f"broken YAML: {error.problem}{context}") from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise TextError(line, "it holds a control character, so it is not YAML text") from None
