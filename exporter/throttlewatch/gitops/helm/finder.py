"""The chart that a release names: given, among the files, or from Helm's cache."""

import os
import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.gitops.helm.cache import Cache
from throttlewatch.gitops.helm.cache import Wanted as Wanted
from throttlewatch.gitops.helm.chart import Chart, Contents, contents_of, read_chart
from throttlewatch.gitops.helm.values import Layer, values_file
from throttlewatch.gitops.unit import Declarer
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import BuildOptions, Source, SourceError

RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_DEEPEST_DEPENDENCY = 8


class HelmOptions(NamedTuple):
    """What the files do not tell: --chart, --values and --release."""

    chart: str | None = None
    values: Sequence[str] = ()
    release: str | None = None


class ChartFinder:
    """Reads each chart once."""

    def __init__(
        self,
        sources: Sequence[Source],
        asked: HelmOptions,
        options: BuildOptions,
        files: Files,
        may_pull: bool,
    ) -> None:
        """Raises UserError for options that cannot be used."""
        if asked.release is not None and not RELEASE_NAME.fullmatch(asked.release):
            raise UserError("--release takes up to 53 lowercase letters, digits, dots and hyphens")
        self._sources = [each for each in sources if each.kind == "chart"]
        self._files, self._cache = files, Cache(options, may_pull)
        self._read: dict[str, Chart | SourceError] = {}
        self.named: set[str] = set()  # the real paths of those that a declarer may mean
        self.given_values: list[Layer] = [values_file(file, files) for file in asked.values]
        self.given = self.read(_chart_source(asked.chart)) if asked.chart else None

    def read(self, source: Source) -> Chart:
        """Raises SourceError."""
        real = os.path.realpath(source.path)
        if real not in self._read:
            try:
                self._read[real] = read_chart(source, self._with_dependencies(source, 0))
            except SourceError as error:
                self._read[real] = error
        if isinstance(found := self._read[real], SourceError):
            raise found
        return found

    def find(self, wanted: Wanted, declarer: Declarer) -> Chart:
        """Raises SourceError."""
        given = self.given
        is_named = given and (given.name == wanted.name or not wanted.is_name_known)
        if given and is_named:
            self.named.add(os.path.realpath(given.source.path))
            if _fits(given, wanted):
                return given
        if wanted.path:
            self.named.add(os.path.realpath(wanted.path))
            return self.read(_chart_source(wanted.path))
        # A repository may hold the sources of the charts that it publishes.
        namesakes = [given] if given and is_named else self._by_name.get(wanted.name, [])
        self.named.update(os.path.realpath(each.source.path) for each in namesakes)
        if archive := self._cache.archive(wanted, declarer.file):
            return self.read(Source("chart", archive, archive))
        fitting = [each for each in namesakes if _fits(each, wanted)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            cause = "which several charts in the files could be; give it as --chart"
            raise declarer.error(f"installs {wanted}, {cause}")
        fix = "get it with 'helm pull' and give it as --chart"
        fix = "fetch it with --pull, or give it as --chart" if wanted.can_be_pulled else fix
        if namesakes:
            found = f"{namesakes[0].source.path} is {namesakes[0].version}"
            raise declarer.error(f"installs version {wanted.version}, and {found}; {fix}")
        raise declarer.error(f"installs {wanted}, which is not on this machine; {fix}")

    @cached_property
    def _by_name(self) -> dict[str, list[Chart]]:
        found: dict[str, list[Chart]] = {}
        for source in self._sources:
            try:
                chart = self.read(source)
            except SourceError:  # it is reported as a source of its own
                continue
            found.setdefault(chart.name, []).append(chart)
        return found

    def _with_dependencies(self, source: Source, depth: int) -> Contents:
        """As after `helm dependency build`, which Argo CD, Flux and helmfile run."""
        return contents_of(source, self._files, partial(self._dependency, source, depth))

    def _dependency(
        self, parent: Source, depth: int, name: str, version: str, url: str
    ) -> Contents:
        wanted, path = Wanted(name, version, url), None
        if url.startswith("file://") and os.path.isdir(parent.path):
            path = os.path.normpath(os.path.join(parent.path, url.removeprefix("file://")))
        path = path or self._cache.archive(wanted, parent.file)
        if path and os.path.exists(path) and depth < _DEEPEST_DEPENDENCY:
            return self._with_dependencies(_chart_source(path), depth + 1)
        pull = "fetch it with --pull, " if wanted.can_be_pulled else ""
        cause = f"it depends on {name}, which its charts/ folder lacks"
        raise SourceError(
            parent.file, f"{cause}; {pull}run 'helm dependency build', or give --chart"
        )


def _fits(chart: Chart, wanted: Wanted) -> bool:
    return not wanted.is_exact or wanted.version.lstrip("v") == chart.version.lstrip("v")


def _chart_source(path: str) -> Source:
    path = (os.path.dirname(path) or ".") if os.path.basename(path) == "Chart.yaml" else path
    if not os.path.exists(path):
        raise UserError("--chart takes a folder or a .tgz on this machine; 'helm pull' makes one")
    return Source("chart", path, os.path.join(path, "Chart.yaml") if os.path.isdir(path) else path)
