"""Edits of a kustomization, each proved by building it again."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from throttlewatch.gitops import patchfiles
from throttlewatch.gitops.draft import Draft, objects_in, set_values
from throttlewatch.gitops.namespaces import written_namespace
from throttlewatch.gitops.patchfiles import PatchFile, Target
from throttlewatch.gitops.plain import key_of
from throttlewatch.gitops.scratch import build_with
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import BuildOptions, Source
from throttlewatch.patch.change import Edits, LeftAlone, ObjectChange, Patch, Path
from throttlewatch.patch.patches import can_merge
from throttlewatch.patch.paths import EditError, at, changed, differ, differences, dotted

_MOST_BUILDS_FOR_A_CHANGE = 24

Method = Callable[[Draft], None]  # one way to write an object's values down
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

    def edit(self, changes: Sequence[Patch]) -> Edits:
        draft, left_alone = Draft(self._files), []
        made: list[ObjectChange] = []
        pending = [[each for each in changes if any(map(self._outstanding, each.objects))]]
        # Usually one build proves all changes. Otherwise they are halved to find the hard ones.
        while pending and (batch := pending.pop()):
            objects = [o for each in batch for o in map(self._outstanding, each.objects) if o]
            try:
                tries = 1 if batch[1:] else _MOST_BUILDS_FOR_A_CHANGE
                draft = self._proved(draft, objects, made, tries)
                made += objects
            except EditError as error:
                if half := len(batch) // 2:
                    pending += [batch[half:], batch[:half]]
                else:
                    left_alone.append(LeftAlone(batch[0], f"{self._source.file}: {error}"))
        return Edits(draft.edits(), left_alone)

    def _outstanding(self, change: ObjectChange) -> ObjectChange | None:
        built = self._manifests[key_of(change)].raw
        values = {p: v for p, v in change.values.items() if differ(at(built, p), v)}
        return change._replace(values=values) if values else None

    def _proved(
        self, draft: Draft, objects: list[ObjectChange], made: list[ObjectChange], tries: int
    ) -> Draft:
        if user := self._other_user(self._source.path):
            raise EditError(f"it is a base of {user}, which would change too")
        failure = EditError()
        methods = [list(self._methods(draft, each)) for each in objects]
        for chosen in itertools.islice(itertools.product(*methods), tries):
            attempt = draft.copy()
            try:
                for method in chosen:
                    method(attempt)
                self._prove(attempt, [*made, *objects])
                return attempt
            except EditError as error:
                failure = error
        raise failure

    def _methods(self, draft: Draft, change: ObjectChange) -> Iterator[Method]:
        """The smallest edit first, which also leaves no dead value behind."""
        manifest, file = self._manifests[key_of(change)], self._source.file
        content = draft.open(file).documents[0]
        written = _as_written(draft, manifest)
        target = _target(manifest, content, written[2] if written else None)
        mergeable = can_merge(change.kind, change.values)
        for patch in patchfiles.patches_of(draft, file, target):
            document = draft.open(patch.file).documents[patch.document]
            ours = os.path.basename(patch.file).startswith(patchfiles.PREFIX)
            fits = (mergeable or isinstance(document, list)) and self._owns(patch.file)
            if fits and (ours or patchfiles.sets_any(document, change.values, manifest.raw)):
                yield partial(_update, patch, change, target)
        resources = (
            os.path.join(self._source.path, str(r)) for r in at(content, ("resources",)) or ()
        )
        holds = os.path.realpath(manifest.file) in map(os.path.realpath, resources)
        if written and holds and self._owns(manifest.file):
            yield lambda attempt: set_values(attempt.open(manifest.file), [(*written[:2], change)])
        add = partial(patchfiles.add, kustomization=file, target=target, values=change.values)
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


def _update(patch: PatchFile, change: ObjectChange, target: Target, draft: Draft) -> None:
    patchfiles.update(draft.open(patch.file), patch.document, change.values, target.built)


def _identity(manifest: Manifest) -> Identity:
    version = str(manifest.raw.get("apiVersion"))
    return version, manifest.kind, written_namespace(manifest), manifest.name


def _target(manifest: Manifest, content: Any, written_name: str | None) -> Target:
    prefix, suffix = (str(at(content, (key,)) or "") for key in ("namePrefix", "nameSuffix"))
    name = manifest.name.removeprefix(prefix).removesuffix(suffix)
    namespace = "" if at(content, ("namespace",)) else written_namespace(manifest)
    return Target(manifest.raw, name, namespace, written_name)


def _as_written(draft: Draft, manifest: Manifest) -> tuple[int, Path, str] | None:
    """Its document, path and name in the file that it comes from, by the likeliest name."""
    try:
        objects = list(objects_in(draft.open(manifest.file)))
    except EditError:
        return None
    alike = []
    for index, path, kind, raw in objects:
        name = str(at(raw, ("metadata", "name")))
        if kind == manifest.kind and name in manifest.name:
            same_namespace = at(raw, ("metadata", "namespace")) == written_namespace(manifest)
            alike.append(((len(name), same_namespace), (index, path, name)))
    return max(alike, key=lambda each: each[0])[1] if alike else None
