"""The objects under -f that `audit` checks, and a reason for each that it cannot."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.tree import Tree
from throttlewatch.gitops.unit import Unit, side_by_side
from throttlewatch.manifests.build import helm_template
from throttlewatch.manifests.documents import Parsed
from throttlewatch.manifests.objects import Object
from throttlewatch.manifests.origins import from_helm
from throttlewatch.manifests.read import UNUSED, model_of
from throttlewatch.manifests.source import (
    STANDARD_INPUT,
    BuildOptions,
    Skipped,
    Source,
    SourceError,
)
from throttlewatch.manifests.unknown import is_known, why_not_checked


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
    paths: Sequence[str],
    options: BuildOptions,
    exclude: Sequence[str] = (),
    pull: bool = False,
    environment: str | None = None,
) -> Manifests:
    # A helmfile can run any command, and an audit may be of a stranger's files.
    reading = Reading(
        paths,
        options,
        exclude=exclude,
        pull=pull,
        helmfile=options.allow_remote,
        environment=environment,
    )
    sources = reading.found.sources
    charts = [source for source in sources if source.kind == "chart"]
    if options.values and len(charts) != 1:
        cause = f"--values is for one chart, and -f leads to {len(charts)}"
        raise UserError(f"{cause}; name its folder")
    tree = Tree(reading)
    reader = _Reader(options.namespace, tree)
    for fault in reading.found.faults:
        reader.failed(fault)
    for unit in tree.units:
        if not (options.values and isinstance(unit, Release)):
            reader.add_unit(unit)

    def rendered(chart: Source) -> Parsed:
        try:
            return list(from_helm(helm_template(chart, options), chart, reading.files))
        except SourceError as error:
            return [error]

    alone = charts if options.values else tree.undeclared_charts
    for chart, parsed in zip(alone, side_by_side(rendered, alone), strict=True):
        reader.add(chart, parsed)
    read = reader.manifests
    if not reader.recognised and not read.skipped:
        where = ", ".join(STANDARD_INPUT if each == "-" else each for each in paths)
        raise UserError(f"found no Kubernetes object in {where}; each needs a kind")
    one_file = [source.kind for source in sources] == ["file"] and not os.path.isdir(paths[0])
    faulty = [each for each in read.skipped if each.unreadable]
    if one_file and faulty and not (read.plain or read.builds):
        raise UserError(faulty[0].reason)  # there is no rest to audit
    return read


class _Reader:
    def __init__(self, namespace: str, tree: Tree) -> None:
        self.manifests, self.recognised = Manifests(), 0
        self._namespace, self._tree = namespace, tree
        self._said: set[Skipped] = set()

    def failed(self, error: SourceError) -> None:
        self._skip(error.file, error.line, error.cause, unreadable=True)

    def add_unit(self, unit: Unit) -> None:
        is_given = self._tree.reading.is_given(unit.source.path)
        if unit.failure and (unit.source.kind == "helmfile" or not is_given):
            self._skip(unit.failure.file, unit.failure.line, unit.failure.cause)
        elif unit.source.kind == "helmfile":
            for failure in self._tree.failures_in(unit):
                self._skip(failure.file, failure.line, failure.cause)
        else:
            self.add(unit.source, unit.parsed(), unit.namespace)

    def add(self, source: Source, found: Parsed, namespace: str = "") -> None:
        written = self._written(found, namespace or self._namespace)
        if source.kind == "component":
            self._skip(source.file, None, "no kustomization here uses this component")
        elif source.kind == "leftover":
            if any(isinstance(each, SourceError) or is_known(each) for each in found):
                self._skip(source.file, None, f"{UNUSED}; name it with -f to check it")
        elif source.kind == "file":
            self.manifests.plain += list(written)
        else:
            if not found:
                self._skip(source.file, None, "it gives no objects")
            own = list(written)
            if not (found and all(isinstance(each, SourceError) for each in found)):
                self.manifests.builds.append((source, own))

    def _written(self, found: Parsed, namespace: str) -> Iterator[Written]:
        for each in found:
            if isinstance(each, SourceError):
                self.failed(each)
                continue
            self.recognised += 1
            if is_known(each):
                try:
                    yield Written(model_of(each, namespace), each.line_of(()))
                except SourceError as error:
                    self.failed(error)
            elif failure := self._tree.failure_of(each):
                self._skip(each.file, each.line_of(("kind",)), failure.cause)
            elif not self._tree.has_followed(each) and (cause := why_not_checked(each)):
                self._skip(each.file, each.line_of(("kind",)), cause)

    def _skip(self, file: str, line: int | None, cause: str, unreadable: bool = False) -> None:
        """Once, though every overlay of a base may meet it."""
        if (skipped := Skipped(file, line, cause, unreadable)) not in self._said:
            self._said.add(skipped)
            self.manifests.skipped.append(skipped)
