"""The Helm releases in the user's files, and changes to their values."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm_chart import Chart, read_chart
from throttlewatch.gitops.helm_declared import Declared, declared_in
from throttlewatch.gitops.helm_edit import Editor
from throttlewatch.gitops.helm_layout import Layout
from throttlewatch.gitops.helm_names import RELEASE_NAME, name_and_namespace
from throttlewatch.gitops.helm_render import Renderer, Setup
from throttlewatch.gitops.helm_values import Layer, mapping_at, values_file
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.patch.change import LeftAlone, Patch


class HelmOptions(NamedTuple):
    """What the files do not tell: --chart, --values and --release."""

    chart: str | None = None
    values: Sequence[str] = ()
    release: str | None = None


class Release:
    """A chart with the user's values, rendered under the name that it has in the cluster."""

    def __init__(self, setup: Setup, options: BuildOptions, known: Collection[WorkloadKey]) -> None:
        self._setup = setup
        self._target_is_new = setup.target and not os.path.exists(setup.target.file)
        self.name, self.namespace = name_and_namespace(setup, options, known)
        self._renderer = Renderer(setup, options, self.name, self.namespace)
        self._present = self._renderer.render()
        self.manifests = [each.manifest for each in self._present]
        used = [*setup.layers, *filter(None, [setup.target])]
        self.files = list(dict.fromkeys(layer.file for layer in used if not layer.inside))

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        if self._setup.target and self._target_is_new:
            draft.create(self._setup.target.file, b"")
        return Editor(self._setup, self._renderer, self._present, draft).edit(changes)


def releases(
    sources: Mapping[Source, Sequence[Manifest]],
    helm_options: HelmOptions,
    options: BuildOptions,
    known: Collection[WorkloadKey],
    files: Files,
) -> list[Release | SourceError]:
    """Nothing is fetched. Raises UserError for options that cannot be used."""
    if helm_options.release is not None and not RELEASE_NAME.fullmatch(helm_options.release):
        raise UserError("--release takes up to 53 lowercase letters, digits, dots and hyphens")
    found: list[Release | SourceError] = []
    for setup in _unshared(list(_setups(sources, helm_options, files))):
        try:
            if isinstance(setup, SourceError):
                raise setup
            found.append(Release(setup, options, known))
        except SourceError as error:
            found.append(error)
    return found


def _setups(
    sources: Mapping[Source, Sequence[Manifest]], asked: HelmOptions, files: Files
) -> Iterator[Setup | SourceError]:
    given = [values_file(file, files) for file in asked.values]
    read = list(_charts(sources, asked, files))
    yield from (each for each in read if isinstance(each, SourceError))
    charts = [each for each in read if isinstance(each, Chart)]
    ours = {os.path.realpath(source.path) for source in sources if source.kind == "chart"}
    pairs = _paired(declared_in(sources, files), charts, asked)
    uses = Counter(chart.source for _, own in pairs for chart in own)
    plain = [] if asked.release and uses else [c for c in charts if c.source not in uses]
    count = uses.total() + len(plain)
    if (given and count > 1) or (asked.release and len(plain) > 1):
        raise UserError("the files hold several releases; choose one with --chart and --release")
    if given and not (read or pairs):
        raise UserError("the files hold no chart for --values; give --chart")
    paths = [s.path for s in sources if s.kind in ("file", "leftover") and s.path != "-"]
    layout = Layout(charts, paths, files) if plain and not given else None
    for declared, own in pairs:
        try:
            setup = _declared_setup(declared, own, given)
        except SourceError as error:
            yield error
            continue
        # Flux takes a changed chart only with a new version, and Argo CD at once.
        bare = declared.source and setup.target and not any(each.values for each in setup.layers)
        if bare and uses[own[0].source] == 1 and os.path.realpath(own[0].source.path) in ours:
            only_inline = all(each.inside for each in setup.layers)
            setup = setup._replace(target=_own_values(own[0])) if only_inline else setup
        yield setup
    for chart in plain:
        try:
            asked_for = bool(asked.chart) and chart is charts[0]
            near = layout.values_of(chart, asked_for) if layout else None
        except SourceError as error:
            yield error
            continue
        is_ours = os.path.realpath(chart.source.path) in ours
        yield _plain_setup(chart, [near] if near else given, is_ours)._replace(name=asked.release)


def _charts(
    sources: Iterable[Source], asked: HelmOptions, files: Files
) -> Iterator[Chart | SourceError]:
    """That of --chart comes first. It is the only one if other options describe it."""
    named = _chart_source(asked.chart) if asked.chart else None
    if named:
        yield read_chart(named, files)
        if asked.values or asked.release:
            return
    for source in sources:
        if source.kind == "chart" and not (named and _same_file(source.path, named.path)):
            try:
                yield read_chart(source, files)
            except SourceError as error:
                yield error


def _paired(
    declared: Iterable[Declared], charts: Sequence[Chart], asked: HelmOptions
) -> list[tuple[Declared, Sequence[Chart]]]:
    """Each declared release with the charts that it could mean."""
    pairs: list[tuple[Declared, Sequence[Chart]]] = []
    for each in declared:
        own = (asked.chart and each.charts_among(charts[:1])) or each.charts_among(charts)
        if asked.release in (None, each.name) and (own or each.is_surely_helm):
            pairs.append((each, own))
    if asked.chart and len(pairs) == 1 and mapping_at(pairs[0][0].raw, "spec", "chartRef"):
        return [(pairs[0][0], charts[:1])]  # a chartRef's name need not be the chart's
    return pairs


def _chart_source(path: str) -> Source:
    path = (os.path.dirname(path) or ".") if os.path.basename(path) == "Chart.yaml" else path
    if not os.path.exists(path):
        raise UserError("--chart takes a folder or a .tgz on this machine; 'helm pull' makes one")
    return Source("chart", path, os.path.join(path, "Chart.yaml") if os.path.isdir(path) else path)


def _declared_setup(declared: Declared, charts: Sequence[Chart], given: Sequence[Layer]) -> Setup:
    if len(charts) != 1:
        state = "several charts in the files could be" if charts else "is not among the files"
        fix = "give it as --chart" if charts else "get it with 'helm pull' and give it as --chart"
        raise declared.error(f"installs {declared.chart}, which {state}; {fix}")
    return declared.setup(charts[0], given)


def _plain_setup(chart: Chart, layers: Sequence[Layer], is_ours: bool) -> Setup:
    own = chart.own_values
    users = [layer for layer in layers if not (own and _same_file(layer.file, own))]
    if users:
        return Setup(chart, users, users[-1])
    return Setup(chart, (), _own_values(chart) if is_ours or layers else None)


def _own_values(chart: Chart) -> Layer | None:
    return Layer(chart.own_values, {}) if chart.own_values else None


def _unshared(setups: Sequence[Setup | SourceError]) -> Iterator[Setup | SourceError]:
    """An edit is proven for one release, so it may not reach another."""

    def place(layer: Layer) -> tuple[object, ...]:
        return os.path.realpath(layer.file), layer.document, layer.inside

    usable = (setup for setup in setups if isinstance(setup, Setup))
    uses = Counter(each for setup in usable for each in set(map(place, setup.layers)))
    for setup in setups:
        if isinstance(setup, Setup) and setup.target and uses[place(setup.target)] > 1:
            refusal = f"several releases use {setup.target.file}; give each its own values"
            setup = setup._replace(target=None, refusal=refusal)
        yield setup


def _same_file(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
