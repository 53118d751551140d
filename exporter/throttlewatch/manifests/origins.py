"""The objects that kustomize or helm gave, each traced to the file and the line it came from."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from throttlewatch.manifests.documents import Manifest, Parsed, manifests_in
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import kustomization_in, listed
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.manifests.yamltext import Path

_HELM_SOURCE = re.compile(r"^# Source: [^/\n]+/(.+?)\r?$", re.MULTILINE)


class _Expected(NamedTuple):
    """An object in a file, with the name and the namespace that kustomizations give it."""

    written: Manifest
    name: str
    namespace: str


def from_kustomize(output: str, source: Source, content: Any, files: Files) -> Parsed:
    """`content` is the kustomization's. Its own originAnnotations take quadratic time."""
    built = list(in_output(output, source))
    by_name: dict[tuple[str, str], list[_Expected]] = defaultdict(list)
    for expected in _listed(content, os.path.realpath(source.path), source, files, ()):
        by_name[expected.written.kind, expected.name].append(expected)
    names = {(each.kind, each.name) for each in built if isinstance(each, Manifest)}
    # A transformer or a patch has renamed these.
    renamed = [each for key, alike in by_name.items() if key not in names for each in alike]
    for each in built:
        if isinstance(each, SourceError):
            yield each
            continue
        alike = by_name.get((each.kind, each.name)) or [
            e for e in renamed if e.written.kind == each.kind and e.written.name in each.name
        ]
        if not alike:
            yield each
            continue
        written = max(alike, key=partial(_likeness, each)).written
        yield each._replace(file=written.file, written=written, line_of=partial(_line, written))


def _listed(
    content: Any, folder: str, source: Source, files: Files, above: tuple[str, ...]
) -> Iterator[_Expected]:
    prefix, suffix, namespace = (
        next(listed(content, key), "") for key in ("nameprefix", "namesuffix", "namespace")
    )
    for entry in (e for key in ("resources", "bases", "components") for e in listed(content, key)):
        path = os.path.realpath(os.path.normpath(os.path.join(folder, entry)))
        found: Iterator[_Expected] = iter(())
        if os.path.isfile(path):
            own = files.manifests(source.spelled(path))
            found = (_Expected(each, each.name, each.namespace) for each in own)
        elif path not in above and (file := kustomization_in(path)):
            found = _listed(files.values(file), path, source, files, (*above, folder))
        for each in found:
            yield _Expected(each.written, prefix + each.name + suffix, namespace or each.namespace)


def _likeness(built: Manifest, expected: _Expected) -> tuple[int, bool]:
    return len(expected.name), expected.namespace == built.namespace


def _line(written: Manifest, _: Path) -> int | None:
    return written.line_of(())


def from_helm(output: str, source: Source, files: Files) -> Parsed:
    """A comment names the template, which is no file if the chart is an archive."""
    seen: Counter[tuple[str, str]] = Counter()
    for each in in_output(output, source):
        if isinstance(each, Manifest) and (named := _HELM_SOURCE.search(each.text)):
            file = os.path.normpath(os.path.join(source.path, named[1]))
            if os.path.isfile(file):
                line_of = partial(_template_line, file, each.kind, seen[file, each.kind], files)
                each = each._replace(file=file, line_of=line_of)
                seen[file, each.kind] += 1
        yield each


def in_output(output: str, source: Source) -> Parsed:
    for each in manifests_in(output, source.file):
        if isinstance(each, SourceError):
            yield SourceError(source.file, f"in line {each.line} of its output: {each.cause}")
        else:
            yield each._replace(line_of=lambda _: None)


def _template_line(file: str, kind: str, earlier: int, files: Files, _: Path) -> int | None:
    """A template is not YAML, so the line is that of the kind."""
    pattern = re.compile(rf"\s*kind:\s*['\"]?{re.escape(kind)}\b")
    lines = files.text(file).split("\n")
    found = [number for number, each in enumerate(lines, 1) if pattern.match(each)]
    return found[min(earlier, len(found) - 1)] if found else None
