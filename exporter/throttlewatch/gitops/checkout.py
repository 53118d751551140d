"""The Git checkout around a file, from whose root Flux and Argo CD count their paths."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_REMOTE = re.compile(r"^\s*url\s*=\s*(\S+)", re.MULTILINE)
_PINNED = re.compile(r"(refs/tags/.+|[<>=~^ ]*v?\d+\.[\dx*].*|.+\d\.\d+\.\d+|[0-9a-f]{7,64})")


def git_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def is_pinned(revision: str) -> bool:
    """A tag or a commit, which an edit of the working tree does not reach."""
    return bool(_PINNED.fullmatch(revision))


def matching(folder: str, pattern: str) -> list[str]:
    """As Argo CD expands a pattern. `**` follows no link, which could lead in a circle."""
    pattern = re.sub(r"\*\*(?=[^/])", "**/*", pattern.strip("/"))
    try:
        found = [each.relative_to(folder) for each in Path(folder).glob(pattern)]
    except ValueError:  # it is no pattern
        return []
    hidden = re.compile(r"(^|/)\.[^./]")
    shown = (each for each in map(str, found) if hidden.search(pattern) or not hidden.search(each))
    # A folder's own files come before those of its subfolders.
    return sorted(
        (os.path.normpath(os.path.join(folder, each)) for each in shown), key=os.path.split
    )


def repository_name(url: str) -> str:
    """A fork or a mirror has another host or owner, but keeps this."""
    return re.split("[/:]", url.rstrip("/").removesuffix(".git"))[-1].lower()


class Checkout:
    """Finds the paths that a file declares. `tops` are those of -f."""

    def __init__(self, file: str, tops: Sequence[str]) -> None:
        folder = Path(os.path.realpath(file)).parent
        self._is_relative = not os.path.isabs(file)
        self._root = git_root(folder)
        # Without Git, as in an exported tree, the root is likeliest where the command looks.
        above = [folder, *folder.parents][:-1]
        named = (Path(os.path.realpath(each)) for each in (".", *tops))
        likely = [each for each in named if each in above]
        self._roots = [self._root] if self._root else [*likely, *above]

    def is_at(self, url: str) -> bool | None:
        """Whether that repository is this one. None where it has no remote to tell by."""
        if not (url and self._root and (config := self._root / ".git" / "config").is_file()):
            return None
        remotes = _REMOTE.findall(config.read_text(errors="replace"))
        named = [each for each in remotes if ":" in each]  # a local clone tells nothing
        return repository_name(url) in map(repository_name, named) if named else None

    def find(self, path: str) -> str | None:
        """As the user would spell it."""
        for root in self._roots if "\0" not in path else ():
            found = os.path.normpath(root / path.lstrip("/"))
            if Path(found).is_relative_to(root) and os.path.exists(found):
                return self._spelled(found)
        return None

    @property
    def root(self) -> str:
        return self._spelled(str(self._roots[0])) if self._roots else os.sep

    def _spelled(self, path: str) -> str:
        return os.path.relpath(path) if self._is_relative else path
