"""Releases that a Flux HelmRelease or an Argo CD Application declares."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from throttlewatch.gitops.helm_chart import Chart
from throttlewatch.gitops.helm_render import Setup
from throttlewatch.gitops.helm_values import (
    Key,
    Layer,
    Values,
    list_at,
    mapping_at,
    merged,
    parse_values,
    values_file,
)
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import references
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.patch.paths import at

_GROUPS = {"HelmRelease": "helm.toolkit.fluxcd.io/", "Application": "argoproj.io/"}
_EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")


class Declared(NamedTuple):
    """One release as its manifest has it, after any kustomization."""

    files: Files
    raw: Values
    written: Sequence[Manifest]  # the object, and then its patches
    source: Key = ()  # of an Application
    overlay: str | None = None

    @property
    def file(self) -> str:
        return self.written[-1].file

    @property
    def title(self) -> str:
        return f"{self.raw['kind']} {_text(self.raw, 'metadata', 'name')}"

    @property
    def chart(self) -> str:
        """A name, or a path in a Git repository."""
        if self.source:
            return _text(self.raw, *self.source, "chart") or _text(self.raw, *self.source, "path")
        spec = mapping_at(self.raw, "spec")
        return _text(spec, "chart", "spec", "chart") or _text(spec, "chartRef", "name")

    @property
    def name(self) -> str:
        own, spec = _text(self.raw, "metadata", "name"), mapping_at(self.raw, "spec")
        if self.source:
            return _text(self.raw, *self.source, "helm", "releaseName") or own
        prefixed = "-".join(filter(None, [_text(spec, "targetNamespace"), own]))
        return _text(spec, "releaseName") or prefixed

    @property
    def is_surely_helm(self) -> bool:
        """An Application's bare path may as well hold manifests."""
        return not self.source or bool(
            {"helm", "chart"} & mapping_at(self.raw, *self.source).keys()
        )

    def charts_among(self, charts: Sequence[Chart]) -> list[Chart]:
        parts = Path(self.chart).parts
        paths = [(Path(chart.source.path).resolve(), chart) for chart in charts]
        at_path = [chart for path, chart in paths if parts and path.parts[-len(parts) :] == parts]
        if at_path or not self.is_surely_helm:
            return at_path
        return [chart for chart in charts if parts and chart.name == parts[-1]]

    def setup(self, chart: Chart, given: Sequence[Layer]) -> Setup:
        """`given` stands for values that are kept in the cluster. Raises SourceError."""
        if self.source:
            version = _text(self.raw, *self.source, "targetRevision")
            version = version if _text(self.raw, *self.source, "chart") else ""
        else:
            version = _text(self.raw, "spec", "chart", "spec", "version")
        if _EXACT_VERSION.fullmatch(version) and version.lstrip("v") != chart.version.lstrip("v"):
            found = f"{chart.source.path} is {chart.version}"
            raise self.error(f"installs version {version}, and {found}; give that one as --chart")
        return self._argo(chart, given) if self.source else self._flux(chart, given)

    def error(self, cause: str) -> SourceError:
        return SourceError(self.file, f"{self.title} {cause}")

    def _flux(self, chart: Chart, given: Sequence[Layer]) -> Setup:
        spec = mapping_at(self.raw, "spec")
        # A Secret is taken to hold passwords, unless it is aimed at a key that matters here.
        for each in [] if given else list_at(spec, "valuesFrom"):
            if _text(each, "kind") == "ConfigMap" or "resources" in _text(each, "targetPath"):
                origin = f"{_text(each, 'kind')} {_text(each, 'name')}"
                raise self.error(f"takes values from {origin}; give them as --values")
        if re.search(r"\bresources\b", str(spec.get("postRenderers"))):
            raise self.error("patches resources in its postRenderers; change them there")
        names = map(str, list_at(spec, "chart", "spec", "valuesFiles"))
        files = [values_file(self._locate(name, chart), self.files) for name in names]
        inline = [_layer(each, ("spec", "values"), len(self.written) == 1) for each in self.written]
        layers = [*files, *given, *inline]
        namespace = _text(spec, "targetNamespace") or _text(self.raw, "metadata", "namespace")
        setup = Setup(chart, layers, inline[-1], self.name, namespace or None)
        return self._in_overlay(setup, inline, ("spec", "values"))

    def _argo(self, chart: Chart, given: Sequence[Layer]) -> Setup:
        helm = mapping_at(self.raw, *self.source, "helm")
        files = []
        for name in map(str, list_at(helm, "valueFiles")):
            try:
                files.append(values_file(self._locate(name, chart), self.files))
            except SourceError:
                if not (given or helm.get("ignoreMissingValueFiles")):
                    raise
        own = Path(chart.own_values or os.devnull).resolve()
        files = [*(each for each in files if Path(each.file).resolve() != own), *given]
        key = (*self.source, "helm", "valuesObject")
        inline = [_layer(each, key, False) for each in self.written]  # often applied client-side
        arguments = [
            f"--set{'-string' if at(each, ('forceString',)) else ''}={_text(each, 'name')}="
            + re.sub(r"(?<!\\),", r"\\,", _text(each, "value"))
            for each in list_at(helm, "parameters")
        ]
        namespace = _text(self.raw, "spec", "destination", "namespace") or None
        setup = Setup(chart, files, files[-1] if files else None, self.name, namespace, arguments)
        if not helm.get("valuesObject") and (text := _text(helm, "values")):
            # Argo CD ignores the text once there is a valuesObject, so none may be added.
            layer = Layer(self.file, parse_values(text, self.file), (*key[:-1], "values"))
            refusal = f"{self.title} has its values as text in helm.values; use helm.valuesObject"
            return setup._replace(layers=[*files, layer], refusal=refusal)
        if files and not helm.get("valuesObject"):
            return setup
        setup = setup._replace(layers=[*files, *inline], target=inline[-1])
        return self._in_overlay(setup, inline, key)

    def _in_overlay(self, setup: Setup, inline: Sequence[Layer], key: Key) -> Setup:
        if merged(*(layer.values for layer in inline)) != mapping_at(self.raw, *key):
            raise self.error("has values that its kustomization patches; change them in the patch")
        if self.overlay and not Path(self.file).resolve().is_relative_to(self.overlay):
            refusal = (
                f"{self.title} is in the base {self.file}; give the overlay a patch file for it"
            )
            return setup._replace(target=None, refusal=refusal)
        return setup

    def _locate(self, name: str, chart: Chart) -> str:
        """Beside the chart's own values, or from the root of a repository, which is not known."""
        from_root = re.sub(r"^(\$[\w-]+)?/", "", name)
        homes = [chart.source.path] if self.source and from_root == name else []
        for start in [] if homes else [os.path.dirname(self.file), chart.source.path]:
            homes += [os.path.join(start, *[os.pardir] * up) for up in range(9)]
        for home in homes:
            if os.path.isfile(path := os.path.normpath(os.path.join(home, from_root))):
                return path
        shown = name.rpartition("/")[2].partition("?")[0] if "://" in name else name
        raise self.error(f"uses {shown}, which is not among the files; give it as --values")


