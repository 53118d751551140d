"""YAML and JSON documents from untrusted text, within limits, and the line of any value in them."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000  # in one file

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MERGE = object()
Path = Sequence[str | int]


class TextError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(slots=True)
class _Open:
    """A list or mapping that has not ended."""

    anchor: str | None
    mapping: bool
    line: int
    items: list[Any] = field(default_factory=list)
    size: int = 1


def documents(text: str) -> list[Any]:
    if text.lstrip()[:1] in ("{", "["):
        try:
            return list(_json_documents(text))
        except json.JSONDecodeError as error:
            try:
                return list(_yaml_documents(text))
            except TextError:
                raise TextError(error.lineno, f"broken JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            pass  # as YAML, it is refused with a line
    return list(_yaml_documents(text))


def line_of(text: str, path: Path) -> int:
    """`path` begins with the document's number. The nearest line that can be found is given."""
    line, stack, target = 1, [[False, -1, None]], list(path)  # mapping?, position, key
    try:
        for event in yaml.parse(text, _LOADER):
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            elif isinstance(event, yaml.NodeEvent):
                top: list[Any] = stack[-1]
                top[1] += 1
                if top[0] and not top[1] % 2:
                    top[2] = getattr(event, "value", None)
                here = [key if mapping else position for mapping, position, key in stack]
                if here == target[: len(here)] and not (top[0] and top[1] % 2):
                    line = _line(event)
                if isinstance(event, yaml.CollectionStartEvent):
                    stack.append([isinstance(event, yaml.MappingStartEvent), -1, None])
    except yaml.YAMLError:
        pass
    return line


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _json_documents(text: str) -> Iterator[Any]:
    """One after another, as jq prints them."""
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    position = 0
    while (position := space.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        document, position = decoder.raw_decode(text, position)
        yield document


def _yaml_documents(text: str) -> Iterator[Any]:
    """Built from events: the library's composer recurses without a bound, and crashes."""
    stack: list[_Open] = []
    anchors: dict[str, tuple[Any, int]] = {}
    aliased, scalars = 0, yaml.SafeLoader("")
    for event in _events(text):
        anchor, size = getattr(event, "anchor", None), 1
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, scalars)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) >= MAX_DEPTH:
                raise TextError(_line(event), f"it is nested deeper than {MAX_DEPTH} levels")
            stack.append(_Open(anchor, isinstance(event, yaml.MappingStartEvent), _line(event)))
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = stack.pop()
            value, anchor, size = (
                _mapping(ended) if ended.mapping else ended.items,
                ended.anchor,
                ended.size,
            )
        elif isinstance(event, yaml.AliasEvent):
            if anchor not in anchors:
                raise TextError(_line(event), f"the alias *{anchor} has no anchor before it")
            (value, size), anchor = anchors[anchor], None
            if (aliased := aliased + size) > MAX_ALIASED_VALUES:
                raise TextError(
                    _line(event), f"its aliases expand to over {MAX_ALIASED_VALUES:,} values"
                )
        else:
            continue
        if anchor:
            anchors[anchor] = value, size
        if stack:
            stack[-1].items.append(value)
            stack[-1].size += size
        else:
            yield value


def _events(text: str) -> Iterator[yaml.Event]:
    try:
        yield from yaml.parse(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} from line {begun})" if begun != line else ""
        raise TextError(line, f"broken YAML: {error.problem}{context}") from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise TextError(line, "it holds a control character, so it is not YAML text") from None


def _scalar(event: yaml.ScalarEvent, scalars: Any) -> Any:
    tag = event.tag or scalars.resolve(yaml.ScalarNode, event.value, event.implicit)
    kind = tag.rpartition(":")[2]
    if kind == "merge":
        return _MERGE
    if kind in ("null", "bool", "int", "float") and len(event.value) < 40:
        with contextlib.suppress(ValueError, LookupError):
            return scalars.yaml_constructors[tag](scalars, yaml.ScalarNode(tag, event.value))
    return event.value


def _mapping(ended: _Open) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    for key, value in zip(ended.items[::2], ended.items[1::2], strict=True):
        if key is _MERGE:
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise TextError(ended.line, "<< needs a mapping to merge")
                result = source | result
        elif isinstance(key, dict | list):
            raise TextError(ended.line, "a key is not text, as in a template that is not rendered")
        else:
            result[key] = value
    return result
