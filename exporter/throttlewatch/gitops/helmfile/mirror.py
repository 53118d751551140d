"""The file system with edits, for a program that may read any file. The user's stay as they are."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from throttlewatch.patch.change import FileEdit
from throttlewatch.patch.paths import EditError


@contextlib.contextmanager
def mirrored(edits: Sequence[FileEdit], start: str, more: Iterable[str]) -> Iterator[str]:
    """Gives the place of `start`. Only the folders on the way to it, to `more` or to an edit are
    real, and the rest are links. From a link, `..` would lead back to the user's files.
    """
    contents = {Path(os.path.realpath(each.path)): each.after for each in edits}
    real = Path(os.path.realpath(start))
    folders = {
        folder
        for each in (*contents, real, *(Path(os.path.realpath(e)) for e in more))
        for folder in each.parents
    }
    with tempfile.TemporaryDirectory() as temporary:
        root = os.path.realpath(temporary)
        try:
            for folder in sorted(folders):
                os.makedirs(f"{root}{folder}", exist_ok=True)
                for entry in _entries(folder):
                    if entry not in folders and entry not in contents:
                        os.symlink(entry, f"{root}{entry}")
            for file, data in contents.items():
                Path(f"{root}{file}").write_bytes(data)
        except OSError as error:
            raise EditError(f"it cannot be copied for a trial run: {error}") from None
        yield f"{root}{real}"


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except PermissionError:  # such as /home
        return []
