"""What an Argo CD Application deploys. The rules are those of its user guide and repo server."""

import contextlib
import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from throttlewatch.gitops.checkout import is_pinned, matching, repository_name
from throttlewatch.gitops.folders import sources_in
from throttlewatch.gitops.helm.chart import Contents
from throttlewatch.gitops.helm.finder import Wanted
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.helm.render import Setup
from throttlewatch.gitops.helm.values import (
    SIZING,
    Key,
    Layer,
    Values,
    list_at,
    mapping_at,
    merged,
    parameter,
    parse_values,
    values_file,
)
from throttlewatch.gitops.kustomize.above import Above
from throttlewatch.gitops.kustomize.overlay import Overlay
from throttlewatch.gitops.plain import PlainFile
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Spot, Unit, text_at
from throttlewatch.gitops.unseen import Unseen
from throttlewatch.manifests.find import kustomization_at
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.paths import at
from throttlewatch.text import decode

_SETTINGS = ("namespace", "namePrefix", "nameSuffix")


def application(declarer: Declarer, reading: Reading) -> Iterator[Unit]:
    raw = declarer.manifest.raw
    several: list[Key] = [
        ("spec", "sources", index) for index in range(len(list_at(raw, "spec", "sources")))
    ]
    for path in several or [("spec", "source")]:
        yield from _Source(Spot(declarer, path), declarer, reading).units()


