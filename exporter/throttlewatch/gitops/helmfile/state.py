"""A helmfile as a unit. It gives each release in each environment as an object."""

import contextlib
import os
import re
import shutil
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.values import list_at, mapping_at
from throttlewatch.gitops.helmfile import places
from throttlewatch.gitops.helmfile.mirror import mirrored
from throttlewatch.gitops.helmfile.program import Built, beside, releases_of
from throttlewatch.gitops.proof import in_halves, require_exactly
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Spot, Unit, text_at
from throttlewatch.manifests.documents import Manifest, Parsed
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.patch.change import LeftAlone, Patch
from throttlewatch.patch.paths import EditError

GROUP, KIND = "helmfile", "helmfile release"
_FILE = re.compile(r"[\w./-]+\.(?:ya?ml|gotmpl)\b(?:\.gotmpl)?")
_LOCAL_CHART = re.compile(r"""chart:\s*["']?([\w./-]+)""")
# `helmfile build` runs hooks, and looks secrets up.
_REACHES_OUT = re.compile(r"\bhooks\W*:|ref\+\w+://|fetchSecretValue|expandSecretRefs")


class Helmfile(Unit):
    """Each edit is proved by running helmfile again, for every environment."""

    def __init__(self, source: Source, reading: Reading) -> None:
        super().__init__(source)
        self._reading = reading
        self._environments: list[str] = []
        self._releases: dict[str, Built] = {}  # by the name of its object
        self.head = Manifest({"kind": "helmfile"}, source.file, lambda _: None, 0, (), "")

    def takes(self) -> Iterator[str]:
        for release in self._releases.values():
            yield release.file
            names = (each for each in list_at(release.entry, "values") if isinstance(each, str))
            yield from map(release.beside, names)
        # Also where it cannot be run, the values that it overrides must not pass for a source.
        if self._reading.runs_helmfile and not self._reading.helm.chart:
            for file, text in self.texts:
                yield from (beside(file, each) for each in _LOCAL_CHART.findall(text))

    def uses(self) -> Iterable[Hashable]:
        """Also where it cannot be run: the files that it names."""
        states = {os.path.realpath(self.source.path), *(e.file for e in self._releases.values())}
        own = [(f, text) for f, text in self.texts if _is_in(f, states)]
        named = (beside(file, name) for file, text in own for name in _FILE.findall(text))
        return {Spot(each).identity for each in (*named, *self.takes())}

    def origin_of(self, manifest: Manifest) -> Hashable:
        """Environments share a release only if it ends in the same values, and in no template."""
        release = self._releases[manifest.name]
        last = [each for each in list_at(release.entry, "values")[-1:] if isinstance(each, str)]
        if any(each.endswith(".gotmpl") for each in last or [release.file]):
            last.append(release.environment)
        return release.file, text_at(release.entry, "name"), *last

    def read(self) -> Parsed:
        self._require_that_it_may_run()
        chosen, file = self._reading.environment, self.source.file
        named = {name for _, text in self.texts for name in _environments(text)} or {"default"}
        errors = []
        pending = sorted({*named, *filter(None, [chosen])})
        for environment in pending:
            try:
                found = releases_of(self.source.path, environment, self._reading.options)
            except SourceError as error:
                errors.append(SourceError(file, f"in environment {environment}: {error.cause}"))
                continue
            self._environments.append(environment)
            more = {name for each in found for name in mapping_at(each.state, "environments")}
            pending += sorted(more - {*pending})
            self._releases |= {e.name: e._replace(file=self.source.spelled(e.file)) for e in found}
        if not self._environments:
            raise errors[0]
        return [*errors, *map(self._as_object, self._releases.values())]

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        def make(batch: Sequence[Patch]) -> None:
            wanted = [(self.manifest_of(o), o.values) for each in batch for o in each.objects]
            with draft.attempt():
                for manifest, values in wanted:
                    release = self._releases[manifest.name]
                    for path, value in values.items():
                        file = places.write(release, path[1:], value, draft)
                        if user := draft.other_user(self, Spot(file).identity, batch):
                            raise EditError(f"{user.label} uses {file} too")
                        if self.errors and release.environment not in re.split(r"[/._-]", file):
                            raise EditError(f"{file} may serve an environment that is not read")
                require_exactly([*draft.proved[self], *wanted], self.manifests, self._after(draft))
            draft.proved[self] += wanted

        return in_halves(changes, make, self.source.file)

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        """Of the files that it may read: those in its folder and those that they name."""
        pending: list[str] = []
        top = os.path.dirname(os.path.normpath(self.source.path)) or "."
        for folder, folders, names in os.walk(top):
            folders[:] = [] if "Chart.yaml" in names else [n for n in folders if n[0] != "."]
            pending += (os.path.join(folder, name) for name in names if _FILE.fullmatch(name))
        found: dict[str, tuple[str, str]] = {}
        while pending:
            if (real := os.path.realpath(path := pending.pop())) in found or not os.path.isfile(
                path
            ):
                continue
            with contextlib.suppress(SourceError):
                text = re.sub(r"(?m)(^|[ \t])#.*", "", self._reading.files.text(path))
                if not re.search("^kind:", text, re.MULTILINE):
                    found[real] = path, text
                    pending += (beside(path, name) for name in _FILE.findall(text))
        return sorted(found.values())

    def _require_that_it_may_run(self) -> None:
        file, fix = self.source.file, "allow it with --allow-remote"
        if not self._reading.runs_helmfile:
            raise SourceError(file, f"helmfile can run any command; {fix}")
        if not shutil.which("helmfile"):
            raise SourceError(file, "it must be run, and helmfile is not on PATH; install it")
        # They are read before helmfile reads them, so that a later save shows as a change.
        for path, text in self.texts:
            if not self._reading.options.allow_remote and (found := _REACHES_OUT.search(text)):
                cause = f"{path} has '{found[0]}', which may run a command or look a secret up"
                raise SourceError(file, f"{cause}; {fix}")

    def _after(self, draft: Draft) -> list[Manifest]:
        files = {each.file for each in self._releases.values()}
        try:
            with mirrored(draft.edits(), self.source.path, files) as path:
                built = (releases_of(path, e, self._reading.options) for e in self._environments)
                return [self._as_object(release) for own in built for release in own]
        except SourceError as error:
            raise EditError(f"with the change, {error.cause}") from None

    def _as_object(self, release: Built) -> Manifest:
        spec = {k: v for k, v in release.filled.items() if k not in ("chartPath", "secrets")}
        values = list_at(spec, "values")
        spec |= {
            "values": values or [{}],  # where a change can go
            # helmfile leaves out a file that is missing, and the others can then not be told.
            "editable": len(values) == len(list_at(release.entry, "values")),
            "environment": release.environment,
            "repositories": release.state.get("repositories"),
        }
        raw = {"apiVersion": f"{GROUP}/v1", "kind": KIND, "metadata": {"name": release.name}}
        return self.head._replace(raw=raw | {"spec": spec}, file=release.file)


def _is_in(file: str, places: Iterable[str]) -> bool:
    real = os.path.realpath(file)
    return any(f"{real}/".startswith(f"{os.path.realpath(each)}/") for each in places)


def _environments(text: str) -> list[str]:
    """helmfile cannot list them, and the file may be a template."""
    block = re.search(r"^environments:[ \t]*\r?\n((?:[ \t{].*\n?|\r?\n)*)", text, re.MULTILINE)
    names = re.findall(r"^( +)([\w.-]+):", block[1] if block else "", re.MULTILINE)
    return [name for indent, name in names if indent == names[0][0]]
