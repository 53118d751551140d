"""A kustomization's patch files: which there are, how one is updated, and how one is added."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from throttlewatch.gitops.draft import Draft
from throttlewatch.patch.change import Named, Path
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.patches import json_patch, pointer
from throttlewatch.patch.paths import NULL, EditError, at, changed, indexed
from throttlewatch.patch.yamlfile import YamlFile

PREFIX = "throttlewatch-"
_HEADER = "# Written by `throttlewatch plan`, which updates it in later runs.\n"


class Target(NamedTuple):
    """An object as it is built, and as the kustomization's patches see it."""

    built: dict[str, Any]
    name: str  # before the kustomization's own prefix and suffix
    namespace: str  # empty where it tells no objects apart
    written_name: str | None  # in the file that it comes from

    @property
    def names(self) -> set[str]:
        return {self.name, self.written_name or self.name, self.built["metadata"]["name"]}


def patches_of(draft: Draft, kustomization: str, target: Target) -> Iterator[tuple[str, int, Any]]:
    """The file, number and content of each that seems to be for it, the last applied first."""
    content = draft.open(kustomization).documents[0]
    for field in ("patchesJson6902", "patches", "patchesStrategicMerge"):
        for entry in reversed(at(content, (field,)) or []):
            name = entry if isinstance(entry, str) else at(entry, ("path",))
            if not isinstance(name, str):
                continue
            file = os.path.normpath(os.path.join(os.path.dirname(kustomization), name))
            try:
                documents = draft.open(file).documents
            except EditError:  # such as an inline patch
                continue
            for index, document in reversed(list(enumerate(documents))):
                own = {"kind": at(document, ("kind",)), "name": at(document, ("metadata", "name"))}
                if document and _selects(at(entry, ("target",)) or own, target):
                    yield file, index, document


def _selects(selector: Any, target: Target) -> bool:
    if at(selector, ("kind",)) not in (None, target.built["kind"]):
        return False
    if target.namespace and at(selector, ("namespace",)) not in (None, target.namespace):
        return False
    return str(at(selector, ("name",))).replace("\\", "") in target.names


def sets_any(patch: Any, values: Mapping[Path, Any], built: Any) -> bool:
    """Whether it sets one of these values, or another in the same `resources`."""
    blocks = [p[: p.index("resources") + 1] if "resources" in p else p for p in values]
    if isinstance(patch, list):
        pointers = [pointer(indexed(built, each)) for each in blocks]
        return any(_overlaps(step, each) for step in patch for each in pointers)
    return any(at(patch, each) is not None for each in blocks)


def update(draft: Draft, patch: str, index: int, values: Mapping[Path, Any], built: Any) -> None:
    file = draft.open(patch)
    if isinstance(file.documents[index], list):
        _update_steps(file, index, values, built)
    else:
        _update_merge(file, index, values, built)


def _update_merge(file: YamlFile, index: int, values: Mapping[Path, Any], built: Any) -> None:
    for path in values:
        for depth, step in enumerate(path):
            if not isinstance(step, Named) or at(file.documents[index], path[: depth + 1]):
                continue
            # kustomize moves a patch's containers to the front, so those before are named too.
            for item in at(built, path[:depth])[: int(indexed(built, path)[depth]) + 1]:
                listed = at(file.documents[index], path[:depth]) or []
                if not at(listed, (Named(item["name"]),)):
                    file.set(index, (*path[:depth], len(listed)), {"name": item["name"]})
    # A key that is only taken out of the patch would get the base's value.
    file.set_all(index, {p: NULL if new is None else new for p, new in values.items()})


def _update_steps(file: YamlFile, index: int, values: Mapping[Path, Any], built: Any) -> None:
    rest = {}
    for named, value in values.items():
        path, steps = indexed(built, named), file.documents[index]
        last = max((i for i, s in enumerate(steps) if _overlaps(s, pointer(path))), default=None)
        step = {} if last is None else steps[last]
        depth = step.get("path", "").count("/")
        sets_it = step.get("op") in ("add", "replace") and depth <= len(path)
        if last is not None and sets_it and value is not None:
            file.set(index, (last, "value", *path[depth:]), value)
            built = changed(built, {path: value})
        else:
            rest[named] = value
    for step in json_patch(rest, built):
        if step["op"] != "test" or step not in file.documents[index]:
            file.set(index, (len(file.documents[index]),), step)


def _overlaps(step: Any, place: str) -> bool:
    own, place = f"{at(step, ('path',))}/", f"{place}/"
    return at(step, ("op",)) != "test" and (own.startswith(place) or place.startswith(own))


def add(
    draft: Draft,
    kustomization: str,
    field: str,
    target: Target,
    values: Mapping[Path, Any],
    *,
    merge: bool,
) -> None:
    """At the end of `field`, so that it wins over the patches before it."""
    kind, version = target.built["kind"], str(target.built.get("apiVersion"))
    stem = re.sub(r"[^a-z0-9.-]", "-", f"{PREFIX}{kind}-{target.name}".lower())[:200]
    names = (f"{stem}.yaml" if n == 1 else f"{stem}-{n}.yaml" for n in itertools.count(1))
    folder = os.path.dirname(kustomization)
    name = next(each for each in names if not draft.has(os.path.join(folder, each)))
    owner = draft.open(kustomization)
    head = {"apiVersion": version, "kind": kind, "metadata": {"name": target.name}}
    text = _HEADER + to_yaml(head if merge else json_patch(values, target.built))
    path = os.path.normpath(os.path.join(folder, name))
    file = draft.create(path, text.replace("\n", owner.newline).encode())
    if merge:
        _update_merge(file, 0, values, target.built)
    selector = {"kind": kind, "name": target.name.replace(".", r"\.")}  # a regular expression
    if field == "patchesJson6902":  # it runs after the renaming, and old versions want all fields
        group, _, version = version.rpartition("/")
        selector = {"group": group, "version": version, **selector}
        selector["name"] = target.built["metadata"]["name"]
    if target.namespace:
        selector["namespace"] = target.namespace
    entries = at(owner.documents[0], (field,)) or []
    owner.set(0, (field, len(entries)), {"path": name, "target": selector})
