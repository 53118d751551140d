"""A kustomization's patch files: which there are, how one is updated, and how one is added."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.values import list_at
from throttlewatch.manifests.documents import Manifest
from throttlewatch.patch.change import Named, Path
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.patches import json_patch, pointer
from throttlewatch.patch.paths import NULL, EditError, at, changed, indexed
from throttlewatch.patch.yamlfile import YamlFile

PREFIX = "throttlewatch-"
_HEADER = "# Written by `throttlewatch plan`, which updates it in later runs.\n"


class Target(NamedTuple):
    """An object as it is built, and as the kustomization's patches see it."""

    built: dict[str, Any]  # before Flux fills in variables
    name: str  # before the kustomization's own prefix and suffix
    namespace: str  # empty where it tells no objects apart
    written: Manifest | None  # in the file that it comes from

    @property
    def names(self) -> set[str]:
        written = self.written.name if self.written else self.name
        return {self.name, written, self.built["metadata"]["name"]}


class Patch(NamedTuple):
    """One document of a patch file."""

    order: int  # a later one wins
    file: str
    number: int  # of the document
    document: Any
    entry: Any


class Patches:
    """Those that one kustomization lists."""

    def __init__(self, draft: Draft, kustomization: str) -> None:
        self.file, self.content = kustomization, draft.open(kustomization).documents[0]
        self._by_name: dict[str, list[Patch]] = defaultdict(list)
        order = itertools.count()
        for field in ("patchesStrategicMerge", "patches", "patchesJson6902"):
            for entry in list_at(self.content, field):
                name = entry if isinstance(entry, str) else at(entry, ("path",))
                file = os.path.normpath(os.path.join(os.path.dirname(kustomization), str(name)))
                try:
                    documents = draft.open(file).documents if name else []
                except EditError:  # such as an inline patch
                    continue
                for index, document in enumerate(documents):
                    named = str(_selector(entry, document).get("name")).replace("\\", "")
                    self._by_name[named].append(Patch(next(order), file, index, document, entry))

    def of(self, target: Target) -> list[Patch]:
        """Those that seem to be for it, the last applied first."""
        named = (each for name in target.names for each in self._by_name.get(name, ()))
        own = (
            each for each in named if each.document and is_for(each.entry, each.document, target)
        )
        return sorted(own, key=lambda each: -each.order)


def _selector(entry: Any, document: Any) -> dict[str, Any]:
    if isinstance(target := at(entry, ("target",)), dict):
        return target
    return {"kind": at(document, ("kind",)), "name": at(document, ("metadata", "name"))}


def is_for(entry: Any, document: Any, target: Target) -> bool:
    """Whether the patch names that object, and no other by a pattern."""
    selector = _selector(entry, document)
    if selector.get("kind") not in (None, target.built["kind"]):
        return False
    if target.namespace and selector.get("namespace") not in (None, target.namespace):
        return False
    return str(selector.get("name") or target.name).replace("\\", "") in target.names


def sets(patch: Any, path: Path, built: Any) -> bool:
    if isinstance(patch, list):
        return any(_overlaps(step, pointer(indexed(built, path))) for step in patch)
    return at(patch, path) is not None


def sets_any(patch: Any, values: Mapping[Path, Any], built: Any) -> bool:
    """Whether it sets one of these values, or another in the same `resources` or Helm values."""

    def block(path: Path) -> Path:
        if path[:2] == ("spec", "values"):
            return path[:2]
        return path[: path.index("resources") + 1] if "resources" in path else path

    return any(sets(patch, block(path), built) for path in values)


def update(file: YamlFile, index: int, values: Mapping[Path, Any], built: Any) -> None:
    if isinstance(file.documents[index], list):
        _update_steps(file, index, values, built)
        return
    for place, item in _missing_items(file.documents[index], values, built):
        file.set(index, place, item)
    file.set_all(index, _for_a_merge(values))


def _missing_items(
    patch: Any, values: Mapping[Path, Any], built: Any
) -> Iterator[tuple[Path, Any]]:
    for path in values:
        for depth, step in enumerate(path):
            if not isinstance(step, Named) or at(patch, path[: depth + 1]):
                continue
            # kustomize moves a patch's containers to the front, so those before are named too.
            for item in at(built, path[:depth])[: int(indexed(built, path)[depth]) + 1]:
                listed = at(patch, path[:depth]) or []
                if not at(listed, (Named(item["name"]),)):
                    place, new = (*path[:depth], len(listed)), {"name": item["name"]}
                    patch = changed(patch, {place: new})
                    yield place, new


def _for_a_merge(values: Mapping[Path, Any]) -> dict[Path, Any]:
    # A key that is only taken out of the patch would get the base's value.
    return {path: NULL if new is None else new for path, new in values.items()}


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
        if step not in file.documents[index] or step["op"] not in ("test", "remove"):
            file.set(index, (len(file.documents[index]),), step)


def _overlaps(step: Any, place: str) -> bool:
    own, place = f"{at(step, ('path',))}/", f"{place}/"
    return at(step, ("op",)) != "test" and (own.startswith(place) or place.startswith(own))


def new_patch(target: Target, values: Mapping[Path, Any], merge: bool) -> Any:
    if not merge:
        return json_patch(values, target.built)
    metadata = {"name": target.name}
    if target.written:  # a patch without a target finds an object by any name that it has had
        metadata = {
            key: v for key in ("name", "namespace") if (v := target.written.metadata.get(key))
        }
    head = {"apiVersion": target.built.get("apiVersion"), "kind": target.built["kind"]}
    patch = head | {"metadata": metadata}
    for place, item in list(_missing_items(patch, values, target.built)):
        patch = changed(patch, {place: item})
    return changed(patch, _for_a_merge(values))


class Additions:
    """New patch files. Each kustomization is then edited once, however many they are."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._entries: dict[tuple[str, str], list[Any]] = defaultdict(list)

    def add(
        self, kustomization: str, field: str, target: Target, patch: Any, selects: bool = True
    ) -> None:
        """A merge patch that `selects` by a target takes kustomize ten times as long."""
        kind, version = target.built["kind"], str(target.built.get("apiVersion"))
        known_as = target.written.name if target.written else target.name
        stem = re.sub(r"[^a-z0-9.-]", "-", f"{PREFIX}{kind}-{known_as}".lower())[:200]
        names = (f"{stem}.yaml" if n == 1 else f"{stem}-{n}.yaml" for n in itertools.count(1))
        folder = os.path.dirname(kustomization)
        name = next(each for each in names if not self._draft.has(os.path.join(folder, each)))
        text = (_HEADER + to_yaml(patch)).replace("\n", self._draft.open(kustomization).newline)
        self._draft.create(os.path.normpath(os.path.join(folder, name)), text.encode())
        selector = {"kind": kind, "name": re.sub(r"[.${}]", r"\\\g<0>", target.name)}  # a pattern
        if field == "patchesJson6902":  # it runs after the renaming; old versions want all fields
            group, _, version = version.rpartition("/")
            selector = {"group": group, "version": version, **selector}
            selector["name"] = target.built["metadata"]["name"]
        if target.namespace:
            selector["namespace"] = target.namespace
        entry = {"path": name, "target": selector} if selects else {"path": name}
        self._entries[kustomization, field].append(entry)

    def finish(self) -> None:
        """At the end of each list, so that they win over the patches before them."""
        for (kustomization, field), entries in self._entries.items():
            file = self._draft.open(kustomization)
            file.set(0, (field,), [*list_at(file.documents[0], field), *entries])
