"""A YAML or JSON file whose values are changed in place, so that every other byte stays."""

import contextlib
import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from throttlewatch.manifests.yamltext import split
from throttlewatch.manifests.yamltree import Composer, Node, TextError
from throttlewatch.patch.change import Path
from throttlewatch.patch.paths import NULL, EditError, at, changed, dotted, indexed, removed_with
from throttlewatch.patch.splices import Splice, Splicer
from throttlewatch.text import encoding_of

ENCRYPTED = "SOPS has encrypted it, and an edit would break its checksum; change it with sops"
_BOM = "\ufeff"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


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
        found = re.search(r"\r\n?|\n", text)
        self.newline = found[0] if found else "\n"
        self._parts = [_Part(part, self.newline, line) for part, line in split(text)]

    @property
    def documents(self) -> list[Any]:
        """An empty one is None, and an empty file has one. They must not be modified."""
        return [part.value for part in self._parts]

    def set(self, index: int, path: Path, value: Any) -> None:
        """None removes the key and the mappings that this empties. NULL writes a null."""
        self.set_all(index, {path: value})

    def set_all(self, index: int, values: Mapping[Path, Any]) -> None:
        """All or none. An anchor's value changes if each place that uses it is to change alike."""
        if any(map(is_encrypted, self.documents)):
            raise EditError(ENCRYPTED)
        self._parts[index] = self._parts[index].with_values(values)

    def copy(self) -> "YamlFile":
        other = copy.copy(self)
        other._parts = list(self._parts)
        return other

    def to_bytes(self) -> bytes:
        return "".join(part.text for part in self._parts).encode(*self._encoding)


class _Part:
    """The text of one document. It never changes."""

    def __init__(self, text: str, newline: str, line: int) -> None:
        self.text, self._newline, self._line = text, newline, line
        self._unmarked = text.replace(_BOM, "")  # the nodes' positions are in this
        try:
            self.root = Composer().compose(_STRAY_BYTE.sub("\ufffd", self._unmarked), line)
        except TextError as error:
            raise EditError(f"line {error.line}: {error}") from None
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
        is_whole = isinstance(new, str) and re.fullmatch("0|[1-9][0-9]*", new)
        return int(new) if is_whole and type(old) in (int, float) else new

    def _with_value(self, path: tuple[str | int, ...], value: Any) -> "_Part":
        if value is None:
            path = removed_with(self.value, path)
            if not path:
                return self
        elif _comparable(at(self.value, path)) == _comparable(value):
            return self
        splicer = Splicer(self._unmarked, self.root, self._newline)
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
            if not (entry := trail[-1].entry(step)):
                break
            trail.append(entry[1])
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
            text = text[: written(start)] + new + text[written(end) :]
        return _Part(text, self._newline, self._line)


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {repr(key): _comparable(each) for key, each in value.items()}
    return [*map(_comparable, value)] if isinstance(value, list) else repr(value)
