"""The ways to write an object's values down in a kustomization, or in what declares it."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.values import list_at
from throttlewatch.gitops.kustomize import patchfiles
from throttlewatch.gitops.kustomize.above import Above
from throttlewatch.gitops.kustomize.patchfiles import Additions, Patches, Target
from throttlewatch.gitops.plain import PINNED
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Unit, text_at
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.references import references
from throttlewatch.manifests.source import Source
from throttlewatch.patch.change import Patch, Path
from throttlewatch.patch.patches import can_merge
from throttlewatch.patch.paths import EditError, at, dotted, is_variable

Method = Callable[[Additions], None]
Values = Mapping[Path, Any]


class Methods:
    """For one unit, with the files as the draft has them now."""

    def __init__(self, unit: Unit, above: Above, draft: Draft, reading: Reading) -> None:
        self._unit, self._above, self._draft, self._reading = unit, above, draft, reading
        self._patches = cache(partial(Patches, draft))
        self._resources = cache(self._find_resources)
        self._is_given = cache(reading.is_given)
        self._below = cache(lambda folder: references(folder, reading.files).local)

    def of(self, change: Patch, built: Manifest, values: Values) -> Iterator[Method]:
        """The smallest edit first, which leaves no dead value behind. There is at least one."""
        above, home = self._above, self._home_of(built)
        content = self._patches(home.file).content if home and home.kind != "file" else None
        target = _target(built, above.added_to(content))
        by_patch, rest = above.split(target, values)
        variables = {}
        for path in values:
            if (name := above.variable_at(target, path)) and values[path] is not None:
                variables[name] = values[path]
                for own in rest, *by_patch.values():
                    own.pop(path, None)

        def first(_: Additions) -> None:
            for index, own in by_patch.items():
                above.update(self._draft, index, target, own)
            for name, value in variables.items():
                self._set_variable(change, name, str(value))

        refusal = self._refusal(change, home, target, rest)
        if not rest:
            yield first
        elif home and not refusal:
            for method in self._in_folder(change, home, target, rest):
                yield partial(_both, first, method)
        closed = above.spot and self._draft.refusal(above.spot)
        if above.spot and not closed:
            yield lambda _: above.add(self._draft, target, values)
        elif rest and refusal:
            raise EditError(
                f"{refusal}, and {above.spot} takes no patch: {closed}" if closed else refusal
            )

    def _home_of(self, built: Manifest) -> Source | None:
        """The kustomization in which it can be patched, or its file if there is none."""
        if self._above.parts is None:
            return self._unit.source
        real = os.path.realpath(built.file)
        for part in self._above.parts:
            if real == os.path.realpath(part.path) or real in self._below(part.path):
                return part
        return None

    def _refusal(
        self, change: Patch, home: Source | None, target: Target, values: Values
    ) -> str | None:
        for path in values:
            if is_variable(at(target.built, path)):
                return f"{dotted(path)} is a variable; change it where that is set"
        if self._unit.is_pinned:
            return PINNED
        if home is None or not self._is_given(home.path):
            return "it is not under -f"
        if user := self._draft.other_user(self._unit, os.path.realpath(home.path), [change]):
            return f"it is a base of {user.label}, which would change too"
        return None

    def _set_variable(self, change: Patch, name: str, value: str) -> None:
        """Where it is set, unless others take it from there too."""
        draft, variable = self._draft, (self._above.variables or {}).get(name)
        spot = variable.spot if variable else None
        if not spot or draft.refusal(spot) or draft.other_user(self._unit, spot.identity, [change]):
            spot = self._above.own_variables and self._above.own_variables.below(name)
        if spot:
            draft.write(spot, {(): value})

    def _in_folder(
        self, change: Patch, home: Source, target: Target, values: Values
    ) -> Iterator[Method]:
        draft, written = self._draft, target.written
        if home.kind == "file":
            if written:
                yield lambda _: draft.set_values([(written, values)])
            return

        def owns(file: str) -> bool:
            real = os.path.realpath(file)
            inside = real.startswith(os.path.realpath(home.path) + os.sep)
            is_free = inside and not draft.other_user(self._unit, real, [change])
            return is_free and not draft.open(file).is_generated

        patches = self._patches(home.file)
        mergeable = can_merge(target.built["kind"], values)
        for patch in patches.of(target):
            ours = os.path.basename(patch.file).startswith(patchfiles.PREFIX)
            fits = (mergeable or isinstance(patch.document, list)) and owns(patch.file)
            if fits and (ours or patchfiles.sets_any(patch.document, values, target.built)):
                yield partial(self._update, patch, target, values)
        listed = written and os.path.realpath(written.file) in self._resources(home)
        if written and listed and owns(written.file):
            yield lambda _: draft.set_values([(written, values)])

        def add(field: str, merge: bool, own: Target = target, selects: bool = True) -> Method:
            patch = patchfiles.new_patch(own, values, merge)
            return lambda additions: additions.add(home.file, field, own, patch, selects)

        if mergeable and written:
            yield add("patches", merge=True, selects=False)
        if mergeable:
            yield add("patches", merge=True)
        yield add("patches", merge=False)
        if at(patches.content, ("patchesJson6902",)):  # these are applied after `patches`
            yield add("patchesJson6902", merge=False)
        if written and at(patches.content, ("transformers",)):  # so are these, which may rename it
            yield add("patches", mergeable, target._replace(name=written.name, namespace=""))

    def _update(
        self, patch: patchfiles.Patch, target: Target, values: Values, _: Additions
    ) -> None:
        patchfiles.update(self._draft.open(patch.file), patch.number, values, target.built)

    def _find_resources(self, home: Source) -> set[str]:
        entries = list_at(self._patches(home.file).content, "resources")
        return {os.path.realpath(os.path.join(home.path, str(each))) for each in entries}


def _both(first: Method, second: Method, additions: Additions) -> None:
    first(additions)
    second(additions)


def _target(built: Manifest, content: Any) -> Target:
    prefix, suffix = (text_at(content, key) for key in ("namePrefix", "nameSuffix"))
    name = built.name.removeprefix(prefix).removesuffix(suffix)
    namespace = "" if text_at(content, "namespace") else built.namespace
    return Target(built.raw, name, namespace, built.written)
