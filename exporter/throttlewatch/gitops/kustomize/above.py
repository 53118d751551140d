"""What Flux or Argo CD adds to a folder, and edits of that."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.values import list_at, mapping_at
from throttlewatch.gitops.kustomize import patchfiles
from throttlewatch.gitops.kustomize.patchfiles import Target
from throttlewatch.gitops.kustomize.variables import Variable, name_in
from throttlewatch.gitops.unit import Spot, text_at
from throttlewatch.manifests.source import Source
from throttlewatch.patch.change import Path
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.patches import can_merge
from throttlewatch.patch.paths import EditError, at
from throttlewatch.patch.yamlfile import YamlFile


class Above(NamedTuple):
    """Both tools put their settings into the folder's own kustomization, after its own."""

    spot: Spot | None  # of the patches
    patches: Sequence[Any]
    settings: Mapping[str, str]
    components: Sequence[str]
    variables: Mapping[str, Variable] | None = None
    own_variables: Spot | None = None  # these win over those of a ConfigMap
    may_leave_its_folder: bool = False
    parts: Sequence[Source] | None = None  # of a folder without a kustomization

    @property
    def changes_the_build(self) -> bool:
        return bool(self.patches or self.settings or self.components or self.parts is not None)

    def added_to(self, content: Any) -> dict[str, Any]:
        return {
            **mapping_at(content),
            **self.settings,
            "patches": [*list_at(content, "patches"), *self.patches],
            "components": [*list_at(content, "components"), *self.components],
        }

    def component_folders(self, folder: str) -> list[str]:
        return [os.path.normpath(os.path.join(folder, each)) for each in self.components]

    def as_in(self, draft: Draft) -> "Above":
        patches = list_at(draft.read(self.spot)) if self.spot else self.patches
        if self.variables is None or self.own_variables is None:
            return self._replace(patches=patches)
        variables = {
            name: Variable(text_at(draft.read(spot)), spot) if _is_passed(spot, draft) else each
            for name, each in self.variables.items()
            for spot in [each.spot or self.own_variables.below(name)]
        }
        for name in (own := mapping_at(draft.read(self.own_variables))):
            variables[str(name)] = Variable(text_at(own, name), None)
        return self._replace(patches=patches, variables=variables)

    def split(
        self, target: Target, values: Mapping[Path, Any]
    ) -> tuple[dict[int, dict[Path, Any]], dict[Path, Any]]:
        """The values that one of its patches sets, by the last that does, and the rest."""
        by_patch: dict[int, dict[Path, Any]] = {}
        rest = dict(values)
        for index, document in reversed(list(self._patches_of(target))):
            for path in [path for path in rest if patchfiles.sets(document, path, target.built)]:
                by_patch.setdefault(index, {})[path] = rest.pop(path)
        return by_patch, rest

    def update(self, draft: Draft, index: int, target: Target, values: Mapping[Path, Any]) -> None:
        spot = self._patches().below(index, "patch")
        file = YamlFile(text_at(draft.read(spot)).encode())
        patchfiles.update(file, file.last, values, target.built)
        draft.write(spot, {(): file.to_bytes().decode()})

    def add(self, draft: Draft, target: Target, values: Mapping[Path, Any]) -> None:
        spot, kind = self._patches(), target.built["kind"]
        selector = {"kind": kind, "name": re.sub(r"[.${}]", r"\\\g<0>", target.name)}
        if target.namespace and "namespace" not in self.settings:
            selector["namespace"] = target.namespace
        text = to_yaml(patchfiles.new_patch(target, values, can_merge(kind, values)))
        present = list_at(draft.read(spot))
        entry = {"target": selector, "patch": text}
        if entry not in present:  # or a twin has added it
            draft.write(spot, {(): [*present, entry]})

    def variable_at(self, target: Target, path: Path) -> str | None:
        return None if self.variables is None else name_in(at(target.built, path))

    def _patches(self) -> Spot:
        if self.spot is None:
            raise EditError("its patches are deployed from a tag or a commit")
        return self.spot

    def _patches_of(self, target: Target) -> Iterator[tuple[int, Any]]:
        for index, entry in enumerate(self.patches):
            try:
                file = YamlFile(text_at(entry, "patch").encode())
            except EditError:
                continue
            document = file.documents[file.last]
            if document and patchfiles.is_for(entry, document, target):
                yield index, document


def _is_passed(spot: Spot, draft: Draft) -> bool:
    return not isinstance(spot.holder, str) and spot.path in draft.passed.get(spot.holder, ())
