"""A YAML or JSON file whose values are changed in place, so that every other byte stays."""

import codecs
import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from throttlewatch.patch.change import Path
from throttlewatch.patch.paths import NULL, EditError, at, changed, dotted, indexed, removed_with
from throttlewatch.patch.splices import Splice, Splicer
from throttlewatch.patch.yamltree import Node, parse

ENCRYPTED = "SOPS has encrypted it, and an edit would break its checksum; change it with sops"
_BOM = "\ufeff"
_DOCUMENT_START = re.compile(r"(?<![^\r\n])\ufeff?(?:%(?:YAML|TAG) .*\n){0,8}---(?!\S)")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def encoding_of(data: bytes) -> tuple[str, str]:
    """The codec and error handler that give the same bytes again, with any byte order mark."""
    name = json.detect_encoding(data).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        name += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return name, "surrogateescape" if name == "utf-8" else "strict"


def is_encrypted(document: Any) -> bool:
    """SOPS keeps a checksum of all values in the file, also of those that it leaves readable."""
    return at(document, ("sops", "mac")) is not None


class YamlFile:
    """A file's documents. Everything raises EditError, and a refused edit changes nothing."""

    def __init__(self, data: bytes) -> None:
        self._encoding = encoding_of(data)
        try:
            text = data.decode(*self._encoding)
        except UnicodeError:
            raise EditError(f"it is not valid {self._encoding[0].upper()}") from None
        newline = re.search(r"\r\n?|\n", text)
        starts = [found.start() for found in _DOCUMENT_START.finditer(text)]
        self._parts: list[_Part] = []
        line = 1
        for start, end in itertools.pairwise([0, *starts, len(text)]):
            self._parts.append(_Part(text[start:end], newline[0] if newline else "\n", line))
            line += text.count("\n", start, end)
        # Comments before the first --- are no document, unless there is nothing else.
        self._first = int(len(self._parts) > 1 and not self._parts[0].root)

    @property
    def documents(self) -> list[Any]:
        """An empty one is None, and an empty file has one. They must not be modified."""
        return [part.value for part in self._parts[self._first :]]

    def set(self, document_index: int, path: Path, value: Any) -> None:
        """None removes the key and the mappings that this empties. NULL writes a null."""
        self.set_all(document_index, {path: value})

    def set_all(self, document_index: int, values: Mapping[Path, Any]) -> None:
        """All or none. An anchor's value changes if each place that uses it is to change alike."""
        if any(map(is_encrypted, self.documents)):
            raise EditError(ENCRYPTED)
        index = self._first + document_index
        self._parts[index] = self._parts[index].with_values(values)

    def copy(self) -> "YamlFile":
        other = object.__new__(YamlFile)
        vars(other).update(vars(self), _parts=list(self._parts))
        return other

    def to_bytes(self) -> bytes:
        return "".join(part.text for part in self._parts).encode(*self._encoding)


class _Part:
    """The text of one document. It never changes."""

    def __init__(self, text: str, newline: str, line: int) -> None:
        self.text, self._newline, self._line = text, newline, line
        self._readable = _STRAY_BYTE.sub("\ufffd", text.replace(_BOM, ""))
        self.root = parse(self._readable, line)
        self.value = self.root.value if self.root else None

    def with_values(self, values: Mapping[Path, Any]) -> "_Part":
        wanted = {indexed(self.value, path): self._typed(path, new) for path, new in values.items()}
        expected = changed(self.value, dict(wanted.items()))
        part = self
        # Removals come last, and those through an alias before those of its anchor.
        with contextlib.suppress(EditError):
            for path in sorted(wanted, key=lambda p: (wanted[p] is None, -self._aliases(p))):
                part = part._with_value(path, wanted[path])
            if _comparable(part.value) == _comparable(expected):
                return part
        for named in values:
            if anchor := next(self._shared_anchors(indexed(self.value, named)), None):
                shared = "with a place that is not to change in the same way"
                raise EditError(f"{dotted(named)} is shared through the anchor &{anchor} {shared}")
        first = dotted(next(iter(values)))
        raise EditError(f"the text around {first} cannot be edited without changing other values")

    def _typed(self, path: Path, new: Any) -> Any:
        """Where a quantity is a bare number, it stays one."""
        old = at(self.value, path)
        if (
            type(old) in (int, float)
            and isinstance(new, str)
            and re.fullmatch("0|[1-9][0-9]*", new)
        ):
            return int(new)
        return new

    def _with_value(self, path: tuple[str | int, ...], value: Any) -> "_Part":
        if value is None:
            path = removed_with(self.value, path)
            if not path:
                return self
        elif _comparable(at(self.value, path)) == _comparable(value):
            return self
        splicer = Splicer(self._readable, self.root, self._newline)
        trail = [each.target or each for each in self._trail(path)]
        if value is None:
            entry = self._trail(path)[-1]
            return self._spliced(splicer.remove(self._holder(entry), entry))
        rest = path[max(len(trail) - 1, 0) :]
        value = None if value is NULL else value
        for step in reversed(rest):
            value = {step: value} if isinstance(step, str) else [value]
        if self.value is None:
            return self._spliced(splicer.begin(self.root, value))
        if len(trail) > 1:  # an anchor's value is written in the style of its own place
            trail[-2] = self._holder(trail[-1])
        if rest and trail[-1].kind != "scalar":
            return self._spliced(splicer.add(trail, value))
        return self._spliced(splicer.replace(trail, value))

    def _trail(self, path: tuple[str | int, ...]) -> list[Node]:
        """From the root, as far as the path exists."""
        trail = [self.root] if self.root else []
        for step in path if trail else ():
            if not (child := (trail[-1].target or trail[-1]).child(step)):
                break
            trail.append(child)
        return trail

    def _nodes(self) -> Iterator[Node]:
        return self.root.walk() if self.root else iter(())

    def _holder(self, node: Node) -> Node:
        return next(each for each in self._nodes() if node in each.children)

    def _aliases(self, path: tuple[str | int, ...]) -> int:
        return sum(each.kind == "alias" for each in self._trail(path))

    def _shared_anchors(self, path: tuple[str | int, ...]) -> Iterator[str | None]:
        for last in self._trail(path)[-1:]:
            place = last.target or last
            for alias in self._nodes():
                if alias.target and place in alias.target.walk():
                    yield alias.target.anchor

    def _spliced(self, splices: list[Splice]) -> "_Part":
        marks = [found.start() for found in re.finditer(_BOM, self.text)]

        def written(position: int) -> int:
            for mark in marks:
                position += mark <= position
            return position

        text = self.text
        for start, end, new in sorted(splices, key=lambda each: each.start)[::-1]:
            # A comment that is kept may hold bytes that are not UTF-8.
            old = text[written(start) : written(end)]
            for comment in re.findall("#[^\r\n]*[\udc80-\udcff][^\r\n]*", old):
                new = new.replace(_STRAY_BYTE.sub("\ufffd", comment), comment, 1)
            text = text[: written(start)] + new + text[written(end) :]
        return _Part(text, self._newline, self._line)


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {repr(key): _comparable(each) for key, each in value.items()}
    return [*map(_comparable, value)] if isinstance(value, list) else repr(value)
