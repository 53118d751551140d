"""Which values file belongs to which chart, where the user has not said so."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from throttlewatch.gitops.helm.chart import Chart
from throttlewatch.gitops.helm.values import SIZING, Layer, nodes, values_file
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.yamlfile import is_encrypted

_SUFFIXES = (".yaml", ".yml", ".json")
_NOT_VALUES = {"templates", "charts", "crds", "ci", "tests", "unittests", "files", "examples"}
_OWN_FILES = {"Chart.yaml", "values.yaml", "requirements.yaml", "values.schema.json"}
_OBJECT_KEY = re.compile("^(apiVersion|kind):", re.MULTILINE)
_VALUES_FOLDER = re.compile(r".*values.*|env(ironment)?s?|overlays?|config|clusters?|releases?")


class Layout:
    """The files that may be values, among those that the user gave and around the charts."""

    def __init__(self, charts: Sequence[Chart], given: Sequence[str], files: Files) -> None:
        self._charts, self._files = charts, files
        self._given = {_real(file) for file in given}
        around = [file for chart in charts for file in (*_inside(chart), *_beside(chart))]
        self._owned: list[tuple[Layer, list[Chart]]] = []
        self._broken: list[SourceError] = []
        for file in {_real(file): file for file in (*around, *given)}.values():
            self._read(file)

    def _read(self, file: str) -> None:
        try:
            text = self._files.text(file)
            if len(set(_OBJECT_KEY.findall(text))) == 2:  # spares parsing every manifest
                return
            layer = values_file(file, self._files)
        except SourceError as error:
            if "values" in Path(file).name:
                self._broken.append(error)
            return
        if is_encrypted(layer.values):
            del layer.values["sops"]
            if not any(SIZING.search(str(key)) for key, _ in nodes(layer.values)):
                return  # it only adds passwords to the file that has the sizes
        if not {"apiVersion", "kind"} <= layer.values.keys():
            self._owned.append((layer, self._owners(layer)))

    def values_of(self, chart: Chart, asked_for: bool) -> Layer | None:
        """None if there is no such file. Raises SourceError where it would have to guess."""
        for error in self._broken:
            if _is_near(error.file, chart):
                raise error
        found = [(layer, len(charts)) for layer, charts in self._owned if chart in charts]
        if not found:
            return None
        layer, sharing = found[0]
        given = _real(layer.file) in self._given or _is_inside(layer.file, chart)
        near = _is_near(layer.file, chart) and layer.values.keys() <= chart.top_keys
        sure = asked_for or near or _is_inside(layer.file, chart) or _names(layer.file, chart)
        sure = sure or (
            len(self._charts) == 1 and _real(layer.file).parent == _folder(chart).parent
        )
        if len(found) == sharing == 1 and given and sure:
            return layer
        listed = ", ".join(sorted(each.file for each, _ in found)[:6])
        cause = f"{listed} could hold its values; give those that you install it with as --values"
        raise SourceError(chart.source.file, f"{cause}, and the chart as --chart")

    def _owners(self, layer: Layer) -> list[Chart]:
        def claim(chart: Chart) -> tuple[bool, bool, int, bool]:
            shared = len(Path(os.path.commonpath([_real(layer.file), _folder(chart)])).parts)
            fits = layer.values.keys() <= chart.top_keys
            return _is_inside(layer.file, chart), _names(layer.file, chart), shared, fits

        best = max(map(claim, self._charts))
        return [chart for chart in self._charts if claim(chart) == best and _fits(layer, chart)]


def _fits(layer: Layer, chart: Chart) -> bool:
    known = len(layer.values.keys() & chart.top_keys)
    if "values" in Path(layer.file).name.lower():
        return known > 0 or not layer.values
    return 2 * known > len(layer.values)


def _real(path: str) -> Path:
    return Path(path).resolve()


def _folder(chart: Chart) -> Path:
    return _real(chart.source.path)


def _is_inside(file: str, chart: Chart) -> bool:
    return _real(file).is_relative_to(_folder(chart))


def _way(file: str, chart: Chart) -> tuple[str, ...]:
    """To the file, from the folder that it shares with the chart."""
    return _real(file).relative_to(os.path.commonpath([_real(file), _folder(chart)])).parts


def _is_near(file: str, chart: Chart) -> bool:
    way = _way(file, chart)
    return len(way) == 1 or bool(way and _VALUES_FOLDER.fullmatch(way[0]))


def _names(file: str, chart: Chart) -> bool:
    words = re.sub(r"[._]", "-", "-".join(("", *_way(file, chart), "")))
    return f"-{re.sub(r'[._]', '-', chart.name)}-" in words


def _inside(chart: Chart) -> Iterator[str]:
    for folder, folders, names in os.walk(chart.source.path):
        folders[:] = sorted(n for n in folders if n not in _NOT_VALUES and not n.startswith("."))
        own = _OWN_FILES if folder == chart.source.path else set()
        yield from _yaml_files(folder, sorted(set(names) - own))


def _beside(chart: Chart) -> Iterator[str]:
    """Also outside -f: while one of these could be meant, the chart's own values are not edited."""
    folder = os.path.normpath(os.path.join(chart.source.path, os.pardir))
    names = next(os.walk(folder), ("", [], []))[2]
    yield from _yaml_files(folder, sorted(name for name in names if "values" in name))


def _yaml_files(folder: str, names: Sequence[str]) -> Iterator[str]:
    paths = (os.path.join(folder, n) for n in names if n.endswith(_SUFFIXES) and n[0] != ".")
    return filter(os.path.isfile, paths)
