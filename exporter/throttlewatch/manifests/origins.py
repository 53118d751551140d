"""The objects that kustomize or helm gave, each traced to the file and the line it came from."""

import os
import re
from collections import Counter
from functools import partial

from throttlewatch.manifests.documents import Manifest, Parsed, manifests_in
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.manifests.yamltext import Document, Path, documents

_ORIGIN = "config.kubernetes.io/origin"
_HELM_SOURCE = re.compile(r"^# Source: [^/\n]+/(.+?)\r?$", re.MULTILINE)


def from_kustomize(output: str, source: Source, start: str, files: Files) -> Parsed:
    """An annotation names the file of the base, by its path from the folder `start`."""
    for each in _in_output(output, source):
        if isinstance(each, Manifest) and (file := _origin(each, start)) and os.path.isfile(file):
            each = each._replace(file=source.spelled(file))
            each = each._replace(line_of=partial(_written_line, each, files))
        yield each


def from_helm(output: str, source: Source, files: Files) -> Parsed:
    """A comment names the template, which is no file if the chart is an archive."""
    seen: Counter[tuple[str, str]] = Counter()
    for each in _in_output(output, source):
        if isinstance(each, Manifest) and (named := _HELM_SOURCE.search(each.text)):
            file = os.path.normpath(os.path.join(source.path, named[1]))
            if os.path.isfile(file):
                line_of = partial(_template_line, file, each.kind, seen[file, each.kind], files)
                each = each._replace(file=file, line_of=line_of)
                seen[file, each.kind] += 1
        yield each


def as_written(built: Manifest, files: Files) -> Manifest | None:
    """The likeliest object in its base's file. Prefixes and suffixes may have changed the name."""
    alike = [each for each in files.manifests(built.file) if each.kind == built.kind]
    if len(alike) > 1:
        alike = [each for each in alike if each.name in built.name]
    return max(alike, key=lambda m: (len(m.name), m.namespace == built.namespace), default=None)


def _in_output(output: str, source: Source) -> Parsed:
    for each in manifests_in(output, source.file):
        if isinstance(each, SourceError):
            yield SourceError(source.file, f"in line {each.line} of its output: {each.cause}")
        else:
            yield each._replace(line_of=lambda _: None)


def _origin(built: Manifest, start: str) -> str | None:
    """It also takes the annotation away, which the user's own build does not have."""
    annotations = built.metadata.get("annotations")
    note = annotations.pop(_ORIGIN, "") if isinstance(annotations, dict) else ""
    origin = next((d.value for d in documents(str(note)) if isinstance(d, Document)), None)
    if isinstance(origin, dict) and origin.keys() == {"path"}:
        return os.path.normpath(os.path.join(start, str(origin["path"])))
    return None


def _written_line(built: Manifest, files: Files, _: Path) -> int | None:
    written = as_written(built, files)
    return written.line_of(()) if written else None


def _template_line(file: str, kind: str, earlier: int, files: Files, _: Path) -> int | None:
    """A template is not YAML, so the line is that of the kind."""
    pattern = re.compile(rf"\s*kind:\s*['\"]?{re.escape(kind)}\b")
    lines = files.text(file).split("\n")
    found = [number for number, each in enumerate(lines, 1) if pattern.match(each)]
    return found[min(earlier, len(found) - 1)] if found else None
