"""A build of a kustomization with edits, which leaves the user's files as they are."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from throttlewatch.manifests.build import build
from throttlewatch.manifests.documents import Manifest, objects_of
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import kustomization_in, references
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.patch.change import FileEdit
from throttlewatch.patch.paths import EditError


def build_with(
    source: Source, options: BuildOptions, files: Files, edits: Sequence[FileEdit]
) -> list[Manifest]:
    """Raises EditError. The copy mirrors the real paths, so that relative ones still hold."""
    with tempfile.TemporaryDirectory() as temporary:
        root = os.path.realpath(temporary)
        try:
            _copy({os.path.realpath(source.path), *references(source.path, files).local}, root)
            for edit in edits:
                Path(root + os.path.realpath(edit.path)).write_bytes(edit.after)
        except OSError as error:
            raise EditError(f"it cannot be copied for a trial build: {error}") from None
        folder = root + os.path.realpath(source.path)
        copy = Source(source.kind, folder, os.path.join(folder, os.path.basename(source.file)))
        copies = Files()
        try:
            built = build(copy, options, copies)
            return [each for each in objects_of(built, copies) if isinstance(each, Manifest)]
        except SourceError as error:
            raise EditError(f"with the change, {error.cause.replace(root, '')}") from None


def _copy(needed: Collection[str], root: str) -> None:
    """Only what the build reads: a kustomization may be at the top of a large repository."""
    folders = [each for each in needed if os.path.isdir(each)]
    files = {each for each in needed if os.path.isfile(each)}
    for folder in folders:
        if file := kustomization_in(folder):
            os.makedirs(root + folder, exist_ok=True)
            files.add(os.path.realpath(file))
        else:  # a chart
            shutil.copytree(folder, root + folder, dirs_exist_ok=True)
    for file in files:
        os.makedirs(root + os.path.dirname(file), exist_ok=True)
        shutil.copyfile(file, root + file)
    reached = {str(up) for each in (*folders, *files) for up in (each, *Path(each).parents)}
    for link in _links(reached, folders):
        if (real := os.path.realpath(link)) in reached and not os.path.lexists(root + link):
            os.makedirs(root + os.path.dirname(link), exist_ok=True)
            os.symlink(root + real, root + link)


def _links(reached: Collection[str], folders: Sequence[str]) -> Iterator[str]:
    """Those on the way to a needed file, or in a kustomization's own subfolders."""
    places = set(reached)
    for folder in folders:
        places.update(str(each) for each in Path(folder).iterdir() if not each.is_symlink())
    for place in places:
        with contextlib.suppress(OSError), os.scandir(place) as entries:
            yield from (each.path for each in entries if each.is_symlink())
