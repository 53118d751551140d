"""Edits of a file of manifests that is applied as it is."""

from collections.abc import Mapping, Sequence

from throttlewatch.gitops.draft import Draft, objects_in, set_values
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import Source
from throttlewatch.patch.change import Edits, LeftAlone, ObjectChange, Patch, Path
from throttlewatch.patch.paths import EditError, at, differ
from throttlewatch.patch.yamlfile import YamlFile


def key_of(change: ObjectChange) -> WorkloadKey:
    return WorkloadKey("", change.namespace, change.kind, change.name)


class PlainFile:
    """One file, whose values are changed in place."""

    def __init__(
        self, source: Source, files: Files, manifests: Mapping[WorkloadKey, Manifest]
    ) -> None:
        self._source, self._files, self._manifests = source, files, manifests

    def edit(self, changes: Sequence[Patch]) -> Edits:
        draft, left_alone = Draft(self._files), []
        for change in changes:
            attempt = draft.copy()
            try:
                if self._source.path == "-":
                    raise EditError("it cannot be edited; name the file with -f")
                file = attempt.open(self._source.path)
                set_values(file, [self._place(file, each) for each in change.objects])
                draft = attempt
            except EditError as error:
                left_alone.append(LeftAlone(change, f"{self._source.file}: {error}"))
        return Edits(draft.edits(), left_alone)

    def _place(self, file: YamlFile, change: ObjectChange) -> tuple[int, Path, ObjectChange]:
        metadata = at(self._manifests[key_of(change)].raw, ("metadata",))
        for index, path, kind, raw in objects_in(file):
            if kind == change.kind and not differ(raw.get("metadata"), metadata):
                return index, path, change
        raise EditError("it has changed since it was read")
