"""The objects in a text, each with the place where it was written."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from throttlewatch.manifests.source import SourceError
from throttlewatch.manifests.yamltext import Document, Path, documents
from throttlewatch.manifests.yamltree import TextError


class Manifest(NamedTuple):
    """An object as it was parsed. It has a kind, or else an apiVersion and metadata."""

    raw: dict[str, Any]
    file: str
    # Of a field, or with () of the object. Whatever was built has only the object's, if any.
    line_of: Callable[[Path], int | None]
    document: int  # in the text that was parsed
    path: Path  # in that document, for an item of a List
    text: str  # of that document
    written: "Manifest | None" = None  # what kustomize has built it from

    @property
    def kind(self) -> str:
        return _text(self.raw.get("kind"))

    @property
    def metadata(self) -> dict[str, Any]:
        return found if isinstance(found := self.raw.get("metadata"), dict) else {}

    @property
    def name(self) -> str:
        return _text(self.metadata.get("name"))

    @property
    def namespace(self) -> str:
        return _text(self.metadata.get("namespace"))


Parsed = Iterable[Manifest | SourceError]


def manifests_in(text: str, file: str) -> Parsed:
    """Lists are opened. A broken document is given as its error, and the rest follow."""
    lines: list[str] = []
    for each in documents(text, lazy=True):
        try:
            if isinstance(each, TextError):
                raise each
            for raw, path in _flattened(each.value, ()):
                line_of = partial(_line_below, each, path)
                yield Manifest(raw, file, line_of, each.number, path, each.text)
        except TextError as error:
            lines = lines or text.split("\n")
            templated = any("{{" in line for line in lines[max(0, error.line - 2) : error.line])
            hint = "; render it with 'helm template' first" if templated else ""
            yield SourceError(file, f"{error}{hint}", error.line)


def _line_below(document: Document, start: Path, path: Path) -> int:
    return document.line_of((*start, *path))


def _flattened(raw: Any, path: Path, kind: str = "") -> Iterator[tuple[dict[str, Any], Path]]:
    if isinstance(raw, list | Iterator):
        for index, item in enumerate(raw):
            yield from _flattened(item, (*path, index), kind)
    elif isinstance(raw, dict) and (own := _text(raw.get("kind") or kind)):
        if own.endswith("List") and "items" in raw:
            yield from _flattened(raw["items"], (*path, "items"), own.removesuffix("List"))
        else:
            yield raw | {"kind": own}, path
    elif isinstance(raw, dict) and {"apiVersion", "metadata"} <= raw.keys():
        yield raw, path


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
