"""Objects from files, kustomizations and charts, checked against their models."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from throttlewatch.errors import UserError
from throttlewatch.manifests.build import read_each
from throttlewatch.manifests.documents import Manifest, Parsed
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

UNUSED = "no kustomization uses it, so it may be a patch"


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
    sources, faults, _ = find_sources(paths, files, exclude)
    charts = sum(source.kind == "chart" for source in sources)
    if options.values and charts != 1:
        raise UserError(f"--values is for one chart, and -f leads to {charts}; name its folder")
    reader = _Reader(options.namespace)
    for fault in faults:
        reader.failed(fault)
    for source, parsed in read_each(sources, options, files):
        reader.add(source, parsed)
    read = reader.manifests
    if not reader.recognised and not read.skipped:
        where = ", ".join(STANDARD_INPUT if each == "-" else each for each in paths)
        raise UserError(f"found no Kubernetes object in {where}; each needs a kind")
    one_file = [source.kind for source in sources] == ["file"] and not os.path.isdir(paths[0])
    if one_file and not read.plain and (faulty := [e for e in read.skipped if e.unreadable]):
        raise UserError(faulty[0].reason)  # there is no rest to audit
    return read


def model_of(manifest: Manifest, namespace: str) -> Object:
    """In that namespace, unless it names one. Raises SourceError."""
    raw, file, line_of = manifest.raw, manifest.file, manifest.line_of
    try:
        found = KINDS[manifest.kind].model.model_validate(raw | {"throttlewatch/file": file})
    except ValidationError as error:
        raise SourceError(file, complaint(error), line_of(error.errors()[0]["loc"])) from None
    if not found.metadata.name:
        raise SourceError(file, f"this {found.kind} has no metadata.name", line_of(()))
    if found.kind not in CLUSTER_WIDE:
        found.metadata.namespace = found.metadata.namespace or namespace
    return found


class _Reader:
    def __init__(self, namespace: str) -> None:
        self.manifests, self.recognised = Manifests(), 0
        self._namespace = namespace
        self._said: set[Skipped] = set()

    def failed(self, error: SourceError) -> None:
        self._skip(error.file, error.line, error.cause, unreadable=True)

    def add(self, source: Source, found: Parsed | SourceError) -> None:
        if isinstance(found, SourceError):
            self.failed(found)
        elif source.kind == "component":
            self._skip(source.file, None, "no kustomization here uses this component")
        elif source.kind == "leftover":
            if any(isinstance(each, SourceError) or is_known(each) for each in found):
                self._skip(source.file, None, f"{UNUSED}; name it with -f to check it")
        elif source.kind == "file":
            self.manifests.plain += list(self._written(found))
        else:
            before = self.recognised
            self.manifests.builds.append((source, list(self._written(found))))
            if self.recognised == before:
                self._skip(source.file, None, "it gives no objects")

    def _written(self, found: Parsed) -> Iterator[Written]:
        for each in found:
            if isinstance(each, SourceError):
                self.failed(each)
                continue
            self.recognised += 1
            if is_known(each):
                try:
                    yield Written(model_of(each, self._namespace), each.line_of(()))
                except SourceError as error:
                    self.failed(error)
            elif cause := why_not_checked(each):
                self._skip(each.file, each.line_of(("kind",)), cause)

    def _skip(self, file: str, line: int | None, cause: str, unreadable: bool = False) -> None:
        """Once, though every overlay of a base may meet it."""
        if (skipped := Skipped(file, line, cause, unreadable)) not in self._said:
            self._said.add(skipped)
            self.manifests.skipped.append(skipped)
