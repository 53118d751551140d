"""The user's files with edits that are not yet written."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.change import FileEdit, ObjectChange, Path
from throttlewatch.patch.paths import EditError
from throttlewatch.patch.yamlfile import YamlFile


class Draft:
    """All editors work on one, so that several of them can change the same file."""

    def __init__(self, files: Files) -> None:
        self._files = files
        # By real path: the path as given, the bytes on disk, and the file so far.
        self._open: dict[str, tuple[str, bytes | None, YamlFile]] = {}

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Its edits are dropped if it raises."""
        saved = dict(self._open)
        try:
            yield
        except Exception:
            self._open = saved
            raise

    def open(self, path: str) -> YamlFile:
        """Edits of the result count until the file is opened again. Raises EditError."""
        real = os.path.realpath(path)
        if real not in self._open:
            if not os.path.isfile(path):
                raise EditError("it is no regular file")
            try:
                data = self._files.read(path)
            except SourceError as error:
                raise EditError(error.cause) from None
            self._open[real] = path, data, YamlFile(data)
        path, before, file = self._open[real]
        self._open[real] = path, before, file.copy()  # an attempt may have to go back
        return self._open[real][2]

    def create(self, path: str, data: bytes) -> YamlFile:
        self._open[os.path.realpath(path)] = path, None, YamlFile(data)
        return self.open(path)

    def has(self, path: str) -> bool:
        return os.path.realpath(path) in self._open or os.path.lexists(path)

    def set_values(self, changes: Sequence[tuple[Manifest, ObjectChange]]) -> None:
        """Objects of one document are set together, since they may share an anchor."""
        by_document: dict[tuple[str, int], dict[Path, Any]] = defaultdict(dict)
        for written, change in changes:
            for path, value in change.values.items():
                by_document[written.file, written.document][written.path + path] = value
        for (file, document), values in by_document.items():
            self.open(file).set_all(document, values)

    def edits(self) -> list[FileEdit]:
        edits = (FileEdit(path, old, file.to_bytes()) for path, old, file in self._open.values())
        return sorted(each for each in edits if each.after != (each.before or b""))
