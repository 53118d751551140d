"""Edits of a kustomization, each proved by building it again."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from throttlewatch.gitops import patchfiles
from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.patchfiles import Target
from throttlewatch.gitops.plain import key_of
from throttlewatch.gitops.scratch import build_with
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.origins import as_written
from throttlewatch.manifests.source import BuildOptions, Source
from throttlewatch.patch.change import LeftAlone, ObjectChange, Patch
from throttlewatch.patch.patches import can_merge
from throttlewatch.patch.paths import EditError, at, changed, differ, differences, dotted

_MOST_BUILDS_FOR_A_CHANGE = 24

Method = Callable[[], None]  # one way to write an object's values down
Identity = tuple[str, str, str, str]


class Overlay:
    """A kustomization. Its bases, and files that another source uses too, are never edited."""

    def __init__(
        self,
        source: Source,
        options: BuildOptions,
        files: Files,
        built: Sequence[Manifest],
        manifests: Mapping[WorkloadKey, Manifest],
        other_user: Callable[[str], str | None],
    ) -> None:
        self._source, self._options, self._manifests = source, options, manifests
        self._files, self._built, self._other_user = files, built, other_user

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        left_alone = []
        made: list[ObjectChange] = []
        pending = [[each for each in changes if any(map(self._outstanding, each.objects))]]
        # Usually one build proves all changes. Otherwise they are halved to find the hard ones.
        while pending and (batch := pending.pop()):
            objects = [o for each in batch for o in map(self._outstanding, each.objects) if o]
            try:
                tries = 1 if batch[1:] else _MOST_BUILDS_FOR_A_CHANGE
                self._make(draft, objects, made, tries)
                made += objects
            except EditError as error:
                if half := len(batch) // 2:
                    pending += [batch[half:], batch[:half]]
                else:
                    left_alone.append(LeftAlone(batch[0], f"{self._source.file}: {error}"))
        return left_alone

    def _outstanding(self, change: ObjectChange) -> ObjectChange | None:
        built = self._manifests[key_of(change)].raw
        values = {p: v for p, v in change.values.items() if differ(at(built, p), v)}
        return change._replace(values=values) if values else None

    def _make(
        self, draft: Draft, objects: list[ObjectChange], made: list[ObjectChange], tries: int
    ) -> None:
        if user := self._other_user(self._source.path):
            raise EditError(f"it is a base of {user}, which would change too")
        failure = EditError()
        methods = [list(self._methods(draft, each)) for each in objects]
        for chosen in itertools.islice(itertools.product(*methods), tries):
            try:
                with draft.attempt():
                    for method in chosen:
                        method()
                    self._prove(draft, [*made, *objects])
                return
            except EditError as error:
                failure = error
        raise failure

    def _methods(self, draft: Draft, change: ObjectChange) -> Iterator[Method]:
        """The smallest edit first, which also leaves no dead value behind."""
        manifest, file = self._manifests[key_of(change)], self._source.file
        content = draft.open(file).documents[0]
        written = as_written(manifest, self._files)
        if written and written.name not in manifest.name:
            written = None
        target = _target(manifest, content, written.name if written else None)
        mergeable = can_merge(change.kind, change.values)
        for patch, index, document in patchfiles.patches_of(draft, file, target):
            ours = os.path.basename(patch).startswith(patchfiles.PREFIX)
            fits = (mergeable or isinstance(document, list)) and self._owns(patch)
            if fits and (ours or patchfiles.sets_any(document, change.values, manifest.raw)):
                yield partial(patchfiles.update, draft, patch, index, change.values, manifest.raw)
        resources = (
            os.path.join(self._source.path, str(r)) for r in at(content, ("resources",)) or ()
        )
        holds = os.path.realpath(manifest.file) in map(os.path.realpath, resources)
        if written and holds and self._owns(manifest.file):
            yield partial(draft.set_values, [(written, change)])
        add = partial(patchfiles.add, draft, file, target=target, values=change.values)
        if mergeable:
            yield partial(add, field="patches", merge=True)
        yield partial(add, field="patches", merge=False)
        if at(content, ("patchesJson6902",)):  # these are applied after `patches`
            yield partial(add, field="patchesJson6902", merge=False)
        if at(content, ("transformers",)):  # so are these, which may set the name and the namespace
            early = target._replace(name=target.written_name or target.name, namespace="")
            yield partial(add, target=early, field="patches", merge=mergeable)

    def _owns(self, file: str) -> bool:
        inside = os.path.realpath(file).startswith(os.path.realpath(self._source.path) + os.sep)
        return inside and not self._other_user(file)

    def _prove(self, draft: Draft, changes: Sequence[ObjectChange]) -> None:
        before = {_identity(each): each.raw for each in self._built}
        expected = dict(before)
        for change in changes:
            identity = _identity(self._manifests[key_of(change)])
            expected[identity] = changed(expected[identity], change.values)
        built = build_with(self._source, self._options, self._files, draft.edits())
        after = {_identity(each): each.raw for each in built}
        if after.keys() != expected.keys():
            raise EditError("with a patch, it would not build the same objects")
        for identity, raw in after.items():
            for path in differences(expected[identity], raw):
                subject = f"{dotted(path)} of {identity[1]} {identity[3]}"
                if differ(at(before[identity], path), at(expected[identity], path)):
                    later = "a replacement or a transformer may set it"
                    raise EditError(f"a patch does not change {subject}; {later}")
                raise EditError(f"a patch would also change {subject}")


def _identity(manifest: Manifest) -> Identity:
    version = str(manifest.raw.get("apiVersion"))
    return version, manifest.kind, manifest.namespace, manifest.name


def _target(manifest: Manifest, content: Any, written_name: str | None) -> Target:
    prefix, suffix = (str(at(content, (key,)) or "") for key in ("namePrefix", "nameSuffix"))
    name = manifest.name.removeprefix(prefix).removesuffix(suffix)
    namespace = "" if at(content, ("namespace",)) else manifest.namespace
    return Target(manifest.raw, name, namespace, written_name)
