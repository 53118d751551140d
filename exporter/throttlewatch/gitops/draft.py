"""Files with edits that are not yet written, and the objects in them."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.change import FileEdit, ObjectChange, Path
from throttlewatch.patch.paths import EditError
from throttlewatch.patch.yamlfile import YamlFile


class Draft:
    """Edited files by their real paths. A failed attempt is made on a copy, and dropped."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._read: dict[str, tuple[FileEdit, YamlFile]] = {}  # shared by all copies
        self._open: dict[str, tuple[FileEdit, YamlFile]] = {}

    def copy(self) -> "Draft":
        other = Draft(self._files)
        other._read = self._read
        other._open = {real: (edit, file.copy()) for real, (edit, file) in self._open.items()}
        return other

    def open(self, path: str) -> YamlFile:
        real = os.path.realpath(path)
        if real not in self._open:
            if real not in self._read:
                if not os.path.isfile(path):
                    raise EditError("it is no regular file")
                try:
                    data = self._files.read(path)
                except SourceError as error:
                    raise EditError(error.cause) from None
                self._read[real] = FileEdit(path, data, data), YamlFile(data)
            edit, file = self._read[real]
            self._open[real] = edit, file.copy()
        return self._open[real][1]

    def create(self, path: str, data: bytes) -> YamlFile:
        self._open[os.path.realpath(path)] = FileEdit(path, None, data), YamlFile(data)
        return self.open(path)

    def has(self, path: str) -> bool:
        return os.path.realpath(path) in self._open or os.path.lexists(path)

    def edits(self) -> list[FileEdit]:
        edits = (edit._replace(after=file.to_bytes()) for edit, file in self._open.values())
        return [each for each in edits if each.after != each.before]


def objects_in(file: YamlFile) -> Iterator[tuple[int, Path, str, dict[str, Any]]]:
    """Each object's document, its path in any List, its kind, and itself."""

    def below(index: int, raw: Any, path: Path, kind: str) -> Iterator[Any]:
        if isinstance(raw, list):
            for place, item in enumerate(raw):
                yield from below(index, item, (*path, place), kind)
        elif isinstance(raw, dict) and isinstance(own := raw.get("kind") or kind, str):
            if own.endswith("List") and "items" in raw:
                yield from below(index, raw["items"], (*path, "items"), own.removesuffix("List"))
            else:
                yield index, path, own, raw

    for index, document in enumerate(file.documents):
        yield from below(index, document, (), "")


def set_values(file: YamlFile, places: Sequence[tuple[int, Path, ObjectChange]]) -> None:
    """Objects of one document are set together, since they may share an anchor."""
    by_document: dict[int, dict[Path, Any]] = {}
    for index, start, change in places:
        values = by_document.setdefault(index, {})
        values |= {start + path: value for path, value in change.values.items()}
    for index, values in by_document.items():
        file.set_all(index, values)
