"""A file of manifests that is applied as it is."""

import os
from collections.abc import Sequence

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.proof import in_halves
from throttlewatch.gitops.unit import Declarer, Unit
from throttlewatch.manifests.documents import Parsed, manifests_in
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import Source
from throttlewatch.patch.change import LeftAlone, Patch
from throttlewatch.patch.paths import EditError, at, dotted, is_variable

PINNED = "it is deployed from a tag or a commit, which an edit does not reach"


class PlainFile(Unit):
    """One file, whose values are changed in place."""

    def __init__(
        self, source: Source, files: Files, declarer: Declarer | None = None, namespace: str = ""
    ) -> None:
        super().__init__(source, declarer, namespace)
        self._files = files

    def read(self) -> Parsed:
        return manifests_in(self._files.text(self.source.path), self.source.file)

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        real = os.path.realpath(self.source.path)

        def make(batch: Sequence[Patch]) -> None:
            if self.source.path == "-":
                raise EditError("it cannot be edited; name the file with -f")
            if self.is_pinned:
                raise EditError(PINNED)
            if not self.is_given:
                raise EditError("it is not under -f, so it may have other users; add it to -f")
            if user := draft.other_user(self, real, batch):
                fix = "" if user.declarer else "; name the kustomization with -f"
                raise EditError(f"{user.label} uses this file too{fix}")
            wanted = [(self.manifest_of(o), o.values) for each in batch for o in each.objects]
            for manifest, values in wanted:
                for path in values:
                    if is_variable(at(manifest.raw, path)):
                        raise EditError(
                            f"{dotted(path)} is a variable; change it where that is set"
                        )
            with draft.attempt():
                draft.set_values(wanted)

        return in_halves(changes, make, self.source.file)
