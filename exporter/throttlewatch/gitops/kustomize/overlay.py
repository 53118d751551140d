"""A kustomization as it is deployed. Each edit is proved by building it again."""

import contextlib
import itertools
import os
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.kustomize.above import Above
from throttlewatch.gitops.kustomize.methods import Methods
from throttlewatch.gitops.kustomize.patchfiles import Additions
from throttlewatch.gitops.kustomize.scratch import build_with
from throttlewatch.gitops.kustomize.variables import names_in, substituted
from throttlewatch.gitops.proof import Wanted, in_halves, require_exactly
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Unit, text_at
from throttlewatch.manifests.build import kustomize
from throttlewatch.manifests.documents import Manifest, Parsed, manifests_in
from throttlewatch.manifests.origins import from_kustomize, in_output
from throttlewatch.manifests.references import contents_at, references
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.patch.change import FileEdit, LeftAlone, Patch
from throttlewatch.patch.paths import NULL, EditError, at, differ
from throttlewatch.text import decode

_MOST_BUILDS_FOR_A_CHANGE = 24
_NOTHING_ABOVE = Above(None, (), {}, ())
_NO_RESTRICTIONS = "--load-restrictor=LoadRestrictionsNone"


class Overlay(Unit):
    """Its bases, and files that another unit uses too, are never edited."""

    def __init__(
        self,
        source: Source,
        reading: Reading,
        declarer: Declarer | None = None,
        above: Above = _NOTHING_ABOVE,
        namespace: str = "",
    ) -> None:
        super().__init__(source, declarer, namespace)
        self._reading, self._above, self._files = reading, above, reading.files
        self._options = options = reading.options
        if above.may_leave_its_folder:
            arguments = _NO_RESTRICTIONS, *options.kustomize_arguments
            self._options = options._replace(kustomize_arguments=arguments)
        self._built: dict[int, Manifest] = {}  # before variables are filled in, by the result

    def takes(self) -> Iterator[str]:
        yield self.source.path
        yield from self._above.component_folders(self.source.path)
        yield from (each.path for each in self._above.parts or ())

    def uses(self) -> Iterator[Hashable]:
        yield from self._inputs
        used = {name for each in self._built.values() for name in names_in(each.text)}
        for name, variable in (self._above.variables or {}).items():
            if (name in used or self.failure) and variable.spot:
                yield variable.spot.identity

    def read(self) -> Parsed:
        content = self._content(self._above, ())
        if self._above.changes_the_build:
            output = build_with(self.source, self._options, self._files, self._inputs, (), content)
        else:
            output = kustomize(self.source, self._options, self._files)
        found: list[Manifest | SourceError] = list(self._parts[1])
        for built in from_kustomize(output, self.source, content, self._files):
            if isinstance(built, Manifest):
                filled = _filled(built, self._above)
                self._built[id(filled)] = built
                found.append(filled)
            else:
                found.append(built)
        return found

    def file_behind(self, generated: Manifest, key: str) -> str | None:
        """The file from which a configMapGenerator has taken that value."""
        text = at(self._built[id(generated)].raw, ("data", key))
        alike = [each for each in filter(os.path.isfile, self._inputs) if self._holds(each, text)]
        is_ours = len(alike) == 1 and self._reading.is_given(alike[0]) and not self.is_pinned
        return self.source.spelled(alike[0]) if is_ours else None

    @property
    def only_namespace(self) -> str:
        """That of all its objects, as far as that is known without a build."""
        with contextlib.suppress(SourceError):
            return text_at(self._content(self._above, ()), "namespace") or self.namespace
        return self.namespace

    def text_around_its_charts(self) -> str | None:
        """Of all its files, if they are whole and it has helmCharts."""
        found = references(self.source.path, self._files)
        if found.inflating and not found.faults:
            with contextlib.suppress(SourceError):
                return " ".join(map(decode, contents_at(self._inputs, self._files).values()))
        return None

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        def make(batch: Sequence[Patch]) -> None:
            methods = Methods(self, self._above, draft, self._reading)
            wanted = [(each, w) for each in batch for w in self._outstanding(each)]
            ways = [methods.of(each, self._built[id(w[0])], w[1]) for each, w in wanted]
            # A batch gets only the first way of each, and the others are then not worked out.
            choices = [[*map(next, ways)]] if batch[1:] else itertools.product(*ways)
            failure = EditError()
            for chosen in itertools.islice(choices, _MOST_BUILDS_FOR_A_CHANGE):
                try:
                    with draft.attempt():
                        additions = Additions(draft)
                        for method in chosen:
                            method(additions)
                        additions.finish()
                        self._prove(draft, [w for _, w in wanted])
                    return
                except EditError as error:
                    failure = error
            raise failure

        pending = [each for each in changes if self._outstanding(each)]
        return in_halves(pending, make, self.source.file)

    def _outstanding(self, change: Patch) -> list[Wanted]:
        found: list[Wanted] = []
        for each in change.objects:
            manifest = self.manifest_of(each)
            values = {
                path: new
                for path, new in each.values.items()
                if new is NULL or differ(at(manifest.raw, path), new)
            }
            found += [(manifest, values)] if values else []
        return found

    def _prove(self, draft: Draft, wanted: Sequence[Wanted]) -> None:
        # An edit of Helm values may change a generated ConfigMap, and has its own proof.
        edits = [e for e in draft.edits() if os.path.realpath(e.path) not in draft.values_files]
        above = self._above.as_in(draft)
        try:
            content = self._content(above, edits) if above.changes_the_build else None
            output = build_with(
                self.source, self._options, self._files, self._inputs, edits, content
            )
        except SourceError as error:
            raise EditError(f"with the change, {error.cause}") from None
        built = (each for each in in_output(output, self.source) if isinstance(each, Manifest))
        after = [_filled(each, above) for each in built]
        hint = "a replacement or a transformer may set it"
        require_exactly([*draft.proved[self], *wanted], self.manifests, after, hint)
        draft.proved[self] += wanted

    def _content(self, above: Above, edits: Sequence[FileEdit]) -> Any:
        """The kustomization that is built."""
        if above.parts is not None:
            entries = [os.path.relpath(each, self.source.path) for each in self._parts[0]]
            return above.added_to({"resources": entries})
        real = os.path.realpath(self.source.file)
        edited = (each.after for each in edits if os.path.realpath(each.path) == real)
        documents = self._files.values(self.source.file, next(edited, None))
        return above.added_to(next(iter(documents), {}))

    @cached_property
    def _parts(self) -> tuple[list[str], list[SourceError]]:
        """Of a folder without a kustomization: those that can be built, and the others' faults."""
        paths, faults = [], []
        for part in self._above.parts or ():
            if part.kind != "file":
                paths.append(part.path)
                continue
            try:
                found = list(manifests_in(self._files.text(part.path), part.file))
            except SourceError as error:
                found = [error]
            faults += (own := [each for each in found if isinstance(each, SourceError)])
            if found and not own:
                paths.append(part.path)
        return paths, faults

    @cached_property
    def _inputs(self) -> set[str]:
        """The real paths of the files and folders that it is built from."""
        tops = [*self._parts[0], *self._above.component_folders(self.source.path)]
        if self._above.parts is None:
            tops.append(self.source.path)
        below = (path for each in tops for path in references(each, self._files).local)
        return {*map(os.path.realpath, tops), *below}

    def _holds(self, file: str, text: Any) -> bool:
        with contextlib.suppress(SourceError):
            return bool(self._files.text(file) == text)
        return False


def _filled(built: Manifest, above: Above) -> Manifest:
    if above.variables is None:
        return built
    return substituted(built, {name: each.value for name, each in above.variables.items()})
