"""Edits of a file of manifests that is applied as it is."""

from collections.abc import Mapping, Sequence

from throttlewatch.gitops.draft import Draft
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.source import Source
from throttlewatch.patch.change import LeftAlone, ObjectChange, Patch
from throttlewatch.patch.paths import EditError


def key_of(change: ObjectChange) -> WorkloadKey:
    return WorkloadKey("", change.namespace, change.kind, change.name)


class PlainFile:
    """One file, whose values are changed in place."""

    def __init__(self, source: Source, manifests: Mapping[WorkloadKey, Manifest]) -> None:
        self._source, self._manifests = source, manifests

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        left_alone = []
        for change in changes:
            try:
                if self._source.path == "-":
                    raise EditError("it cannot be edited; name the file with -f")
                with draft.attempt():
                    draft.set_values([(self._manifests[key_of(o)], o) for o in change.objects])
            except EditError as error:
                left_alone.append(LeftAlone(change, f"{self._source.file}: {error}"))
        return left_alone
