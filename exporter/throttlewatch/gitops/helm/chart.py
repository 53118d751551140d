"""What a chart's files say about its values, with those of its vendored subcharts."""

import io
import json
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.gitops.helm_values import (
    Key,
    Values,
    list_at,
    mapping_at,
    merged,
    nodes,
    parse_values,
)
from throttlewatch.manifests.files import MAX_FILE_BYTES, Files
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.text import decode

_DEEPEST_SUBCHART = 8
_REFERENCE = re.compile(r"\.Values((?:\)?\.\w+)+)")
_FIELD = re.compile(r"[.\"](\w+)")

_Contents = dict[str, bytes]


class Chart(NamedTuple):
    """A chart in a folder or an archive. A subchart's keys are below its name or alias."""

    source: Source
    name: str
    version: str
    defaults: Values
    subchart_defaults: Values
    references: set[Key]  # that templates spell out, such as .Values.web.resources
    words: set[str]  # every field that a template names, below whatever key
    schema_is_local: bool

    @property
    def own_values(self) -> str | None:
        folder = self.source.path
        return os.path.join(folder, "values.yaml") if os.path.isdir(folder) else None

    @property
    def top_keys(self) -> set[str | int]:
        return {"global", *self.defaults, *(key[0] for key in self.references)}


def read_chart(source: Source, files: Files) -> Chart:
    """Raises SourceError, also for a dependency that is not vendored."""
    if os.path.isdir(source.path):
        return _chart(source, files.tree(source.path), 0)
    return _chart(source, _archive(files.read(source.path), source), 0)


def _chart(source: Source, files: _Contents, depth: int) -> Chart:
    def text(name: str) -> str:
        return decode(files.get(name, b""))

    def parsed(name: str) -> Values:
        own = depth == 0 and os.path.isdir(source.path)
        return parse_values(text(name), os.path.join(source.path, name) if own else source.file)

    if "Chart.yaml" not in files or depth > _DEEPEST_SUBCHART:
        raise SourceError(source.path, "it is no chart; give the folder that has Chart.yaml")
    head = merged(parsed("requirements.yaml"), parsed("Chart.yaml"))
    defaults = parsed("values.yaml")
    templates = "\n".join(text(name) for name in files if name.startswith("templates/"))
    references: set[Key] = {
        tuple(each.replace(")", "").split(".")[1:]) for each in _REFERENCE.findall(templates)
    }
    words, local = set(_FIELD.findall(templates)), _is_local(text("values.schema.json"))
    vendored = (_chart(source, each, depth + 1) for each in _subcharts(files, source))
    subcharts = {each.name: each for each in vendored}
    listed = [each for each in list_at(head, "dependencies") if isinstance(each, dict)]
    names = {str(each.get("alias") or each.get("name")): str(each.get("name")) for each in listed}
    if depth == 0 and (missing := sorted(set(names.values()) - subcharts.keys())):
        cause = f"it depends on {', '.join(missing)}, which its charts/ folder lacks"
        raise SourceError(source.file, f"{cause}; run 'helm dependency build', or give --chart")
    names |= {name: name for name in subcharts if name not in names.values()}
    below: Values = {}
    for alias, name in names.items():
        if chart := subcharts.get(name):
            shared = {"global": mapping_at(chart.defaults, "global")}
            below = merged(shared, {alias: chart.defaults}, below)
            references |= {k if k[0] == "global" else (alias, *k) for k in chart.references}
            words |= chart.words
            local = local and chart.schema_is_local
    name, version = str(head.get("name")), str(head.get("version"))
    return Chart(source, name, version, merged(below, defaults), below, references, words, local)


def _subcharts(files: _Contents, source: Source) -> Iterator[_Contents]:
    for name, data in files.items():
        if re.fullmatch(r"charts/[^/]+\.tgz", name):
            yield _archive(data, source)
        elif found := re.fullmatch(r"(charts/[^/]+/)Chart\.yaml", name):
            yield {n.removeprefix(found[1]): d for n, d in files.items() if n.startswith(found[1])}


def _archive(data: bytes, source: Source) -> _Contents:
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                if (size := size + member.size) > MAX_FILE_BYTES:
                    raise SourceError(source.file, "an archive of the chart is too large")
                name = member.name.partition("/")[2]
                if member.isfile() and (file := archive.extractfile(member)):
                    files[name] = file.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        raise SourceError(source.file, "an archive of the chart is no sound .tgz") from None
    return files


def _is_local(schema: str) -> bool:
    """Whether helm can check values against it without a download."""
    try:
        links = [
            (k[-1], v) for k, v in nodes(json.loads(schema or "{}")) if k and isinstance(v, str)
        ]
    except (ValueError, RecursionError):
        return False
    built_in = re.compile(r"https?://json-schema\.org/(schema|draft[-/][\d-]+/schema)#?")
    return all(
        built_in.fullmatch(value) if name == "$schema" else value.startswith("#")
        for name, value in links
        if name in ("$schema", "$ref", "$dynamicRef", "$recursiveRef")
    )
