"""What one release of a helmfile deploys."""

import contextlib
import os
from collections.abc import Iterator

from throttlewatch.gitops.helm.finder import Wanted
from throttlewatch.gitops.helm.release import Release, require_no_patch_of_sizes
from throttlewatch.gitops.helm.render import Setup
from throttlewatch.gitops.helm.values import Layer, list_at, mapping_at, parameter
from throttlewatch.gitops.helmfile.program import beside
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Spot, Unit, text_at
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.paths import at

_PATCHES = ("strategicMergePatches", "jsonPatches", "transformers")


def release(declarer: Declarer, reading: Reading) -> Iterator[Unit]:
    spec = mapping_at(declarer.manifest.raw, "spec")
    is_chosen = reading.environment in (None, spec["environment"])
    try:
        chart = reading.charts.find(_wanted(declarer), declarer)
    except SourceError:
        if is_chosen:
            raise
        return
    spot = Spot(declarer, ("spec",)) if spec["editable"] else None
    trees = list_at(spec, "values")
    layers = [
        Layer(mapping_at(each), spot and spot.below("values", index))
        for index, each in enumerate(trees)
    ]
    targets = layers[-1:]
    for field in "set", "setString":
        for index, each in enumerate(list_at(spec, field)):
            own, text = spot and spot.below(field, index, "value"), text_at(each, "value")
            if text:
                layers.append(parameter(text_at(each, "name"), text, own, layers, field != "set"))
    namespace = text_at(spec, "namespace") or None
    unit = Release(
        Setup(chart, layers, targets, text_at(spec, "name"), namespace), reading, declarer
    )
    unit.is_chosen &= is_chosen
    for field in _PATCHES:
        patches = list_at(spec, field)
        with contextlib.suppress(SourceError):
            files = (beside(declarer.file, each) for each in patches if isinstance(each, str))
            patches = [*patches, *map(reading.files.text, files)]
        require_no_patch_of_sizes(unit, patches, field)
    yield unit


def _wanted(declarer: Declarer) -> Wanted:
    chart, version = declarer.text("spec", "chart"), declarer.text("spec", "version")
    alias, _, name = chart.partition("/")
    if os.path.exists(path := beside(declarer.file, chart)):
        return Wanted(os.path.basename(path), path=path)
    if chart.startswith("oci://"):
        url, _, name = chart.rpartition("/")
        return Wanted(name, version, url)
    repositories = list_at(declarer.manifest.raw, "spec", "repositories")
    repository = next((each for each in repositories if text_at(each, "name") == alias), None)
    if not at(repository, ("oci",)):
        return Wanted(os.path.basename(chart), version, text_at(repository, "url"))
    url, _, name = f"{text_at(repository, 'url').removeprefix('oci://')}/{name}".rpartition("/")
    return Wanted(name, version, f"oci://{url}", plain_http=bool(at(repository, ("plainHttp",))))
