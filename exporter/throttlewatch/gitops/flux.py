"""What a Flux Kustomization or a HelmRelease deploys. The rules are those of Flux's API specs."""

import base64
import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from throttlewatch.gitops.checkout import is_pinned
from throttlewatch.gitops.folders import sources_in
from throttlewatch.gitops.helm.chart import Chart
from throttlewatch.gitops.helm.finder import Wanted
from throttlewatch.gitops.helm.release import Release, require_no_patch_of_sizes
from throttlewatch.gitops.helm.render import Setup
from throttlewatch.gitops.helm.values import (
    SIZING,
    Layer,
    Values,
    list_at,
    mapping_at,
    merged,
    parameter,
    parse_values,
)
from throttlewatch.gitops.kustomize.above import Above
from throttlewatch.gitops.kustomize.overlay import Overlay
from throttlewatch.gitops.kustomize.variables import Variable
from throttlewatch.gitops.plain import PlainFile
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Spot, Unit, text_at
from throttlewatch.gitops.unseen import Unseen
from throttlewatch.manifests.find import kustomization_at
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.patch.paths import at
from throttlewatch.patch.yamlfile import is_encrypted
from throttlewatch.text import decode

LOOKED_UP = (
    *("ConfigMap", "Secret", "GitRepository", "HelmRepository", "OCIRepository", "HelmChart"),
    "ArtifactGenerator",
)
_SETTINGS = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
_LONGEST_RELEASE_NAME = 53


def takes_variables_from_objects(declarer: Declarer) -> bool:
    return bool(at(declarer.manifest.raw, ("spec", "postBuild", "substituteFrom")))


def kustomization(declarer: Declarer, reading: Reading) -> Iterator[Unit]:
    spec = mapping_at(declarer.manifest.raw, "spec")
    origin = _referred(declarer, spec.get("sourceRef"), reading)
    folder = _folder(declarer, origin, text_at(spec, "path"), reading)
    if not (folder and os.path.isdir(folder)):
        spots = (each.spot for each in (_variables(declarer, reading) or {}).values())
        yield Unseen(declarer, spots, spec.get("patches"))  # it seems to be in another repository
        return
    settings = {own: value for key, own in _SETTINGS.items() if (value := text_at(spec, key))}
    components = [str(each) for each in list_at(spec, "components")]
    if spec.get("ignoreMissingComponents"):
        components = [each for each in components if os.path.exists(os.path.join(folder, each))]
    above = Above(
        Spot(declarer, ("spec", "patches")),
        list_at(spec, "patches"),
        settings,
        components,
        _variables(declarer, reading),
        Spot(declarer, ("spec", "postBuild", "substitute")),
        may_leave_its_folder=True,
    )
    units: list[Unit]
    if own := kustomization_at(folder, reading.files):
        units = [Overlay(own, reading, declarer, above)]
    else:
        parts = list(sources_in(folder, reading.files, lambda p: p.endswith((".yaml", ".yml"))))
        is_editable = reading.is_given(folder) and not _is_pinned(origin)
        has_additions = above.patches or settings or components or above.variables is not None
        if has_additions or not is_editable:
            whole = Source("kustomization", folder, folder)
            units = [Overlay(whole, reading, declarer, above._replace(parts=parts))]
        else:
            units = [
                PlainFile(each, reading.files, declarer)
                if each.kind == "file"
                else Overlay(each, reading, declarer, above)
                for each in parts
            ]
    for unit in units:
        unit.is_pinned = _is_pinned(origin)
        yield unit


def helm_release(declarer: Declarer, reading: Reading) -> Iterator[Unit]:
    spec = mapping_at(declarer.manifest.raw, "spec")
    if not (spec.get("chart") or spec.get("chartRef")):  # it is only a patch
        return
    try:
        yield _release(declarer, spec, reading)
    except SourceError:
        holders = (_referred(declarer, each, reading) for each in list_at(spec, "valuesFrom"))
        yield Unseen(declarer, (s for each in holders if each for _, s in _data(each).values()))
        raise


