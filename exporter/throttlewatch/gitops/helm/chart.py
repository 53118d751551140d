"""What a chart's files say about its values, with those of its vendored subcharts."""

import io
import json
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from throttlewatch.gitops.helm.values import (
    Key,
    Layer,
    Values,
    list_at,
    mapping_at,
    merged,
    nodes,
    parse_values,
)
from throttlewatch.gitops.unit import Spot, text_at
from throttlewatch.manifests.files import MAX_FILE_BYTES, Files
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.text import decode

_DEEPEST_SUBCHART = 8
_REFERENCE = re.compile(r"\.Values((?:\)?\.\w+)+)")
_ASKS_FOR_KEDA = re.compile(r"APIVersions\.Has\W+keda\.sh")
_DECLARES = re.compile(r"^kind:\W*(Application|ApplicationSet|HelmRelease)\b", re.MULTILINE)
_MAKES_PODS = re.compile(r"^\s*containers:", re.MULTILINE)
_ADDED = "charts/throttlewatch-"  # the folders of dependencies that are not vendored
_FIELD = re.compile(r"[.\"](\w+)")

Contents = dict[str, bytes]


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
    asks_for_keda: bool  # whether the cluster has it
    declares_applications: bool  # for Argo CD or Flux
    contents: Contents
    is_as_on_disk: bool = True  # or it has to be written out before helm can render it

    @property
    def own_values(self) -> Layer | None:
        file = os.path.join(self.source.path, "values.yaml")
        return Layer({}, Spot(file), file) if os.path.isdir(self.source.path) else None

    def with_defaults(self, values: bytes) -> "Chart":
        chart = _chart(self.source, self.contents | {"values.yaml": values}, 0)
        return chart._replace(is_as_on_disk=False)

    @property
    def top_keys(self) -> set[str | int]:
        return {"global", *self.defaults, *(key[0] for key in self.references)}


def read_chart(source: Source, contents: Contents) -> Chart:
    """Raises SourceError."""
    is_whole = not any(name.startswith(_ADDED) for name in contents)
    return _chart(source, contents, 0)._replace(is_as_on_disk=is_whole)


def contents_of(
    source: Source, files: Files, fetch: Callable[[str, str, str], Contents]
) -> Contents:
    """`fetch` gives a dependency that charts/ lacks, by its name, version and repository."""
    if not os.path.isdir(source.path):
        return _archive(files.read(source.path), source)
    contents = files.tree(source.path)

    def listed(*names: str) -> list[Any]:
        texts = ((decode(contents.get(n, b"")), os.path.join(source.path, n)) for n in names)
        return list_at(merged(*(parse_values(*each) for each in texts)), "dependencies")

    present = {_head(each, source.file).get("name") for each in _subcharts(contents, source)}
    locked = listed("requirements.lock", "Chart.lock")
    for each in listed("requirements.yaml", "Chart.yaml"):
        if (name := text_at(each, "name")) not in present:
            pinned = next((own for own in locked if text_at(own, "name") == name), each)
            fetched = fetch(name, text_at(pinned, "version"), text_at(each, "repository"))
            contents |= {f"{_ADDED}{len(present)}/{n}": data for n, data in fetched.items()}
            present.add(name)
    return contents


def name_and_version(archive: bytes, file: str) -> tuple[str, str]:
    head = _head(_archive(archive, Source("chart", file, file)), file)
    return text_at(head, "name"), text_at(head, "version")


def _head(contents: Contents, file: str) -> Values:
    return parse_values(decode(contents.get("Chart.yaml", b"")), file)


def _chart(source: Source, files: Contents, depth: int) -> Chart:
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
    keda = bool(_ASKS_FOR_KEDA.search(templates))
    declares = bool(_DECLARES.search(templates)) and not _MAKES_PODS.search(templates)
    vendored = (_chart(source, each, depth + 1) for each in _subcharts(files, source))
    subcharts = {each.name: each for each in vendored}
    listed = [each for each in list_at(head, "dependencies") if isinstance(each, dict)]
    names = {str(each.get("alias") or each.get("name")): str(each.get("name")) for each in listed}
    names |= {name: name for name in subcharts if name not in names.values()}
    below: Values = {}
    for alias, name in names.items():
        if chart := subcharts.get(name):
            shared = {"global": mapping_at(chart.defaults, "global")}
            below = merged(shared, {alias: chart.defaults}, below)
            references |= {k if k[0] == "global" else (alias, *k) for k in chart.references}
            words |= chart.words
            local = local and chart.schema_is_local
            keda = keda or chart.asks_for_keda
    name, version = str(head.get("name")), str(head.get("version"))
    whole = merged(below, defaults)
    return Chart(
        source, name, version, whole, below, references, words, local, keda, declares, files
    )


def _subcharts(files: Contents, source: Source) -> Iterator[Contents]:
    for name, data in files.items():
        if re.fullmatch(r"charts/[^/]+\.tgz", name):
            yield _archive(data, source)
        elif found := re.fullmatch(r"(charts/[^/]+/)Chart\.yaml", name):
            yield {n.removeprefix(found[1]): d for n, d in files.items() if n.startswith(found[1])}


def _archive(data: bytes, source: Source) -> Contents:
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                if (size := size + member.size) > MAX_FILE_BYTES:
                    raise SourceError(source.file, "an archive of the chart is too large")
                name = member.name.partition("/")[2]
                is_inside = not name.startswith("/") and ".." not in name.split("/")
                if is_inside and member.isfile() and (file := archive.extractfile(member)):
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
