"""The user's files with edits that are not yet written."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from throttlewatch.gitops.proof import Wanted
from throttlewatch.gitops.unit import Declarer, Spot, Unit
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.change import FileEdit, Patch, Path
from throttlewatch.patch.paths import EditError, at, changed
from throttlewatch.patch.yamlfile import YamlFile


class Draft:
    """All units work on one, so that several of them can change the same file."""

    def __init__(
        self,
        files: Files,
        users: Mapping[Hashable, Sequence[Unit]] | None = None,
        closed: Mapping[Declarer, str] | None = None,
    ) -> None:
        """`users` is by what they use. `closed` says why a declarer cannot be changed."""
        self._files, self._users, self._closed = files, users or {}, closed or {}
        # By real path: the path as given, the bytes on disk, and the file so far.
        self._open: dict[str, tuple[str, bytes | None, YamlFile]] = {}
        self.passed: dict[Declarer, dict[Path, Any]] = {}  # for the units that give them
        self.proved: dict[Unit, list[Wanted]] = defaultdict(list)
        self.values_files: set[str] = set()  # real paths; Helm proves their edits
        self._asked: dict[Unit, set[str]] = defaultdict(set)

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Its edits are dropped if it raises."""
        saved = dict(self._open), dict(self.passed)
        try:
            yield
        except Exception:
            self._open, self.passed = saved
            raise

    def ask(self, unit: Unit, change: Patch) -> None:
        self._asked[unit].add(repr(change))

    def other_user(self, unit: Unit, used: Hashable, changes: Sequence[Patch]) -> Unit | None:
        """One that an edit there would reach, and that is not to change in the same way."""
        others = (each for each in self._users.get(used, ()) if each is not unit)
        return next((u for u in others if not self._asked[u].issuperset(map(repr, changes))), None)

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
            self._open[real] = path, data, YamlFile(data, is_template=path.endswith(".gotmpl"))
        path, before, file = self._open[real]
        self._open[real] = path, before, file.copy()  # an attempt may have to go back
        return self._open[real][2]

    def create(self, path: str, data: bytes) -> YamlFile:
        self._open[os.path.realpath(path)] = path, None, YamlFile(data)
        return self.open(path)

    def has(self, path: str) -> bool:
        return os.path.realpath(path) in self._open or os.path.lexists(path)

    def set_values(self, changes: Sequence[Wanted]) -> None:
        """Objects of one document are set together, since they may share an anchor."""
        by_file: dict[str, dict[int, dict[Path, Any]]] = defaultdict(lambda: defaultdict(dict))
        for written, values in changes:
            for path, value in values.items():
                by_file[written.file][written.document][written.path + path] = value
        for path_of_file, documents in by_file.items():
            file = self.open(path_of_file)
            for document, own in documents.items():
                file.set_all(document, own)

    def read(self, spot: Spot) -> Any:
        """With the edits so far."""
        if isinstance(spot.holder, str):
            file = self.open(spot.holder)
            return at(file.documents[file.last], spot.path)
        return at(changed(spot.holder.manifest.raw, self.passed.get(spot.holder, {})), spot.path)

    def write(self, spot: Spot, values: Mapping[Path, Any]) -> None:
        """By their paths below the spot. If that holds a text, they are set in its YAML."""
        if refusal := self.refusal(spot):
            raise EditError(refusal)
        if () not in values and isinstance(text := self.read(spot), str):
            inner = YamlFile(text.encode())
            inner.set_all(inner.last, values)
            values = {(): inner.to_bytes().decode()}
        whole = {spot.path + path: value for path, value in values.items()}
        if isinstance(spot.holder, str):
            file = self.open(spot.holder)
            file.set_all(file.last, whole)
        else:
            # In the order of writing, since one path may lie within another.
            earlier = self.passed.get(spot.holder, {}).items()
            self.passed[spot.holder] = {p: v for p, v in earlier if p not in whole} | whole

    def refusal(self, spot: Spot) -> str | None:
        if isinstance(spot.holder, Declarer):
            return self._closed.get(spot.holder)
        try:
            refusal = self.open(spot.holder).refusal
        except EditError as error:
            refusal = str(error)
        return refusal and f"{spot.holder}: {refusal}"

    def edits(self) -> list[FileEdit]:
        edits = (FileEdit(path, old, file.to_bytes()) for path, old, file in self._open.values())
        return sorted(each for each in edits if each.after != (each.before or b""))
