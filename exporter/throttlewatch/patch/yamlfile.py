"""A YAML or JSON file whose values are changed in place, so that every other byte stays."""

import contextlib
import copy
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from throttlewatch.manifests.yamltext import split
from throttlewatch.manifests.yamltree import Composer, Node, TextError
from throttlewatch.patch.change import Path
from throttlewatch.patch.paths import NULL, EditError, at, changed, dotted, indexed, removed_with
from throttlewatch.patch.splices import Splice, Splicer
from throttlewatch.text import encoding_of

ENCRYPTED = "SOPS has encrypted it, and an edit would break its checksum; change it with sops"
GENERATED = "it says that a tool generates it, so an edit would be lost; change it in that tool"
_GENERATED = re.compile(
    r"(do not|don't) (edit|modify)|@generated|auto-?generated"
    r"|(#|\bcode|\bfile|\bmanifests?)( is| was| are| were| has been)?( automatically)? generated"
    r" (by|with|from|file|using)\b",
    re.IGNORECASE,
)
_HEAD = re.compile(r"(?:[\s\ufeff]|---|#[^\r\n]*+)*+")
_ACTION = re.compile(
    r"(?P<lines>^(?:[ \t]*\{\{(?:(?!\}\}).)*\}\})+(?=[ \t]*\r?$))|\{\{.*?\}\}",
    re.MULTILINE | re.DOTALL,
)
_HIDDEN = re.compile(r"(?:#LINES)?\$GO_TEMPLATE_(\d+)\$")
_BOM = "\ufeff"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")

_Steps = tuple[str | int, ...]


def is_encrypted(document: Any) -> bool:
    """SOPS keeps a checksum of all values in the file, also of those that it leaves readable."""
    return at(document, ("sops", "mac")) is not None