def declared_in(sources: Mapping[Source, Sequence[Manifest]], files: Files) -> Iterator[Declared]:
    for source, manifests in sources.items():
        declaring = [each for each in manifests if _declares(each)]
        if source.kind == "file" and source.path != "-":
            for each in declaring:
                yield from _releases(Declared(files, each.raw, [each]))
        elif source.kind == "kustomization" and declaring:
            yield from _kustomized(source, declaring, files)


def _kustomized(source: Source, declaring: Sequence[Manifest], files: Files) -> Iterator[Declared]:
    overlay = os.path.realpath(source.path)
    used = sorted(filter(os.path.isfile, references(source.path, files).local))
    written = [m for file in used for m in files.manifests(source.spelled(file)) if _declares(m)]
    for built in declaring:
        parts = [each for each in written if (each.kind, each.name) == (built.kind, built.name)]
        # The object itself, then the patches of bases, then those of the overlay.
        parts.sort(key=lambda each: Path(each.file).resolve().is_relative_to(overlay))
        parts.sort(key=lambda each: os.path.realpath(each.file) != os.path.realpath(built.file))
        if parts:
            yield from _releases(Declared(files, built.raw, parts, overlay=overlay))


def _releases(declared: Declared) -> Iterator[Declared]:
    found = [declared]
    if declared.raw["kind"] == "Application":
        several: list[Key] = [
            ("spec", "sources", i) for i in range(len(list_at(declared.raw, "spec", "sources")))
        ]
        found = [declared._replace(source=key) for key in several or [("spec", "source")]]
    return (each for each in found if each.chart)


def _layer(written: Manifest, key: Key, keeps_null: bool) -> Layer:
    values = mapping_at(written.raw, *key)
    return Layer(written.file, values, written.path + key, written.document, keeps_null)


def _declares(manifest: Manifest) -> bool:
    group = _GROUPS.get(manifest.kind)
    return bool(group and _text(manifest.raw, "apiVersion").startswith(group))


def _text(tree: Any, *key: str | int) -> str:
    return "" if (value := at(tree, key)) is None or isinstance(value, dict | list) else str(value)
