"""The YAML or JSON documents in a text, and the line of any value in them."""

import bisect
import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from throttlewatch.manifests.yamltree import MAX_DEPTH, TOO_DEEP, Composer, TextError

_DOCUMENT_START = re.compile(r"(?<![^\r\n])\ufeff*(?:%(?:YAML|TAG) .*\n){0,8}---\ufeff*+(?!\S)")
_COMMENTS = re.compile(r"(?:[\s\ufeff]|#[^\r\n]*+)*+")
_JSON_PUNCTUATION = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode
_skip = json.JSONDecoder(object_pairs_hook=len).raw_decode  # checks objects, and keeps none

Path = tuple[str | int, ...]


class Document(NamedTuple):
    """One document's value, and the nearest line that can be found for a path in it."""

    value: Any
    line_of: Callable[[Path], int]
    number: int  # from 0, with empty documents counted
    text: str = ""  # with its comments; empty for JSON


def split(text: str) -> Iterator[tuple[str, int]]:
    """Each YAML document's text and first line. Comments before the first --- belong to it."""
    starts = [found.start() for found in _DOCUMENT_START.finditer(text)]
    if starts and _COMMENTS.fullmatch(text, 0, starts[0]):
        del starts[0]
    line = 1
    for start, end in itertools.pairwise([0, *starts, len(text)]):
        yield text[start:end], line
        line += text.count("\n", start, end)


def documents(text: str, lazy: bool = False) -> Iterator[Document | TextError]:
    """`lazy` gives the items of a JSON List as an iterator, which may raise TextError."""
    # JSON has a parser of its own, which is many times faster.
    if text.lstrip()[:1] in ("{", "["):
        try:
            return iter(list(_Json(text).documents(lazy)))
        except json.JSONDecodeError as error:
            as_yaml = list(_yaml_documents(text))
            if "\n---" not in text and any(isinstance(each, TextError) for each in as_yaml):
                return iter([TextError(error.lineno, f"broken JSON: {error.msg}")])
            return iter(as_yaml)
        except (RecursionError, ValueError):
            pass  # as YAML, it is refused with a line
    return _yaml_documents(text)


def _yaml_documents(text: str) -> Iterator[Document | TextError]:
    """A parser cannot go on after a fault, so each document gets its own."""
    composer = Composer()
    for number, (part, line) in enumerate(split(text)):
        try:
            if root := composer.compose(part, line):
                yield Document(root.value, root.line_of, number, part)
        except TextError as error:
            yield error


class _Json:
    """Documents one after another, as jq prints them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}

    def documents(self, lazy: bool) -> Iterator[Document]:
        end = 0
        for number in itertools.count():
            if (start := self._past_punctuation(end)) == len(self._text):
                return
            _, end = _skip(self._text, start)
            value = self._lazy_value(start) if lazy else self._value(start)
            yield Document(value, partial(self._line_of, start), number)

    def _value(self, start: int) -> Any:
        with contextlib.suppress(RecursionError):
            value, _ = _decode(self._text, start)
            if not _is_too_deep(value):
                return value
        raise TextError(self._line_of(start, ()), TOO_DEEP)

    def _lazy_value(self, start: int) -> Any:
        """Decoded whole, the export of a cluster takes many times its size."""
        starts = {key: value for key, (_, value) in self._members_of(start).items()}
        if self._text[start] == "[":
            return map(self._value, starts.values())
        kind = self._value(starts["kind"]) if "kind" in starts else None
        if str(kind).endswith("List") and self._text[starts.get("items", start)] == "[":
            return {"kind": kind, "items": self._lazy_value(starts["items"])}
        return self._value(start)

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
            start = value = self._past_punctuation(end)
            if text[start] in "]}":
                return
            key = index
            if opening == "{":
                key, end = _decode(text, start)
                value = self._past_punctuation(end)
            _, end = _skip(text, value)
            yield key, (start, value)

    @cached_property
    def _line_ends(self) -> Sequence[int]:
        return [found.start() for found in re.finditer("\n", self._text)]

    def _past_punctuation(self, position: int) -> int:
        found = _JSON_PUNCTUATION.match(self._text, position)
        return found.end() if found else position


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for own in members for each in own if isinstance(each, dict | list)]
        if not level:
            return False
    return True
