"""Rendering one release again and again, and what differs between two renderings."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path as FilePath
from typing import Any, NamedTuple

from throttlewatch.gitops.helm.chart import Chart
from throttlewatch.gitops.helm.values import Layer, Values, merged
from throttlewatch.manifests.build import helm_template
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.origins import from_helm
from throttlewatch.manifests.source import BuildOptions, SourceError
from throttlewatch.manifests.yamltext import split
from throttlewatch.patch.change import Named, Path
from throttlewatch.patch.paths import at, dotted, with_value

_SAME_AS_ABSENT_IF_EMPTY = ("resources", "requests", "limits")


class Setup(NamedTuple):
    """A chart with the values that it is installed with. Later layers win."""

    chart: Chart
    layers: Sequence[Layer] = ()
    # The first that can be edited is: one of the layers, or the chart's own values.yaml.
    targets: Sequence[Layer] = ()
    name: str | None = None
    namespace: str | None = None
    arguments: Sequence[str] = ()  # for helm

    @property
    def values(self) -> Values:
        return merged(self.chart.defaults, *(layer.values for layer in self.layers))


class Rendered(NamedTuple):
    """One object, and each of its scalars by its path."""

    manifest: Manifest
    leaves: Mapping[Path, Any]

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.manifest.namespace, self.manifest.kind, self.manifest.name


class Place(NamedTuple):
    """A value in the object with this number in the rendering of the user's present files."""

    number: int
    path: Path


class Absent:
    """No value, which differs from null: the API server reads `cpu: null` as 0."""


ABSENT = Absent()


class Renderer:
    """Runs `helm template`. It writes only to a temporary folder."""

    def __init__(self, setup: Setup, options: BuildOptions, name: str, namespace: str) -> None:
        self._setup, self._name = setup, name
        self._options = options._replace(namespace=namespace)
        self._parsed: dict[str, list[Rendered]] = {}

    def render(self, on_top: Values | None = None) -> list[Rendered]:
        extra = [] if on_top is None else [on_top]
        trees = [*(each.file or each.values for each in self._setup.layers), *extra]
        with tempfile.TemporaryDirectory() as folder:
            return self._run(_written_out(self._setup.chart, folder), trees, folder, validate=False)

    def render_edited(
        self, trees: Sequence[str | bytes | Values], own: bytes | None
    ) -> list[Rendered]:
        """With these layers, and these values of the chart's own. It checks them by its schema."""
        chart = self._setup.chart
        if own is not None:
            contents = chart.contents | {"values.yaml": own}
            chart = chart._replace(contents=contents, is_as_on_disk=False)
        with tempfile.TemporaryDirectory() as folder:
            return self._run(_written_out(chart, folder), trees, folder, chart.schema_is_local)

    def _run(
        self, chart: str, trees: Sequence[str | bytes | Values], folder: str, validate: bool
    ) -> list[Rendered]:
        files = []
        for number, tree in enumerate(trees):
            if isinstance(tree, dict):
                tree = json.dumps(tree, ensure_ascii=False).encode()
            if isinstance(tree, bytes):
                FilePath(folder, f"{number}.yaml").write_bytes(tree)
                tree = os.path.join(folder, f"{number}.yaml")
            files.append(tree)
        arguments = (
            *self._options.helm_arguments,
            *self._setup.arguments,
            f"--name-template={{{{{json.dumps(self._name)}}}}}",  # so that the name stays text
            f"--skip-schema-validation={str(not validate).lower()}",
            "--skip-tests",
        )
        source = self._setup.chart.source._replace(path=chart)
        text = helm_template(source, self._options._replace(values=files, helm_arguments=arguments))
        return [each for part, _ in split(text) for each in self._objects(part)]

    def _objects(self, text: str) -> list[Rendered]:
        """Most documents are the same in each rendering, and CRDs are slow to parse."""
        if text not in self._parsed:
            found = []
            for each in from_helm(text, self._setup.chart.source, Files()):
                if isinstance(each, SourceError):
                    raise each
                if not each.namespace:
                    raw = with_value(each.raw, ("metadata", "namespace"), self._options.namespace)
                    each = each._replace(raw=raw)
                found.append(Rendered(each, dict(_leaves(each.raw, ()))))
            self._parsed[text] = found
        return self._parsed[text]


def _written_out(chart: Chart, folder: str) -> str:
    if chart.is_as_on_disk:
        return chart.source.path
    try:
        for name, data in chart.contents.items():
            (file := FilePath(folder, "chart", name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
    except OSError as error:
        cause = f"cannot copy it to a temporary folder: {error}"
        raise SourceError(chart.source.file, cause) from None
    return os.path.join(folder, "chart")


def differences(before: Sequence[Rendered], after: Sequence[Rendered]) -> dict[Place, Any]:
    """The new values. An object that is new or gone has one entry, with an empty path."""
    found: dict[Place, Any] = {}
    for number, new in _paired(before, after).items():
        if new is None or number >= len(before):
            found[Place(number, ())] = ABSENT if new is None else new
        elif new is not before[number]:
            old = before[number].leaves
            for path in {**old, **new.leaves}:
                if (value := new.leaves.get(path, ABSENT)) != old.get(path, ABSENT):
                    found[Place(number, path)] = value
    return found


def _paired(before: Sequence[Rendered], after: Sequence[Rendered]) -> dict[int, Rendered | None]:
    """By name, and the rest by template: a hook's name may be random."""
    left, pairs = list(after), dict[int, Rendered | None]()
    for likeness in (lambda r: r.identity, lambda r: (r.manifest.kind, r.manifest.file)):
        for number, old in enumerate(before):
            if pairs.get(number) is None:
                alike = (i for i, new in enumerate(left) if likeness(new) == likeness(old))
                index = next(alike, None)
                pairs[number] = None if index is None else left.pop(index)
    return pairs | dict(enumerate(left, len(before)))


def _steps(items: list[Any]) -> list[Named | int]:
    names = [at(item, ("name",)) for item in items]
    named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return [Named(name) if named else index for index, name in enumerate(names)]


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if value and isinstance(value, dict):
        for name, item in value.items():
            if item or name not in _SAME_AS_ABSENT_IF_EMPTY:
                yield from _leaves(item, (*path, str(name)))
    elif value and isinstance(value, list):
        for step, item in zip(_steps(value), value, strict=True):
            yield from _leaves(item, (*path, step))
    else:
        yield path, value


def leaf_path(raw: Any, path: Path) -> Path | None:
    """The path as `Rendered.leaves` spells it, or None if a list lacks the item."""
    steps: list[str | int | Named] = []
    for step in path:
        if isinstance(step, str):
            raw = at(raw, (step,))
            steps.append(step)
            continue
        items = raw if isinstance(raw, list) else []
        matching = (i for i, item in enumerate(items) if step in (i, Named(at(item, ("name",)))))
        if (index := next(matching, None)) is None:
            return None
        raw = items[index]
        steps.append(_steps(items)[index])
    return tuple(steps)


def spelled(path: Path) -> str:
    """From the container on, where there is one."""
    start = next((i for i, step in enumerate(path) if step in ("containers", "initContainers")), 0)
    return dotted(path[start:])