class YamlFile:
    """A file's documents. Everything raises EditError, and a refused edit changes nothing."""

    def __init__(self, data: bytes, is_template: bool = False) -> None:
        """A Go template's actions are read as words or comments, and written back as they are."""
        self._encoding = encoding_of(data)
        try:
            text = data.decode(*self._encoding)
        except UnicodeError:
            raise EditError(f"it is not valid {self._encoding[0].upper()}") from None
        self._actions: list[str] = []
        if is_template:
            text = _ACTION.sub(self._hidden, text)
        found = re.search(r"\r\n?|\n", text)
        self.newline = found[0] if found else "\n"
        self._parts = [_Part(part, self.newline, line) for part, line in split(text)]
        self.is_generated = bool((head := _HEAD.match(text)) and _GENERATED.search(head[0]))
        self.refusal = GENERATED if self.is_generated else None  # why it must not be edited at all
        if any(map(is_encrypted, self.documents)):
            self.refusal = ENCRYPTED

    @property
    def last(self) -> int:
        """The index of the last document that holds something, which wins in Helm values."""
        return max((index for index, part in enumerate(self._parts) if part.value), default=0)

    @property
    def documents(self) -> list[Any]:
        """An empty one is None, and an empty file has one. They must not be modified."""
        return [part.value for part in self._parts]

    def set(self, index: int, path: Path, value: Any) -> None:
        """None removes the key and the mappings that this empties. NULL writes a null."""
        self.set_all(index, {path: value})

    def set_all(self, index: int, values: Mapping[Path, Any]) -> None:
        """All or none. An anchor's value changes if each place that uses it is to change alike."""
        if self.refusal:
            raise EditError(self.refusal)
        self._parts[index] = self._parts[index].with_values(values)

    def copy(self) -> "YamlFile":
        other = copy.copy(self)
        other._parts = list(self._parts)
        return other

    def to_bytes(self) -> bytes:
        text = "".join(part.text for part in self._parts)
        if self._actions:
            text = _HIDDEN.sub(lambda found: self._actions[int(found[1])], text)
        return text.encode(*self._encoding)

    def _hidden(self, action: re.Match[str]) -> str:
        self._actions.append(action[0])
        return f"{'#LINES' * bool(action['lines'])}$GO_TEMPLATE_{len(self._actions) - 1}$"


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
        for edit in self._with_all, self._with_overrides:
            with contextlib.suppress(EditError):
                if _comparable((part := edit(wanted)).value) == _comparable(expected):
                    return part
        for named in values:
            if anchor := next(self._shared_anchors(indexed(self.value, named)), None):
                shared = "with a place that is not to change in the same way"
                raise EditError(f"{dotted(named)} is shared through the anchor &{anchor} {shared}")
        first = dotted(next(iter(values)))
        raise EditError(f"the text around {first} cannot be edited without changing other values")

    def _with_all(self, wanted: Mapping[_Steps, Any]) -> "_Part":
        """Each round takes one value of each list item, so a long list is parsed a few times."""
        # Removals come last, and those through an alias before those of its anchor.
        order = sorted(wanted, key=lambda p: (wanted[p] is None, -self._aliases(p)))
        has_aliases = any(each.kind == "alias" for each in self._holders)
        may_overlap = has_aliases or any(isinstance(each, list) for each in wanted.values())
        rounds: dict[int, list[_Steps]] = defaultdict(list)
        taken: Counter[_Steps] = Counter()
        for path in order:
            item = () if may_overlap else _existing_item(self.value, path)
            rounds[taken[item]].append(path)
            taken[item] += 1
        part = self
        for paths in rounds.values():
            if splices := [each for path in paths for each in part._splices(path, wanted[path])]:
                part = part._spliced(splices)
        return part

    def _with_overrides(self, wanted: Mapping[_Steps, Any]) -> "_Part":
        """A merge is shallow, so the key that comes through it is written out whole."""
        expected, part = changed(self.value, dict(wanted.items())), self
        for path in wanted:
            trail = part._trail(path)
            for depth, (holder, node) in enumerate(itertools.pairwise(trail)):
                if holder.target:
                    break
                if part._holders[node] is not holder:
                    whole = {str(path[depth]): at(expected, path[: depth + 1])}
                    part = part._spliced(part._splicer.add(trail[: depth + 1], whole))
                    break
        return part._with_all(wanted)

    def _typed(self, path: Path, new: Any) -> Any:
        """Where a quantity is a bare number, it stays one."""
        old = at(self.value, path)
        is_whole = isinstance(new, str) and re.fullmatch("0|[1-9][0-9]*", new)
        return int(new) if is_whole and type(old) in (int, float) else new

    def _splices(self, path: _Steps, value: Any) -> list[Splice]:
        if value is None:
            if not (path := removed_with(self.value, path)):
                return []
            entry = self._trail(path)[-1]
            return self._splicer.remove(self._holders[entry], entry)
        present = at(self.value, path)
        if _comparable(present) == _comparable(value):
            return []
        trail = [each.target or each for each in self._trail(path)]
        if _extends(value, present):
            return self._splicer.add(trail, value[len(present) :])
        rest = path[max(len(trail) - 1, 0) :]
        value = None if value is NULL else value
        for step in reversed(rest):
            value = {step: value} if isinstance(step, str) else [value]
        if self.value is None:
            return self._splicer.begin(self.root, value)
        if len(trail) > 1:  # an anchor's value is written in the style of its own place
            trail[-2] = self._holders[trail[-1]]
        if rest and trail[-1].kind != "scalar":
            return self._splicer.add(trail, value)
        return self._splicer.replace(trail, value)

    @cached_property
    def _splicer(self) -> Splicer:
        return Splicer(self._unmarked, self.root, self._newline)

    @cached_property
    def _holders(self) -> dict[Node, Node]:
        return {child: each for each in self._nodes() for child in each.children}

    def _trail(self, path: _Steps) -> list[Node]:
        """From the root, as far as the path exists."""
        trail = [self.root] if self.root else []
        for step in path if trail else ():
            if not (entry := trail[-1].entry(step)):
                break
            trail.append(entry[1])
        return trail

    def _nodes(self) -> Iterator[Node]:
        return self.root.walk() if self.root else iter(())

    def _aliases(self, path: _Steps) -> int:
        return sum(each.kind == "alias" for each in self._trail(path))

    def _shared_anchors(self, path: _Steps) -> Iterator[str | None]:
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

        pieces: list[str] = []
        position = 0
        for start, end, new in sorted(splices, key=lambda each: each.start):
            pieces += self.text[position : written(start)], new
            position = written(end)
        return _Part("".join(pieces) + self.text[position:], self._newline, self._line)


def _existing_item(root: Any, path: _Steps) -> _Steps:
    """The outermost list item that holds the value, or ()."""
    ends = (end for end, step in enumerate(path[:-1], 1) if isinstance(step, int))
    item = path[: next(ends, 0)]
    return item if at(root, item) else ()


def _extends(new: Any, old: Any) -> bool:
    if not (old and isinstance(old, list) and isinstance(new, list)):
        return False
    return bool(_comparable(new[: len(old)]) == _comparable(old))


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {repr(key): _comparable(each) for key, each in value.items()}
    return [*map(_comparable, value)] if isinstance(value, list) else repr(value)
