"""The releases of a helmfile, as helmfile itself gives them, and edits of their values."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path as FilePath
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.finder import Wanted
from throttlewatch.gitops.helm.release import Release, require_no_patch_of_sizes
from throttlewatch.gitops.helm.render import Setup
from throttlewatch.gitops.helm.values import Layer, Values, list_at, mapping_at, parameter
from throttlewatch.gitops.mirror import mirrored
from throttlewatch.gitops.proof import in_halves, require_exactly
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Spot, Unit, text_at
from throttlewatch.manifests.build import run
from throttlewatch.manifests.documents import Manifest, Parsed
from throttlewatch.manifests.source import Source, SourceError, values_in
from throttlewatch.manifests.yamltext import split
from throttlewatch.patch.change import LeftAlone, Patch, Path
from throttlewatch.patch.paths import EditError, at, dotted, is_variable
from throttlewatch.patch.yamlfile import YamlFile

GROUP, KIND = "helmfile", "helmfile release"
_STATE_FILE = re.compile(r"^#\s+Source: (.+)$", re.MULTILINE)
_LOCAL_CHART = re.compile(r"""chart:\s*["']?([\w./-]+)""")
# `helmfile build` runs hooks, and looks secrets up.
_REACHES_OUT = re.compile(r"\bhooks\W*:|ref\+\w+://|fetchSecretValue|expandSecretRefs")
_PATCHES = ("strategicMergePatches", "jsonPatches", "transformers")


class Helmfile(Unit):
    """It gives each release in each environment as an object, with its values filled in."""

    def __init__(self, source: Source, reading: Reading) -> None:
        super().__init__(source)
        self._reading = reading
        self._folder = os.path.dirname(os.path.normpath(source.path)) or "."
        self._environments: list[str] = []
        self._written: dict[str, tuple[str, Values]] = {}  # by object: its file, and its entry

    @property
    def head(self) -> Manifest:
        return Manifest({"kind": "helmfile"}, self.source.file, lambda _: None, 0, (), "")

    def takes(self) -> Iterator[str]:
        for file, entry in self._written.values():
            yield file
            yield from (_beside(file, e) for e in list_at(entry, "values") if isinstance(e, str))
        # Where it cannot be run, the values that it would override must not pass for a source.
        if self.failure and self._reading.runs_helmfile and not self._reading.helm.chart:
            for file, text in self._texts():
                yield from (_beside(file, each) for each in _LOCAL_CHART.findall(text))

    def uses(self) -> Iterable[Hashable]:
        return ()

    def origin_of(self, manifest: Manifest) -> Hashable:
        """Environments share a release only if they end in the same values."""
        file, entry = self._written[manifest.name]
        last = [each for each in list_at(entry, "values")[-1:] if isinstance(each, str)]
        return file, text_at(entry, "name"), *last

    def read(self) -> Parsed:
        reading, file = self._reading, self.source.file
        if not reading.runs_helmfile:
            raise SourceError(file, "helmfile can run any command; allow it with --allow-remote")
        if not shutil.which("helmfile"):
            raise SourceError(file, "it must be run, and helmfile is not on PATH; install it")
        texts = self._texts()  # before helmfile reads them, so that a later save shows as a change
        for path, text in texts if not reading.options.allow_remote else ():
            if found := _REACHES_OUT.search(text):
                cause = f"{path} has '{found[0]}', which may run a command or look a secret up"
                raise SourceError(file, f"{cause}; allow it with --allow-remote")
        self._environments = sorted({name for _, text in texts for name in _environments(text)})
        self._environments = self._environments or ["default"]
        if reading.environment and reading.environment not in self._environments:
            self._environments.append(reading.environment)
        parsed: list[Manifest | SourceError] = []
        for environment in list(self._environments):
            try:
                parsed += self._releases(self.source.path, environment, self._written)
            except SourceError as error:
                self._environments.remove(environment)
                if reading.environment in (None, environment):
                    parsed.append(SourceError(file, f"in environment {environment}: {error.cause}"))
        if not self._environments:
            raise next(each for each in parsed if isinstance(each, SourceError))
        return parsed

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        def make(batch: Sequence[Patch]) -> None:
            wanted = [(self.manifest_of(o), o.values) for each in batch for o in each.objects]
            with draft.attempt():
                for manifest, values in wanted:
                    for path, value in values.items():
                        self._write(manifest, path[1:], value, draft)
                require_exactly([*draft.proved[self], *wanted], self.manifests, self._after(draft))
            draft.proved[self] += wanted

        return in_halves(changes, make, self.source.file)

    def _write(self, manifest: Manifest, path: Path, value: Any, draft: Draft) -> None:
        file, entry = self._written[manifest.name]
        if path[0] == "values" and isinstance(name := at(entry, path[:2]), str):
            values = draft.open(_beside(file, name))
            document, path = values.last, path[2:]
        else:
            values = draft.open(file)
            document, start = _release_in(
                values, text_at(entry, "name"), text_at(entry, "namespace")
            )
            if path[0] == "values" and not at(values.documents[document], (*start, "values")):
                values.set(document, (*start, "values"), [{}])
            path = (*start, *path)
        if is_variable(at(values.documents[document], path)):
            raise EditError(f"a template gives {dotted(path)}; change it where that takes it from")
        values.set(document, path, value)

    def _after(self, draft: Draft) -> list[Manifest]:
        try:
            with mirrored(draft.edits(), self.source.path) as path:
                return [m for each in self._environments for m in self._releases(path, each, {})]
        except SourceError as error:
            raise EditError(f"with the change, {error.cause}") from None

    def _releases(
        self, path: str, environment: str, written: dict[str, tuple[str, Values]]
    ) -> list[Manifest]:
        """Adds to `written`."""
        listed = json.loads(self._run(path, environment, "list", "--skip-charts", "--output=json"))
        wanted = {
            (e["namespace"], e["name"]) for e in listed or () if e["enabled"] and e["installed"]
        }
        if not wanted:
            return []
        entries = {key: entry for key, _, entry, _ in self._built(path, environment)}
        found = []
        for key, file, filled, state in self._built(path, environment, "--embed-values"):
            if key not in wanted:
                continue
            name = "/".join(filter(None, (environment, *key)))
            file = self.source.spelled(file)
            written[name] = file, entries[key]
            spec = {k: v for k, v in filled.items() if k not in ("chartPath", "secrets")}
            # helmfile leaves out a file that is missing, and the others can then not be told.
            spec["editable"] = len(list_at(filled, "values")) == len(
                list_at(entries[key], "values")
            )
            spec["values"] = list_at(filled, "values") or [{}]  # where a change can go
            spec |= {"environment": environment, "repositories": state.get("repositories")}
            raw = {"apiVersion": f"{GROUP}/v1", "kind": KIND, "metadata": {"name": name}}
            found.append(self.head._replace(raw=raw | {"spec": spec}, file=file))
        return found

    def _built(
        self, path: str, environment: str, *more: str
    ) -> Iterator[tuple[tuple[str, str], str, Values, Values]]:
        # With a chart in place of the releases' own, it pulls none from an OCI registry.
        with tempfile.TemporaryDirectory() as empty:
            FilePath(empty, "Chart.yaml").write_text("{apiVersion: v2, name: none, version: 0.0.0}")
            output = self._run(path, environment, "build", f"--chart={empty}", *more)
        for part, _ in split(output):
            named = _STATE_FILE.search(part)
            for state in values_in(part, self.source.file):
                for each in list_at(state, "releases"):
                    key = text_at(each, "namespace"), text_at(each, "name")
                    yield key, os.path.abspath(named[1] if named else path), each, state

    def _run(self, path: str, environment: str, *words: str) -> str:
        options = self._reading.options
        command = ["helmfile", *words, f"--file={os.path.abspath(path)}", "--skip-deps"]
        command += [f"--environment={environment}", "--allow-no-matching-release", "--quiet"]
        command.append(f"--helm-binary={shutil.which('helm') or 'helm'}")
        more = {} if options.allow_remote else {"HELMFILE_DISABLE_INSECURE_FEATURES": "true"}
        return run(command, self.source.file, options, more)

    def _texts(self) -> list[tuple[str, str]]:
        """Of the files that it may read: those in its folder, but for charts and manifests."""
        found = []
        for folder, folders, names in os.walk(self._folder):
            folders[:] = [] if "Chart.yaml" in names else [n for n in folders if n[0] != "."]
            for path in (os.path.join(folder, name) for name in sorted(names)):
                if path.endswith((".yaml", ".yml", ".gotmpl")) and os.path.isfile(path):
                    with contextlib.suppress(SourceError):
                        text = self._reading.files.text(path)
                        if not re.search("^kind:", text, re.MULTILINE):
                            found.append((path, re.sub(r"(?m)^\s*#.*", "", text)))
        return found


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
            files = (_beside(declarer.file, each) for each in patches if isinstance(each, str))
            patches = [*patches, *map(reading.files.text, files)]
        require_no_patch_of_sizes(unit, patches, field)
    yield unit


