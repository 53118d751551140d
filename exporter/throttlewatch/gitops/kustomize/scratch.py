"""A build of a kustomization with edits, which leaves the user's files as they are."""

import contextlib
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from throttlewatch.manifests.build import kustomize
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import contents_at, kustomization_in
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.patch.change import FileEdit


def build_with(
    source: Source,
    options: BuildOptions,
    files: Files,
    inputs: Collection[str],
    edits: Sequence[FileEdit],
    content: Any = None,
) -> str:
    """`content` replaces its kustomization. Raises SourceError."""
    folder = os.path.realpath(source.path)
    # Only what the build reads: a kustomization may be at the top of a large repository.
    contents = contents_at(inputs, files)
    for edit in edits:
        if (real := os.path.realpath(edit.path)).startswith(folder + os.sep):
            contents[real] = edit.after
    file = os.path.join(folder, os.path.basename(kustomization_in(folder) or "kustomization.yaml"))
    if content is not None:
        contents[os.path.realpath(file)] = json.dumps(content).encode()
    # The copy mirrors the real paths, so that relative ones still hold.
    with tempfile.TemporaryDirectory() as temporary:
        root = os.path.realpath(temporary)
        try:
            _copy(contents, root)
            return kustomize(Source(source.kind, root + folder, root + file), options, Files())
        except OSError as error:
            raise SourceError(source.file, f"it cannot be copied for a build: {error}") from None
        except SourceError as error:
            raise SourceError(source.file, error.cause.replace(root, "")) from None


def _copy(contents: Mapping[str, bytes], root: str) -> None:
    for file, data in contents.items():
        os.makedirs(root + os.path.dirname(file), exist_ok=True)
        Path(root + file).write_bytes(data)
    reached = {str(up) for each in contents for up in (each, *Path(each).parents)}
    for link in _links(reached):
        if (real := os.path.realpath(link)) in reached and not os.path.lexists(root + link):
            os.makedirs(root + os.path.dirname(link), exist_ok=True)
            os.symlink(root + real, root + link)


def _links(reached: set[str]) -> Iterator[str]:
    """Those on the way to a needed file, or in a kustomization's own subfolders."""
    places = set(reached)
    for folder in filter(kustomization_in, reached):
        places.update(str(each) for each in Path(folder).iterdir() if not each.is_symlink())
    for place in places:
        with contextlib.suppress(OSError), os.scandir(place) as entries:
            yield from (each.path for each in entries if each.is_symlink())
