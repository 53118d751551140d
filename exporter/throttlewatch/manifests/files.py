"""The user's files as bytes, text and values."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from throttlewatch.manifests.documents import Manifest, manifests_in
from throttlewatch.manifests.source import STANDARD_INPUT, SourceError, values_in
from throttlewatch.text import decode

MAX_FILE_BYTES = 256 * 2**20


class Files:
    """Reads each file once, so that a write can tell whether one has changed since."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}  # by real path
        self._manifests: dict[str, list[Manifest]] = {}
        self.on_disk: list[tuple[str, bytes]] = []  # all but pipes, which cannot be read again

    def read(self, path: str) -> bytes:
        """Raises SourceError. The path - is standard input."""
        real = os.path.realpath(path)
        if real not in self._contents:
            data = self._contents.setdefault(real, _read(path))
            if os.path.isfile(path):
                self.on_disk.append((path, data))
        return self._contents[real]

    def text(self, path: str) -> str:
        data = self.read(path)
        if data.startswith(b"\0GITCRYPT"):  # it would pass for UTF-16 that holds no object
            raise SourceError(path, "git-crypt has locked it; run 'git-crypt unlock'")
        return decode(data)

    def values(self, path: str, edited: bytes | None = None) -> list[Any]:
        return values_in(self.text(path) if edited is None else decode(edited), path)

    def manifests(self, path: str) -> list[Manifest]:
        """Of a file that a build has used, which may also be no YAML at all."""
        if path not in self._manifests:
            found = manifests_in(decode(self.read(path)), path)
            self._manifests[path] = [each for each in found if isinstance(each, Manifest)]
        return self._manifests[path]

    def tree(self, top: str) -> dict[str, bytes]:
        """The files of a chart, by their paths in it. helm reports those that cannot be read."""
        found = {}
        for folder, folders, names in os.walk(top, followlinks=True):
            in_a_loop = folder != top and _links_to_a_parent(Path(folder))
            folders[:] = [] if in_a_loop else [name for name in folders if not name.startswith(".")]
            for name in names:
                path = os.path.join(folder, name)
                # An editor's swap file changes all the time.
                if (name == ".helmignore" or not name.startswith(".")) and os.path.isfile(path):
                    with contextlib.suppress(SourceError):
                        found[os.path.relpath(path, top)] = self.read(path)
        return found


def _links_to_a_parent(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.parents))


def _read(path: str) -> bytes:
    name = STANDARD_INPUT if path == "-" else path
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SourceError(name, f"cannot read it: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise SourceError(name, f"it is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    return data
