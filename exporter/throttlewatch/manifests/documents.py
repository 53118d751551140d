"""The objects in a source's text, each with the file and the line where it was written."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from throttlewatch.manifests.build import Built
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.manifests.yamltext import Document, Path, documents
from throttlewatch.manifests.yamltree import TextError

_ORIGIN = "config.kubernetes.io/origin"
_HELM_SOURCE = re.compile(r"^# Source: [^/\n]+/(.+?)\r?$", re.MULTILINE)


class Manifest(NamedTuple):
    """An object as it was parsed. It has a kind, or else an apiVersion and metadata."""

    raw: dict[str, Any]
    file: str
    # Of a field, or with () of the object. Whatever was built has only the object's, if any.
    line_of: Callable[[Path], int | None]

    @property
    def kind(self) -> str:
        return kind if isinstance(kind := self.raw.get("kind"), str) else ""

    @property
    def name(self) -> str:
        return name if isinstance(name := _mapping(self.raw, "metadata").get("name"), str) else ""


def objects_of(built: Built, files: Files) -> Iterator[Manifest | SourceError]:
    """Lists are opened. A broken document is given as its error, and the rest follow."""
    source = built.source
    if source.kind in ("file", "leftover"):
        yield from (each for each, _ in _parsed(built.text, source.file))
        return
    places = _Templates(source, files) if source.kind == "chart" else _Origins(built, files)
    for each, text in _parsed(built.text, source.file):
        if isinstance(each, SourceError):
            yield SourceError(source.file, f"in line {each.line} of its output: {each.cause}")
        else:
            yield places.placed(each, text)


def _parsed(text: str, file: str) -> Iterator[tuple[Manifest | SourceError, str]]:
    lines: list[str] = []
    for document in documents(text):
        if isinstance(error := document, TextError):
            lines = lines or text.split("\n")
            templated = any("{{" in line for line in lines[max(0, error.line - 2) : error.line])
            hint = "; render it with 'helm template' first" if templated else ""
            yield SourceError(file, f"{error}{hint}", error.line), ""
        elif isinstance(document, Document):
            for raw, path in _flattened(document.value, ()):
                yield Manifest(raw, file, partial(_line_below, document, path)), document.text


def _line_below(document: Document, start: Path, path: Path) -> int:
    return document.line_of((*start, *path))


def _flattened(raw: Any, path: Path, kind: str = "") -> Iterator[tuple[dict[str, Any], Path]]:
    if isinstance(raw, list):
        for index, item in enumerate(raw):
            yield from _flattened(item, (*path, index), kind)
    elif isinstance(raw, dict) and isinstance(own := raw.get("kind") or kind, str) and own:
        if own.endswith("List") and "items" in raw:
            yield from _flattened(raw["items"], (*path, "items"), own.removesuffix("List"))
        else:
            yield raw | {"kind": own}, path
    elif isinstance(raw, dict) and {"apiVersion", "metadata"} <= raw.keys():
        yield raw, path


class _Origins:
    """kustomize names the file of the base. Prefixes and suffixes may have changed the name."""

    def __init__(self, built: Built, files: Files) -> None:
        self._files = files
        self._source, self._folder = built.source, built.origin_folder or ""
        self._written: dict[str, list[Manifest]] = {}

    def placed(self, built: Manifest, _: str) -> Manifest:
        note = _mapping(_mapping(built.raw, "metadata"), "annotations").pop(_ORIGIN, "")
        origin = next((d.value for d in documents(str(note)) if isinstance(d, Document)), None)
        if isinstance(origin, dict) and origin.keys() == {"path"}:
            file = os.path.normpath(os.path.join(self._folder, str(origin["path"])))
            if os.path.isfile(file):
                file = file if os.path.isabs(self._source.path) else os.path.relpath(file)
                return Manifest(built.raw, file, partial(self._line, file, built))
        return Manifest(built.raw, self._source.file, lambda _: None)

    def _line(self, file: str, built: Manifest, _: Path) -> int | None:
        if file not in self._written:
            found = _parsed(_text_or_nothing(file, self._files), file)
            self._written[file] = [each for each, _ in found if isinstance(each, Manifest)]
        alike = [each for each in self._written[file] if each.kind == built.kind]
        if len(alike) > 1:
            alike = [each for each in alike if each.name in built.name]
        namespace = _mapping(built.raw, "metadata").get("namespace")

        def likeness(each: Manifest) -> tuple[int, bool]:
            return len(each.name), _mapping(each.raw, "metadata").get("namespace") == namespace

        return max(alike, key=likeness).line_of(()) if alike else None


class _Templates:
    """helm names the template in a comment. It is not YAML, so the line is that of the kind."""

    def __init__(self, source: Source, files: Files) -> None:
        self._source, self._files = source, files
        self._seen: Counter[tuple[str, str]] = Counter()

    def placed(self, built: Manifest, text: str) -> Manifest:
        named = _HELM_SOURCE.search(text)
        file = os.path.normpath(os.path.join(self._source.path, named[1])) if named else ""
        if not os.path.isfile(file):  # it is in an archive
            return Manifest(built.raw, self._source.file, lambda _: None)
        earlier = self._seen[file, built.kind]
        self._seen[file, built.kind] += 1

        def line(_: Path) -> int | None:
            kind = re.compile(rf"\s*kind:\s*['\"]?{re.escape(built.kind)}\b")
            lines = _text_or_nothing(file, self._files).split("\n")
            found = [number for number, each in enumerate(lines, 1) if kind.match(each)]
            return found[min(earlier, len(found) - 1)] if found else None

        return Manifest(built.raw, file, line)


def _text_or_nothing(file: str, files: Files) -> str:
    with contextlib.suppress(SourceError):
        return files.text(file)
    return ""


def _mapping(raw: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := raw.get(key), dict) else {}
