"""The audit's objects from files, kustomizations and charts."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from throttlewatch.errors import UserError
from throttlewatch.manifests.build import Built, build
from throttlewatch.manifests.documents import Manifest, objects_of
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import find_sources
from throttlewatch.manifests.objects import CLUSTER_WIDE, KINDS, Object
from throttlewatch.manifests.parts import complaint
from throttlewatch.manifests.source import (
    STANDARD_INPUT,
    BuildOptions,
    Skipped,
    Source,
    SourceError,
)
from throttlewatch.manifests.unknown import is_known, why_not_checked

_BUILDS_AT_ONCE = 4


class Written(NamedTuple):
    """An object, and the line of its file at which it begins."""

    object: Object
    line: int | None


@dataclass
class Manifests:
    """What was read under some paths, and what was not."""

    plain: list[Written] = field(default_factory=list)
    builds: list[tuple[Source, list[Written]]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def read_sources(
    paths: Sequence[str], options: BuildOptions, exclude: Sequence[str] = ()
) -> Manifests:
    files = Files()
    sources, faults = find_sources(paths, files, exclude)
    charts = sum(source.kind == "chart" for source in sources)
    if options.values and charts != 1:
        raise UserError(f"--values is for one chart, and -f leads to {charts}; name its folder")
    reader = _Reader(options.namespace, files)
    for fault in faults:
        reader.failed(fault)
    for built in _built(sources, options, files):
        reader.add(built)
    read = reader.manifests
    if not reader.recognised and not read.skipped:
        where = ", ".join(STANDARD_INPUT if each == "-" else each for each in paths)
        raise UserError(f"found no Kubernetes object in {where}; each needs a kind")
    one_file = [source.kind for source in sources] == ["file"] and not os.path.isdir(paths[0])
    if one_file and not read.plain and (faulty := [e for e in read.skipped if e.unreadable]):
        raise UserError(faulty[0].reason)  # there is no rest to audit
    return read


def _built(
    sources: Sequence[Source], options: BuildOptions, files: Files
) -> Iterator[Built | SourceError]:
    """Programs run side by side, while files are read one at a time."""

    def attempt(source: Source) -> Built | SourceError:
        try:
            return (
                Built(source, "") if source.kind == "component" else build(source, options, files)
            )
        except SourceError as error:
            return error

    pool = ThreadPoolExecutor(_BUILDS_AT_ONCE)
    try:
        slow = {s: pool.submit(attempt, s) for s in sources if s.kind in ("kustomization", "chart")}
        for source in sources:
            yield slow.pop(source).result() if source in slow else attempt(source)
    finally:
        pool.shutdown(cancel_futures=True)


class _Reader:
    def __init__(self, namespace: str, files: Files) -> None:
        self._files = files
        self.manifests, self.recognised = Manifests(), 0
        self._namespace = namespace
        self._said: set[Skipped] = set()

    def add(self, built: Built | SourceError) -> None:
        if isinstance(built, SourceError):
            self.failed(built)
            return
        self._add(built)

    def failed(self, error: SourceError) -> None:
        self._skip(error.file, error.line, error.cause, unreadable=True)

    def _add(self, built: Built) -> None:
        source, found = built.source, objects_of(built, self._files)
        if source.kind == "component":
            self._skip(source.file, None, "no kustomization here uses this component")
        elif source.kind == "leftover":
            if any(isinstance(each, SourceError) or is_known(each) for each in found):
                cause = (
                    "no kustomization uses it, so it may be a patch; name it with -f to check it"
                )
                self._skip(source.file, None, cause)
        elif source.kind == "file":
            self.manifests.plain += list(self._written(found))
        else:
            before = self.recognised
            self.manifests.builds.append((source, list(self._written(found))))
            if self.recognised == before:
                self._skip(source.file, None, "it gives no objects")

    def _written(self, found: Iterator[Manifest | SourceError]) -> Iterator[Written]:
        for each in found:
            if isinstance(each, SourceError):
                self.failed(each)
                continue
            self.recognised += 1
            if is_known(each):
                try:
                    yield Written(self._object(each), each.line_of(()))
                except SourceError as error:
                    self.failed(error)
            elif cause := why_not_checked(each):
                self._skip(each.file, each.line_of(("kind",)), cause)

    def _object(self, manifest: Manifest) -> Object:
        raw, file, line_of = manifest
        try:
            found = KINDS[manifest.kind].model.model_validate(raw | {"throttlewatch/file": file})
        except ValidationError as error:
            raise SourceError(file, complaint(error), line_of(error.errors()[0]["loc"])) from None
        if not found.metadata.name:
            raise SourceError(file, f"this {found.kind} has no metadata.name", line_of(()))
        if found.kind not in CLUSTER_WIDE:
            found.metadata.namespace = found.metadata.namespace or self._namespace
        return found

    def _skip(self, file: str, line: int | None, cause: str, unreadable: bool = False) -> None:
        """Once, though every overlay of a base may meet it."""
        if (skipped := Skipped(file, line, cause, unreadable)) not in self._said:
            self._said.add(skipped)
            self.manifests.skipped.append(skipped)
