"""What the user has asked to be read, and what has been found so far."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from throttlewatch.gitops.checkout import Checkout
from throttlewatch.gitops.helm.finder import ChartFinder, HelmOptions
from throttlewatch.gitops.unit import Declarer, Unit
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import find_sources, is_excluded
from throttlewatch.manifests.source import BuildOptions

_NO_HELM_OPTIONS = HelmOptions()


class Reading:
    """All that the readers of Flux, Argo CD and helmfile share."""

    def __init__(
        self,
        paths: Sequence[str],
        options: BuildOptions,
        known: Collection[WorkloadKey] = (),
        helm: HelmOptions = _NO_HELM_OPTIONS,
        *,
        exclude: Sequence[str] = (),
        pull: bool = False,
        helmfile: bool = True,
        environment: str | None = None,
    ) -> None:
        self.paths, self.options, self.known, self.helm = paths, options, known, helm
        self.runs_helmfile, self.environment = helmfile, environment
        self.files = Files()
        self.found = find_sources(paths, self.files, exclude)
        self.charts = ChartFinder(self.found.sources, helm, options, self.files, pull)
        self._exclude = exclude
        self._tops = [Path(os.path.realpath(each)) for each in paths]
        # A file among them, such as kustomization.yaml, may stand for its folder.
        self._tops += [
            Path(os.path.realpath(e.path)) for e in self.found.sources if e.file in paths
        ]
        self._objects: dict[tuple[str, str], list[Declarer]] = defaultdict(list)
        self.replaced: dict[Unit, Declarer] = {}  # a source, by the declarer at the top of its unit

    def is_given(self, path: str) -> bool:
        """Whether it lies under -f."""
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(top) for top in self._tops)

    def is_excluded(self, path: str) -> bool:
        above = (path, *map(str, Path(path).parents))
        return any(is_excluded(p, top, self._exclude) for top in self.paths for p in above)

    def is_deployed(self, unit: Unit) -> bool:
        """Not once a declarer has turned out to deploy the source that it comes from."""
        if not unit.declarers:
            return unit not in self.replaced
        top = unit.declarers[-1]
        return self.replaced.get(top.unit, top) is top

    def checkout(self, declarer: Declarer) -> Checkout:
        """That of the topmost file, since a chart from elsewhere may give the declarer."""
        return Checkout([declarer, *declarer.unit.declarers][-1].unit.source.file, self.paths)

    def note(self, unit: Unit, manifest: Manifest) -> Declarer:
        self._objects[manifest.kind, manifest.name].append(found := Declarer(unit, manifest))
        return found

    def beside(self, declarer: Declarer, kind: str) -> list[Declarer]:
        """The objects of that kind in the same folder."""
        folder = os.path.dirname(os.path.realpath(declarer.file))
        alike = (each for key, own in self._objects.items() if key[0] == kind for each in own)
        return [each for each in alike if os.path.dirname(os.path.realpath(each.file)) == folder]

    def look_up(self, kind: str, namespace: str, name: str, by: Declarer) -> Declarer | None:
        """Each cluster may have its own, so the nearest counts."""
        route = [by, *by.unit.declarers]
        top = os.path.realpath(route[-1].file)

        def nearness(found: Declarer) -> tuple[bool, bool, int, int]:
            own = [found, *found.unit.declarers]
            common = os.path.commonpath([top, os.path.realpath(own[-1].file)])
            shared = len({each.unit for each in route} & {each.unit for each in own})
            return self.is_deployed(found.unit), found.unit is by.unit, shared, len(common)

        alike = (
            each
            for each in self._objects.get((kind, name), ())
            if not (namespace and each.namespace) or namespace == each.namespace
        )
        return max(alike, key=nearness, default=None)
