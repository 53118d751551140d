"""The releases of charts that no file declares. Their values and names have to be inferred."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from throttlewatch.errors import UserError
from throttlewatch.gitops.helm.chart import Chart
from throttlewatch.gitops.helm.layout import Layout
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.helm.render import Setup
from throttlewatch.gitops.helm.values import Layer
from throttlewatch.gitops.reading import Reading
from throttlewatch.manifests.source import Source, SourceError


def charts_of_applications(reading: Reading) -> list[Release]:
    """An app of apps is often installed by hand, and has to be read before what it declares."""
    charts = []
    for source in (each for each in reading.found.sources if each.kind == "chart"):
        with contextlib.suppress(SourceError):
            charts.append(reading.charts.read(source))
    found = []
    for chart in (each for each in charts if each.declares_applications):
        with contextlib.suppress(SourceError):  # then it is reported with the other charts
            near = _layout(charts, reading).values_of(chart, asked_for=False)
            setup = _setup(chart, [near] if near else [], is_ours=True)
            own = setup._replace(name=chart.name, namespace=reading.options.namespace)
            found.append(Release(own, reading))
    return [] if reading.helm.values or reading.options.values else found


def releases(
    sources: Sequence[Source], declared: Sequence[Release], reading: Reading
) -> Iterator[Release | SourceError]:
    """`declared` are those that the files declare. Raises UserError for options that do not fit."""
    asked, finder = reading.helm, reading.charts
    charts: list[Chart] = []
    # A release that is declared, but cannot be read, must not be guessed instead.
    sources = [each for each in sources if os.path.realpath(each.path) not in finder.named]
    if finder.given and os.path.realpath(finder.given.source.path) not in finder.named:
        charts.append(finder.given)
    # The chart of --chart is the only one if other options describe it.
    for source in () if asked.chart and (asked.values or asked.release) else sources:
        try:
            if (chart := finder.read(source)) is not finder.given:
                charts.append(chart)
        except SourceError as error:
            yield error
    chosen = [each for each in declared if each.is_chosen and not each.declares_applications]
    if asked.release and chosen:
        charts = []
    if (asked.values and len(chosen) + len(charts) > 1) or (asked.release and len(charts) > 1):
        raise UserError("the files hold several releases; choose one with --chart and --release")
    if asked.values and not (sources or charts or declared or finder.named):
        raise UserError("the files hold no chart for --values; give --chart")
    layout = _layout(charts, reading, declared) if charts and not asked.values else None
    for chart in charts:
        try:
            near = layout.values_of(chart, chart is finder.given) if layout else None
        except SourceError as error:
            yield error
            continue
        is_ours = any(_same_file(each.path, chart.source.path) for each in sources)
        setup = _setup(chart, [near] if near else finder.given_values, is_ours)
        yield Release(setup._replace(name=asked.release), reading)


def _layout(charts: Sequence[Chart], reading: Reading, declared: Sequence[Release] = ()) -> Layout:
    taken = {os.path.realpath(file) for each in declared for file in each.files}
    files = (each for each in reading.found.sources if each.kind in ("file", "leftover"))
    paths = [e.path for e in files if e.path != "-" and os.path.realpath(e.path) not in taken]
    return Layout(charts, paths, reading.files)


def _setup(chart: Chart, layers: Sequence[Layer], is_ours: bool) -> Setup:
    own = chart.own_values
    users = [layer for layer in layers if not (own and _same_file(layer.file, own.file))]
    if users:
        return Setup(chart, users, users[-1:])
    return Setup(chart, (), [own] if own and (is_ours or layers) else [])


def _same_file(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
