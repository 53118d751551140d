"""A build of a kustomization with edits, which leaves the user's files as they are."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from throttlewatch.manifests.build import kustomize
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import inputs_of, kustomization_in
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.patch.change import FileEdit
from throttlewatch.patch.paths import EditError


def build_with(
    source: Source, options: BuildOptions, files: Files, edits: Sequence[FileEdit]
) -> list[Manifest]:
    """Raises EditError. The copy mirrors the real paths, so that relative ones still hold."""
    folder = os.path.realpath(source.path)
    # Only what the build reads: a kustomization may be at the top of a large repository.
    contents = inputs_of(folder, files)
    for edit in edits:
        if Path(real := os.path.realpath(edit.path)).is_relative_to(folder):
            contents[real] = edit.after
    with tempfile.TemporaryDirectory() as temporary:
        root = os.path.realpath(temporary)
        copy = Source(source.kind, root + folder, f"{root}{folder}/{Path(source.file).name}")
        try:
            _copy(contents, root)
            return [
                each for each in kustomize(copy, options, Files()) if isinstance(each, Manifest)
            ]
        except OSError as error:
            raise EditError(f"it cannot be copied for a trial build: {error}") from None
        except SourceError as error:
            raise EditError(f"with the change, {error.cause.replace(root, '')}") from None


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