def _release(declarer: Declarer, spec: Values, reading: Reading) -> Release:
    chart = _chart(declarer, reading)
    given = reading.charts.given_values
    inline = Layer(mapping_at(spec, "values"), Spot(declarer, ("spec", "values")))
    files, single = [], []
    for reference in list_at(spec, "valuesFrom"):
        found = _values_from(declarer, reference, reading)
        if found and (path := text_at(reference, "targetPath")):
            single.append((path, *found))
        elif found:
            text, spot = found
            files.append(Layer(parse_values(text, declarer.file), spot))
    layers = [*files, *given, inline]
    for path, text, spot in single:
        layers.append(parameter(path, text, spot, layers))
    targets = [inline] if inline.values else [*given[-1:], *files[-1:], inline]
    namespace = text_at(spec, "targetNamespace") or declarer.namespace
    setup = Setup(chart, layers, targets, _release_name(declarer), namespace or None)
    release = Release(setup, reading, declarer)
    require_no_patch_of_sizes(release, spec.get("postRenderers"), "postRenderers")
    return release


def _referred(by: Declarer, reference: Any, reading: Reading) -> Declarer | None:
    namespace = text_at(reference, "namespace") or by.namespace
    return reading.look_up(text_at(reference, "kind"), namespace, text_at(reference, "name"), by)


def _is_pinned(origin: Declarer | None) -> bool:
    reference = mapping_at(origin.manifest.raw, "spec", "ref") if origin else {}
    if origin and origin.manifest.kind == "OCIRepository":  # a range follows what CI pushes
        return "digest" in reference or is_pinned(text_at(reference, "tag"))
    is_named = is_pinned(text_at(reference, "name"))
    return is_named or bool(reference.keys() & {"tag", "semver", "commit"})


def _folder(declarer: Declarer, origin: Declarer | None, path: str, reading: Reading) -> str | None:
    checkout, kind = reading.checkout(declarer), declarer.text("spec", "sourceRef", "kind")
    if kind == "ExternalArtifact":
        copied = _copied_from(declarer, os.path.normpath(path), reading)
        return copied and checkout.find(copied)
    if kind in ("", "GitRepository"):
        is_elsewhere = origin and checkout.is_at(origin.text("spec", "url")) is False
        return None if is_elsewhere else checkout.find(path)
    # An artifact may have been pushed from any folder, so only a path that names one counts.
    return checkout.find(path) if os.path.normpath(path) != "." else None


def _copied_from(declarer: Declarer, path: str, reading: Reading) -> str | None:
    """The path in the repository from which an ArtifactGenerator copies that of the artifact."""
    name = declarer.text("spec", "sourceRef", "name")
    for generator in (each.manifest.raw for each in reading.beside(declarer, "ArtifactGenerator")):
        artifacts = (a for a in list_at(generator, "spec", "artifacts") if at(a, ("name",)) == name)
        for copy in (each for artifact in artifacts for each in list_at(artifact, "copy")):
            start = re.fullmatch(r"@[^/]+/([^*]*)\*\*", text_at(copy, "from"))
            rest = os.path.relpath(path, "." + text_at(copy, "to").removeprefix("@artifact"))
            if start and not rest.startswith(".."):
                return os.path.join(start[1], rest)
    return None


def _variables(declarer: Declarer, reading: Reading) -> dict[str, Variable] | None:
    """None where Flux substitutes nothing."""
    post_build = mapping_at(declarer.manifest.raw, "spec", "postBuild")
    found: dict[str, Variable] = {}
    for reference in list_at(post_build, "substituteFrom"):
        if holder := _referred(declarer, reference, reading):
            for name, (text, spot) in _data(holder).items():
                found[name] = Variable(text, spot)
    for name in mapping_at(post_build, "substitute"):
        spot = Spot(declarer, ("spec", "postBuild", "substitute", name))
        found[str(name)] = Variable(text_at(post_build, "substitute", name), spot)
    always = post_build.get("substituteStrategy") == "Always"
    return found if found or always or post_build.get("substituteFrom") else None