class _Source:
    """One source of an Application, with the files in its folder that override its settings."""

    def __init__(self, spot: Spot, declarer: Declarer, reading: Reading) -> None:
        self._declarer, self._reading = declarer, reading
        self._checkout = reading.checkout(declarer)
        self._namespace = declarer.text("spec", "destination", "namespace")
        self._own = own = at(declarer.manifest.raw, spot.path)
        self._is_pinned = is_pinned(text_at(own, "targetRevision"))
        self._folder = None
        if text_at(own, "path") and self._checkout.is_at(text_at(own, "repoURL")) is not False:
            self._folder = self._checkout.find(text_at(own, "path"))
        self._parts: list[tuple[Spot, Values]] = [(spot, mapping_at(own))]
        for name in (".argocd-source.yaml", f".argocd-source-{declarer.manifest.name}.yaml"):
            if self._folder and os.path.isfile(file := os.path.join(self._folder, name)):
                self._parts.append((Spot(file), values_file(file, reading.files).values))
        self._settings = merged(*(values for _, values in self._parts))

    def units(self) -> Iterator[Unit]:
        folder, settings, files = self._folder, self._settings, self._reading.files
        is_chart = folder and os.path.isfile(os.path.join(folder, "Chart.yaml"))
        overlay = kustomization_at(folder, files) if folder else None
        is_helm = "helm" in settings and text_at(self._own, "path")
        units: Sequence[Unit] = []
        if "plugin" in settings or not (folder or is_helm or text_at(self._own, "chart")):
            # Anything may come of a plugin, and only what runs can tell.
            yield Unseen(self._declarer, (), [settings.get("plugin"), settings.get("kustomize")])
            if overlay:
                yield Overlay(overlay, self._reading, self._declarer, namespace=self._namespace)
        elif is_helm or text_at(self._own, "chart") or (is_chart and "kustomize" not in settings):
            yield from self._release_or_its_files()
        elif overlay:
            above = self._above()
            units = [Overlay(overlay, self._reading, self._declarer, above, self._namespace)]
        elif folder:
            sources = sources_in(folder, files, self._is_in_its_directory)
            plain = (each for each in sources if each.kind == "file")
            units = [PlainFile(each, files, self._declarer, self._namespace) for each in plain]
            for each in units:
                each.is_given = self._reading.is_given(each.source.path)
        for unit in units:
            unit.is_pinned = self._is_pinned
            yield unit

    def _spot(self, *path: str) -> Spot:
        """Where that setting wins, or else in the Application."""
        setting = (spot for spot, values in reversed(self._parts) if at(values, path) is not None)
        return next(setting, self._parts[0][0]).below(*path)

    def _editable(self, *path: str) -> Spot | None:
        spot = self._spot(*path)
        return None if self._is_pinned and isinstance(spot.holder, str) else spot

    def _above(self) -> Above:
        own = mapping_at(self._settings, "kustomize")
        return Above(
            self._editable("kustomize", "patches"),
            list_at(own, "patches"),
            {key: value for key in _SETTINGS if (value := text_at(own, key))},
            [str(each) for each in list_at(own, "components")],
        )

    def _is_in_its_directory(self, path: str) -> bool:
        own = mapping_at(self._settings, "directory")

        def matches(key: str) -> bool:
            patterns = text_at(own, key).removeprefix("{").removesuffix("}").split(",")
            return any(fnmatch.fnmatchcase(path, each.strip()) for each in patterns)

        is_near = bool(own.get("recurse")) or os.sep not in path
        is_included = (matches("include") or not own.get("include")) and not matches("exclude")
        return is_near and is_included and path.endswith((".yaml", ".yml", ".json"))

    def _release_or_its_files(self) -> Iterator[Unit]:
        try:
            release = self._release()
        except SourceError:
            yield self._unseen()
            raise
        yield from [release, self._unseen()] if release.failure else [release]

    def _unseen(self) -> Unseen:
        spots = []
        for name in map(str, list_at(self._settings, "helm", "valueFiles")):
            with contextlib.suppress(SourceError):
                spots += [Spot(each.file) for each in self._value_files(name, {})]
        return Unseen(self._declarer, spots)

    def _release(self) -> Release:
        helm, declarer = mapping_at(self._settings, "helm"), self._declarer
        if name := text_at(self._own, "chart"):
            url = text_at(self._own, "repoURL")
            url = url if "://" in url else f"oci://{url}"
            wanted = Wanted(name, text_at(self._own, "targetRevision"), url)
        elif (url := text_at(self._own, "repoURL")).startswith("oci://"):
            url, _, name = url.rstrip("/").rpartition("/")
            wanted = Wanted(name, text_at(self._own, "targetRevision"), url)
        else:
            wanted = Wanted(
                os.path.basename(text_at(self._own, "path").rstrip("/")), path=self._folder
            )
        chart = self._reading.charts.find(wanted, declarer)
        name = text_at(helm, "releaseName") or declarer.manifest.name
        namespace = text_at(helm, "namespace") or self._namespace or None
        arguments = [f"--api-versions={each}" for each in list_at(helm, "apiVersions")]
        if version := text_at(helm, "kubeVersion"):
            arguments.append(f"--kube-version={version}")
        setup, failure = Setup(chart, (), (), name, namespace, arguments), None
        try:
            setup = self._with_values(setup, helm)
        except SourceError as error:
            failure = error  # the chart is taken all the same, and is not read without its values
        release = Release(setup, self._reading, declarer)
        release.failure = failure
        return release

    def _with_values(self, setup: Setup, helm: Values) -> Setup:
        """parameters win over valuesObject or else values, and those over valueFiles."""
        if SIZING.search(str(helm.get("fileParameters"))):
            raise self._declarer.error("takes sizes from its fileParameters; change them there")
        given = self._reading.charts.given_values
        files = []
        for name in map(str, list_at(helm, "valueFiles")):
            found = list(self._value_files(name, setup.chart.contents))
            if not (found or given or helm.get("ignoreMissingValueFiles")):
                raise self._missing(name)
            files += found
        files += given
        if helm.get("valuesObject") is None and (text := text_at(helm, "values")):
            inline = Layer(
                parse_values(text, self._declarer.file), self._editable("helm", "values")
            )
        else:  # it is often applied client-side, which drops a null
            values, spot = mapping_at(helm, "valuesObject"), self._editable("helm", "valuesObject")
            inline = Layer(values, spot, keeps_null=False)
        layers = [*files, inline]
        parameters = self._editable("helm", "parameters")
        for index, each in enumerate(list_at(helm, "parameters")):
            spot = parameters and parameters.below(index, "value")
            is_text = bool(at(each, ("forceString",)))
            layers.append(
                parameter(text_at(each, "name"), text_at(each, "value"), spot, layers, is_text)
            )
        targets = [inline]
        if files and not inline.values:
            targets = [files[-1], inline]
        elif not inline.values and self._folder and not self._is_pinned:
            own = setup.chart.own_values
            targets = [own, inline] if own and self._reading.is_given(self._folder) else targets
        return setup._replace(layers=layers, targets=targets)

    def _value_files(self, name: str, archive: Contents) -> Iterator[Layer]:
        variables = {"NAME": self._declarer.manifest.name, "NAMESPACE": self._namespace}
        name = re.sub(r"\$\{?ARGOCD_APP_(NAME(?:SPACE)?)\b\}?", lambda m: variables[m[1]], name)
        editable, home = not self._is_pinned, self._folder
        if reference := re.match(r"\$([\w.-]+)/", name):
            source = self._referred(reference[1], name)
            editable = not is_pinned(text_at(source, "targetRevision"))
            name, home = name[reference.end() :], None
        elif name.startswith("/") and self._folder:
            name, home = name.lstrip("/"), None
        elif not self._folder:  # it is in the chart's archive
            if data := archive.get(os.path.normpath(name)):
                yield Layer(parse_values(decode(data), name), None)
            return
        if home is None and not glob.has_magic(name):
            paths = [*filter(None, [self._checkout.find(name)])]
        else:
            paths = matching(home or self._checkout.root, name)
        for path in filter(os.path.isfile, map(os.path.normpath, paths)):
            layer = values_file(path, self._reading.files)
            yield layer if editable else layer._replace(spot=None)

    def _referred(self, reference: str, name: str) -> Any:
        sources = list_at(self._declarer.manifest.raw, "spec", "sources")
        source = next((each for each in sources if text_at(each, "ref") == reference), None)
        url = text_at(source, "repoURL")
        is_here = self._checkout.is_at(url)
        if is_here is None and self._folder:  # then the chart's repository is this one
            is_here = repository_name(url) == repository_name(text_at(self._own, "repoURL"))
        if (source is None or is_here is False) and not self._reading.helm.values:
            cause = f"uses {name}, which is in another repository; run plan there"
            raise self._declarer.error(f"{cause}, or give that file as --values")
        return source

    def _missing(self, name: str) -> SourceError:
        shown = name.rpartition("/")[2].partition("?")[0] if "://" in name else name
        return self._declarer.error(
            f"uses {shown}, which is not among the files; give it as --values"
        )
