"""A folder without a kustomization, of which Flux or Argo CD takes the files."""

import os
from collections.abc import Callable, Iterator

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import kustomization_at
from throttlewatch.manifests.source import Source


def sources_in(top: str, files: Files, wanted: Callable[[str], bool]) -> Iterator[Source]:
    """`wanted` gets a file's path from the top. Charts and hidden folders are left out."""
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if kustomization := kustomization_at(folder, files):
            folders.clear()
            if (
                wanted(os.path.relpath(kustomization.file, top))
                and kustomization.kind != "component"
            ):
                yield kustomization
        elif "Chart.yaml" in names:
            folders.clear()
        else:
            for path in (os.path.join(folder, name) for name in sorted(names) if name[0] != "."):
                if os.path.isfile(path) and wanted(os.path.relpath(path, top)):
                    yield Source("file", path, path)