def _data(holder: Declarer) -> dict[str, tuple[str, Spot | None]]:
    """A Secret is never edited, and one that is encrypted tells nothing."""
    raw = holder.manifest.raw
    if is_encrypted(raw):
        return {}
    data = {str(name): text_at(raw, "data", name) for name in mapping_at(raw, "data")}
    if holder.manifest.kind == "ConfigMap":
        return {name: (text, _spot_of(holder, name, text)) for name, text in data.items()}
    found: dict[str, tuple[str, Spot | None]] = {}
    for name, text in data.items():
        with contextlib.suppress(ValueError):
            found[name] = decode(base64.b64decode(text)), None
    return found | {
        str(n): (text_at(raw, "stringData", n), None) for n in mapping_at(raw, "stringData")
    }


def _spot_of(holder: Declarer, name: str, text: str) -> Spot | None:
    if isinstance(holder.unit, Overlay) and not holder.manifest.written:
        # A patch of a generated ConfigMap would hide the file that it is made from.
        file = holder.unit.file_behind(holder.manifest, name) if "\n" in text else None
        return Spot(file) if file else None
    return Spot(holder, ("data", name))


def _values_from(
    declarer: Declarer, reference: Any, reading: Reading
) -> tuple[str, Spot | None] | None:
    holder, path = _referred(declarer, reference, reading), text_at(reference, "targetPath")
    key = text_at(reference, "valuesKey") or "values.yaml"
    if holder and (found := _data(holder).get(key)):
        return found
    # A Secret is taken to hold passwords, unless it is aimed at a key that matters here.
    matters = SIZING.search(path) if path else text_at(reference, "kind") == "ConfigMap"
    if matters and not (at(reference, ("optional",)) or reading.helm.values):
        origin = f"{text_at(reference, 'kind')} {text_at(reference, 'name')}"
        raise declarer.error(
            f"takes values from {origin}, which is not among the files; give them as --values"
        )
    return None


def _release_name(declarer: Declarer) -> str:
    parts = declarer.text("spec", "targetNamespace"), declarer.manifest.name
    name = declarer.text("spec", "releaseName") or "-".join(filter(None, parts))
    if len(name) <= _LONGEST_RELEASE_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _chart(declarer: Declarer, reading: Reading) -> Chart:
    spec = mapping_at(declarer.manifest.raw, "spec")
    holder, template = declarer, mapping_at(spec, "chart", "spec")
    if reference := spec.get("chartRef"):
        if not (found := _referred(declarer, reference, reading)):
            unknown = Wanted(text_at(reference, "name"), is_name_known=False)
            return reading.charts.find(unknown, declarer)
        if found.manifest.kind == "OCIRepository":
            return reading.charts.find(_artifact(found), declarer)
        holder, template = found, mapping_at(found.manifest.raw, "spec")
    name, origin = text_at(template, "chart"), _referred(holder, template.get("sourceRef"), reading)
    checkout, url = reading.checkout(declarer), origin.text("spec", "url") if origin else ""
    in_git = text_at(template, "sourceRef", "kind") in ("GitRepository", "Bucket")
    if in_git:
        path = None if checkout.is_at(url) is False else checkout.find(name)
        wanted = Wanted(os.path.basename(os.path.normpath(name)), path=path)
    else:
        is_plain = bool(origin and origin.text("spec", "insecure") == "true")
        wanted = Wanted(name, text_at(template, "version"), url, plain_http=is_plain)
    chart = reading.charts.find(wanted, declarer)
    trees = []
    for file in map(str, list_at(template, "valuesFiles")):
        if in_git and (path := checkout.find(file)):
            trees.append(parse_values(reading.files.text(path), path))
        elif (inside := os.path.normpath(file)) in chart.contents:
            trees.append(parse_values(decode(chart.contents[inside]), chart.source.file))
        elif not template.get("ignoreMissingValuesFiles"):
            raise declarer.error(f"uses {file}, which is neither among the files nor in the chart")
    # They take the place of the chart's values.yaml.
    return chart.with_defaults(json.dumps(merged(*trees)).encode()) if trees else chart


def _artifact(repository: Declarer) -> Wanted:
    url, _, name = repository.text("spec", "url").rstrip("/").rpartition("/")
    reference = mapping_at(repository.manifest.raw, "spec", "ref")
    version = text_at(reference, "semver") or text_at(reference, "tag").replace("_", "+")
    is_plain = repository.text("spec", "insecure") == "true"
    return Wanted(name, version, url, digest=text_at(reference, "digest"), plain_http=is_plain)