def _wanted(declarer: Declarer) -> Wanted:
    chart, version = declarer.text("spec", "chart"), declarer.text("spec", "version")
    alias, _, name = chart.partition("/")
    if os.path.exists(path := _beside(declarer.file, chart)):
        return Wanted(os.path.basename(path), path=path)
    if chart.startswith("oci://"):
        url, _, name = chart.rpartition("/")
        return Wanted(name, version, url)
    repositories = list_at(declarer.manifest.raw, "spec", "repositories")
    repository = next((each for each in repositories if text_at(each, "name") == alias), None)
    if not at(repository, ("oci",)):
        return Wanted(name or chart, version, text_at(repository, "url"))
    url, _, name = f"{text_at(repository, 'url').removeprefix('oci://')}/{name}".rpartition("/")
    return Wanted(name, version, f"oci://{url}", plain_http=bool(at(repository, ("plainHttp",))))


def _beside(file: str, path: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(file), path))


def _environments(text: str) -> list[str]:
    """helmfile cannot list them, and the file may be a template."""
    block = re.search(r"^environments:[ \t]*\r?\n((?:[ \t{].*\n?|\r?\n)*)", text, re.MULTILINE)
    names = re.findall(r"^( +)([\w.-]+):", block[1] if block else "", re.MULTILINE)
    return [name for indent, name in names if indent == names[0][0]]


def _release_in(file: YamlFile, name: str, namespace: str) -> tuple[int, Path]:
    found = [
        (number, ("releases", index))
        for number, document in enumerate(file.documents)
        for index, each in enumerate(list_at(document, "releases"))
        if text_at(each, "name") == name
        and (text_at(each, "namespace") in ("", namespace) or is_variable(each["namespace"]))
    ]
    if len(found) != 1:
        raise EditError(f"release {name} is not written out once; give it a values file")
    return found[0]
