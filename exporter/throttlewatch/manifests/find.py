"""The sources under some paths."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import KUSTOMIZATION_FILES, kustomization_in, references
from throttlewatch.manifests.source import STANDARD_INPUT, Source, SourceError

_SUFFIXES = (".yaml", ".yml", ".json")
_HELMFILES = ("helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d")
_TEMPLATE = re.compile(
    r".+\.(ya?ml|json)\.(?!bak|orig|old|rej)\w+"
    r"|.+\.(jsonnet|libsonnet|cue|j2|jinja2?|tpl|tmpl|tftpl|gotmpl|erb|template)"
)


class Found(NamedTuple):
    """The sources, and the places that could not be looked at."""

    sources: list[Source]
    faults: list[SourceError]
    templates: list[str]  # such as hpa.yaml.j2, which another tool has to render first


def find_sources(paths: Sequence[str], files: Files, exclude: Sequence[str] = ()) -> Found:
    """What a kustomization uses is no source of its own, unless `paths` names it."""
    result = Found([], [], [])
    candidates: dict[tuple[str, str], Source] = {}
    for path in paths:
        found = (
            _walk(path, exclude, result, files) if os.path.isdir(path) else [_named(path, files)]
        )
        for source in found:
            candidates.setdefault((source.kind, os.path.realpath(source.path)), source)
    uses = {
        real: references(source.path, files).local
        for (kind, real), source in candidates.items()
        if kind in ("kustomization", "component")
    }
    # Those in a cycle stay, so that building them reports it.
    used = {each for user, own in uses.items() for each in own if user not in uses.get(each, ())}
    # A component is never built alone, so what only it uses must be.
    built = {e for kind, real in candidates if kind == "kustomization" for e in uses[real] & used}
    theirs = {*uses, *(os.path.dirname(each) for each in used if os.path.isfile(each))}
    named = set(map(os.path.realpath, paths))
    for (kind, real), source in candidates.items():
        if real in named or os.path.realpath(source.file) in named:
            result.sources.append(source)
        elif real not in (built if kind == "kustomization" else used):
            left_over = kind == "file" and os.path.dirname(real) in theirs
            result.sources.append(source._replace(kind="leftover") if left_over else source)
    return result


def is_excluded(path: str, top: str, exclude: Sequence[str]) -> bool:
    if not exclude:
        return False
    forms = os.path.basename(path), os.path.normpath(path), os.path.relpath(path, top)
    return any(fnmatch.filter(forms, os.path.normpath(each)) for each in exclude)


def _named(path: str, files: Files) -> Source:
    if path == "-":
        return Source("file", path, STANDARD_INPUT)
    try:
        os.stat(path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check -f") from None
    folder, name = os.path.dirname(path) or ".", os.path.basename(path)
    if name == "Chart.yaml" or name.endswith(".tgz"):
        return Source("chart", folder if name == "Chart.yaml" else path, path)
    if name in _HELMFILES or os.path.basename(folder) == "helmfile.d":
        return Source("helmfile", path, path)
    if name in KUSTOMIZATION_FILES and (kustomization := kustomization_at(folder, files)):
        return kustomization
    return Source("file", path, path)


def _walk(top: str, exclude: Sequence[str], found: Found, files: Files) -> Iterator[Source]:
    def refused(error: OSError) -> None:
        found.faults.append(SourceError(error.filename, f"cannot read it: {error.strerror}"))

    def wanted(folder: str, name: str) -> bool:
        return not (name.startswith(".") or is_excluded(os.path.join(folder, name), top, exclude))

    for folder, folders, names in os.walk(top, onerror=refused):
        folders[:] = sorted(name for name in folders if wanted(folder, name))
        if os.path.basename(os.path.normpath(folder)) in _HELMFILES:
            folders.clear()
            yield Source("helmfile", folder, folder)
            continue
        kustomization = kustomization_at(folder, files)
        if kustomization:
            yield kustomization
        if "Chart.yaml" in names:
            folders.clear()
            chart = os.path.join(folder, "Chart.yaml")
            if _head(chart, files).get("type") != "library":
                yield Source("chart", folder, chart)
            continue
        for name in sorted(names):
            path = os.path.join(folder, name)
            if name in _HELMFILES and wanted(folder, name):
                yield Source("helmfile", path, path)
                continue
            if _TEMPLATE.fullmatch(name.lower()) and wanted(folder, name) and os.path.isfile(path):
                found.templates.append(path)
            if not name.lower().endswith(_SUFFIXES) or not wanted(folder, name):
                continue
            if not os.path.isfile(path):  # a pipe would never end
                found.faults.append(SourceError(path, "it is a broken link, or no regular file"))
            elif not (kustomization and name in KUSTOMIZATION_FILES):
                yield Source("file", path, path)


def kustomization_at(folder: str, files: Files) -> Source | None:
    if not (file := kustomization_in(folder)):
        return None
    head = _head(file, files)
    if str(head.get("apiVersion")).startswith("kustomize.toolkit.fluxcd.io/"):
        return None  # Flux's object of the same name
    return Source("component" if head.get("kind") == "Component" else "kustomization", folder, file)


def _head(file: str, files: Files) -> dict[str, Any]:
    """A fault in the file is reported when it is built."""
    with contextlib.suppress(SourceError):
        for value in files.values(file) if os.path.isfile(file) else ():
            return value if isinstance(value, dict) else {}
    return {}
